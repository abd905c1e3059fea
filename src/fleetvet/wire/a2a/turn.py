"""One turn: a message, followed to its end under one deadline. It is never run twice."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from fleetvet.common.errors import NotObserved, Throttled
from fleetvet.common.text import quote
from fleetvet.registry.turns import Part
from fleetvet.wire.a2a import parts
from fleetvet.wire.a2a import reply as replies
from fleetvet.wire.a2a.calls import Answer, Caller, Refusal
from fleetvet.wire.a2a.reply import RUNNING, Reply
from fleetvet.wire.a2a.shapes import Flaw
from fleetvet.wire.a2a.stalls import Samples
from fleetvet.wire.http.connection import pause_for
from fleetvet.wire.http.exchange import Exchange, Fault, dig, now, objects

CANCEL_DEADLINE = 3.0  # seconds allowed for each call that cancels a task
_FIRST_POLL, _LAST_POLL = 0.1, 0.5
_GATEWAY_ERRORS = (502, 503, 504)
_LISTED = {"pageSize": 20, "historyLength": 100}  # without the latter, some servers give no history
_PAGES = 5


def fresh_token() -> str:
    """Small models repeat this form better than digits, hex or capitals alone."""
    return f"FV{10**7 + secrets.randbelow(9 * 10**7)}"


def fresh_traceparent() -> str:
    """A W3C trace context that asks to be sampled."""
    return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"


@dataclass
class Turn:
    prompt: str
    token: str
    message_id: str = ""
    send: Answer | None = None  # what its message got
    last_read: Answer | None = None  # what the latest read, subscription or cancel of its task got
    reply: Reply | None = None  # the latest that could be read
    flaw: Flaw | None = None  # the first in the shape of any reply
    is_late: bool = False
    elapsed: float = 0.0
    chunks: list[list[str]] = field(default_factory=list)  # of a stream's artifacts
    statuses: list[tuple[float, Any]] = field(default_factory=list)  # a stream's, each with when it arrived
    samples: Samples | None = None  # of how responsive the server was meanwhile
    parts: tuple[Part, ...] = ()  # sent after the prompt, if there is one
    metadata: dict[str, Any] = field(default_factory=dict)  # of the message
    headers: dict[str, str] = field(default_factory=dict)  # added to the registry's; names in lower case
    history_length: int | None = None  # that its send asks for
    continues: str = ""  # the id of the waiting task that it answers
    may_stay_waiting: bool = False  # whether another turn may answer its task, which then is not cancelled
    left_open: str = ""  # the id of its task, if that was still open and could not be cancelled
    ended: float = 0.0  # by the event loop's clock

    def record(self, answer: Answer) -> None:
        if self.send is None:
            self.send = answer
        else:
            self.last_read = answer

    def note_flaw(self, flaw: Flaw | None) -> None:
        self.flaw = self.flaw or flaw

    @property
    def last(self) -> Answer:
        answer = self.last_read or self.send
        assert answer, "the turn has not been taken"
        return answer

    @property
    def evidence(self) -> list[Exchange]:
        return [answer.exchange for answer in (self.send, self.last_read) if answer]

    @property
    def started(self) -> float:
        """When its message was sent, by the event loop's clock."""
        return self.evidence[0].started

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


