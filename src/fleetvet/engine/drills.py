"""Stopping a unit for a drill, and leaving the host as it was found."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from fleetvet.common.errors import NotObserved
from fleetvet.engine.targets import Fleet
from fleetvet.engine.verdict import STOPS, Verdict, verdict_of, violation
from fleetvet.host import Access, facts

__all__ = ["DISTURBED", "MARGIN", "stopped", "undisturbed"]

MARGIN = 30.0  # seconds that a guard timer waits beyond a turn's deadline
DISTURBED = violation(
    "units_disturbed", "Find what ties these units to the drilled one, before you drill again."
)


@dataclass
class Downtime:
    stayed_down: bool = False
    failure: str = ""  # why it is not up again


@asynccontextmanager
async def stopped(
    host: Access, unit: str, guard_after: float, starts_within: float = 30.0
) -> AsyncIterator[Downtime]:
    """The unit is down inside the block. If this process dies there, a timer on the host starts it."""
    runtime, guard = host.runtime(unit), f"fleetvet-restore-{secrets.token_hex(4)}"
    downtime, ports, cause = Downtime(), None, None
    try:
        ports = await runtime.stop(unit, guard, guard_after)
        yield downtime
    except NotObserved as error:
        cause = error
    finally:
        try:
            downtime.stayed_down = await runtime.restore(unit, guard, ports, starts_within)
        except NotObserved as error:
            downtime.failure = f"{unit} MAY STILL BE DOWN; {guard}.timer will try to start it: {error}"
    if cause:  # without `ports`, the failure to stop it is the one to report
        raise (
            NotObserved(f"{downtime.failure}; before that: {cause}")
            if downtime.failure and ports is not None
            else cause
        )


async def undisturbed(
    fleet: Fleet, target: object, drilled: str, drill: Callable[[], Awaitable[Verdict]]
) -> Verdict:
    """Runs a drill between two looks at the state of every unit on its host, and puts back what differs."""
    id, host = fleet.registry.host_of(target), fleet.host(target)
    if id not in fleet.registry.all_hosts:
        return await drill()
    named = fleet.registry.units_on(id)
    scopes = sorted({"system" if unit.startswith("system/") else "user" for unit in named}) or ["user"]
    try:
        before = await host.ask(dict[str, str], "disturb.states", scopes=scopes)
        registered = [(await host.snapshot()).unit(unit).name for unit in named]
    except NotObserved as error:
        if drilled:
            raise
        return (await drill()).leaving_out(f"whether it changed the state of a unit: {error}")
    try:
        verdict = await drill()
    except STOPS as halt:
        verdict = verdict_of(halt)
    finally:
        how = {"scopes": scopes, "before": before, "drilled": drilled, "registered": registered}
        settled = await host.ask(facts.Settled, "disturb.settle", **how)
    return _with_changes(verdict, settled)


def _with_changes(verdict: Verdict, settled: facts.Settled) -> Verdict:
    kinds = {
        "went down, and started again": settled.restarted,
        "came up, and stopped again": settled.stopped,
        "NOT PUT BACK": settled.left,
    }
    changes = "; ".join(f"{what}: {', '.join(units)}" for what, units in kinds.items() if units)
    notes = [f"ended meanwhile, and left alone: {', '.join(settled.ended)}"] if settled.ended else []
    verdict = replace(verdict, evidence=(*notes, *verdict.evidence))
    if not changes:
        return verdict
    if verdict.status.is_red:
        return replace(verdict, seen=f"{verdict.seen}; other units {changes}")
    return DISTURBED(f"other units {changes}", f"the drill itself: {verdict.seen}", *verdict.evidence)
