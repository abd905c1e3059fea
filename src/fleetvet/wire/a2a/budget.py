"""How much one agent is asked: how quickly, and for how long once it has stopped answering."""

import asyncio
from collections import deque

from fleetvet.common.errors import NotObserved
from fleetvet.wire.http.connection import pause_for
from fleetvet.wire.http.exchange import Exchange, now

CALLS_A_SECOND = 5  # a message is at most the fifth call within a second
MAX_TIMEOUTS = 3
PATIENCE = 65.0  # seconds for which a rate limit is waited out: most count by the minute
_LONGEST_PAUSE = 10.0
_SECOND = 1.05  # as the server's clock may count it


class Budget:
    def __init__(self) -> None:
        self.timeouts = 0
        self.waited = 0.0  # seconds spent on waiting out rate limits
        self.has_taken_message = False
        self.woken: set[object] = set()  # the endpoints that have had their first call
        self.has_given_up = False
        self._recent: deque[float] = deque(maxlen=CALLS_A_SECOND)

    def note_call(self) -> None:
        self._recent.append(now())

    def require_patience(self) -> None:
        if self.timeouts >= MAX_TIMEOUTS:
            raise NotObserved(f"{self.timeouts} calls to this agent timed out, so it was sent no more")

    async def wait_out(self, refused: Exchange, since: float, patience: float = PATIENCE) -> bool:
        """Pauses before another try of a call that a rate limit has refused `since` then. False if time is up."""
        spent, asked = now() - since, pause_for(refused, 0) or 0.0
        if self.has_given_up or spent + asked > patience:
            self.has_given_up |= patience >= PATIENCE  # or every later call would wait as long
            return False
        pause = max(asked, min(spent / 2, _LONGEST_PAUSE, patience - spent))
        self.waited += refused.elapsed + pause
        await asyncio.sleep(pause)
        return True

    async def room_for(self, messages: int) -> None:
        """Spaces the messages out, since a refused one cannot always be sent again."""
        if len(self._recent) + messages > CALLS_A_SECOND:
            await asyncio.sleep(self._recent[messages - 1 - CALLS_A_SECOND] + _SECOND - now())
