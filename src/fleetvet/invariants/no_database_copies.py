"""No other copy of the database lies under the searched folders.

A stale copy is the easier one to write to by accident. Each is reported with its row counts, and as behind
(the live database has all of its rows) or forked (it has rows of its own).
"""

from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, violation
from fleetvet.host.collector.facts import Copies
from fleetvet.invariants import _host, database_tables
from fleetvet.registry.host import Database

BEHIND = violation("copy_behind", "Delete the copy, replace it with a link, or add it to `exclude`.")
FORKED = violation(
    "copy_forked", "Merge the copy's own rows into the live database, and find what writes to it."
)
UNCOMPARED = violation(
    "copy_not_compared", "Find out what the file is, then delete it or add it to `exclude`."
)


async def check(fleet: Fleet, declared: Database) -> Verdict:
    snapshot = await fleet.snapshot()
    live = database_tables.require(snapshot, declared)
    found = snapshot.get(Copies, "copies", declared.id)
    if not found.copies:
        return (
            _host.INCOMPLETE("; ".join(found.unread))
            if found.unread
            else holds(f"no copy under {', '.join(declared.search)}")
        )
    relations = {copy.relation.partition(" ")[0].strip(":,") for copy in found.copies}
    reason = FORKED if "forked" in relations else BEHIND if relations <= {"behind", "equal"} else UNCOMPARED
    copies = "; ".join(
        f"{copy.path} cannot be read: {copy.error}"
        if copy.error
        else f"{copy.path} ({database_tables.rows(copy.rows)}) is {copy.relation}"
        for copy in found.copies
    )
    return reason(
        copies, f"live: {live.path}: {live.error or database_tables.rows(live.rows)}", *found.unread
    )


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: [
        database for database in _host.claims("databases")(registry) if database.search
    ],
    reasons=(BEHIND, FORKED, UNCOMPARED, _host.INCOMPLETE),
    label="db copies",
    how="a walk of the searched folders, and a read-only comparison of rows",
    kind="host",
)
