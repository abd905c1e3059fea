"""When a target's misses are more than chance. examples/alerts.yml has the same rule for Prometheus."""

from collections.abc import Sequence
from typing import NamedTuple

from fleetvet.report.words import counted

WINDOW = 12  # runs in which the target took a turn
MANY_MISSES, HIGH_RATE = 4, 1 / 5  # within those runs, it takes both
MANY_RED_RUNS = 3  # or these, which a strict `pass_rate` can give at a lower rate
CLEAN_RUNS = 8  # in a row, after which it is well again
OUTAGE = 6  # misses in a row. An agent that misses one turn in three seldom has so many


class Tally(NamedTuple):
    """The turns of one target in one run."""

    misses: int
    tries: int
    is_red: bool

    @property
    def is_clean(self) -> bool:
        return not self.is_red and self.misses / self.tries < HIGH_RATE


def total(tallies: Sequence[Tally]) -> Tally:
    misses, tries, reds = zip(*tallies, strict=True)
    return Tally(sum(misses), sum(tries), any(reds))


def is_unreliable(recent: Sequence[Tally]) -> bool:
    misses, tries, _ = total(recent)
    red_runs = sum(tally.is_red for tally in recent)
    return red_runs >= MANY_RED_RUNS or (misses >= MANY_MISSES and misses / tries > HIGH_RATE)


def is_well_again(recent: Sequence[Tally]) -> bool:
    return len(recent) >= CLEAN_RUNS and all(tally.is_clean for tally in recent[-CLEAN_RUNS:])


def rate(recent: Sequence[Tally]) -> str:
    misses, tries, _ = total(recent)
    return (
        f"missed {misses} of {counted(tries, 'turn')} ({misses / tries:.0%}) in {counted(len(recent), 'run')}"
    )
