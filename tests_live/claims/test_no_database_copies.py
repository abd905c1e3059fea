from __future__ import annotations

from typing import TYPE_CHECKING

from fleetvet import Verdict, holds, invariant, violation
from fleetvet.judges import claims, databases
from fleetvet.registry import Database
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet.host.collector import facts

BEHIND = violation(
    "copy_behind",
    "Keep the live database. If the copy is a backup, or another program's own, add it to `exclude`. "
    "If nothing uses the copy, delete it or replace it with a link.",
)
FORKED = violation(
    "copy_forked", "Merge the copy's own rows into the live database, and find what writes to it."
)
UNCOMPARED = violation(
    "copy_not_compared",
    "The copy may hold rows of its own, so keep it too. Find out what it is, or add it to `exclude`.",
)


@invariant(
    over=lambda registry: [database for database in claims.claims("databases")(registry) if database.search],
    reasons=(BEHIND, FORKED, UNCOMPARED, claims.INCOMPLETE),
    label="db copies",
    how="a walk of the searched folders, and a read-only comparison of rows",
    kind="host",
    key="host.databases[].search",
    order=510,
)
async def test_no_database_copies(declared: Database, fleet: Fleet) -> Verdict:
    """No other copy of the database lies under the searched folders.

    A stale copy is the easier one to write to by accident. Each is reported with its row counts, and as behind
    (the live database has all of its rows) or forked (it has rows of its own). Deleting is advised only for a copy
    whose every row was found in the live database.
    """
    snapshot = await fleet.snapshot(declared)
    live = databases.require(snapshot, declared)
    found = snapshot.copies(declared.id)
    if not found.copies:
        return (
            claims.INCOMPLETE("; ".join(found.unread))
            if found.unread
            else holds(f"no copy under {', '.join(declared.search)}")
        )
    reason = UNCOMPARED if any(copy.uncompared for copy in found.copies) else BEHIND
    reason = FORKED if any(copy.forked_in for copy in found.copies) else reason
    copies = "; ".join(_describe(copy, live) for copy in found.copies)
    return reason(copies, f"live: {live.path}: {live.error or databases.rows(live.rows)}", *found.unread)


def _describe(copy: facts.Database, live: facts.Database) -> str:
    if copy.error:
        return f"{copy.path} cannot be read: {copy.error}"
    relation = "equal" if copy.rows == live.rows else "behind"
    relation = f"not compared in full: {copy.uncompared}" if copy.uncompared else relation
    relation = (
        f"forked: {copy.forked_in} has rows that the live database lacks" if copy.forked_in else relation
    )
    return f"{copy.path} ({databases.rows(copy.rows)}) is {relation}"
