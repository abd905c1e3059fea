import asyncio

from fleetvet import NotObserved, Verdict, holds, invariant, span, unknown, violation
from fleetvet.judges import echo, effects
from fleetvet.registry import Outage, Registry
from fleetvet.targets import Fleet, drills
from fleetvet.wire.http.exchange import now
from fleetvet.wire.http.metrics import series_total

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


def restore_after(registry: Registry, outage: Outage) -> float:
    return outage.restore_after or registry.endpoint(outage.agent).timeout + drills.MARGIN


def announce(registry: Registry, outage: Outage) -> str:
    return (
        f"send {outage.agent} a turn, STOP {outage.stop}, send another turn, and start it again; a timer on "
        f"the host starts it after {span(restore_after(registry, outage))} whatever happens"
    )


@invariant(
    over=lambda registry: registry.drills.outages,
    reasons=(NO_ANSWER, NO_SIGN, ALWAYS_THERE, CAME_BACK, drills.DISTURBED),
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
    return await drills.undisturbed(fleet, outage, outage.stop, lambda: _drill(outage, fleet))


async def _drill(outage: Outage, fleet: Fleet) -> Verdict:
    sign = f"a rise of {outage.metric.name}" if outage.metric else f"a journal line with `{outage.journal}`"
    before, is_shown = await _turn(outage, fleet, is_expected=False)
    if not before.holds:
        return echo.blocking(fleet.agents[outage.agent], before)
    if is_shown:
        return ALWAYS_THERE(f"a turn with {outage.stop} up gave {sign} too, so nothing was stopped")
    async with drills.stopped(
        fleet.host(outage), outage.stop, restore_after(fleet.registry, outage)
    ) as downtime:
        during, is_shown = await _turn(outage, fleet, is_expected=True)
    if downtime.failure:
        raise NotObserved(downtime.failure)
    if not downtime.stayed_down:
        return CAME_BACK(f"{outage.stop} was up again before the drill ended")
    if not during.holds:
        failure = NO_ANSWER.because_of(during).of_kind(NO_ANSWER.kind)
        return failure.about(f"{downtime.recovery}; with {outage.stop} stopped")
    seen = f"with {outage.stop} stopped, {outage.agent} answered"
    if not is_shown:
        return NO_SIGN(f"{seen} without {sign}; {downtime.recovery}", expected=sign)
    return holds(f"{seen}, with {sign}; {downtime.recovery}")


async def _turn(outage: Outage, fleet: Fleet, *, is_expected: bool) -> tuple[Verdict, bool]:
    """The verdict on one turn, and whether it showed the sign."""
    agent = fleet.agents[outage.agent]
    await agent.interface()
    counted, started = await _metric(outage, fleet), now()
    verdict = (await echo.for_drill(agent)).verdict
    if not verdict.holds:
        return verdict, False
    if not outage.journal:
        return verdict, await _rises_above(counted, outage, fleet)
    unit = agent.declared.runs_as
    lines = await effects.count_lines(agent, unit, outage.journal, started, is_expected=is_expected)
    return verdict, lines > 0


async def _rises_above(counted: float, outage: Outage, fleet: Fleet) -> bool:
    """A turn may be counted a little after its answer."""
    deadline = now() + effects.LAG
    while await _metric(outage, fleet) <= counted:
        if now() >= deadline:
            return False
        await asyncio.sleep(effects.LAG / 4)
    return True


async def _metric(outage: Outage, fleet: Fleet) -> float:
    if not (metric := outage.metric):
        return 0
    exchange = await fleet.endpoint(metric.service or outage.agent).request(
        "GET", metric.path, headers={"Accept": "text/plain"}
    )
    if not exchange.ok:
        raise effects.unreadable(metric.service or outage.agent, exchange)
    if (total := series_total(exchange.text, metric.name, {})) is None:
        raise NotObserved(f"no Prometheus metrics from {exchange.request}: {exchange.outcome}")
    return total
