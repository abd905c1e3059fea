"""A valid card carries this agent's own name.

A wrong or shared name usually means that a port runs another agent's configuration. Names are compared
without case or outer spaces. An agent whose card cannot be read is compared by its pinned name.
"""

import asyncio

from fleetvet.common.errors import NotObserved
from fleetvet.common.text import quote
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import STOPS, Halt, Verdict, blocked, holds, violation
from fleetvet.invariants import _wire, listening
from fleetvet.registry import Agent
from fleetvet.wire import card as cards
from fleetvet.wire.card import Card, Interface
from fleetvet.wire.http import Exchange

HTTP_ERROR = violation("card_http_error", "Check `card_path` and `headers`. Redirects are not followed.")
INVALID = violation("card_invalid", "Serve a card with every field that its protocol version requires.")
WRONG_NAME = violation(
    "wrong_name", "Check which agent's configuration runs on this port, or correct `card_name`."
)
DUPLICATE_NAME = violation(
    "duplicate_name", "Give each agent its own name; one may be running another's configuration."
)


async def check(fleet: Fleet, agent: Agent) -> Verdict:
    exchange, card = await _fetch(fleet, agent)
    if isinstance(card, Verdict):
        return card
    if agent.card_name and _key(card.name) != _key(agent.card_name) and card.name:
        verdict = WRONG_NAME(
            f"the card's name is {quote(card.name)}", exchange, expected=f"the name {quote(agent.card_name)}"
        )
    elif card.problems:
        verdict = INVALID("; ".join(card.problems), exchange)
    elif twins := [
        id for id in (await fleet.once("names", lambda: _names(fleet)))[_key(card.name)] if id != agent.id
    ]:
        verdict = DUPLICATE_NAME(f"{', '.join(twins)} has the same name, {quote(card.name)}", exchange)
    else:
        how = "the pinned" if agent.card_name else "a unique but unpinned"
        verdict = holds(f"a valid card, with {how} name {quote(card.name)}", exchange)
    return verdict.noting({"card name": card.name, "card version": card.version})


async def require(fleet: Fleet, agent: Agent) -> Card:
    """The card, if it names any interface. A wrong name or a missing field blocks nothing."""
    _, card = await _fetch(fleet, agent)
    if isinstance(card, Verdict):
        raise Halt(blocked(f"test_card_name[{agent.id}]", card))
    return card


async def interface(fleet: Fleet, agent: Agent) -> Interface:
    """The interface that turns are sent to."""
    card = await require(fleet, agent)
    if chosen := card.chosen(agent):
        return chosen
    offered = ", ".join(map(str, card.interfaces))
    raise NotObserved(f"the card offers no interface that fits `binding` and `grpc_port`, only {offered}")


async def _fetch(fleet: Fleet, agent: Agent) -> tuple[Exchange, Card | Verdict]:
    await listening.require(fleet, agent)
    exchange = await fleet.visits[agent.id].card()
    if fault := _wire.faulted(exchange):
        return exchange, fault
    if not exchange.ok:
        return exchange, HTTP_ERROR(
            f"{exchange.outcome} from {agent.card_location}", exchange, expected="HTTP 200"
        )
    if not isinstance(exchange.json, dict):
        return exchange, INVALID(f"not a JSON object, but {exchange.media or 'untyped content'}", exchange)
    card = cards.read(exchange.json)
    return exchange, card if card.interfaces else INVALID("; ".join(card.problems), exchange)


async def _names(fleet: Fleet) -> dict[str, list[str]]:
    async def name(agent: Agent) -> str:
        try:
            return (await require(fleet, agent)).name
        except STOPS:
            return agent.card_name or ""

    agents, owners = fleet.registry.agents, dict[str, list[str]]()
    for agent, found in zip(agents, await asyncio.gather(*map(name, agents)), strict=True):
        owners.setdefault(_key(found), []).append(agent.id)
    return owners


def _key(name: str) -> str:
    return name.strip().casefold()


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: registry.agents,
    reasons=(HTTP_ERROR, INVALID, WRONG_NAME, DUPLICATE_NAME, *_wire.FAULTS),
    label="name",
    how="a GET of each agent's card",
)
