"""Spreading a run over pytest-xdist's workers. All cases of a target go to one, so no turn is spent twice."""

import zlib
from typing import Any


def shard(node_id: str, shards: int) -> int:
    return zlib.crc32(node_id.rpartition("[")[2].encode()) % shards


def scheduler(config: Any, log: Any, concurrency: int) -> Any:
    """xdist's own `loadgroup` would add the group to each case's name."""
    from xdist.scheduler import LoadScopeScheduling  # type: ignore[import-untyped]

    class ByTarget(LoadScopeScheduling):  # type: ignore[misc]
        def _split_scope(self, nodeid: str) -> str:
            return str(shard(nodeid, min(self.numnodes, concurrency)))

    return ByTarget(config, log)
