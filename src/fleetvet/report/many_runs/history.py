"""Many saved runs, fleet by fleet: their incidents, and how turn times, models and tokens moved."""

import datetime
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast
from urllib.parse import quote

import msgspec

from fleetvet.common.scrub import printable
from fleetvet.common.text import timestamp
from fleetvet.engine.verdict import Cause, Status
from fleetvet.report import rendering
from fleetvet.report.many_runs import fleets, incidents
from fleetvet.report.many_runs.incidents import Finding, Incident, Moment, Trouble, Verdicts
from fleetvet.report.many_runs.trends import SPARK_WIDTH, Moves, Outcome, Turn, Turns
from fleetvet.report.one_run import usage
from fleetvet.report.result import Fleet, Header, Run, RunFileError, load_as
from fleetvet.report.words import counted, listed, shortened

MOST_TOLD = 3  # the latest incidents of one root cause that are told in full
MOST_NAMES = 100
MOST_FLEETS = 200  # that a run is compared with, in case every run has addresses of its own
# A timed turn with one of these reasons was answered. The last two then mean that its trace could not be read.
_AFTER_AN_ANSWER = ("", "too_slow", "waiver_unneeded", "not_observed", "blocked")


class _Result(msgspec.Struct, gc=False):
    """The fields of a Result that the history needs, those that `root_causes` reads among them."""

    case: str
    invariant: str
    target: str
    status: Status
    seen: str
    observed_from: str
    rerun: str
    grid: str = ""
    reason: str = ""
    hint: str = ""
    cause: Cause | None = None
    because: str = ""
    at_risk: tuple[str, ...] = ()
    waiver: str = ""
    seconds: dict[str, float] = {}
    facts: dict[str, str] = {}


class _Gap(msgspec.Struct, frozen=True, gc=False):
    what: str


class _Run(Header):
    registry: str
    started: datetime.datetime
    exit_code: int
    interrupted: bool
    results: list[_Result]
    not_checked: tuple[_Gap, ...]
    unselected_causes: tuple[_Result, ...] = ()
    fleet: Fleet | None = None


class _Kept(NamedTuple):
    """What is kept of one run. It is little, so memory stays small."""

    moment: Moment
    fleet: fleets.Identity
    turns: dict[str, Turn]
    used: dict[tuple[str, str], str]  # by case and fact


@dataclass
class FleetHistory:
    name: str
    moments: list[Moment]
    troubles: list[Trouble]
    turns: list[Turns]
    moves: list[Moves]

    @property
    def headline(self) -> str:
        first, last = (timestamp(self.moments[n].at) for n in (0, -1))
        count = sum(len(each.incidents) for each in self.troubles)
        still_open = sum(each.is_open for each in self.troubles)
        told = f"{counted(count, 'incident')}, {still_open or 'none'} still open" if count else "No incident"
        return f"{counted(len(self.moments), 'run')}, from {first} to {last}. {told}."


@dataclass
class History:
    fleets: list[FleetHistory] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)


def read(paths: list[Path]) -> History:
    """A folder stands for the .json files in it."""
    files = (file for path in paths for file in (sorted(path.glob("*.json")) if path.is_dir() else [path]))
    history, kept, known = History(), list[_Kept](), dict[bytes, Verdicts]()
    for file in files:
        try:
            run = load_as(_Run, file)
        except RunFileError as error:
            history.damaged.append(str(error))
            continue
        fleet = fleets.identity(run.registry, run.fleet, run.results)
        kept.append(_keep(run, file, kept[-1].fleet if kept and kept[-1].fleet == fleet else fleet, known))
    history.fleets = [_of_fleet(runs) for runs in _by_fleet(kept)]
    history.fleets.sort(key=lambda fleet: not any(each.is_open for each in fleet.troubles))
    return history


def _by_fleet(kept: list[_Kept]) -> list[list[_Kept]]:
    """A run is compared with each fleet's latest, so that a fleet may change by degrees."""
    groups: list[list[_Kept]] = []  # the fleet that ran last comes first
    for run in sorted(kept, key=lambda each: each.moment.at):
        alike = (n for n, runs in enumerate(groups[:MOST_FLEETS]) if runs[-1].fleet.is_same(run.fleet))
        runs = [] if (found := next(alike, None)) is None else groups.pop(found)
        if not runs or runs[-1].moment.at != run.moment.at:  # a copy counts once
            runs.append(run)
        groups.insert(0, runs)
    return groups


