from __future__ import annotations

from typing import TYPE_CHECKING

from fleetvet import Verdict, holds, invariant, quote, violation
from fleetvet.judges import claims
from fleetvet.registry import Use
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet.host.snapshot import Snapshot

NOT_USED = violation(
    "not_used", "Add the missing consumer. If another unit is meant to have it, set `units`."
)


@invariant(
    over=claims.claims("uses"),
    reasons=(NOT_USED, claims.UNSURE),
    label="code use",
    how="the syntax trees of the modules that the running process imports",
    kind="host",
    key="host.uses",
    order=470,
)
async def test_code_uses(use: Use, fleet: Fleet) -> Verdict:
    """Live code reads the declared name, or uses the declared string.

    Only files that the running process imports count; comments, docstrings, writes, and functions that nothing
    mentions do not. It shows that the code is there, not that this path runs.
    """
    what = f"reads {use.name}" if use.name else f"uses {quote(use.string)}"

    def judge(snapshot: Snapshot, unit: str) -> Verdict:
        search = snapshot.use(use.id, unit)
        claims.require_current(search)
        if sure := ", ".join(dict.fromkeys(site.where for site in search.sites if not site.doubt)):
            return holds("; ".join([f"{sure} {what}", *search.doubts])).noting({"used at": sure})
        if doubts := [f"{site.where} {what}, but {site.doubt}" for site in search.sites] + search.doubts:
            return claims.UNSURE("; ".join(doubts))
        seen = f"none of the {search.files} live files {what}; {claims.files_read(search)}"
        return NOT_USED(seen, expected=f"live code {what}")

    return await claims.for_units(fleet, use, judge)
