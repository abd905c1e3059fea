"""How much one agent is asked: how quickly, and for how long once it has stopped answering."""

import asyncio
from collections import deque

from fleetvet.common.errors import NotObserved
from fleetvet.wire.http.exchange import now

CALLS_A_SECOND = 5  # a message is at most the fifth call within a second
MAX_TIMEOUTS = 3
_SECOND = 1.05  # as the server's clock may count it


class Budget:
    def __init__(self) -> None:
        self.timeouts = 0
        self._recent: deque[float] = deque(maxlen=CALLS_A_SECOND)

    def note_call(self) -> None:
        self._recent.append(now())

    def require_patience(self) -> None:
        if self.timeouts >= MAX_TIMEOUTS:
            raise NotObserved(f"{self.timeouts} calls to this agent timed out, so it was sent no more")

    async def room_for(self, messages: int) -> None:
        """A read that meets a rate limit is repeated. A message never is, so it waits until it would not meet one."""
        if len(self._recent) + messages > CALLS_A_SECOND:
            await asyncio.sleep(self._recent[messages - 1 - CALLS_A_SECOND] + _SECOND - now())
