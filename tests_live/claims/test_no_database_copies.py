from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from fleetvet import Reason, Verdict, holds, invariant, violation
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
async def test_no_database_copies(declared: Database, fleet: Fleet) -> AsyncIterator[Verdict]:
    """No other copy of the database lies under the searched folders.

    A stale copy is the easier one to write to by accident. Each is reported with its row counts, and as behind
    (the live database has all of its rows) or forked (it has rows of its own). Deleting is advised only for a copy
    whose every row was found in the live database.
    """
    snapshot = await fleet.snapshot(declared)
    live = databases.require(snapshot, declared)
    found = snapshot.copies(declared.id)
    by_reason = defaultdict[Reason, list[str]](list)
    for copy in found.copies:
        reason = FORKED if copy.forked_in else UNCOMPARED if copy.uncompared else BEHIND
        by_reason[reason].append(_describe(copy, live))
    evidence = f"live: {live.path}: {live.error or databases.rows(live.rows)}"
    for reason in (FORKED, UNCOMPARED, BEHIND):
        if by_reason[reason]:
            yield reason("; ".join(by_reason[reason]), evidence)
    if found.unread:
        yield claims.INCOMPLETE("; ".join(found.unread))
    yield holds(f"no copy under {', '.join(declared.search)}")


def _describe(copy: facts.Database, live: facts.Database) -> str:
    if copy.error:
        return f"{copy.path} cannot be read: {copy.error}"
    relation = "equal" if copy.rows == live.rows else "behind"
    relation = f"not compared in full: {copy.uncompared}" if copy.uncompared else relation
    relation = (
        f"forked: {copy.forked_in} has rows that the live database lacks" if copy.forked_in else relation
    )
    return f"{copy.path} ({databases.rows(copy.rows)}) is {relation}"
