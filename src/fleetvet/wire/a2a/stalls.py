"""How responsive a server stays during a turn, with the prober's own stalls set apart."""

import asyncio
import bisect
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from fleetvet.wire.http.connection import Connection
from fleetvet.wire.http.exchange import Exchange, now

CONNECTIONS = 6  # a server with several workers shows a blocked one only on that worker's connections
# Fractions of the stall limit. A first turn only has to raise a doubt, which a closely sampled second one settles.
_OPENING = 0.2  # between samples, until each connection has had one
_SPARSE = 0.5  # between the later ones
_SPARSE_RESOLUTION = 0.25  # by which a stall may exceed the limit and, if it falls badly, raise no doubt
_CLOSE = 0.1  # the step and the resolution of close sampling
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
    resolution: float  # by which `gap` may understate a stall
    start: float
    end: float = 0.0
    failures: int = 0  # samples that were not answered
    used_card: bool = False  # in place of reads of a task; a front may serve the card without the agent
    is_elsewhere: bool = False  # they are known to have reached other workers than the turn did
    taken: list[Sample] = field(default_factory=list)
    unsampled: float = 0.0  # the rest of the turn, if a rate limit ended the samples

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

    @asynccontextmanager
    async def sample(
        self,
        connections: Sequence[Connection],
        get: Callable[[Connection], Awaitable[tuple[Exchange, bool]]],
        baseline: float,
        limit: float,
        *,
        closely: bool,
    ) -> AsyncIterator[Samples]:
        """Samples the connections in rotation, until the block ends or a rate limit refuses a sample.

        `get` makes one request, and also says whether the server answered it.
        """
        samples = Samples(baseline, limit * (_CLOSE if closely else _SPARSE_RESOLUTION), now())
        idle: asyncio.Queue[Connection] = asyncio.Queue()
        for connection in connections:
            idle.put_nowait(connection)

        async def take(connection: Connection) -> None:
            start, answered = now(), False
            try:
                exchange, answered = await get(connection)
                if exchange.is_rate_limit:  # sampling must not use up the allowance that the turn needs
                    samples.end = samples.end or now()
                    tasks[0].cancel()
                elif answered:
                    samples.baseline = min(samples.baseline, exchange.elapsed)
                else:
                    samples.failures += 1
                idle.put_nowait(connection)
            finally:
                samples.taken.append(Sample(start, now(), answered, self.heartbeat.lost(start, now())))

        async def rotate() -> None:
            for n in itertools.count():
                step = _CLOSE if closely else _OPENING if n < len(connections) else _SPARSE
                await asyncio.sleep(step * limit)
                tasks.append(asyncio.create_task(take(await idle.get())))

        tasks = [asyncio.create_task(rotate())]
        try:
            yield samples
        finally:
            ended = now()
            samples.end = samples.end or ended
            samples.unsampled = ended - samples.end
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            tasks.clear()  # or a cycle through `rotate` keeps every connection until a full collection
