import asyncio

from fleetvet import STOPS, Agent, Fleet, Verdict, agents, holds, invariant, quote, violation
from fleetvet.common import offers
from fleetvet.judges import answers, faults
from fleetvet.wire import Card, Exchange, Place, dig

HTTP_ERROR = violation("card_http_error", "Check `card_path` and `headers`. Redirects are not followed.")
INVALID = violation("card_invalid", "Serve a card with every field that its protocol version requires.")
WRONG_NAME = violation(
    "wrong_name", "Check which agent's configuration runs on this port, or correct `card_name`."
)
DUPLICATE_NAME = violation(
    "duplicate_name", "Give each agent its own name; one may be running another's configuration."
)


@invariant(
    over=agents,
    reasons=(HTTP_ERROR, INVALID, WRONG_NAME, DUPLICATE_NAME, *faults.FAULTS),
    label="name",
    how="a GET of each agent's card",
    order=110,
)
async def test_card_name(agent: Agent, fleet: Fleet) -> Verdict:
    """A valid card carries this agent's own name.

    A wrong or shared name usually means that a port runs another agent's configuration. Names are compared
    without case or outer spaces. An agent whose card cannot be read is compared by its pinned name.
    """
    exchange, card = await agent.fetch_card()
    if not card or not card.interfaces:
        return await _unusable(agent, exchange, card)
    if agent.declared.card_name and _key(card.name) != _key(agent.declared.card_name) and card.name:
        verdict = WRONG_NAME(
            f"the card's name is {quote(card.name)}",
            exchange,
            expected=f"the name {quote(agent.declared.card_name)}",
        )
    elif card.problems:
        verdict = INVALID("; ".join(card.problems), exchange)
    elif twins := [
        id for id in (await fleet.once("names", lambda: _names(fleet)))[_key(card.name)] if id != agent.id
    ]:
        verdict = DUPLICATE_NAME(f"{', '.join(twins)} has the same name, {quote(card.name)}", exchange)
    else:
        unnamed = len((await fleet.once("names", lambda: _names(fleet))).get("", ()))
        how = (
            "the pinned"
            if agent.declared.card_name
            else "an unpinned"
            if unnamed
            else "a unique but unpinned"
        )
        doubt = f"; the names of {unnamed} of the other agents are not known" if unnamed else ""
        verdict = holds(f"a valid card, with {how} name {quote(card.name)}{doubt}", exchange)
    offered = offers.of_card(exchange.json, [(each.binding, each.version) for each in card.interfaces])
    return verdict.noting({"card name": card.name, "card version": card.version, **offered})


async def _unusable(agent: Agent, exchange: Exchange, card: Card | None) -> Verdict:
    """These block the agent's other cases. A wrong name or a missing field blocks nothing."""
    if fault := faults.faulted(exchange):
        return fault
    if not exchange.ok:
        hint = answers.GATEWAY if answers.is_from_gateway(exchange) else ""
        if exchange.status in (401, 403):
            hint = "Give the agent working credentials, in `headers` or `oauth`."
        return HTTP_ERROR(
            f"{exchange.outcome} from {agent.declared.card_location}", exchange, expected="HTTP 200"
        ).hinting(await _where_it_is(agent) if exchange.status == 404 else hint)
    if not card:
        return INVALID(f"not a JSON object, but {exchange.media or 'untyped content'}", exchange)
    return INVALID("; ".join(card.problems), exchange)


async def _where_it_is(agent: Agent) -> str:
    if Place.of(agent.declared.url).path.endswith(".json"):
        return (
            "`url` is the card's own address. Give the agent's base URL, and an unusual path as `card_path`."
        )
    old = agent.declared.card_location.replace("agent-card.json", "agent.json")
    if dig((await agent.client.card_again(old)).json, "skills"):
        return (
            f"The card is at {old}, where current clients do not look. Move it, or give that as `card_path`."
        )
    return ""


async def _names(fleet: Fleet) -> dict[str, list[str]]:
    async def name(agent: Agent) -> str:
        try:
            return (await agent.parsed_card()).name
        except STOPS:
            return agent.declared.card_name or ""

    everyone, owners = fleet.agents.values(), dict[str, list[str]]()
    for agent, found in zip(everyone, await asyncio.gather(*map(name, everyone)), strict=True):
        owners.setdefault(_key(found), []).append(agent.id)
    return owners


def _key(name: str) -> str:
    return name.strip().casefold()
