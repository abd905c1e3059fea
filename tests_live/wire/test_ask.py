from fleetvet import Agent, Declared, Verdict, invariant
from fleetvet.registry import Ask

from . import _answers, _expect


@invariant(
    over=lambda registry: [
        Declared(f"{agent.id}.{ask.id}", agent, ask) for agent in registry.agents for ask in agent.asks
    ],
    reasons=_answers.OF_ANY_TURN,
    label="ask",
    how="one turn, polled to its end",
    turns=1,
    key="asks",
    order=197,
)
async def test_ask(agent: Agent, ask: Ask) -> Verdict:
    """A declared question gets the declared answer.

    An agent can repeat a token and still have lost the tool that it exists for.
    """
    interface = await agent.interface()
    turn = await agent.client.say(interface, agent.client.new_turn(ask.prompt), limit=ask.within or 0)
    verdict = _answers.judge(agent.declared, turn, ask)
    if verdict.holds:
        verdict = _expect.too_slow(turn.elapsed, ask.within, *turn.evidence) or verdict
    return verdict.timed(latency=turn.elapsed)
