"""The runs of one fleet on an axis of time. It has a fixed number of columns, so no chart grows with the runs."""

import datetime
import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum

COLUMNS = 240
_HOUR = datetime.timedelta(hours=1)


class Mark(IntEnum):
    """What a run saw of a case or a target. Where runs share a column, the highest is drawn."""

    UNCHECKED, WAIVED, HELD, MISSED, EXPLAINED, RED = range(6)


class Timeline:
    def __init__(self, times: Sequence[datetime.datetime]) -> None:
        """`times` are those of the runs, in the order of the record."""
        ordered = sorted(set(times))
        steps = list(itertools.pairwise(ordered))
        usual = statistics.median_low([end - start for start, end in steps] or [_HOUR])
        longest = min(max(3 * usual, _HOUR), 48 * _HOUR)
        usual = min(usual, longest)
        self.start, self.end = ordered[0], ordered[-1]
        self.gaps = [(start, end) for start, end in steps if end - start > longest]
        self.is_overdue = datetime.datetime.now(datetime.UTC) - self.end > max(longest, 3 * _HOUR)
        self._length = self.end + usual - self.start

        # A run stands for the time until the next, unless that is a gap.
        until = {start: end for start, end in steps if end - start <= longest}
        self._columns = []
        for at in times:
            first, after = self.column(at), self.column(until.get(at, at + usual))
            self._columns.append(range(first, max(after, first + 1)))

    def column(self, at: datetime.datetime) -> int:
        return int(COLUMNS * ((at - self.start) / self._length))

    def ticks(self) -> list[datetime.datetime]:
        """The start, the middle and the end of the axis."""
        return [(self.start + share * self._length).astimezone(datetime.UTC) for share in (0, 0.5, 1)]

    def strokes(self, marks: Sequence[int]) -> dict[str, str]:
        """An SVG path for each kind of mark. `marks` has one for each run."""
        highest = [0] * COLUMNS
        for columns, mark in zip(self._columns, marks, strict=False):
            for column in columns:
                highest[column] = max(highest[column], mark)
        paths, start = defaultdict[str, str](str), 0
        for mark, group in itertools.groupby(highest):
            width = len(list(group))
            if mark:
                paths[Mark(mark).name.lower()] += f"M{start} 0h{width}"
            start += width
        return paths

    def line(self, seconds: Mapping[int, float]) -> str:
        """An SVG path from 0 to the slowest, broken where nothing was timed. `seconds` is by the run's place."""
        slowest, top = defaultdict[int, float](float), max(0.001, *seconds.values())
        for place, value in seconds.items():
            for column in self._columns[place]:
                slowest[column] = max(slowest[column], value)
        return "".join(_steps({column: round(30 - 30 * value / top) for column, value in slowest.items()}))


def _steps(heights: dict[int, int]) -> Iterator[str]:
    for column, height in sorted(heights.items()):
        yield f"V{height}h1" if column - 1 in heights else f"M{column} {height}h1"
