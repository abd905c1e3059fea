"""Stopping a unit for a drill, and leaving the host as it was found."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from fleetvet.common.errors import NotObserved
from fleetvet.common.text import span
from fleetvet.engine.verdict import NOT_OBSERVED, STOPS, Verdict, verdict_of, violation
from fleetvet.host.machine import NoAnswer
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet.host.access import Access
    from fleetvet.host.collector import facts

__all__ = ["DISTURBED", "MARGIN", "stopped", "undisturbed"]

T = TypeVar("T")
MARGIN = 30.0  # seconds that a guard timer waits beyond a turn's deadline
DISTURBED = violation(
    "units_disturbed", "Find what ties these units to the drilled one, before you drill again."
)
NOTICES = logging.getLogger(
    "fleetvet.drills"
)  # for the terminal at once, since a killed run leaves no result
# The seconds that each call still gets once the run is interrupted. Together they fit in the time that the run waits.
_TO_STOP, _TO_RESTORE, _TO_SETTLE = 7.0, 14.0, 5.0


@dataclass
class Downtime:
    stayed_down: bool = False
    failure: str = ""  # why it is not up again
    recovery: str = ""  # that it is up again, and after how long


@asynccontextmanager
async def stopped(
    host: Access, unit: str, guard_after: float, starts_within: float = 30.0
) -> AsyncIterator[Downtime]:
    """The unit is down inside the block. If this process dies there, a timer on the host starts it.

    However the block ends, the unit is then up, or the error or `failure` says that it may be down.
    """
    runtime, guard = host.runtime(unit), f"fleetvet-restore-{secrets.token_hex(4)}"
    warning = f"{unit} MAY STILL BE DOWN; {guard}.timer will try to start it"
    NOTICES.warning(
        f"Stopping {unit}. If this run is killed, it may be down until {guard}.timer starts it, "
        f"after {span(guard_after)}."
    )
    clock = asyncio.get_running_loop().time
    started = clock()
    try:
        ports = await _uninterrupted(runtime.stop(unit, guard, guard_after), _TO_STOP)
    except NoAnswer as error:
        # Even a restore that succeeds proves nothing, since the stop may come after it.
        with suppress(NotObserved):
            await _uninterrupted(runtime.restore(unit, guard, None, starts_within), _TO_RESTORE)
        raise NotObserved(f"{warning}: {error}") from None
    downtime, cause = Downtime(), None
    try:
        _raise_if_interrupted()
        yield downtime
    except BaseException as error:
        cause = error
    restoring = _with_second_try(lambda: runtime.restore(unit, guard, ports, starts_within))
    try:
        downtime.stayed_down, lost = await _uninterrupted(restoring, _TO_RESTORE)
    except NotObserved as error:
        downtime.failure = f"{warning}: {error}"
        if cause or _is_interrupted() or isinstance(error, NoAnswer):
            earlier = f"; before that: {cause}" if isinstance(cause, NotObserved) else ""
            raise NotObserved(downtime.failure + earlier) from None
        return
    downtime.recovery = f"{unit} is up again, {span(clock() - started)} after it was stopped"
    NOTICES.warning(f"{downtime.recovery}.")
    if isinstance(cause, NotObserved):
        raise NotObserved(f"{cause}; {downtime.recovery}") from None
    if cause:
        raise cause
    _raise_if_interrupted()
    if lost:
        raise NotObserved(f"{unit} is up again, but what the first restore saw is lost: {lost}")


async def undisturbed(
    fleet: Fleet, target: object, drilled: str, drill: Callable[[], Awaitable[Verdict]]
) -> Verdict:
    """Runs a drill between two looks at the state of every unit on its host, and puts back what differs."""
    id, host = fleet.registry.host_of(target), fleet.host(target)
    if id not in fleet.registry.all_hosts:
        return await drill()
    if drilled and (why := host.runtime(drilled).why_no_drills):
        raise NotObserved(f"{drilled} was not stopped, since {why}")
    named = fleet.registry.units_on(id)
    scopes = sorted({"system" if unit.startswith("system/") else "user" for unit in named}) or ["user"]
    try:
        before = await host.unit_states(scopes)
        registered = [(await host.snapshot()).unit(unit).name for unit in named]
    except NotObserved as error:
        if drilled:
            raise
        return (await drill()).leaving_out(f"whether it changed the state of a unit: {error}")
    cause = None
    try:
        verdict = await drill()
    except STOPS as halt:
        verdict = verdict_of(halt)
    except BaseException as error:
        verdict, cause = NOT_OBSERVED(f"the drill was broken off by {type(error).__name__}"), error
    settling = _with_second_try(lambda: host.settle(scopes, before, drilled, registered))
    try:
        settled, lost = await _uninterrupted(settling, _TO_SETTLE)
    except NotObserved as error:
        return _in_doubt(verdict, f"other units may not have been put back: {error}")
    if cause and not (settled.restarted or settled.stopped or settled.left):
        raise cause
    verdict = _with_changes(verdict, settled)
    return _in_doubt(verdict, f"what the first look at other units saw is lost: {lost}") if lost else verdict


def _is_interrupted() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


def _raise_if_interrupted() -> None:
    if _is_interrupted():
        raise asyncio.CancelledError


async def _uninterrupted(work: Awaitable[T], seconds: float) -> T:
    """Ctrl-C or a deadline leaves the work `seconds` to finish. The caller passes the interruption on."""
    task = asyncio.ensure_future(work)
    while not task.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([task], timeout=seconds if _is_interrupted() else None)
            task.cancel()
            await asyncio.wait([task])
    if task.cancelled():
        raise NoAnswer(f"the run was interrupted, and the host did not answer within {span(seconds)}")
    return task.result()


async def _with_second_try(call: Callable[[], Awaitable[T]]) -> tuple[T, NoAnswer | None]:
    """The answer, and what became of the first try if it took two."""
    try:
        return await call(), None
    except NoAnswer as lost:
        return await call(), lost


def _in_doubt(verdict: Verdict, why: str) -> Verdict:
    """What a red verdict says comes first, since that may be that a unit is down."""
    if verdict.status.is_red:
        return replace(verdict, seen=f"{verdict.seen}; {why}")
    return NOT_OBSERVED(why, f"the drill itself: {verdict.seen}", *verdict.evidence)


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
        # A finding of its own, so that a waiver of the drill's failure does not cover it.
        seen = f"other units {changes}"
        return replace(verdict, seen=f"{verdict.seen}; {seen}", others=(*verdict.others, DISTURBED(seen)))
    return DISTURBED(f"other units {changes}", f"the drill itself: {verdict.seen}", *verdict.evidence)
