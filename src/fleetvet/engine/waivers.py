"""Known defects: what a waiver covers, and when the waiver is itself the failure."""

import datetime
from collections.abc import Mapping

from msgspec.structs import replace

from fleetvet.common.scrub import Scrubber
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Reason, Status, violation
from fleetvet.registry import Waiver

EXPIRED = violation("waiver_expired", "Fix the defect, or have its owner move `until`.")
UNNEEDED = violation("waiver_unneeded", "Delete the waiver, so that it cannot hide the defect's return.")
MISMATCH = violation("waiver_mismatch", "This is not the defect that was waived. Triage it afresh.")


def apply(result: Result, waivers: Mapping[str, Waiver], today: datetime.date, scrub: Scrubber) -> Result:
    def noted(waiver: Waiver) -> str:
        return scrub(
            f"waived by {waiver.owner} until {waiver.until}" + (f": {waiver.note}" if waiver.note else "")
        )

    def fail(reason: Reason, why: str) -> Result:
        seen = f"{why}; {result.finding}"
        return replace(
            result, status=reason.status, reason=reason.code, seen=seen, hint=reason.hint, cause=None
        )

    own = waivers.get(result.case)
    if own and own.until < today:
        return fail(EXPIRED, scrub(f"{own.owner}'s waiver of {own.reason} ended on {own.until}"))
    if own and result.status is Status.HOLDS:
        return fail(UNNEEDED, scrub(f"the case holds, but {own.owner} still waives {own.reason}"))
    if not result.status.is_red:  # only a real pass shows that a waiver is stale
        return result
    if own and own.reason == result.reason:
        return replace(result, status=Status.WAIVED, waiver=noted(own))
    if not result.cause:
        return (
            fail(MISMATCH, scrub(f"{own.owner} waived {own.reason}, but that is not the reason"))
            if own
            else result
        )
    root = waivers.get(result.cause.case)
    is_covered = root and root.reason == result.cause.reason and root.until >= today
    return replace(result, status=Status.WAIVED, waiver=noted(root)) if root and is_covered else result
