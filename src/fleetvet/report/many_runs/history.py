"""The record of many saved runs, fleet by fleet: who is least reliable, what is broken, and since when."""

import datetime
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fleetvet.common.text import span, timestamp
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Kind
from fleetvet.report import result as saved
from fleetvet.report.many_runs import fleets, trends
from fleetvet.report.many_runs.record import Incident, Moment, Record
from fleetvet.report.many_runs.sightings import HOLDING, State, misses_and_tries, state_of
from fleetvet.report.many_runs.timeline import Mark, Timeline
from fleetvet.report.one_run import usage
from fleetvet.report.result import Run, RunFileError
from fleetvet.report.words import counted

MOST_EVIDENCE = 20  # the latest incidents of one case whose evidence is kept, so that memory stays small
MOST_GAPS = 3
_MARKS = dict.fromkeys(State, Mark.EXPLAINED)  # of a case that is no root cause
_MARKS |= {State.HELD: Mark.HELD, State.MISSED: Mark.MISSED}
_MARKS |= {State.WAIVED: Mark.WAIVED, State.SKIPPED: Mark.UNCHECKED}


@dataclass
class Track:
    """What the runs saw of one case, or of all the cases of one target."""

    name: str
    marks: bytearray = field(default_factory=bytearray)  # one for each run
    misses: int = 0
    tries: int = 0
    incidents: list[Incident] = field(default_factory=list)
    seconds: dict[int, float] = field(default_factory=dict)  # of a target's good turns, by the run's place
    red_cases: set[str] = field(default_factory=set)  # of a target, that were a root cause
    last_red: tuple[Moment, Result] | None = None  # of a case, as a root cause

    def note(self, place: int, mark: Mark, result: Result) -> None:
        if len(self.marks) <= place:
            self.marks += bytes(place + 1 - len(self.marks))
        self.marks[place] = max(self.marks[place], mark)
        if result.tries:
            missed, tries = misses_and_tries(result)
            self.misses, self.tries = self.misses + missed, self.tries + tries

    @property
    def checked(self) -> int:
        return len(self.marks) - self.marks.count(Mark.UNCHECKED)

    @property
    def red(self) -> int:
        return self.marks.count(Mark.RED) + self.marks.count(Mark.EXPLAINED)

    @property
    def open(self) -> list[Incident]:
        return [incident for incident in self.incidents if not incident.end]

    @property
    def worked(self) -> str:
        return _share(self.marks.count(Mark.HELD) + self.marks.count(Mark.MISSED), self.checked, "run")

    @property
    def missed(self) -> str:
        return _share(self.misses, self.tries, "turn")

    @property
    def incident_count(self) -> str:
        return f"{len(self.incidents):,}" + (f", {len(self.open)} open" if self.open else "")

    @property
    def times(self) -> str:
        return trends.of_times(list(self.seconds.values())) if self.seconds else "-"

    def rank(self) -> tuple[float, ...]:
        """The worst is the lowest."""
        failed, missed = self.red / max(self.checked, 1), self.misses / max(self.tries, 1)
        return -failed, -missed, -trends.growth(list(self.seconds.values()))


class Card(NamedTuple):
    """One case of a target, with that target's incidents in it."""

    case: Track
    incidents: list[Incident]

    @property
    def frequency(self) -> str:
        case = self.case
        text = f"red in {case.red:,} of {counted(case.checked, 'run')}"
        if explained := case.marks.count(Mark.EXPLAINED):
            text += f", {explained:,} of them because of another fault"
        if case.misses:
            text += f"; missed {case.misses:,} of {counted(case.tries, 'turn')}"
        return f"{text}; {counted(len(self.incidents), 'incident')}"


