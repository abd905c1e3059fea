"""A connection through a forwarder, whose failures must not be taken for the target's."""

import httpx

from fleetvet.common.errors import NotObserved
from fleetvet.host.forwards import Forwarder

_LAST_WORDS = 0.5  # seconds between a forwarder's dropping a connection and its exit


class Forwarded(httpx.AsyncBaseTransport):
    """It keeps the forwarder open until it is closed itself."""

    def __init__(self, transport: httpx.AsyncBaseTransport, forwarder: Forwarder) -> None:
        self._transport, self._forwarder, self._is_closed = transport, forwarder, False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._forwarder.running.done():  # its local port may be another's by now
            raise self._ending()
        try:
            return await self._transport.handle_async_request(request)
        except (httpx.TransportError, OSError):
            if await self._forwarder.has_ended(_LAST_WORDS):
                raise self._ending() from None
            raise

    def _ending(self) -> NotObserved:
        return NotObserved(f"the forward ended: {self._forwarder.complaint}")

    async def aclose(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._forwarder.release()
        await self._transport.aclose()
