"""What every stream must do, whether it answers a message or a subscription."""

import datetime
from collections.abc import Iterator
from contextlib import suppress

from fleetvet import Verdict, span, violation
from fleetvet.wire.a2a.reply import RUNNING, WAITING, of_task
from fleetvet.wire.a2a.stream import LINGER
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import dig

MALFORMED = violation(
    "stream_malformed", "Send events in the shape and the order of the version that the card advertises."
)
OPEN = violation("stream_left_open", "Close the stream after the final state: clients read until it ends.")
BUFFERED = violation(
    "stream_buffered",
    "Turn a proxy's buffering off (nginx: proxy_buffering), and publish the task before the model is called.",
)
REASONS = (MALFORMED, OPEN, BUFFERED)
SLOW = 0.5  # seconds from which a stream is long enough to show that it was held back


def delivery(turn: Turn) -> Iterator[Verdict]:
    """For a stream that has brought its final state: a finding if it was left open, and one if it was held back."""
    exchange = turn.last.exchange
    if exchange.stayed_open and turn.state not in WAITING:
        yield OPEN(f"it was still open {span(LINGER)} after {turn.state}", exchange)
    if not _was_held(turn):
        return
    seen = f"all {len(exchange.events)} events came together, after {span(exchange.arrivals[0])}"
    if exchange.headers.get("content-encoding") == "gzip":
        yield BUFFERED(f"{seen}, compressed with gzip", exchange).hinting(
            "Exempt text/event-stream from compression, or flush it after each event. Clients accept gzip."
        )
    else:
        yield BUFFERED(seen, exchange)


def _was_held(turn: Turn) -> bool:
    """Whether the progress events arrived together with the final one, though their timestamps lie apart."""
    arrivals = turn.last.exchange.arrivals
    was_running = any(of_task({"status": status}).state in RUNNING for _, status in turn.statuses)
    if not was_running or arrivals[0] < SLOW or arrivals[-1] - arrivals[0] > min(0.1, arrivals[0] / 10):
        return False
    written = []
    for _, status in turn.statuses:
        with suppress(ValueError, OverflowError):
            written.append(datetime.datetime.fromisoformat(str(dig(status, "timestamp"))).timestamp())
    return len(written) < 2 or max(written) - min(written) > SLOW / 2
