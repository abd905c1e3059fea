"""What the probes of one pass over a fleet share. Each observation is made once, when a check first asks."""

import asyncio
import resource
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Hashable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx

from fleetvet.common.errors import NotObserved
from fleetvet.registry import Endpoint, Registry
from fleetvet.wire.a2a.stalls import CONNECTIONS, Sampler
from fleetvet.wire.http.connection import Authorize, Connection
from fleetvet.wire.http.exchange import now
from fleetvet.wire.http.proxies import Proxied
from fleetvet.wire.network import Dial, Network

T = TypeVar("T")
_CONNECTION_SLOTS = 64  # dials and card fetches at once
SWEEPERS = 128
_OWN_DESCRIPTORS = 24  # what Python, pytest and a call to the host keep open
_BURST, _SPACING = 8, 0.025  # co-hosted agents that all start a turn at once stall each other
_MAX_WAITS = 10  # spacings that a start waits for the prober's own loop to catch up


@dataclass
class TurnCounter:
    spent: int = 0
    is_allowed: bool = True
    in_flight: set[str] = field(default_factory=set)

    @contextmanager
    def spending(self, id: str) -> Iterator[None]:
        """Counts one turn of that target."""
        if not self.is_allowed:
            raise NotObserved("this takes a turn, which --no-turns forbids")
        self.spent += 1
        self.in_flight.add(id)
        try:
            yield
        finally:
            self.in_flight.discard(id)


class Session:
    def __init__(self, registry: Registry, network: Network, turn_counter: TurnCounter | None = None) -> None:
        self.registry, self.network = registry, network
        self.turn_counter = turn_counter or TurnCounter()
        self.sampled: set[str] = set()  # the agents whose responsiveness is sampled during their echo turn
        self.sampler = Sampler()
        # A low limit on open files makes the run slower, and no less able to look.
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        quarter = (limit - _OWN_DESCRIPTORS if limit > 0 else 10**6) // 4
        self.connection_slots = asyncio.Semaphore(max(1, min(_CONNECTION_SLOTS, quarter)))
        self.sweep_slots = asyncio.Semaphore(max(1, min(SWEEPERS, quarter)))
        self.room_for_agents = max(1, 2 * quarter // (CONNECTIONS + 2))
        self.one_at_a_time = defaultdict[str, asyncio.Lock](asyncio.Lock)  # by the id of a service
        self._reserved: dict[str, asyncio.Event] = {}  # by id; each is set when its reservation ends
        self._shared: dict[Hashable, asyncio.Future[Any]] = {}
        self._starting, self._started, self._last_start = asyncio.Lock(), 0, 0.0

    async def close(self) -> None:
        """Cancels what is still being observed, and waits while it cancels its own open tasks."""
        pending = [task for task in self._shared.values() if not task.done()]
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)

    async def once(self, key: Hashable, observe: Callable[[], Awaitable[T]]) -> T:
        if key not in self._shared:
            self._shared[key] = asyncio.ensure_future(observe())
        if (shared := self._shared[key]).done():
            return shared.result()  # type: ignore[no-any-return]
        # Shielded, so that it is cancelled exactly once, by `close`, and can then clean up undisturbed.
        observed: T = await asyncio.shield(self._shared[key])
        return observed

    @asynccontextmanager
    async def reserving(self, ids: Collection[str]) -> AsyncIterator[None]:
        """Waits until none of these targets is reserved, and then holds them all."""
        while earlier := next((self._reserved[id] for id in ids if id in self._reserved), None):
            await earlier.wait()
        self._reserved |= dict.fromkeys(ids, ended := asyncio.Event())
        try:
            yield
        finally:
            for id in ids:
                del self._reserved[id]
            ended.set()

    async def address(self, endpoint: Endpoint) -> tuple[str, int]:
        """The host and port at which it is dialled."""
        return endpoint.hostname, endpoint.port

    async def published_ports(self, endpoint: Endpoint) -> set[int]:
        """The ports of its host that lead to a target which has a network of its own, or to one of its replicas."""
        return set()

    async def dial(self, endpoint: Endpoint, limit: float) -> Dial:
        async with self.connection_slots:
            return await self.network.dial(endpoint.hostname, endpoint.port, limit)

    async def transport(self, endpoint: Endpoint, **how: bool) -> httpx.AsyncBaseTransport:
        return await self.network.transport(endpoint, **how)

    async def connect(
        self, endpoint: Endpoint, headers: dict[str, str] | None = None, **how: bool
    ) -> Connection:
        """A connection that carries this target's credentials, or else `headers`, and no other's."""
        transport = await self.transport(endpoint, **how)
        transport = Proxied(transport) if endpoint.proxy else transport
        if headers is None:
            return Connection(transport, endpoint.url, endpoint.headers, self.authorizer(endpoint))
        return Connection(transport, endpoint.url, headers)

    def authorizer(self, endpoint: Endpoint) -> Authorize | None:
        """What gives the header with a current token, if the target has `oauth`."""
        if not (client := endpoint.oauth):
            return None

        async def authorize() -> dict[str, str]:
            if not (grant := await self.network.tokens.grant(client)).token:
                raise NotObserved(f"{client.token_url} gave no token: {grant.refusal}")
            return {"Authorization": f"Bearer {grant.token}"}

        return authorize

    async def room_to_connect(self, endpoint: Endpoint) -> AbstractAsyncContextManager[None]:
        """What a sampled turn holds while it opens its connections."""
        return nullcontext()

    async def pace(self) -> None:
        """Waits until the prober has room to sample one more turn: the first few at once, then one by one."""
        async with self._starting:
            while self.connection_slots.locked():
                await asyncio.sleep(_SPACING)
            self._started += 1
            for waits in range(_MAX_WAITS if self._started > _BURST else 0):
                await asyncio.sleep(_SPACING if waits else self._last_start + _SPACING - now())
                if self.sampler.heartbeat.lost(now() - 2 * _SPACING, now()) < _SPACING / 2:
                    break
            self._last_start = now()
