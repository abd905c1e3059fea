"""Laying out a small directed graph from left to right, in the manner of Sugiyama.

Each box goes into a column, to the right of those that point to it. An arrow that crosses a column passes through a
slot of its own there, so that it never runs behind a box. Arrows of one kind to one box share their slots.
"""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

MARGIN, BETWEEN_COLUMNS, BETWEEN_ROWS, ARROWHEAD = 3, 48, 10, 8
_SWEEPS = 4


@dataclass(eq=False)
class Place:
    """A box, or a slot for arrows, which has no height."""

    width: int = 0
    height: int = 0
    x: int = 0
    y: int = 0
    column: int = 0
    before: list["Place"] = field(default_factory=list)  # what it is joined to, in the columns on either side
    after: list["Place"] = field(default_factory=list)

    @property
    def middle(self) -> int:
        return self.y + self.height // 2


Arrow = tuple[Place, Place, int]  # from, to, and its kind


def lay_out(boxes: Sequence[Place], arrows: Sequence[Arrow]) -> tuple[list[str], int, int]:
    """Places the boxes. Gives the SVG path of each arrow, and the picture's width and height."""
    _assign_columns(boxes, arrows)
    slots: dict[tuple[Place, int, int], Place] = {}
    routes = []
    for start, end, kind in arrows:
        step = 1 if start.column < end.column else -1
        crossed = range(start.column + step, end.column, step)
        routes.append([start, *(slots.setdefault((end, kind, n), Place(column=n)) for n in crossed), end])
        for left, right in itertools.pairwise(routes[-1][::step]):
            left.after.append(right)
            right.before.append(left)

    columns: list[list[Place]] = [[] for _ in range(1 + max(box.column for box in boxes))]
    for place in (*boxes, *slots.values()):
        columns[place.column].append(place)
    width, height = _place(columns)

    kinds = defaultdict[Place, set[int]](set)
    for _, end, kind in arrows:
        kinds[end].add(kind)
    paths = []
    for route, (_, end, kind) in zip(routes, arrows, strict=True):
        share = (sorted(kinds[end]).index(kind) + 1) / (len(kinds[end]) + 1)  # so that no head hides another
        paths.append(_path(route, end.y + round(end.height * share)))
    return paths, width, height


def _assign_columns(boxes: Sequence[Place], arrows: Sequence[Arrow]) -> None:
    """A cycle is entered where the fewest arrows run against it."""
    left = list(boxes)
    while left:
        pending = [(start, end) for start, end, _ in arrows if start in left and end in left]
        inward, outward = Counter(end for _, end in pending), Counter(start for start, _ in pending)
        box = min(left, key=lambda place: (inward[place] > 0, inward[place] - outward[place]))
        left.remove(box)
        for start, end in pending:
            if box in (start, end):
                other = end if box is start else start
                other.column = max(other.column, box.column + 1)


def _place(columns: list[list[Place]]) -> tuple[int, int]:
    """Each place moves towards those that it is joined to, which leaves few arrows crossing."""
    x, height = MARGIN, max(map(_height, columns))
    for column in columns:
        width = max(place.width for place in column)
        for place in column:
            place.x, place.width = x, width
        x += width + BETWEEN_COLUMNS
        _stack(column, height)
    for _ in range(_SWEEPS):
        for column in reversed(columns):
            column.sort(key=lambda place: statistics.fmean(p.middle for p in place.after or [place]))
            _stack(column, height)
        for column in columns:
            column.sort(key=lambda place: statistics.fmean(p.middle for p in place.before or [place]))
            _stack(column, height)
    return x - BETWEEN_COLUMNS + MARGIN, height + 2 * MARGIN


def _height(column: list[Place]) -> int:
    return sum(place.height + BETWEEN_ROWS for place in column)


def _stack(column: list[Place], height: int) -> None:
    """Spreads the places evenly over that height."""
    spare = (height - _height(column)) // len(column)
    y = MARGIN + (spare + BETWEEN_ROWS) // 2
    for place in column:
        place.y = y
        y += place.height + BETWEEN_ROWS + spare


def _path(route: list[Place], end_y: int) -> str:
    is_forward = route[0].column < route[1].column
    sides = [(p.x, p.x + p.width) if is_forward else (p.x + p.width, p.x) for p in route]  # way in, way out
    x, y = sides[0][1], route[0].middle + (0 if is_forward else ARROWHEAD)
    path = f"M{x} {y}"
    for place, (way_in, way_out) in zip(route[1:], sides[1:], strict=True):
        to_y = place.middle
        if place is route[-1]:
            way_in = way_out = way_in - ARROWHEAD if is_forward else way_in + ARROWHEAD
            to_y = end_y if is_forward else place.y + place.height - ARROWHEAD
        halfway = (x + way_in) // 2
        path += f"C{halfway} {y} {halfway} {to_y} {way_in} {to_y}" + (
            f"H{way_out}" if way_out != way_in else ""
        )
        x, y = way_out, to_y
    return path
