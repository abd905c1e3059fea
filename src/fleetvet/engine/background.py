"""The thread and event loop that the probes run on.

On pytest's thread, formatting one failure would read as a stall of every agent.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

from fleetvet.engine.invariant import Case
from fleetvet.engine.loops import DaemonExecutor
from fleetvet.engine.result import Result
from fleetvet.engine.runner import F, Runner

T = TypeVar("T")
SHUTDOWN_DEADLINE = 30.0  # seconds allowed for cancelling tasks and restoring units


class Background(Generic[F]):
    def __init__(self, runner: Runner[F], new_loop: Callable[[], asyncio.AbstractEventLoop]) -> None:
        self.runner, self._loop = runner, new_loop()
        self.fleet = runner.new_fleet()
        self._running: set[asyncio.Task[Any] | None] = set()
        self.results: dict[str, Result] = {}
        self.started: dict[str, Future[None]] = {}  # each case's batch
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._work, name="fleetvet", daemon=True)
        self._thread.start()

    def start(self, cases: Sequence[Case], *, afresh: bool = False) -> None:
        runner, fleet = self.runner, self.fleet
        work = runner.run_afresh(cases, self._deliver) if afresh else runner.run(fleet, cases, self._deliver)
        self.started |= dict.fromkeys((case.name for case in cases), self.submit(work))

    def submit(self, work: Awaitable[T]) -> Future[T]:
        """Runs work on the loop of the probes. Stopping cancels it."""

        async def tracked() -> T:
            self._running.add(task := asyncio.current_task())
            try:
                return await work
            finally:
                self._running.discard(task)

        return asyncio.run_coroutine_threadsafe(tracked(), self._loop)

    def wait(self, name: str, timeout: float) -> Result | None:
        """The case's result, or None if it is not there in time. Raises what ended its batch before it.

        Only the end of the batch cuts the wait short. To wake for each result would take time from the probes.
        """
        if name not in self.results:
            futures.wait([batch := self.started[name]], timeout)
            if batch.done() and name not in self.results:
                batch.result()
        elif self.runner.turn_counter.in_flight:
            # While pytest works through a backlog, it can keep the interpreter from the probes for a quarter of a
            # second. Each turn in flight then has a gap in its samples, and must be taken again.
            time.sleep(0.0005)
        return self.results.get(name)

    def stop(self) -> None:
        """Starts no more turns, cancels the tasks that are open, and restores what a drill stopped."""
        with suppress(RuntimeError):  # it has stopped already
            self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(SHUTDOWN_DEADLINE)

    def _deliver(self, result: Result) -> None:
        self.results[result.case] = result

    async def _serve(self) -> None:
        try:
            async with self.fleet:
                await self._stopping.wait()
                running = [task for task in self._running if task]
                for task in running:
                    if not task.cancelling():  # a second cancellation would cut its clean-up short
                        task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        finally:
            await self.runner.network.aclose()

    def _work(self) -> None:
        self._loop.set_default_executor(DaemonExecutor())
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())
