"""A task that a check follows step by step."""

from dataclasses import dataclass

from fleetvet.wire.a2a import turn as turns
from fleetvet.wire.a2a.calls import Caller
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.connection import QUICK
from fleetvet.wire.http.exchange import now


@dataclass
class OpenTask:
    """Each step brings `turn` up to date. `get` and `cancel` tell whether they were answered with the task."""

    turn: Turn
    caller: Caller
    limit: float

    async def get(self) -> bool:
        return await turns.ask_about(self.caller, self.turn, "get", min(QUICK, self.limit))

    async def cancel(self) -> bool:
        return await turns.ask_about(self.caller, self.turn, "cancel", self.limit)

    async def subscribe(self) -> None:
        await turns.stream(self.caller, self.turn, self.limit)

    async def wait(self) -> None:
        """Until it has stopped running, or its time is up."""
        await turns.poll(self.caller, self.turn, now() + self.limit)
