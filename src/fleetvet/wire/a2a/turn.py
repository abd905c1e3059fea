"""One turn: a message, followed to its end under one deadline. It is never run twice."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.common.text import quote
from fleetvet.registry.turns import Part
from fleetvet.wire.a2a import parts
from fleetvet.wire.a2a import reply as replies
from fleetvet.wire.a2a.calls import Answer, Caller, Refusal
from fleetvet.wire.a2a.card import JSONRPC
from fleetvet.wire.a2a.reply import RUNNING, Assembly, Reply
from fleetvet.wire.a2a.shapes import JAVASCRIPT, PYTHON, PYTHON_03, Flaw
from fleetvet.wire.a2a.stalls import Samples
from fleetvet.wire.http.exchange import Exchange, Fault, dig, now, objects
from fleetvet.wire.traces.trace import Summary

CANCEL_DEADLINE = 3.0  # seconds allowed for each call that cancels a task
LINGER = 1.0  # seconds that a stream may stay open after its final state
_FIRST_POLL, _LAST_POLL = 0.1, 0.5
_GATEWAY_ERRORS = (502, 503, 504)
_LISTED = {"pageSize": 20, "historyLength": 100}  # without the latter, some servers give no history
_PAGES = 5


def fresh_token() -> str:
    """Of the forms in benchmarks/model_echo.py, small models repeat this one best."""
    return f"FV{10**7 + secrets.randbelow(9 * 10**7)}"


@dataclass
class Turn:
    prompt: str
    token: str
    message_id: str = ""
    answers: list[Answer] = field(default_factory=list)  # the send's, then the last poll's
    reply: Reply | None = None  # the latest that could be read
    flaw: Flaw | None = None  # the first in the shape of any reply
    is_late: bool = False
    elapsed: float = 0.0
    chunks: list[list[str]] = field(default_factory=list)  # of a stream's artifacts
    statuses: list[tuple[float, Any]] = field(default_factory=list)  # a stream's, each with when it arrived
    samples: Samples | None = None  # of how responsive the server was meanwhile
    parts: tuple[Part, ...] = ()  # sent after the prompt
    headers: dict[str, str] = field(
        default_factory=dict
    )  # added to the registry's, by their names in lower case
    continues: str = ""  # the id of the waiting task that it answers
    may_stay_waiting: bool = False  # whether another turn may answer its task, which then is not cancelled
    ended: float = 0.0  # by the event loop's clock
    read_trace: Callable[[], Summary] | None = None

    @property
    def trace(self) -> Summary:
        """What the turn did on its way. It raises NotObserved if that is not known."""
        if not self.read_trace:
            raise NotObserved("the registry needs `traces` for the trace of `agent.ask` or `agent.echo`")
        return self.read_trace()

    @property
    def last(self) -> Answer:
        return self.answers[-1]

    @property
    def evidence(self) -> list[Exchange]:
        return [answer.exchange for answer in self.answers]

    @property
    def state(self) -> str:
        """As 0.3 spells it; `message` for a direct reply, and empty if there was none."""
        return self.reply.state if self.reply else ""

    @property
    def text(self) -> str:
        """What the agent said, without its reasoning or the user's own message."""
        return "\n".join(self.reply.final or self.reply.history[-1:]) if self.reply else ""

    @property
    def at(self) -> float:
        return self.last.exchange.at

    def lines(self) -> list[str]:
        return [line for exchange in self.evidence for line in exchange.lines()]


async def take(
    caller: Caller,
    turn: Turn,
    limit: float,
    context_id: str = "",
    *,
    wait: bool = True,
    push: dict[str, Any] | None = None,
) -> Turn:
    """Fills in `turn`. Without `wait`, it stops at the first answer. Call it within `cancelling_open_task`."""
    started, waited = now(), caller.budget.waited
    params = caller.message(turn.prompt, context_id, wait=wait, push=push)
    message = params["message"]
    message["parts" if "parts" in message else "content"] += (
        parts.spell(part, is_old=caller.interface.is_v03, tagged=caller.tagged) for part in turn.parts
    )
    message |= {"taskId": turn.continues} if turn.continues else {}
    turn.message_id = message["messageId"]
    turn.answers = [await caller.call("send", params, limit)]
    require_heard(turn.last)
    kind, content = replies.unwrap(turn.last.result, tagged=caller.tagged)
    if kind in ("message", "task"):
        turn.reply = replies.of_message(content) if kind == "message" else replies.of_task(content)
        turn.flaw = turn.last.flaw or caller.flaw(kind, content)
    if wait:
        await poll(caller, turn, turn.last.exchange.started + limit)
    turn.is_late |= turn.last.exchange.fault is Fault.TIMEOUT
    turn.elapsed = now() - started - (caller.budget.waited - waited)
    _require_extensions(caller, turn)
    return turn


