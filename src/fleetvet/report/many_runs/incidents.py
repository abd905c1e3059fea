"""The runs of one fleet as incidents: each is one root cause, from the run that showed it to the run that ended it."""

import datetime
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from fleetvet.common.text import span, timestamp
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report.one_run.causes import root_causes
from fleetvet.report.result import Run
from fleetvet.report.words import counted, listed

_ENDINGS = {Status.HOLDS: "recovered", Status.SKIPPED: "no longer applies", Status.WAIVED: "waived"}


class Root(NamedTuple):
    """A red case that no other explains."""

    reason: str
    group: int  # cases that are one root cause share it
    shown_by: str  # the case that has its observation: itself, unless the run left it out
    blocks: tuple[str, ...]
    fails: tuple[str, ...]


@dataclass
class Verdicts:
    """What a run concluded. Most runs conclude what an earlier one did, and then share this with it."""

    statuses: dict[str, Status]
    roots: dict[str, Root]
    left_out: frozenset[str]
    is_whole: bool  # so a case that it does not name is gone from the registry or the checks

    def ending(self, case: str, root: Root) -> str:
        """How this run ends the incident of that case, or nothing if it does not."""
        if case in self.roots:
            return ""
        if status := self.statuses.get(case):
            return _ENDINGS.get(status, "")
        if root.blocks and all(self.statuses.get(each) is Status.HOLDS for each in root.blocks):
            return "recovered"
        return "no longer checked" if self.is_whole and case not in self.left_out else ""


def verdicts_of(run: Run) -> Verdicts:
    statuses = {result.case: result.status for result in (*run.results, *run.unselected_causes)}
    by_case = {result.case: result for result in (*run.results, *run.unselected_causes)}
    roots: dict[str, Root] = {}
    for group, cause in enumerate(each for each in root_causes(run) if each.first.status.is_red):
        members = {result.case for result in cause.cases}
        blocks, fails = (_by_root(each, members, by_case) for each in (cause.blocks, cause.fails))
        for result in cause.cases:
            case, reason, blocked = result.case, result.reason, tuple(blocks[result.case])
            if reason == "blocked" and result.cause and result.cause.case not in statuses:
                (case, reason), blocked = result.cause, (result.case, *blocked)
            if known := roots.get(case):
                roots[case] = known._replace(blocks=known.blocks + blocked)
            else:
                roots[case] = Root(reason, group, result.case, blocked, tuple(fails[result.case]))
    is_whole = run.exit_code in (0, 1) and not run.interrupted
    return Verdicts(statuses, roots, frozenset(gap.what for gap in run.not_checked), is_whole)


def _by_root(effects: list[Result], members: set[str], by_case: dict[str, Result]) -> dict[str, list[str]]:
    """The effects of a root cause, by the one of its cases that each goes back to."""
    found = defaultdict[str, list[str]](list)
    for effect in effects:
        step = effect
        while step.case not in members and step.cause:
            step = by_case[step.cause.case]
        found[step.case].append(effect.case)
    return found


class Finding(msgspec.Struct, gc=False):
    seen: str
    hint: str
    rerun: str


class Moment(NamedTuple):
    """One saved run."""

    at: datetime.datetime
    file: Path
    verdicts: Verdicts
    findings: dict[str, Finding]  # of its roots


@dataclass
class Incident:
    cases: list[str]
    first: Moment
    last: Moment  # the last run that showed it
    end: Moment | None = None
    ending: str = ""
    reasons: dict[str, Moment] = field(default_factory=dict)  # each with the first run that gave it
    blocks: dict[str, None] = field(default_factory=dict)  # these two are ordered sets
    fails: dict[str, None] = field(default_factory=dict)
    is_stale: bool = False  # it is open, but the newest run did not check it
    was_already: bool = False  # the oldest run has it

    @property
    def state(self) -> str:
        began = f"{timestamp(self.first.at)}{' or before' if self.was_already else ''}"
        if self.end:
            lasted = span((self.end.at - self.first.at).total_seconds())
            return f"began {began}; {self.ending} {timestamp(self.end.at)}, after {lasted}"
        stale = f"; not checked after {timestamp(self.last.at)}" if self.is_stale else ""
        return f"red since {began}{stale}"

    def observations(self) -> Iterator[tuple[str, Moment, Finding]]:
        """The first of each reason."""
        for reason, moment in self.reasons.items():
            yield reason, moment, moment.findings[self.cases[0]]


