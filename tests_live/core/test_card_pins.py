from fleetvet import Verdict, holds, invariant
from fleetvet.judges import expect
from fleetvet.targets import Agent


@invariant(
    over=lambda registry: [agent for agent in registry.agents if agent.card],
    reasons=(expect.NOTHING_SELECTED, expect.WRONG_VALUE),
    label="pins",
    how="a GET of the card",
    key="card",
    order=112,
)
async def test_card_pins(agent: Agent) -> Verdict:
    """The card has the pinned values."""
    exchange = await agent.card()
    verdict = expect.of_json(agent.declared.card, exchange.json, exchange)
    return (
        holds(verdict.seen, exchange)
        if verdict.holds
        else verdict.hinting(
            'Check which build runs on this port, or correct `card`. Quote a version such as "1.4", which is text.'
        )
    )
