"""A streamed send or a subscription, read event by event into a turn."""

from dataclasses import replace
from typing import Any

from fleetvet.wire.a2a import reply as replies
from fleetvet.wire.a2a import turn as turns
from fleetvet.wire.a2a.calls import Answer, Caller
from fleetvet.wire.a2a.card import JSONRPC
from fleetvet.wire.a2a.reply import MESSAGE, RUNNING, WAITING, Assembly
from fleetvet.wire.a2a.shapes import JAVASCRIPT, PYTHON, PYTHON_03, Flaw
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import Exchange, Fault, now

LINGER = 1.0  # seconds that a stream may stay open after its final state


async def follow(caller: Caller, turn: Turn, limit: float) -> Turn:
    """Fills in `turn` from a streamed send, or from a subscription if it has a task already."""
    reader = _Reader(caller, turn)
    if turn.reply:
        answer = await caller.call("subscribe", {"id": turn.reply.task_id}, limit, reader.take, LINGER)
    else:
        answer = await caller.call("stream", turns.compose(caller, turn), limit, reader.take, LINGER)
    reader.finish(answer)
    turns.require_extensions(caller, turn)
    return turn


class _Reader:
    def __init__(self, caller: Caller, turn: Turn) -> None:
        self._caller, self._turn = caller, turn
        self._is_subscription = turn.reply is not None
        self._started = now()
        self._assembly = Assembly()
        self._kinds: list[str] = []  # of the events so far
        self._errors: list[Any] = []  # the events that were no task, message or update

    def take(self, event: Any) -> bool:
        """Adds one event to the turn, and tells whether it should be the last."""
        turn = self._turn
        answer, kind, content = self._read(event)
        if not kind:
            self._errors.append(event)
            turn.note_flaw(self._unknown_result(answer.result))
            return True
        turn.note_flaw(answer.flaw or self._caller.flaw(kind, content))
        own_id = turn.reply.task_id if turn.reply else ""
        given_id = content.get("id" if kind == "task" else "taskId")
        if own_id and kind != MESSAGE and given_id not in (own_id, None):
            turn.note_flaw(turns.another_task("an event", given_id, own_id))
            return True  # before that task is taken for fleetvet's own, and cancelled
        turn.note_flaw(self._wrong_start(kind) or self._out_of_order(kind, content))
        self._kinds.append(kind)
        self._assembly.add(kind, content)
        if kind in ("task", "statusUpdate"):
            turn.statuses.append((now() - self._started, content.get("status")))
            turn.reply = replies.of_task({key: self._assembly.task.get(key) for key in ("id", "status")})
        # A message ends the stream only if no task is running.
        return kind != "artifactUpdate" and turn.state not in RUNNING

    def finish(self, answer: Answer) -> None:
        """`answer` is that of the whole call, which was read from its first event."""
        turn, exchange = self._turn, answer.exchange
        # An error of an earlier try, which a rate limit refused, is not among these events.
        ends_in_error = bool(self._errors) and self._errors[-1:] == exchange.events[-1:]
        good_events = len(exchange.events) - 1 if ends_in_error else len(exchange.events)
        if ends_in_error and good_events:
            turn.record(self._caller.read_event(exchange, exchange.events[-1]))
        else:
            turn.record(answer)
        turns.require_heard(answer)
        if good_events and (turn.statuses or not self._is_subscription):
            turn.reply = self._assembly.reply()
        if not ends_in_error and turn.state not in (MESSAGE, *WAITING):
            turn.note_flaw(self._after_the_end(exchange.surplus))
        if self._kinds == [MESSAGE] and exchange.surplus and not self._caller.interface.is_v03:
            turn.note_flaw(Flaw("events follow a message, which must be the only one (section 3.1.2)"))
        turn.chunks = self._assembly.texts()
        turn.elapsed = exchange.elapsed
        turn.is_late = exchange.fault is Fault.TIMEOUT

    def _read(self, event: Any) -> tuple[Answer, str, dict[str, Any]]:
        """One event, with its kind and content. The kind is empty if it is no task, message or update."""
        answer = self._caller.read_event(Exchange("", status=200), event)
        if self._caller.interface.binding == JSONRPC and answer.result is not None and "error" in event:
            answer = replace(answer, flaw=Flaw('an event has `"error": null` beside its result', JAVASCRIPT))
        return answer, *replies.unwrap(answer.result, tagged=self._caller.tagged)

    def _unknown_result(self, result: Any) -> Flaw | None:
        if result is None:
            return None  # it is an error, which is no flaw of shape
        # The Python client of 0.3 supplies a missing `kind`, but takes no wrong one.
        lacks_kind = isinstance(result, dict) and "kind" not in result
        broken_client = PYTHON_03 if self._caller.tagged and not lacks_kind else ""
        return Flaw("an event is no task, message or update", broken_client)

    def _wrong_start(self, kind: str) -> Flaw | None:
        """In 1.0 a stream begins with the task. That of a send may instead be one message."""
        if self._kinds or self._caller.interface.is_v03 or kind == "task":
            return None
        if kind == MESSAGE and not self._is_subscription:
            return None
        section = "3.1.6" if self._is_subscription else "3.1.2"
        return Flaw(f"the first event is `{kind}`, and must be the task (section {section})")

    def _out_of_order(self, kind: str, content: dict[str, Any]) -> Flaw | None:
        """Once the task of a send has begun, only updates may follow."""
        if self._is_subscription or not self._turn.statuses:
            return None
        if self._caller.tagged and kind in ("task", MESSAGE):
            return Flaw(f"a {kind} follows an event of the task", PYTHON_03)
        if kind == MESSAGE and self._turn.token not in "".join(replies.of_message(content).final):
            return Flaw("a message within the task ends the stream before its answer", PYTHON)
        return None

    def _after_the_end(self, events: list[Any]) -> Flaw | None:
        """A client reads a task's stream until it closes, and keeps the last state that it was told."""
        state = self._turn.state
        for event in events:
            answer, kind, content = self._read(event)
            if not kind:
                return Flaw(f"after {state} comes {answer.detail or 'what is no A2A event'}")
            if kind in ("task", "statusUpdate") and (later := replies.of_task(content).state) != state:
                return Flaw(f"after {state}, the state changes to {later or 'none'}")
        return None
