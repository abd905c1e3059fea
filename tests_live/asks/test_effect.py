from fleetvet import TURN_FAILED, Declared, Verdict, invariant
from fleetvet.engine import tries
from fleetvet.judges import answers, echo, effects, expect
from fleetvet.registry import Effect
from fleetvet.registry.turns import Repeats
from fleetvet.targets import Agent, Fleet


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
    more_turns=tries.USUAL,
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
    turn, echoed = await echo.require(agent, answered=True), (await echo.shared(agent)).verdict
    if echoed.tries == 1 or effect.has_token:
        return await effects.judge(agent, effect, first, turn)
    if not echoed.holds:
        return echo.blocking(agent, echoed)

    async def watch_one_turn() -> Verdict:
        first = await effects.before(agent, effect)
        turn = await agent.client.send_message(await agent.interface())
        if not (answer := answers.judge(agent.declared, turn)).holds:
            return TURN_FAILED.because_of(answer)
        return await effects.judge(agent, effect, first, turn)

    # The echo's other tries have fed the effect too, so it takes a turn of its own.
    async with agent.session.one_at_a_time[agent.id]:
        return await tries.take(watch_one_turn, Repeats(), agent.declared.timeout)