def _keep(run: _Run, file: Path, fleet: fleets.Identity, known: dict[bytes, Verdicts]) -> _Kept:
    results = {result.case: result for result in (*run.results, *run.unselected_causes)}
    concluded = (
        [(r.case, r.status, r.reason, r.cause, not r.because) for r in results.values()],
        (run.exit_code, run.interrupted, run.not_checked),
    )
    key = msgspec.msgpack.encode(concluded)
    if not (verdicts := known.get(key)):
        verdicts = known[key] = incidents.verdicts_of(cast(Run, run))
    findings = {}
    for case, root in verdicts.roots.items():
        shown = results[root.shown_by]
        findings[case] = Finding(*map(sys.intern, (shown.seen, shown.hint, shown.rerun)))
    turns, used = {}, {}
    for result in run.results:
        if (result.invariant == "sentinel_echo" or "turn" in result.seconds) and (turn := _turn(result)):
            turns[sys.intern(result.target)] = turn
        for each in usage.of(result.case, result.facts) if result.facts else ():
            used[result.case, each.fact] = each.value
    return _Kept(Moment(run.started.astimezone(datetime.UTC), file, verdicts, findings), fleet, turns, used)


def _turn(result: _Result) -> Turn | None:
    seconds = result.seconds.get("turn")
    if result.status is Status.SKIPPED or (result.status is Status.HOLDS and seconds is None):
        return None
    if result.reason == "deadline_exceeded":
        return Turn(Outcome.TIMED_OUT, seconds or 0)
    is_good = result.reason in _AFTER_AN_ANSWER or result.seen.startswith("in its trace, ")
    return Turn(Outcome.ANSWERED, seconds) if is_good and seconds is not None else Turn(Outcome.FAILED, 0)


def _of_fleet(runs: list[_Kept]) -> FleetHistory:
    moments = [run.moment for run in runs]
    times, agents = [moment.at for moment in moments], sorted({id for run in runs for id in run.turns})
    turns = [Turns(id, [run.turns.get(id) for run in runs], times) for id in agents]
    used = defaultdict[tuple[str, str], list[tuple[datetime.datetime, str]]](list)
    for run in runs:
        for key, value in run.used.items():
            used[key].append((run.moment.at, value))
    moves = [Moves(*key, values) for key, values in sorted(used.items())]
    turns.sort(key=lambda each: each.rank)
    return FleetHistory(str(runs[-1].fleet), moments, incidents.troubles(moments), turns, moves)


def text(history: History) -> str:
    lines = []
    if history.fleets[1:]:
        lines += [f"These runs are of {len(history.fleets)} different fleets, which are told apart.", ""]
    for fleet in history.fleets:
        lines += [f"Fleet: {fleet.name}"] if history.fleets[1:] else []
        lines += [*_lines(fleet), ""]
    return "\n".join(map(printable, lines[:-1]))


def _lines(fleet: FleetHistory) -> Iterator[str]:
    yield fleet.headline
    for trouble in fleet.troubles:
        yield from ("", f"{listed(trouble.cases, MOST_NAMES)}  {', '.join(trouble.reasons)}")
        yield f"  {trouble.frequency}"
        for incident in trouble.incidents[:MOST_TOLD]:
            yield f"  {incident.state}"
            yield from (f"    {name + ':':<9} {text}" for name, text in _details(incident))
        if earlier := trouble.incidents[MOST_TOLD:]:
            yield f"  and {counted(len(earlier), 'earlier incident')}, from {timestamp(earlier[-1].first.at)}"
    if fleet.turns:
        width, runs = max(len(each.agent) for each in fleet.turns), min(SPARK_WIDTH, len(fleet.moments))
        yield from ("", "Turn times, as the median of the first and of the last quarter of the answers")
        yield from (f"  {each.agent:<{width}}  {each.spark():<{runs}}  {each}" for each in fleet.turns)
        yield "  T timed out, x failed or was blocked, a blank was not tried"
    if fleet.moves:
        yield from ("", "Models, calls and tokens, from the traces")
        yield from (f"  {each.case}  {each.fact}: {each}" for each in fleet.moves)


def _details(incident: Incident) -> Iterator[tuple[str, str]]:
    for reason, moment, finding in incident.observations():
        yield "observed", f"{reason}: {shortened(finding.seen, 200)}"
        yield from [("hint", finding.hint)] if finding.hint else []
        yield "run", str(moment.file)
    for name, cases in (("failed", incident.fails), ("blocked", incident.blocks)):
        if cases:
            yield name, listed(list(cases), MOST_NAMES if name == "failed" else 3)


def html(history: History, folder: Path = Path()) -> str:
    """The links to the saved runs work from a page in `folder`."""

    def link(file: Path) -> str:
        return quote(os.fsencode(os.path.relpath(file, folder)))

    return rendering.render("history.jinja", history=history, link=link, most_told=MOST_TOLD)
