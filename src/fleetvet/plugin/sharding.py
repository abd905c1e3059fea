"""Spreading a run over pytest-xdist's workers. All cases of a target go to one, so no turn is spent twice."""

import zlib
from typing import Any

from fleetvet.registry import Registry


def case_name(node_id: str) -> str:
    test, bracket, rest = node_id.partition("::")[2].partition("[")
    return test.rpartition("::")[2] + bracket + rest


class Shards:
    def __init__(self, registry: Registry, count: int) -> None:
        self.count = count
        self._ids = {endpoint.id for endpoint in registry.endpoints} if count > 1 else set()

    def of(self, node_id: str) -> int:
        """`test_ask[stock.count]` goes where `stock` goes."""
        if self.count == 1:
            return 0
        target = case_name(node_id).partition("[")[2].removesuffix("]")
        starts = (target[:end] for end in range(len(target), 0, -1) if target[end : end + 1] in ".-")
        return zlib.crc32(next((id for id in starts if id in self._ids), target).encode()) % self.count


def scheduler(config: Any, log: Any, registry: Registry, concurrency: int) -> Any:
    """xdist's own `loadgroup` would add the group to each case's name."""
    from xdist.scheduler import LoadScopeScheduling  # type: ignore[import-untyped]

    class ByTarget(LoadScopeScheduling):  # type: ignore[misc]
        def _split_scope(self, nodeid: str) -> str:
            return str(shards.of(nodeid))

    made = ByTarget(config, log)
    shards = Shards(registry, min(made.numnodes, concurrency))
    return made
