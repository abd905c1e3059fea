from fleetvet import Fleet, Verdict, holds, invariant, violation
from fleetvet.host import facts
from fleetvet.registry import Database

from . import _claims, test_database_tables

BEHIND = violation("copy_behind", "Delete the copy, replace it with a link, or add it to `exclude`.")
FORKED = violation(
    "copy_forked", "Merge the copy's own rows into the live database, and find what writes to it."
)
UNCOMPARED = violation(
    "copy_not_compared", "Find out what the file is, then delete it or add it to `exclude`."
)


@invariant(
    over=lambda registry: [database for database in _claims.claims("databases")(registry) if database.search],
    reasons=(BEHIND, FORKED, UNCOMPARED, _claims.INCOMPLETE),
    label="db copies",
    how="a walk of the searched folders, and a read-only comparison of rows",
    kind="host",
    key="host.databases[].search",
    order=510,
)
async def test_no_database_copies(declared: Database, fleet: Fleet) -> Verdict:
    """No other copy of the database lies under the searched folders.

    A stale copy is the easier one to write to by accident. Each is reported with its row counts, and as behind
    (the live database has all of its rows) or forked (it has rows of its own).
    """
    snapshot = await fleet.snapshot()
    live = test_database_tables.require(snapshot, declared)
    found = snapshot.get(facts.Copies, "copies", declared.id)
    if not found.copies:
        return (
            _claims.INCOMPLETE("; ".join(found.unread))
            if found.unread
            else holds(f"no copy under {', '.join(declared.search)}")
        )
    relations = {copy.relation.partition(" ")[0].strip(":,") for copy in found.copies}
    reason = FORKED if "forked" in relations else BEHIND if relations <= {"behind", "equal"} else UNCOMPARED
    copies = "; ".join(
        f"{copy.path} cannot be read: {copy.error}"
        if copy.error
        else f"{copy.path} ({test_database_tables.rows(copy.rows)}) is {copy.relation}"
        for copy in found.copies
    )
    return reason(
        copies, f"live: {live.path}: {live.error or test_database_tables.rows(live.rows)}", *found.unread
    )
