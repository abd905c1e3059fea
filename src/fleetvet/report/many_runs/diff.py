"""What changed between two saved runs."""

from collections.abc import Iterator
from typing import NamedTuple

from fleetvet.common import offers
from fleetvet.common.scrub import printable
from fleetvet.common.text import timestamp
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report.many_runs import fleets
from fleetvet.report.result import Run

_UNSEEN = (Status.UNKNOWN, Status.SKIPPED)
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
    """From the older to the newer, whichever is given first."""
    old, new = sorted((old, new), key=lambda run: run.started)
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
    return {heading: listed for heading, listed in found.items() if listed}


def warnings(old: Run, new: Run) -> list[str]:
    """What a reader must know before trusting the changes."""
    found = [WRONG_ORDER] if old.started > new.started else []
    in_order = sorted((old, new), key=lambda run: run.started)
    was, now = (fleets.identity(run.registry, run.fleet, run.results) for run in in_order)
    if not was.is_same(now):
        found.append(
            f"These runs are of different fleets: the older is of {was}, and the newer of {now}. "
            "What follows is how the two differ, and not what broke or recovered."
        )
    return found


def _is_seen(result: Result | None) -> bool:
    return result is not None and result.status not in _UNSEEN and result.reason != "blocked"


def _is_broken(result: Result) -> bool:
    return result.status in (Status.VIOLATED, Status.WAIVED) and result.reason != "waiver_unneeded"


def _overturned(was: Result | None, now: Result | None) -> str:
    if was and now and was.status is Status.WAIVED and now.status.is_red and now.reason != "waiver_unneeded":
        return UNWAIVED
    if was and now and was.status.is_red and now.status is Status.WAIVED:
        return WAIVED
    if was and was.status is Status.UNKNOWN and (not now or now.status is Status.SKIPPED):
        return UNCHECKED
    if not now or not _is_seen(now):
        is_new_doubt = now and now.status is Status.UNKNOWN and not (was and was.status is Status.UNKNOWN)
        return UNCHECKED if _is_seen(was) or is_new_doubt else ""
    if not was or not _is_seen(was):
        return BROKEN if _is_broken(now) else RECOVERED if was and was.reason == "blocked" else CHECKED
    if _is_broken(was) != _is_broken(now):
        return BROKEN if _is_broken(now) else RECOVERED
    return DIFFERENT if was.reason != now.reason else ""


def _describe(result: Result | None, absent: str) -> str:
    return f"{result.status.replace('_', ' ')}: {result.finding}" if result else absent


def _moved(was: Result, now: Result) -> Iterator[Change]:
    for name, value in now.facts.items():
        if was.facts.get(name, value) != value:
            yield Change(now.case, f"{name}: {was.facts[name]}", f"{name}: {value}")
    before, after = offers.among(was.facts), offers.among(now.facts)
    if before and after:  # a card that could not be read has none, nor has a run of an earlier release
        for name in sorted(before ^ after):
            states = (f"{name}: {each.facts.get(name, 'not offered')}" for each in (was, now))
            yield Change(now.case, *states)


def has_changed(old: Run, new: Run) -> bool:
    """A fact that moved, such as a row count, is no claim."""
    return bool(changes(old, new).keys() - {MOVED})


def text(old: Run, new: Run) -> str:
    lines = ["From {} to {}".format(*map(timestamp, sorted((old.started, new.started))))]
    for heading, listed in changes(old, new).items():
        lines += ["", f"{heading} ({len(listed)})"]
        for change in listed:
            lines += [f"  {change.case}", f"    was {change.was}", f"    now {change.now}"]
    if len(lines) == 1:
        lines.append("No claim was overturned, and no fact moved.")
    return "\n".join(map(printable, [*warnings(old, new), *lines]))
