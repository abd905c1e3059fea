"""A task that a check follows step by step."""

from dataclasses import dataclass

from fleetvet.wire.a2a import reply as replies
from fleetvet.wire.a2a import turn as turns
from fleetvet.wire.a2a.calls import Caller
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.connection import QUICK
from fleetvet.wire.http.exchange import Fault, now


@dataclass
class OpenTask:
    """Each step brings `turn` up to date. `get` and `cancel` tell whether they were answered with the task."""

    turn: Turn
    caller: Caller
    limit: float

    async def begin(self, operation: str, task_id: str = "") -> None:
        """Sends the turn's message, and hangs up after the first answer or the first event of a stream."""
        turn, caller = self.turn, self.caller
        params = caller.message(turn.prompt, wait=operation == "stream")
        params["message"] |= {"taskId": task_id} if task_id else {}
        turn.message_id = params["message"]["messageId"]
        turn.answers = [await caller.call(operation, params, self.limit, until=lambda event: True)]
        turns.require_heard(turn.last)
        turn.is_late = turn.last.exchange.fault is Fault.TIMEOUT
        kind, content = replies.unwrap(turn.last.result, tagged=caller.tagged)
        if kind == "message":
            turn.reply = replies.of_message(content)
        elif kind == "task":
            turn.reply = replies.of_task(content)
        elif kind:  # an update. One about an artifact tells no state, but its task is at work
            status = content.get("status") or {"state": "working"}
            turn.reply = replies.of_task({"id": content.get("taskId"), "status": status})

    async def get(self) -> bool:
        return await turns.ask_about(self.caller, self.turn, "get", min(QUICK, self.limit))

    async def cancel(self) -> bool:
        return await turns.ask_about(self.caller, self.turn, "cancel", self.limit)

    async def subscribe(self) -> None:
        await turns.stream(self.caller, self.turn, self.limit)

    async def wait(self) -> None:
        """Until it has stopped running, or its time is up."""
        await turns.poll(self.caller, self.turn, now() + self.limit)
