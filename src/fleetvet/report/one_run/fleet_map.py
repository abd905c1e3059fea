"""The map of the fleet: who calls whom, what is red, and how each call went."""

import textwrap
from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple

from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Hop, Status
from fleetvet.report.one_run import layers
from fleetvet.report.one_run.causes import RootCause
from fleetvet.report.one_run.grid import worst
from fleetvet.report.one_run.targets import Targets
from fleetvet.report.result import Run
from fleetvet.report.words import counted

MAX_UNFOLDED = 40  # in a larger fleet, targets that are alike share a box
MAX_BOXES, MAX_ARROWS = 80, 400  # more could not be read
LINE_LENGTH, LINE_HEIGHT, CHARACTER_WIDTH, PADDING = 16, 15, 7.6, 8


class State(NamedTuple):
    word: str
    tone: str  # a class of the page's style


ROOT, UNKNOWN = State("root", Status.VIOLATED), State("could not tell", Status.UNKNOWN)
AFFECTED, AT_RISK = State("affected", f"{Status.VIOLATED} affected"), State("at risk", Status.UNKNOWN)
WAIVED, OK = State("waived", Status.WAIVED), State("ok", Status.HOLDS)
UNCHECKED = State("not checked", Status.SKIPPED)


class Mark(IntEnum):
    """How a call went. If several turns made it, the highest is shown."""

    DECLARED, SEEN, EXCUSED, UNCLEAR, DOWN, MISSING, FAILED = range(7)

    @property
    def words(self) -> str:
        went_wrong = ("could not tell", "its callee is down", "did not arrive", "arrived and failed")
        return ("declared only", "seen", "waived", *went_wrong)[self]


class Link(NamedTuple):
    caller: str
    callee: str
    mark: Mark
    case: str = ""  # that has the evidence
    detail: str = ""


class Member(NamedTuple):
    id: str
    noun: str
    state: State
    calls: list[Link]


class Box(NamedTuple):
    members: list[Member]
    lines: list[str]
    place: layers.Place


class Arrow(NamedTuple):
    link: Link
    path: str
    ends: tuple[int, int]  # the number of each of its boxes


class FleetMap(NamedTuple):
    members: list[Member]  # all of them, for the same in words
    failed_into: dict[str, list[Link]]  # by callee
    is_whole: bool  # whether every call is drawn
    boxes: list[Box]
    arrows: list[Arrow]
    width: int
    height: int

    @property
    def marks(self) -> list[Mark]:
        return sorted({arrow.link.mark for arrow in self.arrows})

    @property
    def left_out(self) -> int:
        return len(self.members) - sum(len(box.members) for box in self.boxes)


def draw(run: Run, causes: list[RootCause]) -> FleetMap | None:
    """Without a call, a map would only repeat the grid."""
    targets = Targets(run)
    if not (links := _links(run, targets)):
        return None
    members, failed_into = _members(run, targets, causes, links), defaultdict[str, list[Link]](list)
    for link in links:
        if link.mark > Mark.SEEN:
            failed_into[link.callee].append(link)
    # Of a fleet that is too large, the calls that concern a fault are drawn.
    faulty = {member.id for member in members if member.state in (ROOT, UNKNOWN)}
    of_faults = [link for link in links if link.mark > Mark.SEEN or link.callee in faulty]
    whole = _picture(members, links)
    picture = whole or _picture(members, of_faults) or ([], [], 0, 0)
    return FleetMap(members, dict(failed_into), bool(whole), *picture)


def _links(run: Run, targets: Targets) -> list[Link]:
    found = {(caller, id): Link(caller, id, Mark.DECLARED) for caller, ids in run.needs.items() for id in ids}
    owners = {result.case: targets.owner(result) for result in (*run.results, *run.unselected_causes)}
    for result in run.results:
        for hop in result.hops:
            mark = _mark(hop, result, owners.get(result.cause.case, "") if result.cause else "")
            known = found.get((hop.caller, hop.callee))
            if not known or mark > known.mark:
                found[hop.caller, hop.callee] = Link(hop.caller, hop.callee, mark, result.case, hop.detail)
    return [link for link in found.values() if link.caller != link.callee]


