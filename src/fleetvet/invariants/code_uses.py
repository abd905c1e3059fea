"""Live code reads the declared name, or uses the declared string.

Only files that the running process imports count; comments, docstrings, writes, and functions that nothing
mentions do not. It shows that the code is there, not that this path runs.
"""

from fleetvet.common.text import quote
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, violation
from fleetvet.host.collector.facts import Search
from fleetvet.host.snapshot import Snapshot
from fleetvet.invariants import _host
from fleetvet.registry.host import Use

NOT_USED = violation(
    "not_used", "Add the missing consumer. If another unit is meant to have it, set `units`."
)


async def check(fleet: Fleet, use: Use) -> Verdict:
    what = f"reads {use.name}" if use.name else f"uses {quote(use.string)}"

    def judge(snapshot: Snapshot, unit: str, key: str) -> Verdict:
        search = snapshot.get(Search, "use", key)
        _host.require_current(search)
        if sure := ", ".join(dict.fromkeys(site.where for site in search.sites if not site.doubt)):
            return holds("; ".join([f"{sure} {what}", *search.doubts])).noting({"used at": sure})
        if doubts := [f"{site.where} {what}, but {site.doubt}" for site in search.sites] + search.doubts:
            return _host.UNSURE("; ".join(doubts))
        return NOT_USED(f"none of the {search.files} live files {what}", expected=f"live code {what}")

    return await _host.for_units(fleet, use, judge)


INVARIANT = Invariant(
    check=check,
    targets=_host.claims("uses"),
    reasons=(NOT_USED, _host.UNSURE),
    label="code use",
    how="the syntax trees of the modules that the running process imports",
    kind="host",
)
