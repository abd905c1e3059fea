"""Several turns in one context, of which a later one answers the task that an earlier one left waiting."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.reply import WAITING, Reply, of_task
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import dig, objects

Json = dict[str, Any]
T = TypeVar("T")


class Conversation:
    def __init__(self, client: AgentClient, interface: Interface) -> None:
        self._client, self._interface = client, interface
        self.context_id = ""
        self.waiting_task = ""  # its id
        self.open_tasks: set[str] = set()
        self._last = Reply("")

    async def send_message(self, turn: Turn, limit: float = 0.0) -> None:
        """A task that goes on still holds its earlier answers, which are left out of this turn's reply."""
        turn.continues, turn.may_stay_waiting = self.waiting_task, True
        await self._client.send_message(self._interface, turn, context_id=self.context_id, limit=limit)
        if reply := turn.reply:
            if turn.continues and reply.task_id == turn.continues:
                turn.reply = _added_since(self._last, reply)
            elif self.context_id and reply.task:
                turn.reply = _after_message(turn.message_id, reply)
            self._last = reply
            self.context_id = self.context_id or reply.context_id
            self.waiting_task = reply.task_id if reply.state in WAITING else ""
            self.open_tasks = (self.open_tasks - {reply.task_id}) | ({self.waiting_task} - {""})


def _after_message(message_id: str, reply: Reply) -> Reply:
    """Some servers begin a new task's history with the earlier messages of its context."""
    history = objects(reply.task.get("history"))
    ids = [message.get("messageId") for message in history]
    start = ids.index(message_id) if message_id in ids else 0
    return of_task(reply.task | {"history": history[start:]})


def _added_since(earlier: Reply, reply: Reply) -> Reply:
    """The same task, with only what the agent has said since it paused."""
    status = reply.task["status"] if isinstance(reply.task.get("status"), dict) else {}
    if _has_old_message(earlier, reply):
        status = status | {"message": None}
    artifacts = _added_artifacts(objects(earlier.task.get("artifacts")), objects(reply.task.get("artifacts")))
    added = of_task(reply.task | {"status": status, "artifacts": artifacts})
    added.history = _without([*earlier.final, *earlier.history], added.history)
    return added


def _has_old_message(earlier: Reply, reply: Reply) -> bool:
    """A question that is asked again, word for word, has a new id or comes in a new status."""
    before, now = earlier.task.get("status"), reply.task.get("status")
    if reply.state in WAITING:
        return now == before
    return bool(dig(now, "message") == dig(before, "message"))


def _added_artifacts(earlier: list[Json], artifacts: list[Json]) -> list[Json]:
    """The artifacts that are new or were rewritten, and what was appended to the others."""

    def parts(artifact: Json) -> list[Json]:
        return objects(artifact.get("parts"))

    changed = {str(old.get("artifactId")): parts(old) for old in _without(artifacts, earlier, parts)}
    return [
        artifact | {"parts": _appended(changed.get(str(artifact.get("artifactId")), []), parts(artifact))}
        for artifact in _without(earlier, artifacts, parts)
    ]


def _appended(earlier: list[Json], parts: list[Json]) -> list[Json]:
    """Appended text may be a part of its own, or be joined to the part before it."""
    old_text = "".join(map(_text, earlier))
    if not "".join(map(_text, parts)).startswith(old_text):
        return parts  # the artifact was rewritten
    added, to_skip = [], len(old_text)
    for part in _without([old for old in earlier if not _text(old)], parts):
        text = _text(part)
        added.append(part | {"text": text[to_skip:]} if text else part)
        to_skip = max(0, to_skip - len(text))
    return added


def _text(part: Json) -> str:
    return part["text"] if isinstance(part.get("text"), str) else ""


def _without(earlier: list[T], items: list[T], content: Callable[[T], Any] = lambda item: item) -> list[T]:
    """Each of the `earlier` items removes one item with the same content, so a repetition stays."""
    unused = Counter(json.dumps(content(item), sort_keys=True) for item in earlier)
    kept = []
    for item in items:
        key = json.dumps(content(item), sort_keys=True)
        unused[key] -= 1
        if unused[key] < 0:
            kept.append(item)
    return kept


@asynccontextmanager
async def conversation(client: AgentClient, interface: Interface) -> AsyncIterator[Conversation]:
    """No other turn comes between its own. A task that still waits at its end is cancelled, also on Ctrl-C."""
    async with client.exclusively() as own:
        begun = Conversation(own, interface)
        try:
            yield begun
        finally:
            for task_id in begun.open_tasks:
                await own.cancel_task(interface, task_id)
