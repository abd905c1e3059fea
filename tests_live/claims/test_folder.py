from fleetvet import Verdict, holds, invariant, violation
from fleetvet.judges import claims
from fleetvet.registry import Folder
from fleetvet.targets import Fleet

MISSING = violation("folder_missing", "Correct `path`. `~` is the home of the user that fleetvet looks as.")
WRONG_ENTRIES = violation("wrong_entries", "Add or remove the entries, or correct the registry.")


@invariant(
    over=claims.claims("folders"),
    reasons=(MISSING, WRONG_ENTRIES),
    label="folder",
    how="a listing of the folder",
    kind="host",
    key="host.folders",
    order=540,
)
async def test_folder(folder: Folder, fleet: Fleet) -> Verdict:
    """A folder holds exactly the declared entries, or the declared number of them."""
    entries = (await fleet.snapshot(folder)).folder(folder.id)
    if entries is None:
        return MISSING(f"there is no {folder.path}")
    listed = ", ".join(entries) or "none"
    seen = f"{folder.path} has {len(entries)} entries that fit {folder.match}: {listed}"
    is_right = len(entries) == folder.count if folder.count else set(entries) == set(folder.entries)
    expected = f"exactly {folder.count or ', '.join(sorted(folder.entries))}"
    return (holds(seen) if is_right else WRONG_ENTRIES(seen, expected=expected)).noting({"entries": listed})
