from __future__ import annotations

from typing import TYPE_CHECKING

from fleetvet import Verdict, holds, invariant, unknown, violation
from fleetvet.common.facts import DATABASE
from fleetvet.judges import claims, databases
from fleetvet.registry import Database
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet.host.snapshot import Snapshot

OTHER = violation(
    "other_database", "Point the unit at the declared file, restart it, and merge what it wrote."
)
NOT_OPEN = unknown(
    "database_not_open", "Declare `home_path`, or list in `units` only those that keep it open."
)


@invariant(
    over=claims.claims("databases"),
    reasons=(OTHER, NOT_OPEN),
    label="db used",
    how="the units' open descriptors, or else their HOME, settings and code (inferred)",
    kind="host",
    key="host.databases",
    order=500,
)
async def test_database_used(declared: Database, fleet: Fleet) -> Verdict:
    """The units use the declared database.

    An open descriptor is proof. A unit that connects for each request seldom shows one, so the path is then
    inferred from the process's own HOME and the declared `home_path`, or else from the path that its
    environment, command line or code gives.
    """
    path = databases.require(await fleet.snapshot(declared), declared).path

    def judge(snapshot: Snapshot, unit: str) -> Verdict:
        usage = snapshot.usage(declared.id, unit)
        if others := [file for file in usage.opened if file != path]:
            used = ", ".join(others)
            seen = f"it has {used} open"
        elif usage.opened:
            used, seen = path, f"it has {path} open"
        elif path in usage.named:
            used, seen = path, f"inferred, as no descriptor was open: its settings or code name {path}"
        elif used := usage.inferred:
            seen = f"inferred from its HOME, as no descriptor was open: {used}"
        else:
            return NOT_OPEN(f"it did not have {path} open at that moment")
        return (holds(seen) if used == path else OTHER(seen, expected=path)).noting({DATABASE: used})

    return await claims.for_units(fleet, declared, judge)
