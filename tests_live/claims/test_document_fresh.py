import datetime

from fleetvet import Verdict, holds, invariant, span, violation
from fleetvet.judges import claims
from fleetvet.registry import Stamped
from fleetvet.targets import Fleet

MISSING = violation("document_missing", "Correct `path`.")
NO_STAMP = violation("no_stamp", "Write the `stamp` word followed by a past date, as YYYY-MM-DD.")
STALE = violation("stale_document", "Verify the document again, then move its stamp.")


@invariant(
    over=claims.claims("documents"),
    reasons=(MISSING, NO_STAMP, STALE),
    label="document",
    how="the first stamp in the file",
    kind="host",
    key="host.documents",
    order=560,
)
async def test_document_fresh(document: Stamped, fleet: Fleet) -> Verdict:
    """A document's stamp is no older than the declared age.

    It reads the date that the document claims, since touching a file verifies nothing. It cannot see whether the
    document is true: compare that with the inventory of the evidence pack.
    """
    snapshot = await fleet.snapshot(document)
    stamp = snapshot.stamp(document.id)
    if not stamp.exists:
        return MISSING(f"there is no {document.path}")
    try:
        days = (
            datetime.datetime.fromtimestamp(snapshot.now, datetime.UTC).date()
            - datetime.date.fromisoformat(stamp.date)
        ).days
    except ValueError:
        return NO_STAMP(f"{document.path} has no valid date after `{document.stamp}`")
    seen = f"{document.path}:{stamp.line} says {document.stamp} {stamp.date}"
    if days < -1:  # one day allows for time zones
        return NO_STAMP(f"{seen}, which is in the future")
    stale = STALE(f"{seen}, {days} days ago", expected=f"a stamp at most {span(document.max_age)} old")
    fresh = holds(f"{seen}; only this stamp was read, not whether the document is true")
    return (stale if days * 86400 > document.max_age else fresh).noting({"stamp": stamp.date})
