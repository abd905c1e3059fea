"""The few lines that tell a destination how a fleet's record has changed since it was last told."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from fleetvet.common.scrub import printable
from fleetvet.common.text import shortened, timestamp
from fleetvet.engine.result import Result
from fleetvet.report.many_runs.notices.journal import Told, Watched
from fleetvet.report.many_runs.record import Ending, Incident
from fleetvet.report.many_runs.sightings import all_misses, finding_of, misses_and_tries
from fleetvet.report.words import counted, listed

MOST_NAMES, WIDTH = 5, 220  # so that a notice fits a phone's screen and a chat's message
# How many causes are told in full, and whether with their details. The first form that fits is sent.
_FORMS = ((3, True), (3, False), (2, False), (1, False), (0, False))


class Notice(NamedTuple):
    kind: Literal["failure", "warning", "success"]
    title: str
    body: str


class News:
    def __init__(self, watched: Watched, told: Told) -> None:
        self._watched = watched
        self._old: list[Incident] = []  # open, and known
        self._ended = defaultdict[Ending, list[Incident]](list)  # of those that were known
        alike = defaultdict[tuple[object, ...], list[Incident]](list)
        self.step = 0  # of the last change that is news; 0 if none is
        for incident in watched.record.incidents:
            if incident.changed <= told.step and (incident.end or not told.is_new):
                self._old += [] if incident.end else [incident]
                continue
            self.step = max(self.step, incident.changed)
            if incident.ending and incident.first.step <= told.step and not told.is_new:
                self._ended[incident.ending].append(incident)
            else:
                finding = incident.latest_finding
                fault = incident.target if incident.rate else (finding.invariant, finding.reason)
                alike[fault, incident.end].append(incident)
        self._causes = sorted(alike.values(), key=lambda group: (bool(group[0].end), -len(_reach(group))))

        troubles = [(step, trouble) for step, trouble in watched.troubles if step > told.step]
        if told.is_new and watched.trouble.reason:
            troubles = troubles or watched.troubles[-1:]
        self._troubles = [trouble for _, trouble in troubles if trouble.reason]
        self._are_runs_mended = bool(troubles) and not watched.trouble.reason
        self.step = max([self.step, *(step for step, _ in troubles)])

    def notice(self, most: int) -> Notice:
        """Its title and body together have at most that many characters."""
        title = shortened(_inert(self._title()), most // 2)
        room = most - len(title) - 2  # some services put the title on the body's first line
        for shown, with_details in _FORMS:
            body = "\n".join(map(_inert, self._lines(shown, with_details)))
            if len(body) <= room:
                break
        return Notice(self._kind(), title, shortened(body, room))

    def _kind(self) -> Literal["failure", "warning", "success"]:
        trouble = self._watched.trouble.reason
        if (self._troubles and trouble) or any(not group[0].end for group in self._causes):
            return "failure"
        have_recovered = self._ended.keys() <= {Ending.RECOVERED, Ending.WELL_AGAIN}
        return "success" if have_recovered and not (trouble or self._old or self._causes) else "warning"

    def _title(self) -> str:
        still_open = [group[0] for group in self._causes if not group[0].end]
        unreliable = sum(bool(incident.rate) for incident in still_open)
        parts = []
        if self._are_runs_mended:
            parts.append("runs are in order again")
        elif self._troubles:
            parts.append("runs are not in order")
        if broken := len(still_open) - unreliable:
            parts.append(counted(broken, "new root cause"))
        counts = {"unreliable": unreliable, "came and went": len(self._causes) - len(still_open)}
        counts |= {ending: len(incidents) for ending, incidents in self._ended.items()}
        parts += (f"{number:,} {words}" for words, number in counts.items() if number)
        fleet = self._watched.fleet
        return f"fleetvet{f' ({fleet.name})' if fleet else ''}: {', '.join(parts)}"

    def _lines(self, shown: int, with_details: bool) -> Iterator[str]:
        watched = self._watched
        yield from {trouble.reason: trouble.text for trouble in self._troubles}.values()
        for group in self._causes[:shown]:
            yield from _headline(group)
            if with_details:
                yield from _details(group)
        if more := [_name(incident) for group in self._causes[shown:] for incident in group]:
            yield f"And {len(more):,} more: {_names(more)}" if shown else f"New: {_names(more)}"
        if self._are_runs_mended:
            yield f"Recovered: runs (was {watched.troubles[-2][1].reason})"
        for ending, incidents in self._ended.items():
            yield f"{ending.capitalize()}: {_names([_name(incident, 'was ') for incident in incidents])}"
        if with_details and self._old:
            yield f"Still open: {_names([_name(incident) for incident in self._old])}"
        if with_details and watched.finished and not watched.trouble.reason:
            yield f"Run of {timestamp(watched.finished)}: {watched.tally}"


def _headline(group: list[Incident]) -> Iterator[str]:
    """A group's members may have seen different things, so the one whose finding is shown is named."""
    first, *others = group
    result = first.latest_finding
    if first.rate:
        miss = all_misses(result)[-1]
        missed, tries = misses_and_tries(result)
        yield f"Unreliable: {first.target} {first.rate}"
        yield f"  {first.case} missed {missed} of {tries} in one run: {miss.reason}: {miss.seen}"
    else:
        yield f"Broke: {first.case}: {_finding(result)}"
    if first.end:
        yield f"  {first.period}"
    if others:
        yield f"  for the same reason: {_names([incident.target for incident in others])}"


def _details(group: list[Incident]) -> Iterator[str]:
    if group[0].rate:
        return
    if evidence := group[0].latest_finding.evidence:
        yield f"  evidence: {evidence[0]}"
    at_risk = list(dict.fromkeys(id for incident in group for id in incident.latest_finding.at_risk))
    yield f"  affects: {_names(_reach(group))}" + (f"; at risk: {_names(at_risk)}" if at_risk else "")


def _finding(result: Result) -> str:
    """A case that changed on its recheck quotes both observations. The first is cut, to leave room for the second."""
    if result.earlier and result.earlier.reason != result.reason:
        return finding_of(result).replace(result.earlier.seen, shortened(result.earlier.seen, 50), 1)
    return finding_of(result)


def _reach(group: list[Incident]) -> list[str]:
    return list(
        dict.fromkeys(id for incident in group for id in (incident.target, *incident.effects.values()))
    )


def _name(incident: Incident, tense: str = "") -> str:
    if incident.rate:
        return f"{incident.target} ({tense}unreliable)"
    return f"{incident.case} ({tense}{incident.latest_finding.reason})"


def _names(names: list[str]) -> str:
    """As many as fit in a line, and a count of the rest."""
    fitting = sum(len(", ".join(names[: n + 1])) < WIDTH - 50 for n in range(MOST_NAMES))
    return listed(names, max(fitting, 1))


def _inert(line: str) -> str:
    """Chat services find mentions and links even in plain text: `@all`, `<!channel>`, `[words](address)`."""
    line = re.sub(r"<(?=\S)", "< ", printable(line)).replace("@", "(at)").replace("](", "] (")
    return shortened(line, WIDTH)