def compose(
    caller: Caller, turn: Turn, context_id: str = "", *, wait: bool = True, push: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The parameters of the turn's send. The turn keeps the id of the message."""
    params = caller.message(turn.prompt, context_id, wait=wait, push=push)
    message = params["message"]
    key = "parts" if "parts" in message else "content"
    others = [parts.spell(part, is_old=caller.interface.is_v03, tagged=caller.tagged) for part in turn.parts]
    message[key] = [*message[key], *others] if turn.prompt or not others else others
    if turn.metadata:
        message["metadata"] = turn.metadata
    if turn.continues:
        message["taskId"] = turn.continues
    if turn.history_length is not None:
        params.setdefault("configuration", {})["historyLength"] = turn.history_length
    turn.message_id = message["messageId"]
    return params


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
    turn.send = await caller.call("send", compose(caller, turn, context_id, wait=wait, push=push), limit)
    require_sent(caller, turn.send)
    kind, content = replies.unwrap(turn.send.result, tagged=caller.tagged)
    if kind in ("message", "task"):
        turn.reply = replies.of_event(kind, content)
        turn.note_flaw(turn.send.flaw or caller.flaw(kind, content))
    if wait:
        await poll(caller, turn, turn.started + limit)
    if turn.last.exchange.fault is Fault.TIMEOUT:
        turn.is_late = True
    turn.elapsed = now() - started - (caller.budget.waited - waited)
    require_extensions(caller, turn)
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
        if not await call_on_task(caller, turn, "get", left):
            exchange = turn.last.exchange
            if exchange.status not in _GATEWAY_ERRORS or "retry-after" in exchange.headers:
                break


async def call_on_task(caller: Caller, turn: Turn, operation: str, limit: float) -> bool:
    """Gets or cancels the turn's task, and tells whether the answer was the task."""
    assert turn.reply
    own_id = turn.reply.task_id
    answer = turn.last_read = await caller.call(operation, {"id": own_id}, limit)
    require_heard(answer)
    if not dig(answer.result, "status"):
        return False
    turn.reply = replies.of_task(answer.result | {"id": own_id})  # no other task is ever cancelled
    turn.note_flaw(answer.flaw or caller.flaw("task", answer.result))
    if answer.result.get("id") != own_id:
        turn.note_flaw(another_task("the answer", answer.result.get("id"), own_id))
    return True


def another_task(what: str, given: object, own: str) -> Flaw:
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


def require_sent(caller: Caller, send: Answer) -> None:
    """The same for a message. A limit that refuses only messages may be the model provider's, which is a miss."""
    if send.refusal is Refusal.RATE_LIMIT and not caller.budget.has_given_up:
        raise Throttled(
            f"a rate limit refused {send.exchange.request}: {send}", pause_for(send.exchange, 0) or 0.0
        )
    require_heard(send)


def require_extensions(caller: Caller, turn: Turn) -> None:
    wanted = caller.interface.extensions
    if turn.last.refusal is Refusal.EXTENSION or (wanted and turn.last.refusal is Refusal.BAD_REQUEST):
        named = ", ".join(wanted) or "that the card does not name"
        raise NotObserved(
            f"the agent requires an extension ({named}), and asking for it was not enough: {turn.last}"
        )


@asynccontextmanager
async def cancelling_open_task(caller: Caller, turn: Turn) -> AsyncIterator[None]:
    """Cancels the turn's task if it is left open, also on Ctrl-C."""
    try:
        yield
    finally:
        with suppress(NotObserved):
            task_id = await _task_to_cancel(caller, turn)
            if task_id and not await cancel(caller, task_id):
                turn.left_open = task_id


async def cancel(caller: Caller, task_id: str) -> bool:
    """Tells whether the agent took the cancel, or said that the task can no longer be cancelled."""
    answer = await caller.call("cancel", {"id": task_id}, CANCEL_DEADLINE, patience=CANCEL_DEADLINE)
    return answer.result is not None or answer.refusal is Refusal.NOT_CANCELABLE


async def _task_to_cancel(caller: Caller, turn: Turn) -> str:
    if turn.reply:
        is_kept = turn.may_stay_waiting and turn.state in replies.WAITING
        return turn.reply.task_id if turn.reply.is_open and not is_kept else ""
    if turn.message_id and _may_have_started(turn.send) and not caller.interface.is_v03:
        return await _find_task(caller, turn.message_id)
    return ""


def _may_have_started(send: Answer | None) -> bool:
    if send is None:  # it was interrupted
        return True
    exchange = send.exchange
    return exchange.fault in (Fault.TIMEOUT, Fault.CUT, Fault.TOO_LARGE) or exchange.status in (502, 504)


async def _find_task(caller: Caller, message_id: str) -> str:
    """A send that got no answer left its task running with no id known. Only 1.0 can list tasks."""
    params: dict[str, Any] = _LISTED
    for _ in range(_PAGES):
        listed = (await caller.call("list", params, CANCEL_DEADLINE, patience=CANCEL_DEADLINE)).result
        for task in objects(dig(listed, "tasks")):
            if any(message.get("messageId") == message_id for message in objects(task.get("history"))):
                return str(task.get("id"))
        if not isinstance(page := dig(listed, "nextPageToken"), str) or not page:
            break
        params = _LISTED | {"pageToken": page}
    return ""
