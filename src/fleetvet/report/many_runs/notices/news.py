"""The few lines that tell how the root causes have changed since someone was last told."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Literal, NamedTuple

from fleetvet.common.scrub import printable
from fleetvet.common.text import timestamp
from fleetvet.engine.verdict import Status
from fleetvet.report.many_runs.notices.state import State
from fleetvet.report.one_run.causes import RootCause, root_causes
from fleetvet.report.result import Run
from fleetvet.report.words import counted, listed, shortened

Open = dict[str, str]  # the reason of each open root cause, by its case
RUNS = "runs"  # stands among the cases for trouble with the runs themselves
MOST_CAUSES, MOST_NAMES, WIDTH = 3, 5, 180  # so that a notice fits a phone's screen and a chat's message
_ENDINGS = {Status.HOLDS: "Recovered", Status.WAIVED: "Waived"}


class Notice(NamedTuple):
    kind: Literal["failure", "warning", "success"]
    title: str
    body: str


def still_open(state: State, told: Open) -> Open:
    """What was told stays open until a run shows otherwise, so a partial run or a wider fault ends nothing."""
    run = state.run
    found = {case: reason for case, reason in told.items() if case != RUNS}
    if run:
        unsettled = {gap.what for gap in run.not_checked} | {r.case for r in run.results if r.status.is_red}
        unsettled |= found.keys() - {r.case for r in run.results} if run.exit_code not in (0, 1) else set()
        found = {case: reason for case, reason in found.items() if case in unsettled}
        found |= {result.case: result.reason for cause in _red_causes(run) for result in cause.cases}
    if state.trouble:
        found[RUNS] = state.trouble.reason
    elif state.is_running and RUNS in told:
        found[RUNS] = told[RUNS]
    return found


def notice(state: State, told: Open) -> Notice | None:
    if (now := still_open(state, told)) == told:
        return None
    run, new = state.run, {case for case, reason in now.items() if told.get(case) != reason}
    broken = [c for c in (_red_causes(run) if run else ()) if any(r.case in new for r in c.cases)]
    lines = [state.trouble.text] if state.trouble and RUNS in new else []
    for cause in broken[:MOST_CAUSES]:
        lines += _broken(cause, new)
    if more := broken[MOST_CAUSES:]:
        lines.append(f"And {len(more):,} more: {listed([cause.title for cause in more], MOST_NAMES)}")
    ended = _ended(run, {case: reason for case, reason in told.items() if case not in now})
    lines += (f"{ending}: {_names(names)}" for ending, names in ended.items())
    if old := [case for case in now if case not in new]:
        lines.append(f"Still open: {_names(old)}")
    if run and RUNS not in now:
        lines.append(f"Run of {timestamp(run.finished)}: {run.tally()}")

    counts = ["runs are not in order"] if RUNS in new else []
    counts += [counted(len(broken), "new root cause")] if broken else []
    counts += (f"{len(names):,} {ending.lower()}" for ending, names in ended.items())
    title = f"fleetvet{f' ({PurePath(run.registry).name})' if run else ''}: {', '.join(counts)}"
    is_well = not now and ended.keys() == {"Recovered"}
    return Notice(
        "failure" if new else "success" if is_well else "warning",
        _inert(title),
        "\n".join(map(_inert, lines)),
    )


def _red_causes(run: Run) -> list[RootCause]:
    return [cause for cause in root_causes(run) if cause.first.status.is_red]


def _broken(cause: RootCause, new: set[str]) -> Iterator[str]:
    """A group's members may have seen different things, so the one whose finding is shown is named."""
    first, *others = (result for result in cause.cases if result.case in new)
    yield f"Broke: {first.case}: {first.finding}"
    if first.evidence:
        yield f"  evidence: {first.evidence[0]}"
    if others:
        yield f"  for the same reason: {_names([result.target for result in others])}"
    at_risk = f"; at risk: {_names(cause.at_risk)}" if cause.at_risk else ""
    yield f"  affects: {_names(cause.targets)}{at_risk}"


def _ended(run: Run | None, gone: Open) -> dict[str, list[str]]:
    """By how each ended. Only a case that was seen to hold has recovered."""
    statuses = {result.case: result.status for result in run.results} if run else {}
    found: dict[str, list[str]] = {}
    for case, reason in gone.items():
        status = Status.HOLDS if case == RUNS else statuses.get(case, Status.SKIPPED)
        found.setdefault(_ENDINGS.get(status, "No longer checked"), []).append(f"{case} (was {reason})")
    return found


def _names(names: list[str]) -> str:
    """As many as fit in a line, and a count of the rest."""
    fitting = sum(len(", ".join(names[: n + 1])) < WIDTH - 50 for n in range(MOST_NAMES))
    return listed(names, max(fitting, 1))


def _inert(line: str) -> str:
    """Chat services find mentions and links even in plain text: `@all`, `<!channel>`, `[words](address)`."""
    line = re.sub(r"<(?=\S)", "< ", printable(line)).replace("@", "(at)").replace("](", "] (")
    return shortened(line, WIDTH)
