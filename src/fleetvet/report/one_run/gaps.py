"""What a run did not check, so that its green is not read as more than it is."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from fleetvet.engine import catalog
from fleetvet.engine.invariant import Invariant
from fleetvet.engine.result import Result
from fleetvet.registry import Endpoint, Registry
from fleetvet.report.one_run.needs import Call, Graph, callers_of, calls, declared
from fleetvet.report.result import NO_DRILLS, NOT_REACHED, NOT_SELECTED, Gap


def not_checked(
    registry: Registry, own: Iterable[str], selected: Collection[str], judged: Mapping[str, Result]
) -> Iterator[Gap]:
    """`own` names the cases of a team's own checks."""
    cases = catalog.cases(registry)
    drills = {case.name for case in cases if case.invariant.kind == "drill"}
    for name in dict.fromkeys([*(case.name for case in cases), *own]):
        if name in selected and name not in judged:
            yield Gap(name, NOT_REACHED)
        elif name not in judged:
            yield Gap(name, NO_DRILLS if name in drills else NOT_SELECTED)
    if unpinned := tuple(agent.id for agent in registry.agents if not agent.card_name):
        yield Gap("the card's name", "no name is pinned", unpinned, "card_name")
    for callee, callers in callers_of(unproven_calls(declared(registry), judged.values())).items():
        yield Gap("needs", f"no ask proves the call to {callee}", tuple(callers), "via")
    if not registry.all_hosts:
        yield Gap("host", "no unit, code, database or file was looked at", key="host")
    untried = defaultdict[tuple[str, str], list[str]](list)
    for result in judged.values():
        for what in result.not_checked:
            untried[result.invariant, what].append(result.target)
    yield from (Gap(f"test_{name}", what, tuple(targets)) for (name, what), targets in untried.items())


def not_asked_for(registry: Registry) -> Iterator[Gap]:
    """Each built-in invariant that has no case, or none for some targets that it could have one for."""
    for name, invariant in catalog.catalog().items():
        if not invariant.key and invariant.kind == "wire":  # no key asks for it: it runs where it is needed
            continue
        if invariant.kind == "host" and not registry.all_hosts:
            continue
        covered = {case.owner for case in invariant.cases(registry)}
        missing = tuple(target.id for target in _could_cover(registry, invariant) if target.id not in covered)
        if missing or not covered:
            why = f"the registry does not ask for it: {invariant.promise}"
            yield Gap(f"test_{name}", why, missing, invariant.key)


def unproven_calls(needs: Graph, results: Iterable[Result]) -> Graph:
    """The callees of each caller. A call that was seen to fail is among the open items instead."""
    callees = defaultdict[str, list[str]](list)
    for (caller, callee), call in calls(needs, results).items():
        if call is Call.DECLARED:
            callees[caller].append(callee)
    return callees


def _could_cover(registry: Registry, invariant: Invariant) -> tuple[Endpoint, ...]:
    """The parameter by which a check takes its target says which kind it is for."""
    everyone = registry.endpoints if invariant.kind == "host" else registry.servers
    kinds = {"agent": registry.agents, "service": registry.services, "endpoint": everyone}
    return next((kinds[name] for name in invariant.parameters if name in kinds), ())
