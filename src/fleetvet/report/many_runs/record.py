"""The runs of one fleet, taken one after another, and the incidents that follow from what they saw.

`history` feeds a new record with all the runs. `notify` keeps its record on disk, and feeds it those that are new.
"""

import datetime
from collections import defaultdict
from enum import StrEnum
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fleetvet.common.text import span, timestamp
from fleetvet.engine.result import Result
from fleetvet.report.many_runs import misses
from fleetvet.report.many_runs.misses import Tally
from fleetvet.report.many_runs.sightings import (
    HOLDING,
    State,
    all_misses,
    by_case,
    is_red_by_misses,
    misses_and_tries,
    reasons_of,
    state_of,
)
from fleetvet.report.one_run.targets import Targets
from fleetvet.report.result import Run


class Ending(StrEnum):
    RECOVERED = "recovered"
    WELL_AGAIN = "well again"
    WAIVED = "waived"
    SKIPPED = "no longer applies"
    GONE = "no longer checked"


class Moment(NamedTuple):
    """One run."""

    step: int  # its number in the record, which rises whatever the clock does
    at: datetime.datetime
    file: str


class Incident(msgspec.Struct, omit_defaults=True):
    """One fault of one target, from the run that showed it to the run that ended it."""

    target: str
    case: str
    first: Moment
    last: Moment  # the last run that showed it
    changed: int = 0  # the last step in which it began, had a new reason or ended
    reasons: list[str] = []
    findings: list[tuple[Moment, Result]] = []  # the first of each reason
    rate: str = ""  # of its misses when it began, if the fault is that the target is unreliable
    effects: dict[str, str] = {}  # the cases that it failed or blocked, each with its target
    end: Moment | None = None
    ending: Ending | None = None

    def note(self, result: Result, moment: Moment) -> None:
        self.last = moment
        reasons = reasons_of(result) if result.reason else [all_misses(result)[-1].reason]
        if new := [reason for reason in dict.fromkeys(reasons) if reason not in self.reasons]:
            self.reasons += new
            self.findings.append((moment, result))
            self.changed = moment.step

    @property
    def latest_finding(self) -> Result:
        return self.findings[-1][1]

    @property
    def period(self) -> str:
        began = timestamp(self.first.at) + (" or before" if self.first.step == 1 else "")
        if not self.end:
            return f"{'unreliable' if self.rate else 'red'} since {began}"
        lasted = span(max(0, (self.end.at - self.first.at).total_seconds()))
        return f"began {began}; {self.ending} {timestamp(self.end.at)}, after {lasted}"


class Seen(NamedTuple):
    """What a record made of one run."""

    moment: Moment
    results: dict[str, Result]  # by case
    owners: dict[str, str]  # the target of each case
    roots: dict[str, list[Result]]  # the red cases that no other explains, each with those that it explains


