"""The map of the fleet: who needs whom, what is red, and which calls were seen.

Each target has a row, with callers above what they call, and each call is an arc beside the rows. No arc then
crosses a name, and the picture is as narrow as a phone however the fleet is shaped.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report.one_run.causes import RootCause
from fleetvet.report.one_run.grid import worst
from fleetvet.report.one_run.needs import Call, calls
from fleetvet.report.one_run.targets import Targets
from fleetvet.report.result import Run
from fleetvet.report.words import counted

MAX_UNFOLDED = 16  # a larger fleet is folded
MAX_NAMED = 4  # then, for each of the reasons to be named
BOX_WIDTH, BOX_HEIGHT, ROW_HEIGHT, ARCS_WIDTH, MARGIN = 216, 28, 38, 134, 2


class State(NamedTuple):
    word: str
    tone: str  # a class of the page's style


CAUSE, UNKNOWN = State("FAIL", Status.VIOLATED), State("could not tell", Status.UNKNOWN)
AFFECTED, AT_RISK = State("affected", f"{Status.VIOLATED} affected"), State("at risk", Status.UNKNOWN)
WAIVED, OK = State("waived", Status.WAIVED), State("ok", Status.HOLDS)
UNCHECKED = State("not checked", Status.SKIPPED)


@dataclass
class Member:
    id: str
    noun: str
    state: State
    calls: dict[str, Call]


class Box(NamedTuple):
    label: str
    members: list[Member]
    y: int


class Arc(NamedTuple):
    path: str
    call: Call
    title: str
    ends: tuple[int, int]  # the `y` of each of its boxes


class FleetMap(NamedTuple):
    members: list[Member]  # all of them, for the same in words
    boxes: list[Box]
    arcs: list[Arc]
    height: int
    width: int = MARGIN + BOX_WIDTH + ARCS_WIDTH
    box: tuple[int, int, int] = (MARGIN, BOX_WIDTH, BOX_HEIGHT)  # its left edge and its size


def draw(run: Run, causes: list[RootCause]) -> FleetMap | None:
    """Without a call, a map would only repeat the grid."""
    if not (known := calls(run.needs, run.results)):
        return None
    members = _members(run, causes, known)
    boxes = [
        Box(_label(group), group, MARGIN + n * ROW_HEIGHT)
        for n, group in enumerate(_callers_first(_folded(members)))
    ]
    height = boxes[-1].y + BOX_HEIGHT + MARGIN
    box_of = {member.id: n for n, box in enumerate(boxes) for member in box.members}
    between: dict[tuple[int, int], Call] = {}
    for (caller, callee), call in known.items():
        if (ends := (box_of[caller], box_of[callee]))[0] != ends[1]:
            between[ends] = max(call, between.get(ends, call))
    in_order = sorted(between.items(), key=lambda each: (each[1] is Call.MISSING, each[1] is Call.SEEN))
    return FleetMap(
        members, boxes, [_arc(boxes[a], boxes[b], call, height) for (a, b), call in in_order], height
    )


def _members(run: Run, causes: list[RootCause], known: dict[tuple[str, str], Call]) -> list[Member]:
    targets, results = Targets(run), defaultdict[str, list[Result]](list)
    for result in (*run.results, *run.unselected_causes):
        results[targets.owner(result)].append(result)
    roots = {result.case for cause in causes for result in cause.cases}
    at_risk = {id for cause in causes for id in cause.at_risk}
    made = defaultdict[str, dict[str, Call]](dict)
    for (caller, callee), call in known.items():
        made[caller][callee] = call

    def state(id: str) -> State:
        if not results[id]:
            return UNCHECKED
        if own := [each for each in results[id] if each.case in roots and each.status.is_red]:
            return CAUSE if worst(own).status is Status.VIOLATED else UNKNOWN
        status = worst(results[id]).status
        states = {Status.WAIVED: WAIVED, Status.HOLDS: OK, Status.SKIPPED: UNCHECKED}
        return AT_RISK if id in at_risk and not status.is_red else states.get(status, AFFECTED)

    ids = dict.fromkeys(
        [*filter(None, results), *(id for ends in known for id in ends), *sorted(targets.endpoints)]
    )
    return [Member(id, "agent" if id in targets.agents else "service", state(id), made[id]) for id in ids]


def _folded(members: list[Member]) -> list[list[Member]]:
    """In a large fleet, those in one state share a row.

    A few keep their own: the root causes, the ends of a call that did not arrive, and those that most others need.
    """
    if len(members) <= MAX_UNFOLDED:
        return [[member] for member in members]
    callers = Counter(id for member in members for id in member.calls)
    by_callers = sorted(members, key=lambda member: -callers[member.id])
    causes = [member.id for member in by_callers if member.state in (CAUSE, UNKNOWN)]
    lost = [(each.id, id) for each in members for id, call in each.calls.items() if call is Call.MISSING]
    needed = [member.id for member in by_callers if callers[member.id] > 1]
    named = {*causes[:MAX_NAMED], *[id for ends in lost for id in ends][:MAX_NAMED], *needed[:MAX_NAMED]}
    groups = defaultdict[object, list[Member]](list)
    for member in members:
        groups[member.id if member.id in named else (member.noun, member.state)].append(member)
    return list(groups.values())


def _callers_first(groups: list[list[Member]]) -> list[list[Member]]:
    """Those that call nothing come last. A cycle is entered where the fewest calls run against it."""
    row_of = {member.id: n for n, group in enumerate(groups) for member in group}
    callees = [
        {row_of[id] for member in group for id in member.calls} - {n} for n, group in enumerate(groups)
    ]
    left, ordered = list(range(len(groups))), []
    while left:
        callers = Counter(callee for n in left for callee in callees[n])
        left.remove(
            first := min(
                left, key=lambda n: (not callees[n], callers[n], groups[n][0].noun, -len(callees[n]))
            )
        )
        ordered.append(groups[first])
    return ordered


def _label(group: list[Member]) -> str:
    return counted(len(group), group[0].noun) if group[1:] else group[0].id


def _arc(caller: Box, callee: Box, call: Call, height: int) -> Arc:
    """It leaves by the lower half of a box and arrives at the upper half. A longer one swings further out."""
    x, start, end = MARGIN + BOX_WIDTH, caller.y + BOX_HEIGHT * 3 // 4, callee.y + BOX_HEIGHT // 3
    out = x + round(20 + (ARCS_WIDTH * 1.25 - 20) * math.sqrt(abs(end - start) / height))
    title = f"{caller.label} calls {callee.label}: {call.words}"
    return Arc(f"M{x} {start}C{out} {start} {out} {end} {x + 8} {end}", call, title, (caller.y, callee.y))
