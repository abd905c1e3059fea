"""How turn times, models and tokens moved over the runs of one fleet."""

import datetime
import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import msgspec

from fleetvet.common.text import span, timestamp
from fleetvet.report.words import counted

_SPARKS, SPARK_WIDTH = "_.-=*#", 24
_SPELLS = 4  # the latest changes of model that are shown


class Outcome(IntEnum):
    """Of an echo turn, the worst first. A wrong answer counts as none, since an error often comes quickly."""

    TIMED_OUT, FAILED, ANSWERED = range(3)


class Turn(msgspec.Struct, gc=False):
    outcome: Outcome
    seconds: float


@dataclass
class Turns:
    agent: str
    turns: list[Turn | None]  # one for each run, and None if that run did not try
    times: list[datetime.datetime]

    def __post_init__(self) -> None:
        self._tried = [(at, turn) for at, turn in zip(self.times, self.turns, strict=True) if turn]
        self._answered = [turn.seconds for _, turn in self._tried if turn.outcome is Outcome.ANSWERED]
        self.now = self._tried[-1][1].outcome
        self.is_answering = self.now is Outcome.ANSWERED
        self.worst = max([0.001, *self._answered])

    @property
    def rank(self) -> tuple[float, ...]:
        """Those that do not answer come first, then those that timed out of late, then those that slowed most."""
        first, last, _ = _trend(self._answered or [0])
        recent = self._tried[-max(1, len(self._tried) // 4) :]
        timeouts = sum(turn.outcome is Outcome.TIMED_OUT for _, turn in recent)
        return self.now, -timeouts, -last / first if first > 0 else 0

    def __str__(self) -> str:
        """A change is given only for an agent that still answers."""
        outcomes = [turn.outcome for _, turn in self._tried]
        first, last, change = _trend(self._answered or [0])
        if self.is_answering:
            parts = [f"{span(first)} -> {span(last)}{change}, at worst {span(self.worst)}"]
        else:
            *_, (since, _) = itertools.takewhile(lambda each: each[1].outcome is self.now, self._tried[::-1])
            waited = span(self._tried[-1][1].seconds)
            state = f"times out after {waited}" if self.now is Outcome.TIMED_OUT else "no good answer"
            before = f"it took {span(last)} before" if self._answered else "it never answered"
            parts = [f"{state}, since {timestamp(since)}", before]
        counts = {
            "timed out": outcomes.count(Outcome.TIMED_OUT),
            "failed or blocked": outcomes.count(Outcome.FAILED),
            "not tried": len(self.turns) - len(outcomes),
        }
        parts += (f"{what} in {counted(number, 'run')}" for what, number in counts.items() if number)
        return "; ".join(parts)

    def spark(self) -> str:
        """Each character stands for the worst of its runs."""
        size = -(-len(self.turns) // SPARK_WIDTH)
        return "".join(self._character(self.turns[n : n + size]) for n in range(0, len(self.turns), size))

    def _character(self, turns: list[Turn | None]) -> str:
        if not (worst := min(filter(None, turns), key=lambda t: (t.outcome, -t.seconds), default=None)):
            return " "
        if worst.outcome is not Outcome.ANSWERED:
            return "T" if worst.outcome is Outcome.TIMED_OUT else "x"
        return _SPARKS[round(max(0, worst.seconds) / self.worst * (len(_SPARKS) - 1))]

    def stretches(self) -> Iterator[tuple[str, int, list[float]]]:
        """Each stretch of runs with one outcome: its name, its first run, and the seconds of each run."""
        numbered = enumerate(self.turns)
        for outcome, group in itertools.groupby(numbered, lambda each: each[1] and each[1].outcome):
            stretch = [(n, turn.seconds) for n, turn in group if turn]
            if outcome is not None:
                yield outcome.name.lower(), stretch[0][0], [seconds for _, seconds in stretch]

    def points(self, start: int, seconds: list[float]) -> str:
        """The line of one stretch. It spans the whole width of its runs, so that a lone answer shows too."""
        heights = [round(100 - 100 * value / self.worst) for value in seconds]
        middles = (f"{n}.5,{height}" for n, height in enumerate(heights, start))
        return " ".join([f"{start},{heights[0]}", *middles, f"{start + len(heights)},{heights[-1]}"])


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
