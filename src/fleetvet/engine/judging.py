"""From a case to its verdict, and from a verdict to the result that is shown and saved."""

import asyncio
import datetime
import math
import shlex
import time
import traceback
from contextlib import nullcontext
from typing import Any, NamedTuple

from fleetvet.common.errors import NotObserved, raise_if_exhausted
from fleetvet.common.scrub import Scrubber
from fleetvet.common.text import span
from fleetvet.engine import apart
from fleetvet.engine.invariant import Case
from fleetvet.engine.result import Finding, Result
from fleetvet.engine.targets import Fleet, requiring_await
from fleetvet.engine.verdict import (
    BLOCKED,
    CRASHED,
    NOT_OBSERVED,
    STOPS,
    TURN_FAILED,
    Cause,
    Hop,
    Status,
    Verdict,
    verdict_of,
)
from fleetvet.registry import Endpoint

MAX_EVIDENCE = 12  # lines
_ANY_CHECK_MAY_GIVE = (BLOCKED, NOT_OBSERVED, TURN_FAILED, CRASHED)


async def judge(case: Case, fleet: Fleet, limit: float | None = None) -> Verdict:
    """Never raises: whatever goes wrong is this case's could-not-tell, and costs no other case."""
    name, deadline = f"test_{case.invariant.name}", asyncio.timeout(limit)
    try:
        async with deadline:
            with nullcontext() if case.invariant.is_built_in else requiring_await():
                verdict = await fleet.findings(case)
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
    if not case.invariant.is_built_in:
        verdict = as_plain_data(name, verdict)
    declared = {(reason.status, reason.code) for reason in (*case.invariant.reasons, *_ANY_CHECK_MAY_GIVE)}
    for finding in (verdict, *verdict.others):
        if not finding.holds and (finding.status, finding.reason) not in declared:
            return CRASHED(f"{name} gave the undeclared reason {finding.reason}: {finding.seen}")
    return verdict


async def judge_apart(case: Case, fleet: Fleet, limit: float | None = None) -> Verdict:
    """The same, on a thread of the case's own."""
    name = f"test_{case.invariant.name}"
    try:
        async with asyncio.timeout(limit):
            return await apart.run(fleet, lambda: judge(case, fleet), is_drill=case.invariant.kind == "drill")
    except TimeoutError:
        return overdue(name, limit or 0)
    except Exception as error:
        return crashed(name, error)


class _Shown(NamedTuple):
    """A record of a team's, once it has been read."""

    at: float
    text: tuple[str, ...]

    def lines(self) -> list[str]:
        return list(self.text)


def as_plain_data(name: str, verdict: Verdict) -> Verdict:
    """A team's verdict may hold any value. Whatever can go wrong with one does so here, within its own case."""

    def shown(item: Any) -> _Shown | str:
        if not callable(getattr(item, "lines", None)) or not hasattr(item, "at"):
            return str(item)
        datetime.datetime.fromtimestamp(item.at, datetime.UTC)  # raises if it is no time
        return _Shown(float(item.at), tuple(map(str, item.lines())))

    try:
        return Verdict(
            status=Status(verdict.status),
            seen=str(verdict.seen),
            reason=str(verdict.reason),
            expected=str(verdict.expected or ""),
            hint=str(verdict.hint),
            evidence=tuple(map(shown, verdict.evidence)),
            cause=Cause(*map(str, verdict.cause)) if verdict.cause else None,
            facts={str(key): str(value) for key, value in verdict.facts.items()},
            seconds={str(key): _finite(value) for key, value in verdict.seconds.items()},
            not_checked=tuple(map(str, verdict.not_checked)),
            hops=tuple(
                Hop(str(h.caller), str(h.callee), bool(h.is_seen), str(h.detail), bool(h.has_failed))
                for h in verdict.hops
            ),
        )
    except (Exception, SystemExit) as error:
        return CRASHED(f"{name} gave a verdict that cannot be shown: {type(error).__name__}: {error}")


def _finite(seconds: float) -> float:
    if not math.isfinite(seconds):
        raise ValueError(f"{seconds} is no duration")
    return float(seconds)


def crashed(name: str, error: BaseException) -> Verdict:
    try:
        raise_if_exhausted(error)
    except NotObserved as exhausted:
        return verdict_of(exhausted)
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    try:
        said = str(error)
    except Exception:
        said = "its message cannot be read"
    return CRASHED(
        f"{name} raised {type(error).__name__}: {said}",
        *(f"{frame.filename}:{frame.lineno}" for frame in frames),
    )


def overdue(name: str, limit: float) -> Verdict:
    return NOT_OBSERVED(f"{name} did not finish within {span(limit)}; --timeout sets that deadline")


def keyword_of(case: Case) -> str:
    """What `-k` takes to select this case alone. A bare `test_x` would select `test_x_too` as well."""
    return case.name if case.name.endswith("]") else f"{case.name}[{case.target.id}]"


def result_of(
    case: Case, verdict: Verdict, duration: float, vantage: str, command: str, scrub: Scrubber
) -> Result:
    """`command` is what reruns a case, before its `-k`."""
    invariant = case.invariant
    lines, moments = list[str](), list[float]()
    for item in verdict.evidence:
        if isinstance(item, str) or not hasattr(item, "lines"):
            lines.append(str(item))
        else:
            lines += item.lines()
            moments.append(item.at)
    if len(lines) > MAX_EVIDENCE:
        lines[MAX_EVIDENCE - 1 :] = [f"and {len(lines) - MAX_EVIDENCE + 1} more lines, which are not kept"]
    return Result(
        case=case.name,
        invariant=invariant.name,
        target=str(case.target.id),
        label=invariant.label or invariant.name,
        grid=invariant.kind if isinstance(case.target, Endpoint) and invariant.kind != "drill" else "",
        status=verdict.status,
        reason=verdict.reason,
        kind=verdict.kind,
        at_fault=verdict.at_fault,
        seen=scrub(str(verdict.seen)),
        expected=scrub(str(verdict.expected or invariant.promise)),
        hint=verdict.hint if invariant.is_built_in else scrub(verdict.hint),
        evidence=tuple(scrub(line, 200 if verdict.holds else 800) for line in lines),
        observed_at=datetime.datetime.fromtimestamp(max(moments, default=time.time()), datetime.UTC),
        observed_from=vantage,
        how=invariant.how or f"the check test_{invariant.name}",
        duration=duration,
        rerun=f"{command}{' --drills' if invariant.kind == 'drill' else ''} -k {shlex.quote(keyword_of(case))}",
        cause=verdict.cause,
        also=tuple(
            Finding(
                status=other.status,
                reason=other.reason,
                kind=other.kind,
                seen=scrub(other.seen),
                expected=scrub(other.expected or invariant.promise),
                hint=scrub(other.hint),
                cause=other.cause,
            )
            for other in verdict.others
        ),
        facts={scrub(name): scrub(value) for name, value in verdict.facts.items()},
        seconds=dict(verdict.seconds),
        gauges=dict(verdict.gauges),
        not_checked=tuple(map(scrub, verdict.not_checked)),
        hops=tuple(
            hop._replace(caller=str(hop.caller), callee=str(hop.callee), detail=scrub(hop.detail))
            for hop in verdict.hops
        ),
    )
