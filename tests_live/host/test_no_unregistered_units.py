from dataclasses import dataclass
from fnmatch import fnmatchcase

from fleetvet import Fleet, Verdict, holds, invariant, unknown, violation
from fleetvet.registry import Registry

UNREGISTERED = violation("unregistered_unit", "Stop and disable it, or add it to the registry.")
NO_MATCH = unknown("pattern_matches_nothing", "Correct the pattern; as it is, it watches nothing.")


@dataclass(frozen=True)
class Patterns:
    patterns: tuple[str, ...]
    id: str
    host: str


def targets(registry: Registry) -> list[Patterns]:
    return [
        Patterns(host.unit_patterns, id or "host", id)
        for id, host in registry.all_hosts.items()
        if host.unit_patterns
    ]


@invariant(
    over=targets,
    reasons=(UNREGISTERED, NO_MATCH),
    label="unit drift",
    how="systemctl list-units",
    kind="host",
    key="host.unit_patterns",
    order=440,
)
async def test_no_unregistered_units(target: Patterns, fleet: Fleet) -> Verdict:
    """Every unit that fits a declared pattern, and that runs or would be started at boot, is in the registry."""
    snapshot = await fleet.snapshot(target)
    matched = {pattern: snapshot.get(dict[str, str], "matching", pattern) for pattern in target.patterns}
    states = {unit: state for units in matched.values() for unit, state in units.items()}
    registered = {
        snapshot.unit(e.unit).name
        for e in fleet.registry.endpoints
        if e.unit and (e.host or "") == target.host
    }
    strangers = sorted(states.keys() - registered)
    # A target whose unit is known by its port has no unit's name while it is down, and has failed on its own.
    for pattern in (name.partition(" ")[0] for name in registered if "*" in name):
        down = [
            unit
            for unit in strangers
            if states[unit] in ("inactive", "failed") and fnmatchcase(unit, pattern)
        ]
        if down:
            strangers.remove(min(down))
    if strangers:
        return UNREGISTERED(
            "not in the registry: " + ", ".join(f"{unit} ({states[unit]})" for unit in strangers)
        )
    if idle := [pattern for pattern, units in matched.items() if not units]:
        return NO_MATCH(f"no running unit matches {', '.join(idle)}")
    return holds(f"the {len(states)} units that match {', '.join(matched)} are all registered")
