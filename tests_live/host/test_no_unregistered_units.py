from dataclasses import dataclass

from fleetvet import Fleet, Verdict, holds, invariant, unknown, violation
from fleetvet.registry import Registry

UNREGISTERED = violation("unregistered_unit", "Stop and disable it, or add it to the registry.")
NO_MATCH = unknown("pattern_matches_nothing", "Correct the pattern; as it is, it watches nothing.")


@dataclass(frozen=True)
class Patterns:
    patterns: tuple[str, ...]
    id: str = "host"


def targets(registry: Registry) -> list[Patterns]:
    return [Patterns(registry.host.unit_patterns)] if registry.host and registry.host.unit_patterns else []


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
    """Every running unit that matches a declared pattern is in the registry."""
    snapshot = await fleet.snapshot()
    matched = {pattern: snapshot.get(list[str], "running", pattern) for pattern in target.patterns}
    running = {unit for units in matched.values() for unit in units}
    registered = {snapshot.unit(e.unit).name for e in fleet.registry.endpoints if e.unit}
    if strangers := sorted(running - registered):
        return UNREGISTERED(f"running, but not in the registry: {', '.join(strangers)}")
    if idle := [pattern for pattern, units in matched.items() if not units]:
        return NO_MATCH(f"no running unit matches {', '.join(idle)}")
    return holds(f"the {len(running)} running units that match {', '.join(matched)} are all registered")
