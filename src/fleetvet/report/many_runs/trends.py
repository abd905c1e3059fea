"""How a measure moved over the runs of one fleet."""

import datetime
import itertools
import statistics
from collections.abc import Sequence

from fleetvet.common.text import span, timestamp

_SPELLS = 4  # the latest changes of model that are shown


def of_times(seconds: Sequence[float]) -> str:
    first, last, change = _trend(seconds)
    return f"{span(first)} -> {span(last)}{change}, at worst {span(max(seconds))}"


def growth(seconds: Sequence[float]) -> float:
    first, last, _ = _trend(seconds or [0])
    return last / first if first > 0 else 1


def of_fact(values: Sequence[tuple[datetime.datetime, str]]) -> str:
    """A count differs a little in every run, so it is shown as turn times are. Of models, the changes are shown."""
    if all(value.isdecimal() and len(value) < 16 for _, value in values):
        counts = [int(value) for _, value in values]
        first, last, change = _trend(counts)
        return f"{first:.15g} -> {last:.15g}{change}, at most {max(counts)}"
    spells = [next(group) for _, group in itertools.groupby(values, key=lambda dated: dated[1])]
    shown = " -> ".join(f"{value} from {timestamp(at)}" for at, value in spells[-_SPELLS:])
    return f"... -> {shown}" if len(spells) > _SPELLS else shown


def _trend(values: Sequence[float]) -> tuple[float, float, str]:
    """The medians of the first and the last quarter of the values, and the change between them."""
    quarter = max(1, len(values) // 4)
    first, last = statistics.median(values[:quarter]), statistics.median(values[-quarter:])
    return first, last, f" ({last / first - 1:+.0%})" if first > 0 else ""