class FleetHistory:
    def __init__(self, fleet: fleets.Identity) -> None:
        self.fleet = fleet
        self.moments: list[Moment] = []
        self.cases: dict[str, Track] = {}
        self._targets: dict[str, Track] = {}
        self._endpoints: set[str] = set()
        self._record = Record()
        self._used = defaultdict[tuple[str, str], list[tuple[datetime.datetime, str]]](list)

    def add(self, run: Run, file: Path) -> None:
        seen, place = self._record.add(run, str(file)), len(self.moments)
        self.moments.append(seen.moment)
        for case, result in seen.results.items():
            state = state_of(result)
            mark = Mark.RED if case in seen.roots else _MARKS[state]
            track, target = _track(self.cases, case), _track(self._targets, seen.owners[case])
            track.note(place, mark, result)
            target.note(place, mark, result)
            if result.grid:
                self._endpoints.add(target.name)
            if mark is Mark.RED:
                track.last_red = seen.moment, result
                _track(self._targets, result.at_fault or target.name).red_cases.add(case)
            if "turn" in result.seconds and (state in HOLDING or result.kind is Kind.SLOW):
                target.seconds[place] = result.seconds["turn"]
            for used in usage.of(result.facts) if result.facts else ():
                self._used[case, used.fact].append((run.started, used.value))
        self._take(self._record.ended)
        self._record.ended.clear()

    def finish(self) -> None:
        self._take(self._record.incidents)
        for target in self._targets.values():
            target.incidents.sort(key=lambda incident: (bool(incident.end), -incident.first.step))

    def _take(self, incidents: list[Incident]) -> None:
        for incident in incidents:
            _track(self._targets, incident.target).incidents.append(incident)
            of_case = self.cases[incident.case].incidents
            of_case.append(incident)
            if len(of_case) > MOST_EVIDENCE:
                of_case[-MOST_EVIDENCE - 1].findings.clear()
                of_case[-MOST_EVIDENCE - 1].effects.clear()

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline([moment.at for moment in self.moments])

    @cached_property
    def targets(self) -> list[Track]:
        """The agents and services, and whatever else has been red. The worst comes first."""
        shown = (t for t in self._targets.values() if t.name in self._endpoints or t.red or t.incidents)
        return sorted(shown, key=Track.rank)

    @property
    def open(self) -> list[Incident]:
        return [incident for target in self.targets for incident in target.open]

    def cards(self, target: Track) -> list[Card]:
        """Those with an open incident come first, and then those with the latest."""
        by_case = defaultdict[str, list[Incident]](list)
        for incident in target.incidents:
            by_case[incident.case].append(incident)
        return [
            Card(self.cases[case], by_case[case])
            for case in dict.fromkeys([*by_case, *sorted(target.red_cases)])
        ]

    @property
    def headline(self) -> str:
        first, last = timestamp(self.timeline.start), timestamp(self.timeline.end)
        count = sum(len(target.incidents) for target in self.targets)
        told = (
            f"{counted(count, 'incident')}, {len(self.open) or 'none'} still open" if count else "No incident"
        )
        return f"{counted(len(self.moments), 'run')}, from {first} to {last}. {told}."

    @property
    def silences(self) -> list[str]:
        """The longest times without a run, of which nothing is known."""
        gaps = sorted(self.timeline.gaps, key=lambda gap: gap[0] - gap[1])
        lines = [
            f"No run for {span((end - start).total_seconds())}, from {timestamp(start)} to {timestamp(end)}."
            for start, end in gaps[:MOST_GAPS]
        ]
        if gaps[MOST_GAPS:]:
            lines.append(f"And {counted(len(gaps) - MOST_GAPS, 'shorter time')} with no run.")
        if self.timeline.is_overdue:
            lines.append(f"No run since {timestamp(self.timeline.end)}.")
        return lines

    def period(self, incident: Incident) -> str:
        is_stale = not incident.end and not incident.rate and incident.last != self.moments[-1]
        return incident.period + (f"; last seen {timestamp(incident.last.at)}" if is_stale else "")

    @property
    def moves(self) -> list[tuple[str, str]]:
        """How each fact of each case's traces moved."""
        used = sorted(self._used.items())
        return [(case, f"{fact}: {trends.of_fact(values)}") for (case, fact), values in used]


@dataclass
class History:
    fleets: list[FleetHistory] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)

    def add(self, run: Run, file: Path) -> None:
        """A run is compared with each fleet's latest, so that a fleet may change by degrees."""
        identity = fleets.identity(run)
        alike = (known for known in self.fleets[: fleets.MOST_FLEETS] if known.fleet.is_same(identity))
        if fleet := next(alike, None):
            self.fleets.remove(fleet)
        self.fleets.insert(0, fleet := fleet or FleetHistory(identity))
        fleet.fleet = identity
        if not fleet.moments or fleet.moments[-1].at != run.started:  # a copy counts once
            fleet.add(run, file)


def read(files: list[Path]) -> History:
    """Each file is read twice, so that only one run at a time is in memory."""
    history, dates = History(), {}
    for file in files:
        try:
            dates[file] = saved.dates(file)
        except RunFileError as error:
            history.damaged.append(str(error))
    for file in sorted(dates, key=dates.__getitem__):
        try:
            history.add(saved.load(file), file)
        except RunFileError as error:
            history.damaged.append(str(error))
    for fleet in history.fleets:
        fleet.finish()
    history.fleets.sort(key=lambda fleet: not fleet.open)
    return history


def _track(tracks: dict[str, Track], name: str) -> Track:
    if name not in tracks:
        tracks[name] = Track(name)
    return tracks[name]


def _share(part: int, whole: int, noun: str) -> str:
    """Only all is 100%, and only none is 0%."""
    if not whole:
        return "-"
    percent = 100 * part / whole if part in (0, whole) else min(max(100 * part / whole, 0.1), 99.9)
    return f"{round(percent, 1):g}% ({part:,} of {counted(whole, noun)})"
