"""Judging whether a unit runs, for every check that needs it to."""

from fleetvet import Halt, NotObserved, Verdict, blocked, holds, span, unknown, violation
from fleetvet.host import Snapshot, facts
from fleetvet.registry import Endpoint as Entry
from fleetvet.registry import Registry

MISSING = violation(
    "unit_missing", "Check the unit's name, and whether it is a user unit or a `system/` one."
)
NOT_RUNNING = violation("unit_not_running", "Read its journal, then start it.")
CRASH_LOOPING = violation("crash_looping", "Read its journal for why it keeps exiting.")
JUST_RESTARTED = unknown("just_restarted", "Run again once it has been up for `host.stable_after`.")
_LOOP = 3  # restarts


def with_units(registry: Registry) -> list[Entry]:
    return [endpoint for endpoint in registry.endpoints if endpoint.unit]


def last_words(unit: facts.Unit) -> list[str]:
    return [f"journal: {line}" for line in unit.last_lines]


def judge(registry: Registry, unit: facts.Unit, host: str) -> Verdict:
    ending = f", with {unit.ending}" if unit.ending else ""
    state = f"{unit.name} is {unit.active} ({unit.sub})"
    is_fresh = unit.restarts > 0 and unit.uptime < registry.all_hosts[host].stable_after
    if unit.sub.startswith("auto-restart") or (unit.is_running and is_fresh and unit.restarts >= _LOOP):
        return CRASH_LOOPING(
            f"{state}, with {unit.restarts} automatic restarts; it last started {span(unit.uptime)} ago"
            + (ending and f", and ended{ending[1:]}"),
            *last_words(unit),
        )
    if not unit.is_running:
        return (
            MISSING(f"there is no {unit.name}")
            if unit.load == "not-found"
            else NOT_RUNNING(f"{state}; its last result was {unit.result}{ending}", *last_words(unit))
        )
    if unit.paused:
        return NOT_RUNNING(f"{state}, but a signal has paused its process {unit.paused}").hinting(
            "Find out who paused it, then send it SIGCONT."
        )
    if is_fresh:
        return JUST_RESTARTED(
            f"{state}, but was restarted automatically {span(unit.uptime)} ago", *last_words(unit)
        )
    return holds(f"{state}, for {span(unit.uptime)}").noting({"automatic restarts": unit.restarts})


def require(registry: Registry, snapshot: Snapshot, name: str, host: str) -> None:
    unit = snapshot.unit(name)
    if not unit.is_running:
        verdict = judge(registry, unit, host)
        owner = next(
            (each.id for each in registry.endpoints if (each.unit, each.host or "") == (name, host)), None
        )
        raise Halt(blocked(f"test_unit_running[{owner}]", verdict)) if owner else NotObserved(verdict.seen)