async def poll(caller: Caller, turn: Turn, deadline: float) -> None:
    """Reads the task until it has stopped running. A gateway's error on the way does not end that."""
    pause = _FIRST_POLL
    while turn.state in RUNNING:
        await asyncio.sleep(min(pause, (deadline - now()) / 2))
        pause = min(pause * 2, _LAST_POLL)
        if (left := deadline - now()) < _FIRST_POLL / 4:
            turn.is_late = not turn.last.refusal
            break
        if not await ask_about(caller, turn, "get", left):
            exchange = turn.last.exchange
            if exchange.status not in _GATEWAY_ERRORS or "retry-after" in exchange.headers:
                break


async def ask_about(caller: Caller, turn: Turn, operation: str, limit: float) -> bool:
    """Gets or cancels the turn's task, and tells whether the answer was the task."""
    assert turn.reply
    own = turn.reply.task_id
    turn.answers[1:] = [answer := await caller.call(operation, {"id": own}, limit)]
    require_heard(answer)
    if is_task := bool(dig(answer.result, "status")):
        turn.reply = replies.of_task(answer.result | {"id": own})  # no other task is ever cancelled
        turn.flaw = turn.flaw or answer.flaw or caller.flaw("task", answer.result)
        if (given := answer.result.get("id")) != own:
            turn.flaw = turn.flaw or _another_task("the answer", given, own)
    return is_task


def _another_task(what: str, given: object, own: str) -> Flaw:
    return Flaw(f"{what} is about another task, {quote(given)}; it must keep this turn's id, {quote(own)}")


def require_heard(answer: Answer) -> None:
    """Ends the check as could-not-tell if the call was turned away, or lost, before the agent could answer it."""
    exchange = answer.exchange
    if answer.refusal is Refusal.RATE_LIMIT:
        raise NotObserved(f"a rate limit refused {exchange.request}, and could not be waited out: {answer}")
    if exchange.is_lost:
        raise NotObserved(
            f"{exchange.request} was lost on a reused connection, before any reply: {exchange.outcome}. "
            "The server may have closed it for being idle, or have crashed: read its log"
        )


def _require_extensions(caller: Caller, turn: Turn) -> None:
    wanted = caller.interface.extensions
    if turn.last.refusal is Refusal.EXTENSION or (wanted and turn.last.refusal is Refusal.BAD_REQUEST):
        named = ", ".join(wanted) or "that the card does not name"
        raise NotObserved(
            f"the agent requires an extension ({named}), and asking for it was not enough: {turn.last}"
        )


async def stream(caller: Caller, turn: Turn, limit: float) -> Turn:
    """Fills in `turn` from a streamed send, or from a subscription if it has a task already."""
    assembly, errors, kinds, started = Assembly(), [], list[str](), now()

    def is_last(event: Any) -> bool:
        answer, kind, content = _read(caller, event)
        if not kind:
            errors.append(event)
            if answer.result is not None:
                is_tagged_wrongly = caller.tagged and not (
                    isinstance(answer.result, dict) and "kind" not in answer.result
                )
                turn.flaw = turn.flaw or Flaw(
                    "an event is no task, message or update", PYTHON_03 * is_tagged_wrongly
                )
            return True
        turn.flaw = turn.flaw or answer.flaw or caller.flaw(kind, content)
        own = turn.reply.task_id if turn.reply else ""
        given = content.get("id" if kind == "task" else "taskId")
        if own and kind != "message" and given not in (own, None):
            turn.flaw = turn.flaw or _another_task("an event", given, own)
            return True  # before that task is taken for fleetvet's own, and cancelled
        if not kinds and not caller.interface.is_v03:
            turn.flaw = turn.flaw or _wrong_start(operation, kind)
        kinds.append(kind)
        if turn.statuses and operation == "stream":
            turn.flaw = turn.flaw or _out_of_order(caller, kind, content, turn.token)
        assembly.add(kind, content)
        if kind in ("task", "statusUpdate"):
            turn.statuses.append((now() - started, content.get("status")))
            turn.reply = replies.of_task({key: assembly.task.get(key) for key in ("id", "status")})
        # A message ends the stream only if no task is running.
        return kind != "artifactUpdate" and turn.state not in RUNNING

    if turn.reply:
        operation, params = "subscribe", {"id": turn.reply.task_id}
    else:
        operation, params = "stream", caller.message(turn.prompt)
        turn.message_id = dig(params, "message", "messageId")
    answer = await caller.call(operation, params, limit, is_last, LINGER)
    errors = [each for each in errors[-1:] if each in answer.exchange.events[-1:]]  # not of a refused try
    is_error_later = errors and len(answer.exchange.events) > 1
    turn.answers[len(turn.answers[:1]) :] = [
        caller.read_event(answer.exchange, errors[0]) if is_error_later else answer
    ]
    require_heard(answer)
    if len(answer.exchange.events) > len(errors) and (turn.statuses or operation == "stream"):
        turn.reply = assembly.reply()
    if not errors and turn.state not in replies.WAITING:
        turn.flaw = turn.flaw or _after_the_end(caller, turn.state, answer.exchange.surplus)
    if kinds == ["message"] and answer.exchange.surplus and not caller.interface.is_v03:
        turn.flaw = turn.flaw or Flaw("events follow a message, which must be the only one (section 3.1.2)")
    turn.chunks, turn.elapsed = assembly.texts(), answer.exchange.elapsed
    turn.is_late = answer.exchange.fault is Fault.TIMEOUT
    _require_extensions(caller, turn)
    return turn


