from __future__ import annotations

from typing import TYPE_CHECKING

from fleetvet import Verdict, holds, invariant, quote, violation
from fleetvet.judges import claims
from fleetvet.registry import Fallback
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet.host.snapshot import Snapshot

_OTHER_WAYS = (
    "If a function of your own reports it, name that in `reporters`. To see what really happens, declare an effect "
    "that the call leaves, and an outage drill."
)
SILENT = violation("silent_fallback", f"Log a warning, count a metric, or raise. {_OTHER_WAYS}")
CALL_NOT_FOUND = violation("call_not_found", "Correct `call` or `string`; live code makes no such call.")
_DOUBTS = {
    "unclear": "is a handler that is not known to log, count a metric or raise on every path",
    "lost": "hands the failure to a task, process, wrapper or decorator, where it cannot be followed",
    "unhandled": "makes the call, and no handler was found for a service that is down",
    "status": "reads the reply's status, and is not known to report a bad one",
    "unsent": "is given the string, but is not known to send a request (if it does, name it in `call`)",
}
_VERBS = {"loud": "reports", "raised": "raises"}


@invariant(
    over=claims.claims("fallbacks"),
    reasons=(SILENT, CALL_NOT_FOUND, claims.UNSURE),
    label="fallback",
    how="the exception handlers around the call, in the modules that the running process imports",
    kind="host",
    key="host.fallbacks",
    order=480,
)
async def test_failure_reported(fallback: Fallback, fleet: Fleet) -> Verdict:
    """In live code, each handler for the failure of the declared call logs, counts a metric or raises.

    A silent fallback hides an outage for as long as the fallback works. Handlers are followed up through callers
    by function name, and a pass needs one that is known to report. It reads the code; the outage drill
    shows what really happens.
    """
    call = f"the call to {fallback.call}" if fallback.call else f"the call with {quote(fallback.string)}"

    def judge(snapshot: Snapshot, unit: str) -> Verdict:
        search = snapshot.fallback(fallback.id, unit)
        claims.require_current(search)
        if silent := [site.where for site in search.sites if site.kind == "silent" and not site.doubt]:
            return SILENT(f"{', '.join(silent)} swallows a failure of {call} with no log, metric or raise")
        if doubts := [*(site.doubt for site in search.sites if site.doubt), *search.doubts]:
            return claims.UNSURE("; ".join(doubts))
        if doubts := [f"{site.where} {_DOUBTS[site.kind]}" for site in search.sites if site.kind in _DOUBTS]:
            return claims.UNSURE("; ".join(doubts)).hinting(f"Look at the named place. {_OTHER_WAYS}")
        if not search.sites:
            return CALL_NOT_FOUND(
                f"none of the {search.files} live files makes {call}; {claims.files_read(search)}"
            )
        return holds(
            "; ".join(f"{site.where} {_VERBS[site.kind]} an exception from {call}" for site in search.sites)
        )

    return await claims.for_units(fleet, fallback, judge)
