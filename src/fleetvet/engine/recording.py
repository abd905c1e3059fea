"""From a verdict to the result that is shown and saved. Its text is masked, and only then cut to length."""

import datetime
import math
import shlex
import time
from collections.abc import Iterable

from fleetvet.common.scrub import Scrubber, printable
from fleetvet.engine.invariant import Case
from fleetvet.engine.result import Finding, Miss, Result
from fleetvet.engine.verdict import Cause, Kind, Record, Status, Verdict
from fleetvet.registry import Endpoint

MAX_EVIDENCE = 12  # lines
MAX_SHOWN_MISSES = 3  # that keep their evidence
_LONG, _SHORT = 800, 200  # characters in a line of evidence: of a failure, and of a pass


def result_of(
    case: Case, verdict: Verdict, duration: float, vantage: str, command: str, scrub: Scrubber
) -> Result:
    """`command` is what reruns a case, before its `-k`. It may raise on a team's verdict that holds odd values."""
    invariant = case.invariant

    def text(value: object) -> str:
        return scrub(str(value))

    def finding(found: Verdict) -> Finding:
        return Finding(
            status=Status(found.status),
            reason=str(found.reason),
            kind=Kind(found.kind),
            seen=text(found.seen),
            expected=text(found.expected or invariant.promise),
            hint=printable(scrub.mask(str(found.hint))),
            cause=Cause(*map(str, found.cause)) if found.cause else None,
        )

    def miss(number: int, missed: Verdict) -> Miss:
        is_shown = number < MAX_SHOWN_MISSES and missed.evidence is not verdict.evidence
        lines = _lines(missed.evidence) if is_shown else []
        return Miss(missed.reason, text(missed.seen), tuple(scrub(line, _LONG) for line in lines))

    own = finding(verdict)
    moments = [item.at for item in verdict.evidence if _is_record(item) and not isinstance(item, str)]
    if not all(map(math.isfinite, verdict.seconds.values())):
        raise ValueError("a duration is not a finite number")
    drills = " --drills" if invariant.kind == "drill" else ""
    return Result(
        case=case.name,
        invariant=invariant.name,
        target=str(case.target.id),
        label=invariant.label or invariant.name,
        grid=invariant.kind if isinstance(case.target, Endpoint) and invariant.kind != "drill" else "",
        group=invariant.group,
        role=invariant.role,
        status=own.status,
        reason=own.reason,
        kind=own.kind,
        at_fault=str(verdict.at_fault),
        seen=own.seen,
        expected=own.expected,
        hint=own.hint,
        cause=own.cause,
        evidence=tuple(scrub(line, _SHORT if verdict.holds else _LONG) for line in _lines(verdict.evidence)),
        observed_at=datetime.datetime.fromtimestamp(max(moments, default=time.time()), datetime.UTC),
        observed_from=vantage,
        how=invariant.how or f"the check test_{invariant.name}",
        duration=duration,
        rerun=f"{command}{drills} -k {shlex.quote(case.keyword)}",
        also=tuple(map(finding, verdict.others)),
        facts={text(name): text(value) for name, value in verdict.facts.items()},
        seconds={str(name): float(value) for name, value in verdict.seconds.items()},
        gauges=dict(verdict.gauges),
        not_checked=tuple(map(text, verdict.not_checked)),
        hops=tuple(
            hop._replace(caller=str(hop.caller), callee=str(hop.callee), detail=text(hop.detail))
            for hop in verdict.hops
        ),
        tries=verdict.tries,
        misses=tuple(miss(number, missed) for number, missed in enumerate(verdict.misses)),
    )


def _is_record(item: object) -> bool:
    return callable(getattr(item, "lines", None)) and hasattr(item, "at")


def _lines(evidence: Iterable[Record | str]) -> list[str]:
    lines: list[str] = []
    for item in evidence:
        if isinstance(item, str) or not _is_record(item):
            lines.append(str(item))
        else:
            lines += map(str, item.lines())
    if len(lines) > MAX_EVIDENCE:
        lines[MAX_EVIDENCE - 1 :] = [f"and {len(lines) - MAX_EVIDENCE + 1} more lines, which are not kept"]
    return lines
