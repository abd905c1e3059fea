"""How responsive a server stays during a turn, with the prober's own stalls set apart."""

import asyncio
import bisect
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from fleetvet.wire.http.connection import Connection
from fleetvet.wire.http.exchange import Exchange, now

CONNECTIONS = 8  # a server with several workers shows a blocked one only on that worker's connections
SAMPLES_PER_SECOND = 250  # shared by all the turns in flight
_TICK = 0.01


class Heartbeat:
    """Records when the prober's own loop ran late, since that reads as latency of every server."""

    def __init__(self) -> None:
        self._late: list[tuple[float, float]] = []
        self._due = float("inf")
        self._users = 0
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> None:
        """It beats while anyone is inside, so that an idle loop sleeps."""
        self._users += 1
        if self._users == 1:
            self._beat()

    def __exit__(self, *_: object) -> None:
        self._users -= 1
        if self._timer and not self._users:
            self._timer.cancel()
            self._due = float("inf")

    def _beat(self) -> None:
        if now() - self._due > _TICK:
            self._late.append((self._due, now()))
        self._due = now() + _TICK
        self._timer = asyncio.get_running_loop().call_at(self._due, self._beat)

    def lost(self, start: float, end: float) -> float:
        first = bisect.bisect(self._late, start, key=lambda late: late[1])
        spans = self._late[first:]
        if now() - self._due > _TICK:  # it is late right now, and has not yet run to say so
            spans.append((self._due, now()))
        return sum(max(0.0, min(end, until) - max(start, since)) for since, until in spans)


@dataclass(frozen=True, slots=True)
class Sample:
    start: float
    end: float
    answered: bool
    lost: float  # to the prober's own stalls


@dataclass
class Samples:
    baseline: float
    resolution: float
    start: float
    end: float = 0.0
    failures: int = 0  # samples that ended without the card
    is_elsewhere: bool = False  # they are known to have reached other workers than the turn did
    taken: list[Sample] = field(default_factory=list)

    @property
    def stall(self) -> float:
        """The server was unresponsive for at least this long."""
        return max([0.0, *(s.end - s.start - s.lost - self.baseline for s in self.taken)])

    @property
    def gap(self) -> float:
        """No stall can have been longer than this, give or take the resolution."""
        alive, longest = self.start, 0.0
        for sample in sorted(self.taken, key=lambda sample: sample.start):
            longest = max(longest, sample.end - alive - self.baseline)
            alive = sample.start if sample.answered else alive
        return max(max(longest, self.end - alive - self.baseline) - self.resolution, self.stall)


class Sampler:
    def __init__(self) -> None:
        self.heartbeat = Heartbeat()
        self._turns_sampled = 0

    @asynccontextmanager
    async def sample(
        self,
        connections: Sequence[Connection],
        get: Callable[[Connection], Awaitable[Exchange]],
        baseline: float,
        limit: float,
        *,
        closely: bool,
    ) -> AsyncIterator[Samples]:
        """Samples the connections in rotation, every tenth of `limit`; among many turns, only if `closely`."""
        samples = Samples(baseline, limit / 10, now())
        idle: asyncio.Queue[Connection] = asyncio.Queue()
        for connection in connections:
            idle.put_nowait(connection)

        async def take(connection: Connection) -> None:
            start, answered = now(), False
            try:
                exchange = await get(connection)
                answered = exchange.ok
                samples.failures += not answered
                if exchange.status != 429:  # sampling must not use up the allowance that the turn needs
                    idle.put_nowait(connection)
            finally:
                samples.taken.append(Sample(start, now(), answered, self.heartbeat.lost(start, now())))

        async def rotate() -> None:
            while True:
                tasks.append(asyncio.create_task(take(await idle.get())))
                share = 0 if closely else self._turns_sampled / SAMPLES_PER_SECOND
                await asyncio.sleep(max(samples.resolution, min(share, limit * 0.4)))

        tasks = [asyncio.create_task(rotate())]
        self._turns_sampled += 1
        try:
            yield samples
        finally:
            self._turns_sampled -= 1
            samples.end = now()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            tasks.clear()  # or a cycle through `rotate` keeps every connection until a full collection
