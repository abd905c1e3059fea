"""Running one case of a team's on a thread and an event loop of its own, so that what it does costs no other case.

Calls such as `agent.card()` are passed to the loop of the probes. What is beneath them, such as `agent.client`
and `agent.session`, belongs to one loop, so the case gets its own.
"""

import asyncio
import ctypes
import threading
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

from fleetvet.common.errors import NotObserved
from fleetvet.engine.connections import Connections, FleetSession
from fleetvet.engine.loops import run_on, run_to_its_end
from fleetvet.engine.targets import Fleet
from fleetvet.registry.model import OAuth
from fleetvet.wire.http.oauth import Grant, Tokens

T = TypeVar("T")
_TO_ANSWER = 1.0  # seconds after which a case that has not noticed its cancellation counts as stuck
_TO_WIND_DOWN = 10.0  # seconds that a cancelled case has for cancelling the agent's open task
TO_RESTORE = 120.0  # the same for a drill, which must put back what it stopped


async def run(fleet: Fleet, work: Callable[[], Awaitable[T]], *, is_drill: bool) -> T:
    """If this is cancelled, so is the work. Work that will not end is left behind."""
    case = _CaseThread(fleet, work)
    case.start()
    ended = asyncio.wrap_future(case.outcome)
    try:
        await asyncio.wait([ended])
    except asyncio.CancelledError:
        case.cancel()
        await asyncio.wait([ended], timeout=_TO_ANSWER)
        if is_drill or case.has_noticed or ended.done():
            await asyncio.wait([ended], timeout=TO_RESTORE if is_drill else _TO_WIND_DOWN)
        else:
            case.interrupt()
        ended.cancel()
        raise
    if ended.cancelled():
        raise NotObserved("the check cancelled its own task")
    return ended.result()


class _CaseThread(threading.Thread, Generic[T]):
    def __init__(self, fleet: Fleet, work: Callable[[], Awaitable[T]]) -> None:
        super().__init__(name="fleetvet-check", daemon=True)
        self._fleet, self._work, self._loop = fleet, work, asyncio.new_event_loop()
        self._session: _CaseSession | None = None
        self._task: asyncio.Task[T] | None = None
        self.outcome = Future[T]()
        self.has_noticed = False  # that it was cancelled

    def run(self) -> None:
        self._fleet.on_this_thread.own_session = self._own_session
        run_to_its_end(self._loop, self._main())

    def _own_session(self) -> "_CaseSession":
        """Most checks never need it."""
        self._session = self._session or _CaseSession(self._fleet)
        return self._session

    async def _main(self) -> None:
        self._task = asyncio.ensure_future(self._work())
        try:
            if self.has_noticed:
                self._task.cancel()
            await asyncio.wait([self._task])
            if self._session:
                await self._session.network.aclose()
        finally:
            if not self._task.done() or self._task.cancelled() or self._task.exception():
                self.outcome.cancel()
            elif self.outcome.set_running_or_notify_cancel():
                self.outcome.set_result(self._task.result())

    def cancel(self) -> None:
        def notice() -> None:
            self.has_noticed = True
            if self._task:
                self._task.cancel()

        with suppress(RuntimeError):  # it has just ended
            self._loop.call_soon_threadsafe(notice)

    def interrupt(self) -> None:
        """Raises in the thread, so that an endless loop does not slow the rest of the run. Only C can ask for that."""
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(self.ident or 0), ctypes.py_object(asyncio.CancelledError)
        )


class _CaseSession(FleetSession):
    """It has connections of its own, and shares the run's observations, tokens, secrets and count of turns."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._probes = fleet, fleet.shared_session
        network = Connections(fleet.registry)
        network.scrub, network.tokens = self._probes.network.scrub, _SharedTokens(fleet)
        super().__init__(fleet.registry, network, self._probes.turn_counter)

    async def once(self, key: Hashable, observe: Callable[[], Awaitable[T]]) -> T:
        own_loop = asyncio.get_running_loop()

        async def observed() -> T:
            return await observe()

        async def observe_on_own_loop() -> T:
            try:
                return await run_on(own_loop, observed())
            except asyncio.CancelledError:
                raise NotObserved("the case that began a shared observation ended before it") from None

        return await run_on(self._fleet.loop, self._probes.once(key, observe_on_own_loop))


class _SharedTokens(Tokens):
    def __init__(self, fleet: Fleet) -> None:
        self._loop, self._tokens = fleet.loop, fleet.shared_session.network.tokens

    async def grant(self, client: OAuth) -> Grant:
        return await run_on(self._loop, self._tokens.grant(client))
