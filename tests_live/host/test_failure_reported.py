from fleetvet import Fleet, Verdict, holds, invariant, quote, violation
from fleetvet.host import Snapshot, facts
from fleetvet.registry import Fallback

from . import _claims

SILENT = violation(
    "silent_fallback", "Log at info or above, count a metric, or raise. Name your own helper in `reporters`."
)
CALL_NOT_FOUND = violation("call_not_found", "Correct `call` or `string`; live code makes no such call.")
_UNCLEAR = {
    "sometimes": "reports it on some paths only",
    "lost": "hands its failure to a task, process, wrapper or decorator, where it cannot be followed",
}


@invariant(
    over=_claims.claims("fallbacks"),
    reasons=(SILENT, CALL_NOT_FOUND, _claims.UNSURE),
    label="fallback",
    how="the exception handlers around the call, in the modules that the running process imports",
    kind="host",
    key="host.fallbacks",
    order=480,
)
async def test_failure_reported(fallback: Fallback, fleet: Fleet) -> Verdict:
    """In live code, each handler for the failure of the declared call logs, counts a metric or raises.

    A silent fallback hides an outage for as long as the fallback works. Handlers are followed up through callers
    by function name. It reads the code; the outage drill shows what really happens.
    """
    call = f"the call to {fallback.call}" if fallback.call else f"the call with {quote(fallback.string)}"

    def judge(snapshot: Snapshot, unit: str, key: str) -> Verdict:
        search = snapshot.get(facts.Search, "fallback", key)
        _claims.require_current(search)
        if silent := [site.where for site in search.sites if site.kind == "silent" and not site.doubt]:
            return SILENT(f"{', '.join(silent)} swallows a failure of {call} with no log, metric or raise")
        partly = [f"{site.where} {_UNCLEAR[site.kind]}" for site in search.sites if site.kind in _UNCLEAR]
        if doubts := [*partly, *(site.doubt for site in search.sites if site.doubt), *search.doubts]:
            return _claims.UNSURE("; ".join(doubts))
        if not search.sites:
            return CALL_NOT_FOUND(f"none of the {search.files} live files makes {call}")
        verbs = {"loud": "reports", "propagates": "raises"}
        return holds(
            "; ".join(f"{site.where} {verbs[site.kind]} a failure of {call}" for site in search.sites)
        )

    return await _claims.for_units(fleet, fallback, judge)
