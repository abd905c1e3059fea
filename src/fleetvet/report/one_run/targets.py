"""The agents and services of a run, and which of them each case is about."""

from fleetvet import earlier_runs
from fleetvet.engine.result import Result
from fleetvet.report.result import Run
from fleetvet.report.words import counted


def split(case: str) -> tuple[str, str]:
    """`test_request[memory.health]` gives `test_request` and `memory.health`."""
    test, _, target = case.partition("[")
    return test, target.removesuffix("]")


class Targets:
    def __init__(self, run: Run) -> None:
        agents, services = (run.fleet.agents, run.fleet.services) if run.fleet else earlier_runs.targets(run)
        self.agents = set(agents)
        self.endpoints = {*agents, *services, *(result.target for result in run.results if result.grid)}
        self._run = run

    def owner(self, result: Result) -> str:
        """The agent or service that a case is about, if any. That of `memory.health` is `memory`."""
        if result.grid:
            return result.target
        name = result.target
        while name := name.rpartition(".")[0]:
            if name in self.endpoints:
                return name
        return ""

    def affected(self) -> str:
        """Such as "3 of 8 agents, 1 of 2 services and 4 other cases", or nothing if no case is red."""
        owners = [self.owner(result) for result in self._run.results if result.status.is_red]
        rest = owners.count("")  # these may concern agents too, so "0 of 8 agents" is not said beside them
        parts = [
            f"{len(group.intersection(owners)):,} of {counted(len(group), noun)}"
            for group, noun in ((self.agents, "agent"), (self.endpoints - self.agents, "service"))
            if group.intersection(owners) or (owners and not rest and group and noun == "agent")
        ]
        if rest:
            parts.append(counted(rest, "other case" if parts else "case"))
        return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
