"""One fault, one root cause: pointing each red result at the result that explains it. No verdict changes.

It works on a whole run, since a cause may be judged later than its effects, or by another worker.
"""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from fleetvet.engine import catalog
from fleetvet.engine.causes import caused, still_answers, why_down, why_failing, within_target
from fleetvet.engine.invariant import Case
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.registry import Registry
from fleetvet.report.one_run import needs
from fleetvet.report.one_run.targets import Targets
from fleetvet.report.result import Run

ByTarget = defaultdict[str, list[Result]]


def explain(run: Run) -> Run:
    """Of `unselected_causes`, only those that explain something are kept."""
    owner, by_target = Targets(run).owner, ByTarget(list)
    for result in (*run.results, *run.unselected_causes):
        if id := owner(result):
            by_target[id].append(result)
    changed = {result.case: result for results in by_target.values() for result in within_target(results)}
    changed |= {result.case: result for result in _along_needs(_graph(run), by_target)}
    changed |= {result.case: result for result in _by_callee(by_target)}
    results = tuple(changed.get(result.case, result) for result in run.results)
    named = {result.cause.case for result in results if result.cause}
    others = tuple(changed[result.case] for result in run.unselected_causes if result.case in named)
    return replace(run, results=results, unselected_causes=others)


def unselected_cases(run: Run, registry: Registry) -> list[Case]:
    """The cases that were left out and could explain a failed turn. They spend no turn and change nothing."""
    owner, graph, suspects = Targets(run).owner, _graph(run), list[str]()
    for result in run.results:
        if result.status.is_red:
            suspects += _callees_at_fault(result)
            if result.kind.is_failed_call:
                suspects += graph.get(owner(result), ())
    if not suspects:
        return []
    needed, judged = needs.reach(graph, suspects), {result.case for result in run.results}
    return [
        case
        for case in catalog.cases(registry)
        if case.endpoint
        and case.endpoint.id in needed
        and case.name not in judged
        and case.invariant.shows_if_up(case.target)
    ]


def _graph(run: Run) -> needs.Graph:
    """A call that was seen is a need, whether or not the registry declares it."""
    graph = defaultdict[str, list[str]](list)
    for (caller, callee), call in needs.calls(run.needs, run.results).items():
        if call not in (needs.Call.DECLARED, needs.Call.MISSING) or callee in run.needs.get(caller, ()):
            graph[caller].append(callee)
    return graph


def _callees_at_fault(result: Result) -> list[str]:
    """The target that the verdict names, and those that its turn should have reached and did not."""
    lost = [hop.callee for hop in result.hops if not hop.is_seen]
    return [result.at_fault, *lost] if result.at_fault else lost


def _along_needs(graph: needs.Graph, by_target: ByTarget) -> Iterator[Result]:
    """The failed calls of all that need a target which is down or failing, and that target's own result."""
    callers = needs.callers_of(graph)
    down = {id: fault for id in callers if (fault := why_down(by_target[id]))}
    failing = {id: fault for id in callers if id not in down and (fault := why_failing(by_target[id]))}
    faults = failing | down
    # A target that is down is a cause of its own. One that is failing is so only if nothing that it needs is.
    order = sorted(down, key=lambda id: down[id].status is Status.WAIVED)
    order += needs.deepest_first(callers, failing)
    roots, explained = set[str](), set(down)
    for root in order:
        if root in explained and root not in down:
            continue
        roots.add(root)
        reached = needs.reach(callers, [root], avoiding=explained)
        explained.update(reached)
        for id in list(reached)[1:]:
            way = "" if reached[id] == root else f"{reached[id]}, and so "
            why = f"it needs {way}{root}, which is {'down' if root in down else 'failing'}"
            for result in by_target[id]:
                # A result that names its callee is explained by that callee alone, whatever else the caller needs.
                if result.status.is_red and result.kind.is_failed_call and not _callees_at_fault(result):
                    yield caused(result, faults[root], why)

    answering = {id for id, results in by_target.items() if still_answers(results)}
    for root in roots:
        if at_risk := tuple(id for id in needs.reach(callers, [root], avoiding=roots) if id in answering):
            yield replace(faults[root], at_risk=at_risk)


def _by_callee(by_target: ByTarget) -> Iterator[Result]:
    """A callee that is down explains a call that never arrived. A failing one does so only if it is named."""
    red = [result for results in by_target.values() for result in results if result.status.is_red]
    for result in red:
        for id in _callees_at_fault(result):
            if fault := why_down(by_target[id]):
                yield caused(result, fault, f"it needs {id}, which is down")
                break
            if id == result.at_fault and (fault := why_failing(by_target[id])) and fault is not result:
                yield caused(result, fault, f"it needs {id}, which is failing")
                break
