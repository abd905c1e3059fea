from dataclasses import dataclass
from fnmatch import fnmatchcase

from fleetvet import Fleet, Verdict, holds, invariant, unknown, violation
from fleetvet.host.programs import Phase
from fleetvet.registry import Registry

UNREGISTERED = violation("unregistered_unit", "Remove it, or add it to the registry.")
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
    how="the list of what the runtime runs",
    kind="host",
    key="host.unit_patterns",
    order=440,
)
async def test_no_unregistered_units(target: Patterns, fleet: Fleet) -> Verdict:
    """Every unit that fits a declared pattern, and that runs or would be started at boot, is in the registry."""
    host = fleet.host(target)
    matched = {pattern: await host.runtime(pattern).matching(pattern) for pattern in target.patterns}
    states = {unit: state for units in matched.values() for unit, state in units.items()}
    names = [e.runs_as for e in fleet.registry.endpoints if e.runs_as and (e.host or "") == target.host]
    registered = {(await host.runtime(name).state(name)).name for name in names}
    strangers = sorted(states.keys() - registered)
    # A target whose unit is known by its port has no unit's name while it is down, and has failed on its own.
    for pattern in (name.partition(" ")[0] for name in registered if "*" in name):
        down = [
            unit for unit in strangers if states[unit].phase is Phase.STOPPED and fnmatchcase(unit, pattern)
        ]
        if down:
            strangers.remove(min(down))
    if strangers:
        return UNREGISTERED(
            "not in the registry: " + ", ".join(f"{unit} ({states[unit].summary})" for unit in strangers)
        ).hinting(host.runtime(target.patterns[0]).hint(UNREGISTERED.code, strangers[0]))
    if idle := [pattern for pattern, units in matched.items() if not units]:
        return NO_MATCH(f"no running unit matches {', '.join(idle)}")
    return holds(f"the {len(states)} units that match {', '.join(matched)} are all registered")