class Record(msgspec.Struct):
    step: int = 0
    open: dict[str, Incident] = {}  # by case
    unreliable: dict[str, Incident] = {}  # by target
    ended: list[Incident] = []
    last_held: dict[str, int] = {}  # the step, by case
    red_since: dict[str, tuple[int, str]] = {}  # the step from which a case has been red, and its reason
    streaks: dict[str, tuple[int, int]] = {}  # the step from which a case has missed every try, and how many
    recent: dict[str, list[Tally]] = {}  # by target

    @property
    def incidents(self) -> list[Incident]:
        return [*self.open.values(), *self.unreliable.values(), *self.ended]

    def add(self, run: Run, file: str = "") -> Seen:
        self.step += 1
        results, targets = by_case(run), Targets(run)
        self._note_states(results)
        owners = {case: targets.owner(result) or result.target for case, result in results.items()}
        seen = Seen(Moment(self.step, run.started, file), results, owners, self._roots(results))
        self._end_incidents(run, seen)
        for case in seen.roots:
            if not is_red_by_misses(results[case]) or self._is_outage(case, seen):
                self._note_fault(case, seen)
        self._weigh_misses(seen)
        return seen

    def _note_states(self, results: dict[str, Result]) -> None:
        for case, result in results.items():
            if result.status.is_red:
                if case not in self.red_since or self.red_since[case][1] != result.reason:
                    self.red_since[case] = self.step, result.reason
            elif case in self.red_since:
                del self.red_since[case]
            if state_of(result) in HOLDING:
                self.last_held[case] = self.step
            if result.tries:
                missed, tries = misses_and_tries(result)
                since, earlier = self.streaks.pop(case, (self.step, 0))
                if missed == tries:
                    self.streaks[case] = since, earlier + missed

    def _roots(self, results: dict[str, Result]) -> dict[str, list[Result]]:
        red = {case: result for case, result in results.items() if result.status.is_red}
        causes: dict[str, str] = {}
        for case, result in red.items():
            if not result.cause or (cause := result.cause.case) not in red:
                continue
            if state_of(result) is State.BLOCKED or self.last_held.get(case, 0) < self.red_since[cause][0]:
                causes[case] = cause
            else:
                hint = f"It held while {cause} was already red, so look for another cause. {result.hint}"
                results[case] = replace(result, cause=None, because="", hint=hint)

        roots = defaultdict[str, list[Result]](list)
        for case in red:
            chain = [case]
            while chain[-1] in causes and causes[chain[-1]] not in chain:  # an edited file may have a circle
                chain.append(causes[chain[-1]])
            roots[chain[-1]] += [results[case]] if chain[1:] else []
        return dict(roots)

    def _end_incidents(self, run: Run, seen: Seen) -> None:
        left_out = {gap.what for gap in run.not_checked}
        for incidents in (self.open, self.unreliable):
            for key, incident in list(incidents.items()):
                # A run that was under way when the fault was last seen may have looked before it began.
                if run.started < incident.last.at <= run.finished:
                    continue
                if incident.case in seen.results:
                    ending = _ending(seen.results[incident.case])
                elif run.has_ended and incident.case not in left_out:
                    ending = Ending.GONE
                else:
                    ending = Ending.RECOVERED if _effects_hold(incident, seen) else None
                if ending and not (incident.rate and ending is Ending.RECOVERED):
                    self._end(incidents.pop(key), ending, seen.moment)

    def _end(self, incident: Incident, ending: Ending, moment: Moment) -> None:
        incident.end, incident.ending, incident.changed = moment, ending, self.step
        self.ended.append(incident)
        if incident.rate:
            del self.recent[incident.target]

    def _is_outage(self, case: str, seen: Seen) -> bool:
        """Whether a case that is red by its misses has stopped answering, and is not merely unreliable."""
        if case not in self.streaks:
            return False
        fails_others = any(seen.owners[effect.case] != seen.owners[case] for effect in seen.roots[case])
        return case in self.open or fails_others or self.streaks[case][1] >= misses.OUTAGE

    def _note_fault(self, case: str, seen: Seen) -> None:
        result, owner = seen.results[case], seen.owners[case]
        if case not in self.open and case in self.streaks:
            # If these same misses were first taken for unreliability, that incident goes on as this one.
            earlier = self.unreliable.get(owner)
            if earlier and earlier.case == case and earlier.first.step >= self.streaks[case][0]:
                self.open[case] = replace(self.unreliable.pop(owner), rate="")
            if owner not in self.unreliable:
                self.recent.pop(owner, None)
        if case not in self.open:
            self.open[case] = Incident(result.at_fault or owner, case, seen.moment, seen.moment)
        incident = self.open[case]
        incident.effects |= {effect.case: seen.owners[effect.case] for effect in seen.roots[case]}
        incident.note(result, seen.moment)

    def _weigh_misses(self, seen: Seen) -> None:
        """Only the misses that nothing else accounts for count against a target."""
        by_target = defaultdict[str, list[Result]](list)
        for case, result in seen.results.items():
            if not result.tries or case in self.open:
                continue
            if state_of(result) in HOLDING or (case in seen.roots and is_red_by_misses(result)):
                by_target[seen.owners[case]].append(result)

        for target, results in by_target.items():
            tally = misses.total([Tally(*misses_and_tries(r), is_red_by_misses(r)) for r in results])
            recent = self.recent[target] = [*self.recent.get(target, []), tally][-misses.WINDOW :]
            worst = max(results, key=lambda result: (result.case in self.streaks, misses_and_tries(result)))
            if incident := self.unreliable.get(target):
                if misses.is_well_again(recent):
                    self._end(self.unreliable.pop(target), Ending.WELL_AGAIN, seen.moment)
                elif not tally.is_clean:
                    incident.last = seen.moment
            elif not tally.is_clean and (worst.case in self.streaks or misses.is_unreliable(recent)):
                incident = Incident(target, worst.case, seen.moment, seen.moment, rate=misses.rate(recent))
                incident.note(worst, seen.moment)
                self.unreliable[target] = incident


def _ending(result: Result) -> Ending | None:
    """A case that a wider fault now blocks or explains has not ended."""
    if result.status.is_red:
        return None
    return {State.WAIVED: Ending.WAIVED, State.SKIPPED: Ending.SKIPPED}.get(
        state_of(result), Ending.RECOVERED
    )


def _effects_hold(incident: Incident, seen: Seen) -> bool:
    """A case that runs leave out may be known only by those that it blocked."""
    if state_of(incident.latest_finding) is not State.UNSEEN or not incident.effects:
        return False
    return all(case in seen.results and state_of(seen.results[case]) in HOLDING for case in incident.effects)
