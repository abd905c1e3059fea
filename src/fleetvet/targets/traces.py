"""Reading a turn's trace, in such a way that no other agent waits for it."""

from collections.abc import Callable

from fleetvet.engine import scheduling
from fleetvet.targets import Fleet
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.traces import store
from fleetvet.wire.traces.trace import Trace


async def read(
    fleet: Fleet, turn: Turn, is_needed: bool, is_awaited: Callable[[Trace], bool] = lambda trace: False
) -> Trace:
    """The check is `blocked` if the store is down. `store.read` explains the other arguments."""
    assert fleet.registry.traces
    await fleet.services[fleet.registry.traces.service].reach()
    scheduling.make_room()
    traceparent = turn.headers["traceparent"]
    return await store.read(
        fleet.session, traceparent, turn.ended, turn.elapsed, is_needed=is_needed, is_awaited=is_awaited
    )
