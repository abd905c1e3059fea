"""Why a card cannot be used, and what the fleet's cards are named."""

import asyncio

from fleetvet import STOPS, Kind, Verdict, violation
from fleetvet.judges import faults
from fleetvet.targets import Agent, Fleet
from fleetvet.wire.a2a.card import Card
from fleetvet.wire.http.exchange import Exchange, dig

HTTP_ERROR = violation(
    "card_http_error", "Check `card_path` and `headers`. Redirects are not followed.", Kind.UNREACHABLE
)
INVALID = violation("card_invalid", "Serve a card with every field that its protocol version requires.")
REASONS = (HTTP_ERROR, INVALID, *faults.FAULTS)
UNKNOWN_NAME = ""


async def why_unusable(agent: Agent, exchange: Exchange, card: Card | None) -> Verdict:
    """For a fetch that gave no card, or one with no interface. This blocks the agent's other cases."""
    if fault := faults.faulted(exchange):
        return fault
    if not exchange.ok:
        kind = faults.kind_of(exchange)
        hint = await _where_it_is(agent) if exchange.status == 404 else faults.HINTS.get(kind, "")
        seen = f"{exchange.outcome} from {agent.declared.card_location}"
        return HTTP_ERROR(seen, exchange, expected="HTTP 200").hinting(hint).of_kind(kind)
    if not card:
        return INVALID(f"not a JSON object, but {exchange.media or 'untyped content'}", exchange)
    return INVALID("; ".join(card.problems), exchange)


async def _where_it_is(agent: Agent) -> str:
    old = agent.declared.card_location.replace("agent-card.json", "agent.json")
    if not dig((await agent.client.card_again(old)).json, "skills"):
        return ""
    return f"The card is at {old}, where current clients do not look. Move it, or give that as `card_path`."


def folded(name: str) -> str:
    """Names are compared without case or outer spaces."""
    return name.strip().casefold()


async def ids_by_name(fleet: Fleet) -> dict[str, list[str]]:
    """An agent whose card cannot be read has its pinned name, or else UNKNOWN_NAME."""

    async def name_of(agent: Agent) -> str:
        try:
            return (await agent.parsed_card()).name
        except STOPS:
            return agent.declared.card_name or UNKNOWN_NAME

    async def read_all() -> dict[str, list[str]]:
        ids: dict[str, list[str]] = {}
        names = await asyncio.gather(*map(name_of, fleet.agents.values()))
        for id, name in zip(fleet.agents, names, strict=True):
            ids.setdefault(folded(name), []).append(id)
        return ids

    return await fleet.once("card names", read_all)
