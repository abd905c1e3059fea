from dataclasses import dataclass
from fnmatch import fnmatchcase

from fleetvet import Verdict, holds, invariant, unknown, violation
from fleetvet.host.programs import Phase
from fleetvet.registry import Registry
from fleetvet.targets import Fleet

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
    registered = set()
    for endpoint in fleet.registry.endpoints:
        if endpoint.runs_as and (endpoint.host or "") == target.host:
            registered.add((await host.runtime(endpoint.runs_as).state(endpoint.runs_as)).name)
    strangers = sorted(states.keys() - registered)
    # A target may name its unit by a pattern and a port. While that unit is down, the port cannot say which one
    # it is. The target has failed on its own then, so one stopped unit that fits is taken to be the target's.
    for name in registered:
        pattern = name.partition(" ")[0]
        stopped = [
            unit for unit in strangers if states[unit].phase is Phase.STOPPED and fnmatchcase(unit, pattern)
        ]
        if "*" in pattern and stopped:
            strangers.remove(stopped[0])
    if strangers:
        listed = ", ".join(f"{unit} ({states[unit].summary})" for unit in strangers)
        hint = host.runtime(target.patterns[0]).hint(UNREGISTERED.code, strangers[0])
        return UNREGISTERED(f"not in the registry: {listed}").hinting(hint)
    if idle := [pattern for pattern, units in matched.items() if not units]:
        return NO_MATCH(f"no running unit matches {', '.join(idle)}")
    return holds(f"the {len(states)} units that match {', '.join(matched)} are all registered")
