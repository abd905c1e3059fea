"""Many saved runs: which cases were red and when, and how turn times, models and tokens moved."""

import datetime
import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from fleetvet.common.scrub import printable
from fleetvet.common.text import span, timestamp
from fleetvet.engine.verdict import Status
from fleetvet.report import rendering, usage
from fleetvet.report.result import RunFileError, load_as
from fleetvet.report.words import counted, listed

_SPARKS, _SPARK_WIDTH = "_.-=*#", 24
_SPELLS = 4  # the latest changes of model that are shown


class _Result(msgspec.Struct, gc=False):
    case: str
    target: str
    status: Status
    reason: str = ""
    seconds: dict[str, float] = {}
    facts: dict[str, str] = {}


class _Run(msgspec.Struct):
    registry: str
    started: datetime.datetime
    results: list[_Result]


@dataclass
class Case:
    """`marks` has one entry for each run: the case's status and reason, or None if that run did not check it."""

    name: str
    marks: list[tuple[Status, str] | None]
    times: list[datetime.datetime]

    def __post_init__(self) -> None:
        # A run in which it was left out or did not apply neither ends a spell of red nor starts one.
        self._seen = [
            (at, mark)
            for at, mark in zip(self.times, self.marks, strict=True)
            if mark and mark[0] is not Status.SKIPPED
        ]
        spells = itertools.groupby(self._seen, key=lambda each: each[1][0].is_red)
        self._spells = [[at for at, _ in group] for is_red, group in spells if is_red]
        self.reasons = list(
            dict.fromkeys(reason for _, (status, reason) in reversed(self._seen) if status.is_red)
        )
        self.red = sum(map(len, self._spells))
        self.is_red = self._seen[-1][1][0].is_red
        self.flaps = len(self._spells) > 1 or "flapping" in self.reasons

    @property
    def state(self) -> str:
        spell = self._spells[-1]
        if not self.is_red:
            ending = "waived" if self._seen[-1][1][0] is Status.WAIVED else "recovered"
            return f"{ending}; last red {timestamp(spell[-1])}"
        stale = f"; not checked after {timestamp(spell[-1])}" if spell[-1] != self.times[-1] else ""
        return f"red since {timestamp(spell[0])}{stale}"

    @property
    def frequency(self) -> str:
        flaps = (
            f"; flaps: {counted(len(self._spells), 'spell')} from {timestamp(self._spells[0][0])}"
            if self.flaps
            else ""
        )
        return f"red in {self.red} of {counted(len(self._seen), 'run')}{flaps}"

    def stretches(self) -> Iterator[tuple[str, int, int]]:
        """Each stretch of runs with one status: that status, its first run and its length."""
        start = 0
        for status, group in itertools.groupby(mark[0] if mark else "" for mark in self.marks):
            yield status, start, (length := sum(1 for _ in group))
            start += length