def _mark(hop: Hop, result: Result, blamed: str) -> Mark:
    """`blamed` is the target whose fault explains the result."""
    if hop.is_seen and not hop.has_failed:
        return Mark.SEEN
    if result.status is Status.WAIVED:
        return Mark.EXCUSED
    if hop.is_seen:
        return Mark.FAILED
    if blamed == hop.callee:
        return Mark.DOWN
    return Mark.UNCLEAR if result.status is Status.UNKNOWN else Mark.MISSING


def _at_fault(result: Result, owner: str) -> str:
    """Where calls failed one within another, it is the last callee."""
    failed = {hop.caller: hop.callee for hop in result.hops if hop.has_failed}
    return result.at_fault or next((callee for callee in failed.values() if callee not in failed), owner)


def _members(run: Run, targets: Targets, causes: list[RootCause], links: list[Link]) -> list[Member]:
    results, faults = defaultdict[str, list[Result]](list), defaultdict[str, list[Result]](list)
    for result in (*run.results, *run.unselected_causes):
        results[targets.owner(result)].append(result)
    for result in (result for cause in causes for result in cause.cases if result.status.is_red):
        faults[_at_fault(result, targets.owner(result))].append(result)
    at_risk = {id for cause in causes for id in cause.at_risk}
    made = defaultdict[str, list[Link]](list)
    for link in links:
        made[link.caller].append(link)

    def state(id: str) -> State:
        if faults[id]:
            return ROOT if worst(faults[id]).status is Status.VIOLATED else UNKNOWN
        status = worst(results[id]).status if results[id] else Status.SKIPPED
        states = {Status.WAIVED: WAIVED, Status.HOLDS: OK, Status.SKIPPED: UNCHECKED}
        return AT_RISK if id in at_risk and not status.is_red else states.get(status, AFFECTED)

    ends = (id for link in links for id in (link.caller, link.callee))
    ids = dict.fromkeys([*filter(None, results), *ends, *sorted(targets.endpoints)])
    return [Member(id, "agent" if id in targets.agents else "service", state(id), made[id]) for id in ids]


def _picture(members: list[Member], links: list[Link]) -> tuple[list[Box], list[Arrow], int, int] | None:
    boxes = [_box(group) for group in _groups(members, links)]
    number = {member.id: n for n, box in enumerate(boxes) for member in box.members}
    by_mark = sorted(links, key=lambda link: link.mark)  # the worst is drawn last, and so on top
    between = {(number[link.caller], number[link.callee]): link for link in by_mark}
    if not boxes or len(boxes) > MAX_BOXES or len(between) > MAX_ARROWS:
        return None
    wanted = [(boxes[a].place, boxes[b].place, int(link.mark)) for (a, b), link in between.items()]
    paths, width, height = layers.lay_out([box.place for box in boxes], wanted)
    arrows = [Arrow(link, path, ends) for (ends, link), path in zip(between.items(), paths, strict=True)]
    return boxes, arrows, width, height


def _groups(members: list[Member], links: list[Link]) -> list[list[Member]]:
    """The targets that have a call. To share a box, they must be in one state and have the same calls."""
    calls = defaultdict[str, set[tuple[str, str, Mark]]](set)
    for link in links:
        calls[link.caller].add(("to", link.callee, link.mark))
        calls[link.callee].add(("from", link.caller, link.mark))
    groups = defaultdict[object, list[Member]](list)
    for member in members:
        if member.id in calls:
            likeness = member.noun, member.state, frozenset(calls[member.id])
            groups[likeness if len(calls) > MAX_UNFOLDED else member.id].append(member)
    return list(groups.values())


def _box(group: list[Member]) -> Box:
    """A long name is wrapped and never cut, since two may differ anywhere."""
    lines = textwrap.wrap(counted(len(group), group[0].noun) if group[1:] else group[0].id, LINE_LENGTH)
    width = round(CHARACTER_WIDTH * max(map(len, [*lines, group[0].state.word]))) + 2 * PADDING
    return Box(group, lines, layers.Place(width, LINE_HEIGHT * (len(lines) + 1) + PADDING))
