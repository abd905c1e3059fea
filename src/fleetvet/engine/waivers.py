"""Known defects: what a waiver covers, and when the waiver is itself the failure."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import asdict, replace

from fleetvet.common.scrub import Scrubber
from fleetvet.engine.result import Finding, Result
from fleetvet.engine.verdict import Cause, Reason, Status, violation
from fleetvet.registry import Waiver

EXPIRED = violation("waiver_expired", "Fix the defect, or have its owner move `until`.")
UNNEEDED = violation("waiver_unneeded", "Delete the waiver, so that it cannot hide the defect's return.")
MISMATCH = violation("waiver_mismatch", "This is not the defect that was waived. Triage it afresh.")


class Waivers:
    """A waiver covers the findings of one case that have its reason, and whatever those are the root cause of."""

    def __init__(self, waivers: Iterable[Waiver], scrub: Scrubber) -> None:
        self._scrub, self._today = scrub, datetime.date.today()
        self.by_case = defaultdict[str, list[Waiver]](list)
        for waiver in waivers:
            self.by_case[waiver.case].append(waiver)

    def apply(self, result: Result, neighbours: Mapping[str, Result]) -> Result:
        """`neighbours` are the results of the same target, by case, each with the cause that explains it."""
        own = self.by_case.get(result.case, [])
        for waiver in own:
            if waiver.until < self._today:
                why = f"{waiver.owner}'s waiver of {waiver.reason} ended on {waiver.until}"
                return self._fail(result, EXPIRED, why)
        if own and result.status is Status.HOLDS and not result.misses:
            why = f"the case holds, but {own[0].owner} still waives {own[0].reason}"
            return self._fail(result, UNNEEDED, why)
        if not result.status.is_red:  # only a clean pass shows that a waiver is stale
            return result

        covering, open_findings, waived = list[Waiver](), list[Finding](), list[Finding]()
        for number, finding in enumerate(result.findings):
            cause = finding.cause if number else neighbours.get(result.case, result).cause
            if found := self._covering(Cause(result.case, finding.reason), cause, neighbours):
                covering.append(found)
                waived.append(replace(finding, status=Status.WAIVED))
            else:
                open_findings.append(finding)
        if not open_findings:
            return replace(
                result, status=Status.WAIVED, waiver=self._describe(covering[0]), also=(*waived[1:],)
            )
        if covering:
            return replace(result, **asdict(open_findings[0]), also=(*open_findings[1:], *waived))
        if own and not result.cause:
            why = f"{own[0].owner} waived {own[0].reason}, but that is not the reason"
            return self._fail(result, MISMATCH, why)
        return result

    def _covering(self, own: Cause, cause: Cause | None, neighbours: Mapping[str, Result]) -> Waiver | None:
        chain = [own]
        while cause and cause not in chain:
            chain.append(cause)
            cause = neighbours[cause.case].cause if cause.case in neighbours else None
        for case, reason in chain:
            for waiver in self.by_case.get(case, []):
                if waiver.reason == reason and waiver.until >= self._today:
                    return waiver
        return None

    def _describe(self, waiver: Waiver) -> str:
        text = f"waived by {waiver.owner} until {waiver.until}"
        return self._scrub(f"{text}: {waiver.note}" if waiver.note else text)

    def _fail(self, result: Result, reason: Reason, why: str) -> Result:
        seen = f"{self._scrub(why)}; {result.finding}"
        return replace(
            result,
            status=reason.status,
            reason=reason.code,
            seen=seen,
            hint=reason.hint,
            cause=None,
            because="",
        )