def _read(caller: Caller, event: Any) -> tuple[Answer, str, dict[str, Any]]:
    """One event of a stream, with its kind and content."""
    answer = caller.read_event(Exchange("", status=200), event)
    if caller.interface.binding == JSONRPC and answer.result is not None and "error" in event:
        answer = replace(answer, flaw=Flaw('an event has `"error": null` beside its result', JAVASCRIPT))
    return answer, *replies.unwrap(answer.result, tagged=caller.tagged)


def _after_the_end(caller: Caller, state: str, events: list[Any]) -> Flaw | None:
    """A client reads a task's stream until it closes, and keeps the last state that it was told."""
    for event in events if state != "message" else ():
        answer, kind, content = _read(caller, event)
        if not kind:
            return Flaw(f"after {state} comes {answer.detail or 'what is no A2A event'}")
        if kind in ("task", "statusUpdate") and (later := replies.of_task(content).state) != state:
            return Flaw(f"after {state}, the state changes to {later or 'none'}")
    return None


def _wrong_start(operation: str, kind: str) -> Flaw | None:
    """In 1.0 a stream begins with the task. That of a message may instead be one message."""
    if kind == "task" or (kind, operation) == ("message", "stream"):
        return None
    section = "3.1.2" if operation == "stream" else "3.1.6"
    return Flaw(f"the first event is `{kind}`, and must be the task (section {section})")


def _out_of_order(caller: Caller, kind: str, content: dict[str, Any], token: str) -> Flaw | None:
    """Once a task has begun, only updates may follow."""
    if caller.tagged and kind in ("task", "message"):
        return Flaw(f"a {kind} follows an event of the task", PYTHON_03)
    is_cut_short = kind == "message" and token not in "".join(replies.of_message(content).final)
    return (
        Flaw("a message within the task ends the stream before its answer", PYTHON) if is_cut_short else None
    )


@asynccontextmanager
async def cancelling_open_task(caller: Caller, turn: Turn) -> AsyncIterator[None]:
    """Cancels the turn's task if it is left open, also on Ctrl-C."""
    try:
        yield
    finally:
        with suppress(NotObserved):
            is_kept = turn.may_stay_waiting and turn.state in replies.WAITING
            task_id = turn.reply.task_id if turn.reply and turn.reply.is_open and not is_kept else ""
            if turn.message_id and not turn.reply and _may_have_started(turn):
                task_id = await _find_task(caller, turn.message_id)
            if task_id:
                await caller.call("cancel", {"id": task_id}, CANCEL_DEADLINE, patience=CANCEL_DEADLINE)


def _may_have_started(turn: Turn) -> bool:
    sent = turn.answers[0].exchange if turn.answers else None
    return not sent or sent.fault in (Fault.TIMEOUT, Fault.CUT, Fault.TOO_LARGE) or sent.status in (502, 504)


async def _find_task(caller: Caller, message_id: str) -> str:
    """A send that got no answer left its task running with no id known. Only 1.0 can list tasks."""
    params: dict[str, Any] = _LISTED
    for _ in range(0 if caller.interface.is_v03 else _PAGES):
        listed = (await caller.call("list", params, CANCEL_DEADLINE, patience=CANCEL_DEADLINE)).result
        for task in objects(dig(listed, "tasks")):
            if any(message.get("messageId") == message_id for message in objects(task.get("history"))):
                return str(task.get("id"))
        if not isinstance(page := dig(listed, "nextPageToken"), str) or not page:
            break
        params = _LISTED | {"pageToken": page}
    return ""
