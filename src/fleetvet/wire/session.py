"""What the probes of one pass over a fleet share. Each observation is made once, when a check first asks."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fleetvet.host import snapshot as host
from fleetvet.registry import Endpoint, Registry
from fleetvet.wire.http import Connection, now
from fleetvet.wire.network import Network
from fleetvet.wire.stalls import Sampler

T = TypeVar("T")
_CONNECTION_SLOTS = 64  # dials and card fetches at once
_BURST, _SPACING = 8, 0.025  # co-hosted agents that all start a turn at once stall each other
_MAX_WAITS = 10  # spacings that a start waits for the prober's own loop to catch up


@dataclass
class TurnCounter:
    spent: int = 0
    in_flight: set[str] = field(default_factory=set)


class Session:
    def __init__(self, registry: Registry, network: Network, turn_counter: TurnCounter | None = None) -> None:
        self.registry, self.network = registry, network
        self.turn_counter = turn_counter or TurnCounter()
        self.sampled: set[str] = set()  # the agents whose responsiveness is sampled during their echo turn
        self.sampler = Sampler()
        self.connection_slots = asyncio.Semaphore(_CONNECTION_SLOTS)
        self.one_at_a_time = {service.id: asyncio.Lock() for service in registry.services}
        self._shared: dict[Hashable, asyncio.Future[Any]] = {}
        self._starting, self._started = asyncio.Lock(), 0

    async def close(self) -> None:
        """Cancels what is still being observed, and waits while it cancels its own open tasks."""
        pending = [task for task in self._shared.values() if not task.done()]
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)

    async def once(self, key: Hashable, observe: Callable[[], Awaitable[T]]) -> T:
        if key not in self._shared:
            self._shared[key] = asyncio.ensure_future(observe())
        # Shielded, so that it is cancelled exactly once, by `close`, and can then clean up undisturbed.
        observed: T = await asyncio.shield(self._shared[key])
        return observed

    async def connect(
        self, endpoint: Endpoint, headers: dict[str, str] | None = None, **how: bool
    ) -> Connection:
        """A connection that carries this target's credentials, or else `headers`, and no other's."""
        transport = await self.network.transport(endpoint, **how)
        return Connection(transport, endpoint.url, endpoint.headers if headers is None else headers)

    async def pace(self) -> None:
        """Waits until the prober has room to sample one more turn: the first few at once, then one by one."""
        async with self._starting:
            while self.connection_slots.locked():
                await asyncio.sleep(_SPACING)
            self._started += 1
            for _ in range(_MAX_WAITS if self._started > _BURST else 0):
                await asyncio.sleep(_SPACING)
                if self.sampler.heartbeat.lost(now() - 2 * _SPACING, now()) < _SPACING / 2:
                    break

    async def snapshot(self) -> host.Snapshot:
        return await self.once("host", lambda: host.collect(self.registry, self.network))