@dataclass
class Trouble:
    """One root cause, and every incident that it had, the newest first."""

    incidents: list[Incident]
    moments: list[Moment]

    def __post_init__(self) -> None:
        self.latest = self.incidents[0]
        self.cases, self.is_open = self.latest.cases, not self.latest.end
        self.reasons = list(dict.fromkeys(reason for each in self.incidents for reason in each.reasons))
        self._marks = [_mark(moment.verdicts, self.cases) for moment in self.moments]

    @property
    def title(self) -> str:
        return listed(self.cases, 3)

    @property
    def frequency(self) -> str:
        runs = Counter(self._marks)
        judged = runs.total() - runs[None] - runs[Status.SKIPPED]
        red = f"red in {runs[Status.VIOLATED] + runs[Status.UNKNOWN]:,} of {counted(judged, 'run')}"
        if self.incidents[1:] or "flapping" in self.reasons:
            return f"{red}; flaps: {counted(len(self.incidents), 'incident')}"
        return red

    def stretches(self) -> Iterator[tuple[Status, int, int]]:
        """Each stretch of runs with one status: that status, its first run and its length."""
        start = 0
        for status, group in itertools.groupby(self._marks):
            length = len(list(group))
            if status:
                yield status, start, length
            start += length


def _mark(verdicts: Verdicts, cases: list[str]) -> Status | None:
    """A run in which another fault blocks or explains a case, or only some of the cases fail, leaves a blank."""
    status = verdicts.statuses.get(cases[0])
    if cases[0] in verdicts.roots and all(case in verdicts.roots for case in cases):
        return status or Status.VIOLATED
    return status if status in _ENDINGS else None


def troubles(moments: list[Moment]) -> list[Trouble]:
    """Those that are open come first, and then the most recent. The runs are given from the oldest."""
    together: dict[object, Incident] = {}
    for incident in _of_single_cases(moments):
        group = incident.first.verdicts.roots[incident.cases[0]].group
        course = (incident.last.at, incident.end and incident.end.at, incident.ending, *incident.reasons)
        if (known := together.setdefault((incident.first.at, group, course), incident)) is not incident:
            known.cases += incident.cases
            known.blocks |= incident.blocks
            known.fails |= incident.fails
    by_cases = defaultdict[tuple[str, ...], list[Incident]](list)
    for incident in together.values():
        by_cases[tuple(incident.cases)].append(incident)
    found = [Trouble(incidents[::-1], moments) for incidents in by_cases.values()]
    return sorted(found, key=lambda each: (each.is_open, each.latest.first.at), reverse=True)


def _of_single_cases(moments: list[Moment]) -> list[Incident]:
    """An incident stays open while its case is left out, or a wider fault blocks it."""
    found, current = list[Incident](), dict[str, Incident]()
    for moment in moments:
        for case, incident in list(current.items()):
            if ending := moment.verdicts.ending(case, incident.last.verdicts.roots[case]):
                incident.end, incident.ending = moment, ending
                del current[case]
        for case, root in moment.verdicts.roots.items():
            if case not in current:
                current[case] = Incident([case], moment, moment, was_already=moment is moments[0])
                found.append(current[case])
            incident = current[case]
            if incident.last.verdicts is not moment.verdicts or not incident.reasons:
                incident.reasons.setdefault(root.reason, moment)
                incident.blocks |= dict.fromkeys(root.blocks)
                incident.fails |= dict.fromkeys(root.fails)
            incident.last = moment
    for incident in current.values():
        incident.is_stale = incident.last is not moments[-1]
    return found
