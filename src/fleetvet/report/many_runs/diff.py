"""What changed between two saved runs."""

from collections.abc import Iterator
from typing import NamedTuple

from fleetvet.common import offers
from fleetvet.common.scrub import printable
from fleetvet.common.text import timestamp
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import BLOCKED, Status
from fleetvet.report.many_runs import fleets
from fleetvet.report.many_runs.sightings import FAILING, HOLDING, State, finding_of, reasons_of, state_of
from fleetvet.report.one_run import inventory
from fleetvet.report.result import Run

_FAULTY = (State.BROKEN, State.WAIVED)
_DOUBTFUL = (State.UNSEEN, State.BLOCKED)
HEADINGS = (
    "Newly broken",
    "Recovered",
    "No longer checked",
    "Broken differently",
    "No longer waived",
    "Newly waived",
    "Newly checked",
    "Facts that moved",
)
BROKEN, RECOVERED, UNCHECKED, DIFFERENT, UNWAIVED, WAIVED, CHECKED, MOVED = HEADINGS
WRONG_ORDER = (
    "The runs were given in the wrong order, the newer first. The changes are shown from older to newer."
)


class Change(NamedTuple):
    case: str
    was: str
    now: str


def changes(old: Run, new: Run) -> dict[str, list[Change]]:
    before, after = ({result.case: result for result in run.results} for run in (old, new))
    gaps = {gap.what: gap.why for gap in new.not_checked}
    found: dict[str, list[Change]] = {heading: [] for heading in HEADINGS}
    for case in after | before:
        was, now = before.get(case), after.get(case)
        if heading := _overturned(was, now):
            absent = gaps.get(case, "no longer in the registry or the checks")
            found[heading].append(Change(case, _describe(was, "not checked"), _describe(now, absent)))
        if was and now:
            found[MOVED] += _moved(was, now)
    found[MOVED] += _moved_in_inventory(old, new, before.keys() & after.keys())
    return {heading: listed for heading, listed in found.items() if listed}


def in_order(one: Run, other: Run) -> tuple[Run, Run]:
    return (other, one) if one.started > other.started else (one, other)


def warnings(old: Run, new: Run) -> list[str]:
    """What a reader must know before trusting the changes."""
    was, now = fleets.identity(old), fleets.identity(new)
    if was.is_same(now):
        return []
    return [
        f"These runs are of different fleets: the earlier is of {was}, and the later of {now}. "
        "What follows is how the two differ, and not what broke or recovered."
    ]


def _overturned(was: Result | None, now: Result | None) -> str:
    before, after = _state(was), _state(now)
    if was and was.status is Status.WAIVED and after in FAILING:
        return UNWAIVED
    if was and now and was.status.is_red and now.status is Status.WAIVED:
        return WAIVED
    if after is State.SKIPPED:
        return "" if before is State.SKIPPED else UNCHECKED
    if after in _DOUBTFUL:
        return "" if before in _DOUBTFUL else UNCHECKED
    if after in _FAULTY and before not in _FAULTY:
        return BROKEN
    if after in HOLDING and before not in HOLDING:
        return RECOVERED if before in (*_FAULTY, State.BLOCKED) else CHECKED
    return DIFFERENT if was and now and set(reasons_of(was)) != set(reasons_of(now)) else ""


def _state(result: Result | None) -> State:
    """A case that a run lacks counts as one that did not apply. So does one that a waived fault blocked."""
    if not result or (state_of(result) is State.WAIVED and result.reason == BLOCKED.code):
        return State.SKIPPED
    return state_of(result)


def _describe(result: Result | None, absent: str) -> str:
    return f"{result.status.replace('_', ' ')}: {finding_of(result)}" if result else absent


def _moved(was: Result, now: Result) -> Iterator[Change]:
    for name, value in now.facts.items():
        if was.facts.get(name, value) != value:
            yield Change(now.case, f"{name}: {was.facts[name]}", f"{name}: {value}")
    before, after = offers.among(was.facts), offers.among(now.facts)
    if before and after:  # a card that could not be read has none, nor has a run of an earlier release
        for name in sorted(before ^ after):
            states = (f"{name}: {each.facts.get(name, 'not offered')}" for each in (was, now))
            yield Change(now.case, *states)


def _moved_in_inventory(old: Run, new: Run, cases: set[str]) -> Iterator[Change]:
    """The columns that are no fact of one case. Only the cases that both runs have are compared."""
    before, after = (
        inventory.of(run, (result for result in run.results if result.case in cases)).rows
        for run in (old, new)
    )
    for id in filter(before.__contains__, after):
        for column in (inventory.ADDRESS, inventory.CALLS) if old.fleet and new.fleet else ():
            was, now = (f"{column.lower()}: {rows[id].get(column, 'none')}" for rows in (before, after))
            if was != now:
                yield Change(id, was, now)


def has_changed(old: Run, new: Run) -> bool:
    """A fact that moved, such as a row count, is no claim."""
    return bool(changes(old, new).keys() - {MOVED})


def text(old: Run, new: Run) -> str:
    lines = [f"From {timestamp(old.started)} to {timestamp(new.started)}"]
    for heading, listed in changes(old, new).items():
        lines += ["", f"{heading} ({len(listed)})"]
        for change in listed:
            lines += [f"  {change.case}", f"    was {change.was}", f"    now {change.now}"]
    if len(lines) == 1:
        lines.append("No claim was overturned, and no fact moved.")
    return "\n".join(map(printable, [*warnings(old, new), *lines]))
