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

    async def send(self, operation: str) -> None:
        """Sends the turn's message, and hangs up after the first answer or the first event of a stream."""
        turn, caller = self.turn, self.caller
        params = turns.compose(caller, turn, wait=operation == "stream")
        turn.send = await caller.call(operation, params, self.limit, until=lambda event: True)
        turns.require_heard(turn.send)
        turn.is_late = turn.send.exchange.fault is Fault.TIMEOUT
        kind, content = replies.unwrap(turn.send.result, tagged=caller.tagged)
        if kind:
            turn.reply = replies.of_event(kind, content)

    async def get(self) -> bool:
        return await turns.call_on_task(self.caller, self.turn, "get", min(QUICK, self.limit))

    async def cancel(self) -> bool:
        return await turns.call_on_task(self.caller, self.turn, "cancel", self.limit)

    async def subscribe(self) -> None:
        from fleetvet.wire.a2a import stream  # a default run follows no stream

        await stream.follow(self.caller, self.turn, self.limit)

    async def wait(self) -> None:
        """Until it has stopped running, or its time is up."""
        await turns.poll(self.caller, self.turn, now() + self.limit)
