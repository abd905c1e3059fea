"""Several turns in one context, of which a later one answers the task that an earlier one left waiting."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.reply import WAITING, Reply
from fleetvet.wire.a2a.turn import Turn


class Conversation:
    def __init__(self, client: AgentClient, interface: Interface) -> None:
        self._client, self._interface = client, interface
        self.context_id = ""
        self.waiting_task = ""  # its id
        self.open_tasks: set[str] = set()
        self._last = Reply("")

    async def say(self, turn: Turn, limit: float = 0.0) -> None:
        """A task that goes on still holds its earlier answers, which are left out of this turn's reply."""
        turn.continues, turn.may_stay_waiting = self.waiting_task, True
        await self._client.say(self._interface, turn, context_id=self.context_id, limit=limit)
        if reply := turn.reply:
            if turn.continues and reply.task_id == turn.continues:
                turn.reply = replace(reply)
                turn.reply.history = _without(reply.history, said := [*self._last.final, *self._last.history])
                turn.reply.final = _without(reply.final, said)
                turn.reply.data = _without(reply.data, list(self._last.data))
            self._last = reply
            self.context_id = self.context_id or reply.context_id
            self.waiting_task = reply.task_id if reply.state in WAITING else ""
            self.open_tasks = (self.open_tasks - {reply.task_id}) | ({self.waiting_task} - {""})


def _without(items: list[Any], earlier: list[Any]) -> list[Any]:
    """Each of the `earlier` items is used up by the one that it removes."""
    kept = []
    for item in items:
        if item in earlier:
            earlier.remove(item)
        else:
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
                with suppress(NotObserved):
                    await own.try_call(interface, "cancel", {"id": task_id}, patience=0.0)
