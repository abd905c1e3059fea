from collections.abc import AsyncIterator

from fleetvet import Verdict, agents, holds, invariant, quote, violation
from fleetvet.common import offers
from fleetvet.common.facts import CARD_NAME, CARD_VERSION
from fleetvet.engine.result import Role
from fleetvet.judges import cards
from fleetvet.targets import Agent, Fleet

WRONG_NAME = violation(
    "wrong_name", "Check which agent's configuration runs on this port, or correct `card_name`."
)
DUPLICATE_NAME = violation(
    "duplicate_name", "Give each agent its own name; one may be running another's configuration."
)


@invariant(
    over=agents,
    reasons=(WRONG_NAME, DUPLICATE_NAME, *cards.REASONS),
    label="name",
    how="a GET of each agent's card",
    order=110,
    role=Role.SERVES,
    shows_if_up=lambda agent: True,
)
async def test_card_name(agent: Agent, fleet: Fleet) -> AsyncIterator[Verdict]:
    """A valid card carries this agent's own name.

    A wrong or shared name usually means that a port runs another agent's configuration.
    Names are compared without letter case or outer spaces.
    """
    exchange, card = await agent.fetch_card()
    if not card or not card.interfaces:
        yield await cards.why_unusable(agent, exchange, card)
        return
    name, pinned = cards.folded(card.name), agent.declared.card_name
    ids_by_name = await cards.ids_by_name(fleet)
    twins = [id for id in ids_by_name[name] if id != agent.id]

    if name and pinned and name != cards.folded(pinned):
        yield WRONG_NAME(
            f"the card's name is {quote(card.name)}", exchange, expected=f"the name {quote(pinned)}"
        )
    if name and twins:
        yield DUPLICATE_NAME(f"{', '.join(twins)} has the same name, {quote(card.name)}", exchange)
    if card.problems:
        yield cards.INVALID("; ".join(card.problems), exchange)

    # All findings are merged, and a red one outranks this pass.
    seen = f"a valid card, with {'the pinned' if pinned else 'the unpinned'} name {quote(card.name)}"
    if unread := ids_by_name.get(cards.UNKNOWN_NAME):
        seen += f"; the names of {len(unread)} of the other agents are not known"
    offered = offers.of_card(exchange.json, [(each.binding, each.version) for each in card.interfaces])
    yield holds(seen, exchange).noting({CARD_NAME: card.name, CARD_VERSION: card.version, **offered})