@dataclass
class Turns:
    agent: str
    seconds: list[tuple[int, float]]  # with the number of each one's run

    @property
    def worst(self) -> float:
        return max(0.001, *(value for _, value in self.seconds))

    def __str__(self) -> str:
        first, last, change = _trend([value for _, value in self.seconds])
        return f"{span(first)} -> {span(last)}{change}, at worst {span(self.worst)}"

    def spark(self) -> str:
        values, size = [value for _, value in self.seconds], -(-len(self.seconds) // _SPARK_WIDTH)
        levels = (max(0, *values[n : n + size]) / self.worst for n in range(0, len(values), size))
        return "".join(_SPARKS[round(level * (len(_SPARKS) - 1))] for level in levels)


@dataclass
class Moves:
    """The values that one fact of a case's trace took, the oldest first."""

    case: str
    fact: str
    values: list[tuple[datetime.datetime, str]]

    def __str__(self) -> str:
        """A count differs a little in every run, so it is shown as turn times are. Of models, the changes are shown."""
        if all(value.isdecimal() for _, value in self.values):
            counts = [int(value) for _, value in self.values]
            first, last, change = _trend(counts)
            return f"{first:.15g} -> {last:.15g}{change}, at most {max(counts)}"
        spells = [next(group) for _, group in itertools.groupby(self.values, key=lambda each: each[1])]
        shown = " -> ".join(f"{value} from {timestamp(at)}" for at, value in spells[-_SPELLS:])
        return f"... -> {shown}" if len(spells) > _SPELLS else shown


def _trend(values: Sequence[float]) -> tuple[float, float, str]:
    """The medians of the first and the last quarter of the runs, and the change between them."""
    quarter = max(1, len(values) // 4)
    first, last = statistics.median(values[:quarter]), statistics.median(values[-quarter:])
    return first, last, f" ({last / first - 1:+.0%})" if first > 0 else ""


@dataclass
class History:
    times: list[datetime.datetime] = field(default_factory=list)
    registries: list[str] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)  # those that were ever red: the red ones first
    turns: list[Turns] = field(default_factory=list)
    moves: list[Moves] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        red = sum(case.is_red for case in self.cases)
        runs = f"{counted(len(self.times), 'run')}, from {timestamp(self.times[0])} to {timestamp(self.times[-1])}"
        mixed = (
            f" They are of several registries: {listed(self.registries, 5)}." if self.registries[1:] else ""
        )
        return f"{runs}. Cases ever red: {len(self.cases)}, of which {red} still are.{mixed}"


def read(paths: list[Path]) -> History:
    """A folder stands for the .json files in it. Only each case's verdict is kept, so memory stays small."""
    files = (file for path in paths for file in (sorted(path.glob("*.json")) if path.is_dir() else [path]))
    history, shared = History(), dict[tuple[Status, str], tuple[Status, str]]()
    marks = defaultdict[str, dict[int, tuple[Status, str]]](dict)
    turns, runs = defaultdict[str, dict[int, float]](dict), dict[tuple[datetime.datetime, str], int]()
    used = defaultdict[tuple[str, str], dict[int, str]](dict)
    for file in files:
        try:
            run = load_as(_Run, file)
        except RunFileError as error:
            history.damaged.append(str(error))
            continue
        n = runs.setdefault(
            (run.started.astimezone(datetime.UTC), run.registry), len(runs)
        )  # a copy counts once
        for result in run.results:
            marks[result.case][n] = shared.setdefault(mark := (result.status, result.reason), mark)
            for each in usage.of(result.case, result.facts) if result.facts else ():
                used[result.case, each.fact][n] = each.value
            if "turn" in result.seconds and (result.status is Status.HOLDS or result.reason == "too_slow"):
                turns[result.target][n] = result.seconds["turn"]
    order = [runs[key] for key in sorted(runs)]
    history.times, history.registries = [at for at, _ in sorted(runs)], sorted({name for _, name in runs})
    for name, by_run in marks.items():
        if any(status.is_red for status, _ in by_run.values()):
            history.cases.append(Case(name, [by_run.get(n) for n in order], history.times))
    history.cases.sort(key=lambda case: (case.reasons == ["blocked"], not case.is_red, -case.red, case.name))
    for agent, taken in sorted(turns.items()):
        history.turns.append(Turns(agent, [(place, taken[n]) for place, n in enumerate(order) if n in taken]))
    for key, values in sorted(used.items()):
        timed = zip(history.times, order, strict=True)
        history.moves.append(Moves(*key, [(at, values[n]) for at, n in timed if n in values]))
    return history


def text(history: History) -> str:
    lines = [history.headline, ""]
    for case in history.cases:
        lines += [f"{case.name}  {', '.join(case.reasons)}", f"  {case.state}; {case.frequency}"]
    if history.turns:
        width = max(len(each.agent) for each in history.turns)
        lines += ["", "Turn times, as the median of the first and of the last quarter of the runs"]
        lines += (
            f"  {each.agent:<{width}}  {each.spark():<{_SPARK_WIDTH}}  {each}" for each in history.turns
        )
    if history.moves:
        lines += ["", "Models, calls and tokens, from the traces"]
        lines += (f"  {each.case}  {each.fact}: {each}" for each in history.moves)
    return "\n".join(map(printable, lines))


def html(history: History) -> str:
    return rendering.render("history.jinja", history=history, count=len(history.times))
