"""Spreading a run over pytest-xdist's workers. All cases of a target go to one, so no turn is spent twice."""

import zlib
from collections.abc import Sequence
from typing import Any

from fleetvet.registry import Registry, via


def case_name(node_id: str) -> str:
    test, bracket, rest = node_id.partition("::")[2].partition("[")
    return test.rpartition("::")[2] + bracket + rest


class Shards:
    """Only agents that stand alone are spread. Whatever shares something with another target goes to the first."""

    def __init__(self, registry: Registry, count: int) -> None:
        self.count = count
        alone = {agent.id for agent in registry.agents} - _sharing(registry) if count > 1 else set()
        self._shards = {
            str(each.id): zlib.crc32(each.id.encode()) % count if each.id in alone else 0
            for each in registry.endpoints
        }

    def of(self, node_id: str) -> int:
        """`test_ask[stock.count]` goes where `stock` goes."""
        if self.count == 1:
            return 0
        target = case_name(node_id).partition("[")[2].removesuffix("]")
        starts = (target[:end] for end in range(len(target), 0, -1) if target[end : end + 1] in ".-")
        return next((self._shards[id] for id in starts if id in self._shards), 0)


def _sharing(registry: Registry) -> set[str]:
    """The agents whose cases listen on a fixed port here, read from a service, or reach another agent."""
    asked = (step for agent in registry.agents for ask in agent.asks for step in ask.steps)
    if any(step.effects for step in asked) or any(agent.effects for agent in registry.agents):
        return {agent.id for agent in registry.agents}  # another worker's turns could feed an effect
    ids = {
        str(agent.id)
        for agent in registry.agents
        if agent.push_port or agent.push_url or agent.asks or registry.traces
    }
    for endpoint in registry.endpoints:
        if callees := [
            each for what in via.askables(endpoint) for each in via.callees(registry, what).values()
        ]:
            ids.update(endpoint.needs, (callee.id for callee in callees))
    return ids


def scheduler(config: Any, log: Any, registry: Registry, concurrency: int) -> Any:
    """xdist's `loadgroup`, with the groups told to the scheduler alone, so that they are in no case's name."""
    from xdist.scheduler import LoadGroupScheduling  # type: ignore[import-untyped]

    class ByTarget(LoadGroupScheduling):  # type: ignore[misc]
        def add_node_collection(self, node: Any, collection: Sequence[str], *_: object) -> None:
            super().add_node_collection(node, [f"{each}@{shards.of(each)}" for each in collection])

    made = ByTarget(config, log)
    shards = Shards(registry, min(made.numnodes, concurrency))
    return made
