"""The graph of who needs whom, which may have cycles, and what a run saw of its calls."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum

from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.registry import Registry

Graph = Mapping[str, Sequence[str]]


class Call(IntEnum):
    SEEN, DECLARED, MISSING = range(3)


def declared(registry: Registry) -> dict[str, tuple[str, ...]]:
    return {str(each.id): tuple(map(str, each.needs)) for each in registry.endpoints if each.needs}


def calls(needs: Graph, results: Iterable[Result]) -> dict[tuple[str, str], Call]:
    """By caller and callee. A call that one turn made and another lost counts as lost."""
    observed: dict[tuple[str, str], Call] = {}
    for result in results:
        for hop in result.hops:
            if hop.is_seen:
                observed.setdefault((hop.caller, hop.callee), Call.SEEN)
            elif result.status in (Status.VIOLATED, Status.WAIVED):
                observed[hop.caller, hop.callee] = Call.MISSING
    return {(caller, id): Call.DECLARED for caller, callees in needs.items() for id in callees} | observed


def callers_of(needs: Graph) -> dict[str, list[str]]:
    callers: dict[str, list[str]] = {}
    for caller, callees in needs.items():
        for callee in callees:
            callers.setdefault(callee, []).append(caller)
    return callers


def reach(graph: Graph, starts: Iterable[str], *, avoiding: Collection[str] = ()) -> dict[str, str]:
    """The starts and all that they lead to, nearest first. Each is given with the one that it was reached from."""
    found = {start: start for start in starts}
    pending = list(found)
    for id in pending:
        for other in graph.get(id, ()):
            if other not in found and other not in avoiding:
                found[other] = id
                pending.append(other)
    return found


def deepest_first(callers: Graph, ids: Iterable[str]) -> list[str]:
    """Some of the ids, which between them are needed by all the rest. Of a cycle, the first is kept.

    One that comes earlier in the answer does not need one that comes later.
    """
    kept, covered = [], set[str]()
    for id in ids:
        if id not in covered:
            kept.append(id)
            covered.update(reach(callers, [id], avoiding=covered))
    return kept[::-1]
