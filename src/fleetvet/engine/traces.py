"""Waiting for a turn's trace in such a way that nothing else waits for it."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from fleetvet.engine.verdict import STOPS
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.traces import store
from fleetvet.wire.traces.trace import Summary, Trace

if TYPE_CHECKING:
    from fleetvet.engine.targets import Fleet

_HAS_FINISHED_TURNS = ContextVar[asyncio.Event]("has_finished_turns")


async def until_turns_end(case: Coroutine[Any, Any, None], tasks: asyncio.TaskGroup) -> None:
    """Runs a case among `tasks`, and returns as soon as it has ended or only waits for a trace."""
    _HAS_FINISHED_TURNS.set(finished := asyncio.Event())
    tasks.create_task(case).add_done_callback(lambda _: finished.set())
    await finished.wait()


async def read(
    fleet: "Fleet", turn: Turn, is_needed: bool, is_awaited: Callable[[Trace], bool] = lambda trace: False
) -> Trace:
    """The check is `blocked` if the store is down. `store.read` explains the other arguments."""
    assert fleet.registry.traces
    await fleet.services[fleet.registry.traces.service].reach()
    if finished := _HAS_FINISHED_TURNS.get(None):
        finished.set()
    traceparent = turn.headers["traceparent"]
    return await store.read(
        fleet.session, traceparent, turn.ended, turn.elapsed, is_needed=is_needed, is_awaited=is_awaited
    )


async def offer(fleet: "Fleet", turn: Turn, *, at_once: bool) -> None:
    """Gives the turn its `trace`, which is read on first use, so that a check which ignores it does not wait.

    That blocks the check's own thread. A check that runs on the loop of the probes needs it read `at_once`.
    """
    if not fleet.registry.traces:
        return

    async def summary() -> Summary:
        return (await read(fleet, turn, is_needed=True)).summary

    if at_once:
        turn.read_trace = (reading := asyncio.ensure_future(summary())).result
        with suppress(*STOPS):
            await reading
    elif not turn.read_trace:
        turn.read_trace = functools.cache(
            lambda: asyncio.run_coroutine_threadsafe(fleet.run(summary()), fleet.loop).result()
        )
