from fleetvet import Declared, Verdict, invariant
from fleetvet.engine.result import Role
from fleetvet.judges import answers, asks, declared, effects
from fleetvet.judges.via.handover import NOT_DELEGATED
from fleetvet.registry import Ask, via
from fleetvet.targets import Agent


@invariant(
    over=lambda registry: [
        Declared(f"{agent.id}.{ask.id}", agent, ask, tuple(via.callees(registry, ask).values()))
        for agent in registry.agents
        for ask in agent.asks
    ],
    reasons=(*answers.OF_ANY_TURN, NOT_DELEGATED, asks.FOLLOW_UP_FAILED, effects.MISSING, effects.APPEARED),
    label="ask",
    how="one turn for each message, polled to its end; for `via`, the callee's own answer, its tasks or the trace",
    turns=lambda target: via.turns(target.what, target.callees),
    alone=lambda target: any(not effect.has_token for step in target.what.steps for effect in step.effects),
    repeats=lambda target: target.what,
    role=Role.WORKS,
    key="asks",
    order=197,
)
async def test_ask(agent: Agent, ask: Ask) -> Verdict:
    """A declared question gets the declared answer.

    An agent can repeat a token and still have lost the tool that it exists for. It can also give a good answer
    that its model made up, when its hand-over to another agent has failed.
    """
    return (await declared.run(agent, ask)).verdict
