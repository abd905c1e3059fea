"""What the host invariants share."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fleetvet import STOPS, Halt, Verdict, unknown, verdict_of, worst
from fleetvet.common.facts import CODE_PATH, DATABASE, IMAGE, OF
from fleetvet.judges import units
from fleetvet.registry import OfUnits, Registry
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet.host.collector import facts
    from fleetvet.host.snapshot import Snapshot

UNSURE = unknown(
    "code_unsure",
    "Reading the code cannot settle this. Look at the named place, restart the unit, or state `import_paths`.",
)
INCOMPLETE = unknown("search_incomplete", "Make the named path readable, correct it, or add it to `exclude`.")


def claims(section: str) -> Callable[[Registry], Any]:
    return lambda registry: [
        claim for host in registry.all_hosts.values() for claim in getattr(host, section)
    ]


async def snapshot_of(fleet: Fleet, claim: OfUnits, unit: str) -> Snapshot:
    """What the collector saw where that unit's files and processes are."""
    return await fleet.host(claim).runtime(unit).inside(unit).snapshot()


async def for_units(fleet: Fleet, claim: OfUnits, judge: Callable[[Snapshot, str], Verdict]) -> Verdict:
    """The worst verdict over the claim's units. `judge` gets a unit and its snapshot."""

    async def from_snapshot(unit: str) -> Verdict:
        return judge(await snapshot_of(fleet, claim, unit), unit)

    return await for_each(fleet, claim, from_snapshot)


async def for_each(fleet: Fleet, claim: OfUnits, judge: Callable[[str], Awaitable[Verdict]]) -> Verdict:
    """The worst verdict over the claim's units. One that is not running blocks its own."""
    verdicts = {}
    for unit in claim.units:
        try:
            await units.require(fleet, claim, unit)
            verdicts[unit] = _with_facts_by_target(fleet, claim, unit, await judge(unit))
        except STOPS as halt:
            verdicts[unit] = verdict_of(halt)
    first = worst(verdicts.values())
    alike = [unit for unit, verdict in verdicts.items() if verdict.seen == first.seen]
    who = f"all {len(alike)} units" if 1 < len(alike) == len(verdicts) else ", ".join(alike)
    rest = tuple(
        f"{unit}: {v.reason or 'holds'}: {v.seen}" for unit, v in verdicts.items() if unit not in alike
    )
    return replace(first, seen=f"{who}: {first.seen}", evidence=first.evidence + rest)


def _with_facts_by_target(fleet: Fleet, claim: OfUnits, unit: str, verdict: Verdict) -> Verdict:
    """Each unit has code and databases of its own, so those facts are named after the targets that it runs."""
    ids = [str(target.id) for target in units.targets_of(fleet, claim, unit)] or [unit]
    noted: dict[str, str] = {}
    for name, value in verdict.facts.items():
        names = [name + OF + id for id in ids] if name in (CODE_PATH, IMAGE, DATABASE) else [name]
        noted |= dict.fromkeys(names, value)
    return replace(verdict, facts=noted)


def files_read(search: facts.Search) -> str:
    """So that a reader can tell whether the file that they have in mind is live at all."""
    more = search.files - len(search.paths)
    return f"read: {', '.join(search.paths)}" + (f" and {more} more" if more else "")


def require_current(search: facts.Search) -> None:
    """Files that changed after the start say nothing about the code that runs."""
    if search.changed:
        raise Halt(UNSURE(f"the code on disk is newer than the process: {', '.join(search.changed)}"))
