"""From a case to its verdict, and from a verdict to the result that is shown and saved."""

import asyncio
import datetime
import inspect
import shlex
import time
import traceback
from contextlib import nullcontext

from fleetvet.common.errors import NotObserved, raise_if_exhausted
from fleetvet.common.scrub import Scrubber
from fleetvet.common.text import span
from fleetvet.engine.invariant import Case
from fleetvet.engine.result import Result
from fleetvet.engine.targets import Fleet, requiring_await
from fleetvet.engine.verdict import (
    BLOCKED,
    CRASHED,
    NOT_OBSERVED,
    STOPS,
    TURN_FAILED,
    Hop,
    Verdict,
    verdict_of,
)
from fleetvet.registry import Endpoint

MAX_EVIDENCE = 12  # lines
_ANY_CHECK_MAY_GIVE = (BLOCKED, NOT_OBSERVED, TURN_FAILED)


async def judge(case: Case, fleet: Fleet, limit: float | None = None) -> Verdict:
    """Never raises: whatever goes wrong is this case's could-not-tell, and costs no other case."""
    name, deadline = f"test_{case.invariant.name}", asyncio.timeout(limit)
    try:
        async with deadline:
            with nullcontext() if case.invariant.is_built_in else requiring_await():
                verdict = fleet.call(case)
                if inspect.isawaitable(verdict):
                    verdict = await verdict
    except STOPS as halt:
        verdict = verdict_of(halt)
    except BaseException as error:  # a team's check may raise anything, such as SystemExit
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        return overdue(name, limit or 0) if deadline.expired() else crashed(name, error)
    if not isinstance(verdict, Verdict):
        return CRASHED(
            f"{name} returned {verdict!r}, which is no verdict: return holds(...) or a reason(...)"
        )
    if verdict.holds:
        return verdict
    declared = (*case.invariant.reasons, *_ANY_CHECK_MAY_GIVE)
    if not any(verdict.reason == reason.code and verdict.status is reason.status for reason in declared):
        return CRASHED(f"{name} gave the undeclared reason {verdict.reason}: {verdict.seen}")
    return verdict


def crashed(name: str, error: BaseException) -> Verdict:
    try:
        raise_if_exhausted(error)
    except NotObserved as exhausted:
        return verdict_of(exhausted)
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    return CRASHED(
        f"{name} raised {type(error).__name__}: {error}",
        *(f"{frame.filename}:{frame.lineno}" for frame in frames),
    )


def overdue(name: str, limit: float) -> Verdict:
    return NOT_OBSERVED(f"{name} did not finish within {span(limit)}; --timeout sets that deadline")


def result_of(
    case: Case, verdict: Verdict, duration: float, vantage: str, command: str, scrub: Scrubber
) -> Result:
    """`command` is what reruns a case, before its `-k`."""
    invariant = case.invariant
    lines, moments = list[str](), list[float]()
    for item in verdict.evidence:
        if isinstance(item, str) or not hasattr(item, "lines"):  # a team's check may give any value
            lines.append(str(item))
        else:
            lines += item.lines()
            moments.append(item.at)
    return Result(
        case=case.name,
        invariant=invariant.name,
        target=str(case.target.id),
        label=invariant.label or invariant.name,
        grid=invariant.kind if isinstance(case.target, Endpoint) and invariant.kind != "drill" else "",
        status=verdict.status,
        reason=verdict.reason,
        seen=scrub(str(verdict.seen)),
        expected=scrub(str(verdict.expected or invariant.promise)),
        hint=verdict.hint if invariant.is_built_in else scrub(verdict.hint),
        evidence=tuple(scrub(line, 200 if verdict.holds else 800) for line in lines[:MAX_EVIDENCE]),
        observed_at=datetime.datetime.fromtimestamp(max(moments, default=time.time()), datetime.UTC),
        observed_from=vantage,
        how=invariant.how or f"the check test_{invariant.name}",
        duration=duration,
        rerun=f"{command}{' --drills' if invariant.kind == 'drill' else ''} -k {shlex.quote(case.name)}",
        cause=verdict.cause,
        facts={scrub(name): scrub(value) for name, value in verdict.facts.items()},
        seconds=dict(verdict.seconds),
        not_checked=tuple(map(scrub, verdict.not_checked)),
        hops=tuple(
            Hop(str(hop.caller), str(hop.callee), hop.is_seen, scrub(hop.detail)) for hop in verdict.hops
        ),
    )
