"""What a run did not check, so that its green is not read as more than it is."""

from collections.abc import Collection, Iterator

from fleetvet.engine import catalog
from fleetvet.registry import Registry
from fleetvet.report.result import NOT_REACHED, NOT_SELECTED, Gap


def not_checked(registry: Registry, selected: Collection[str], judged: Collection[str]) -> Iterator[Gap]:
    cases = catalog.cases(registry)
    for case in cases:
        if case.name in judged:
            continue
        if case.name in selected:
            yield Gap(case.name, NOT_REACHED)
        else:
            yield Gap(
                case.name,
                "a drill that was not asked for" if case.invariant.kind == "drill" else NOT_SELECTED,
            )
    if unpinned := [agent.id for agent in registry.agents if not agent.card_name]:
        yield Gap("card_name", f"no name is pinned for {', '.join(unpinned)}")
    if registry.host and (unplaced := [endpoint.id for endpoint in registry.endpoints if not endpoint.unit]):
        yield Gap("unit", f"no unit is declared for {', '.join(unplaced)}")
    if not registry.host:
        yield Gap(
            "host", "the registry has no `host` section, so no unit, code, database or file was looked at"
        )
    asked = {case.invariant.name for case in cases}
    for name, invariant in catalog.catalog().items():
        if name not in asked and (registry.host or invariant.kind != "host"):
            yield Gap(f"test_{name}", f"the registry does not ask for it: {invariant.promise}")
