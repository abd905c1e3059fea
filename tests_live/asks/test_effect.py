from fleetvet import Agent, Declared, Fleet, Verdict, invariant
from fleetvet.judges import answers, effects, expect
from fleetvet.registry import Effect


async def before(fleet: Fleet, target: Declared[Effect]) -> list[float]:
    agent = fleet.agents[target.endpoint.id]
    return await fleet.once(("before", target.id), lambda: effects.before(agent, target.what))


@invariant(
    over=lambda registry: [
        Declared(f"{agent.id}.{effect.id}", agent, effect)
        for agent in registry.agents
        for effect in agent.effects
    ],
    reasons=(effects.MISSING, effects.APPEARED, expect.NOTHING_SELECTED, expect.WRONG_VALUE),
    label="effect",
    how="the journal, number or table, before and after the echo turn",
    shares_turn=True,
    before=before,
    alone=lambda target: not target.what.has_token,
    key="effects",
    order=145,
)
async def test_effect(agent: Agent, effect: Effect, fleet: Fleet) -> Verdict:
    """The echo turn leaves the declared trace, or leaves none.

    fleetvet sends nothing else meanwhile, but another caller's turn can write the line, or raise the number.
    """
    first = await before(fleet, Declared(f"{agent.id}.{effect.id}", agent.declared, effect))
    turn = await answers.require(agent, answered=True)
    return await effects.judge(agent, effect, first, turn)
