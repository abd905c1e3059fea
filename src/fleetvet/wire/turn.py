"""One turn: a message, followed to its end under one deadline. It is never sent twice."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from fleetvet.wire import reply as replies
from fleetvet.wire.a2a import Answer, Caller
from fleetvet.wire.http import Exchange, Fault, dig, now, objects
from fleetvet.wire.reply import RUNNING, Assembly, Reply
from fleetvet.wire.stalls import Samples

CANCEL_DEADLINE = 2.0  # seconds allowed for each call that cancels a task
_FIRST_POLL, _LAST_POLL = 0.05, 0.5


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
    is_late: bool = False
    elapsed: float = 0.0
    chunks: list[list[str]] = field(default_factory=list)  # of a stream's artifacts
    samples: Samples | None = None  # of how responsive the server was meanwhile

    @property
    def last(self) -> Answer:
        return self.answers[-1]

    @property
    def evidence(self) -> list[Exchange]:
        return [answer.exchange for answer in self.answers]

    @property
    def text(self) -> str:
        """What the agent said, without its reasoning or the user's own message."""
        return "\n".join(self.reply.final or self.reply.history[-1:]) if self.reply else ""

    @property
    def at(self) -> float:
        return self.last.exchange.at

    def lines(self) -> list[str]:
        return [line for exchange in self.evidence for line in exchange.lines()]


async def take(caller: Caller, turn: Turn, limit: float, context_id: str = "", *, wait: bool = True) -> Turn:
    """Fills in `turn`. Without `wait`, it stops at the first answer. Call it within `cancelling_open_task`."""
    started, pause = now(), _FIRST_POLL
    params = caller.message(turn.prompt, context_id, wait=wait)
    turn.message_id = params["message"]["messageId"]
    turn.answers = [await caller.call("send", params, limit)]
    kind, content = replies.unwrap(turn.last.result, tagged=caller.tagged)
    if kind in ("message", "task"):
        turn.reply = replies.of_message(content) if kind == "message" else replies.of_task(content)
    while wait and turn.reply and turn.reply.state in RUNNING and isinstance(turn.last.result, dict):
        await asyncio.sleep(min(pause, (started + limit - now()) / 2))
        pause = min(pause * 1.5, _LAST_POLL)
        if (left := started + limit - now()) < _FIRST_POLL / 2:
            turn.is_late = True
            break
        turn.answers[1:] = [await caller.call("get", {"id": turn.reply.task_id}, left)]
        if dig(turn.last.result, "status"):
            turn.reply = replies.of_task(turn.last.result)
        else:
            break
    turn.is_late |= turn.last.exchange.fault is Fault.TIMEOUT
    turn.elapsed = now() - started
    return turn


async def stream(caller: Caller, turn: Turn, limit: float) -> Turn:
    """Fills in `turn` from a streamed send, read until its last event. Call it within `cancelling_open_task`."""
    assembly, errors = Assembly(), []

    def is_last(event: Any) -> bool:
        answer = caller.read_event(Exchange("", status=200), event)
        kind, content = replies.unwrap(answer.result, tagged=caller.tagged)
        if not kind:
            errors.append(event)
            return True
        assembly.add(kind, content)
        if kind == "artifactUpdate":
            return False
        turn.reply = replies.of_task({key: assembly.task.get(key) for key in ("id", "status")})
        return turn.reply.state not in RUNNING  # a message ends the stream only if no task is running

    params = caller.message(turn.prompt)
    turn.message_id = params["message"]["messageId"]
    answer = await caller.call("stream", params, limit, is_last)
    turn.answers = [caller.read_event(answer.exchange, errors[0]) if errors else answer]
    turn.reply = assembly.reply() if len(answer.exchange.events) > len(errors) else None
    turn.chunks, turn.elapsed = assembly.texts(), answer.exchange.elapsed
    turn.is_late = answer.exchange.fault is Fault.TIMEOUT
    return turn


@asynccontextmanager
async def cancelling_open_task(caller: Caller, turn: Turn) -> AsyncIterator[None]:
    """Cancels the turn's task if it is left open, also on Ctrl-C."""
    try:
        yield
    finally:
        task_id = turn.reply.task_id if turn.reply and turn.reply.is_open else ""
        if turn.message_id and not turn.reply and (turn.is_late or not turn.answers):
            task_id = await _find_task(caller, turn.message_id)
        if task_id:
            await caller.call("cancel", {"id": task_id}, CANCEL_DEADLINE)


async def _find_task(caller: Caller, message_id: str) -> str:
    """A send that got no answer left its task running with no id known. Only 1.0 can list tasks."""
    if caller.interface.is_v03:
        return ""
    listed = await caller.call("list", {"pageSize": 20}, CANCEL_DEADLINE)
    for task in objects(dig(listed.result, "tasks")):
        if any(message.get("messageId") == message_id for message in objects(task.get("history"))):
            return str(task.get("id"))
    return ""
