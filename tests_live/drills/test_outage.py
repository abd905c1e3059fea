from fleetvet import Fleet, Verdict, blocked, drills, holds, invariant, span, unknown, violation
from fleetvet.registry import Outage, Registry

from ..wire import test_sentinel_echo

NO_ANSWER = violation(
    "no_answer_in_outage", "Give the agent a fallback, and a short timeout on the dependency."
)
NO_SIGN = violation(
    "silent_outage", "Log to stderr or count a metric on the fallback path, or correct the declared sign."
)
ALWAYS_THERE = unknown(
    "sign_without_outage", "Declare a sign that only the fallback gives, or see why it falls back now."
)
CAME_BACK = unknown("dependency_came_back", "Raise `restore_after`, or stop what starts the unit on demand.")


def announce(registry: Registry, outage: Outage) -> str:
    return (
        f"send {outage.agent} a turn, STOP {outage.stop}, send another turn, and start it again; a timer on "
        f"the host starts it after {span(drills.restore_after(registry, outage))} whatever happens"
    )


@invariant(
    over=lambda registry: registry.drills.outages,
    reasons=(NO_ANSWER, NO_SIGN, ALWAYS_THERE, CAME_BACK),
    label="outage",
    how="a turn with the dependency up, and one with it stopped",
    kind="drill",
    turns=2,
    announce=announce,
    key="drills.outages",
    order=700,
)
async def test_outage(outage: Outage, fleet: Fleet) -> Verdict:
    """With its dependency stopped, the agent still answers, and shows the declared sign of its fallback.

    A first turn, with the dependency up, must answer without the sign; a sign that is always there proves nothing.
    """
    agent = fleet.agents[outage.agent]
    interface, client, sign = (
        await agent.interface(),
        agent.client,
        drills.FallbackSign(fleet.session, outage),
    )
    await sign.appeared()
    before = test_sentinel_echo.judge(agent.declared, await client.say(interface))
    if not before.holds:
        return blocked(f"test_sentinel_echo[{agent.id}]", before)
    if await sign.appeared(wait=drills.JOURNAL_LAG / 4):
        return ALWAYS_THERE(f"a turn with {outage.stop} up gave {sign} too, so nothing was stopped")
    async with drills.stopped(fleet.session, outage) as downtime:
        during = test_sentinel_echo.judge(agent.declared, await client.say(interface))
        is_shown = during.holds and await sign.appeared(wait=drills.JOURNAL_LAG)
    if not downtime.stayed_down:
        return CAME_BACK(f"{outage.stop} was up again before the drill ended")
    if not during.holds:
        return NO_ANSWER(f"with {outage.stop} stopped: {during.reason}: {during.seen}", *during.evidence)
    seen = f"with {outage.stop} stopped, {agent.id} answered"
    return (
        holds(f"{seen}, with {sign}") if is_shown else NO_SIGN(f"{seen} without {sign}", expected=str(sign))
    )
