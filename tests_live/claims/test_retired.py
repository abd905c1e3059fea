from fleetvet import Verdict, holds, invariant, violation
from fleetvet.judges import claims
from fleetvet.registry import Retired
from fleetvet.targets import Fleet

STILL_THERE = violation("still_present", "Remove it, or add an archive to `exclude`.")


@invariant(
    over=claims.claims("retired"),
    reasons=(STILL_THERE, claims.INCOMPLETE),
    label="retired",
    how="a search of unit names and files, command lines, listeners and the declared files",
    kind="host",
    key="host.retired",
    order=550,
)
async def test_retired(retired: Retired, fleet: Fleet) -> Verdict:
    """A retired term or port appears in no unit, process, listener or declared file.

    Terms match in any letter case. Only the first place in each file is reported.
    """
    found = (await fleet.snapshot(retired)).retired(retired.id)
    if found.paths:
        return STILL_THERE(f"found in {'; '.join(found.paths)}", *found.unread, *found.notes)
    if found.unread:
        return claims.INCOMPLETE("; ".join(found.unread), *found.notes)
    return holds("; ".join([f"no trace in {found.searched}", *found.notes]))
