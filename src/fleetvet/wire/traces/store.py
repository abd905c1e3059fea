"""Reading a turn's trace back, once all of it can have arrived.

Each service exports its spans in batches of its own, and no span says that it is the last. So a trace is read
only after the export delay, however whole it looks before.
"""

import asyncio
import itertools
from collections.abc import Callable

from fleetvet.common.errors import NotObserved
from fleetvet.common.text import span
from fleetvet.wire.http.exchange import now
from fleetvet.wire.session import Session
from fleetvet.wire.traces import spans
from fleetvet.wire.traces.trace import Trace

MAX_TRACE = 32 * 1024 * 1024  # spans often hold whole prompts
PATIENCE = 10.0  # seconds after the delay, for a trace that is needed and not yet whole
_POLL = 0.5


async def read(
    session: Session,
    traceparent: str,
    ended: float,
    elapsed: float,
    *,
    is_needed: bool,
    is_awaited: Callable[[Trace], bool] = lambda trace: False,
) -> Trace:
    """The whole trace of a turn that took `elapsed` seconds and `ended` then, or else raises NotObserved.

    Unless it `is_needed`, it gets little more than the delay. While more of it `is_awaited`, reading goes on until the
    deadline, which then is no failure.
    """
    assert session.registry.traces
    delay = session.registry.traces.delay
    await asyncio.sleep(ended + delay - _POLL / 2 - now())
    deadline = now() + (max(delay, PATIENCE) + 2 * _POLL if is_needed else 2 * _POLL)
    size, settled = 0, 0.0
    for reads in itertools.count(1):
        trace, outcome = await _fetch(session, traceparent)
        is_last = now() >= deadline and reads > 2
        has_grown, size = len(trace.spans) != size, len(trace.spans)
        # Spans that came late, or whose work outlasted the turn, may be followed by another batch.
        if has_grown and (reads > 2 or trace.seconds > elapsed + _POLL):
            settled = now() + delay + _POLL
        if not trace.spans:
            problem = f"is not in the store, by its last answer: {outcome}"
        elif has_grown or now() < settled:
            problem = f"was still growing, at {len(trace.spans)} spans"
        elif trace.detached:
            problem = f"lacks the parents of {trace.detached} of its {len(trace.spans)} spans"
        elif is_last or not is_awaited(trace):
            return trace
        if is_last:
            break
        await asyncio.sleep(_POLL)
    raise NotObserved(f"{span(now() - ended)} after the turn, the trace {trace.id} {problem}")


async def _fetch(session: Session, traceparent: str) -> tuple[Trace, str]:
    """What has arrived, and how the request ended. No part of the reply is quoted, since spans hold prompts.

    A server error counts as no spans yet: Jaeger 1.31's v3 API gives 500 for a trace that it does not have.
    """
    declared, (_, id, caller, *_) = session.registry.traces, f"{traceparent}--".split("-")
    assert declared
    store = session.registry.endpoint(declared.service)
    async with await session.connect(store) as connection, session.connection_slots:
        connection.max_body = MAX_TRACE
        path = store.place.path + declared.path.replace("{trace}", id)
        exchange = await connection.send("GET", path, limit=store.timeout, repeatable=True)
    if not exchange.ok and exchange.status != 404 and exchange.status < 500:
        raise NotObserved(f"{store.id} gave no trace: {exchange.request}: {exchange.outcome}")
    found = spans.read(exchange.json, id) if exchange.ok and exchange.json != {} else []
    if found is None:
        raise NotObserved(f"{exchange.request} gave neither Jaeger's JSON nor OTLP JSON: check `traces.path`")
    return Trace(id, caller, tuple(found)), exchange.outcome
