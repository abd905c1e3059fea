"""A retired term or port appears in no unit, process, listener or declared file.

Terms match in any letter case. Only the first place in each file is reported.
"""

from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, violation
from fleetvet.host.collector.facts import Found
from fleetvet.invariants import _host
from fleetvet.registry.host import Retired

STILL_THERE = violation("still_present", "Remove it, or add an archive to `exclude`.")


async def check(fleet: Fleet, retired: Retired) -> Verdict:
    found = (await fleet.snapshot()).get(Found, "retired", retired.id)
    if found.paths:
        return STILL_THERE(f"found in {'; '.join(found.paths)}", *found.unread, *found.notes)
    if found.unread:
        return _host.INCOMPLETE("; ".join(found.unread), *found.notes)
    return holds("; ".join([f"no trace in {found.searched}", *found.notes]))


INVARIANT = Invariant(
    check=check,
    targets=_host.claims("retired"),
    reasons=(STILL_THERE, _host.INCOMPLETE),
    label="retired",
    how="a search of unit names and files, command lines, listeners and the declared files",
    kind="host",
)
