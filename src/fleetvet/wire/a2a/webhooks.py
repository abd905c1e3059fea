"""A receiver of push notifications. It listens only while a check waits for one."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import h11

from fleetvet.common.errors import NotObserved
from fleetvet.wire.http.connection import MAX_BODY, QUICK
from fleetvet.wire.http.exchange import parse_json

MAX_CALLS = 10_000  # to one webhook
# Takes a POST's path, headers and body, and tells whether it was expected.
Receive = Callable[[str, dict[str, str], bytes], bool]


class Listening(NamedTuple):
    port: int
    close: Callable[[], object]


class Notification(NamedTuple):
    headers: dict[str, str]  # by their names in lower case
    json: Any


@dataclass
class Webhook:
    port: int
    secret: str = field(default_factory=lambda: secrets.token_hex(16))  # the last segment of its path
    calls: asyncio.Queue[Notification] = field(default_factory=lambda: asyncio.Queue(MAX_CALLS))


class Receiver:
    """Agents that are given the same port share one listener."""

    def __init__(self, listen: Callable[[str, int, Receive], Awaitable[Listening]]) -> None:
        self._listen, self._lock = listen, asyncio.Lock()
        self._listening: dict[tuple[str, int], Listening] = {}
        self._webhooks: dict[str, Webhook] = {}

    @asynccontextmanager
    async def webhook(self, address: str, port: int) -> AsyncIterator[Webhook]:
        """Port 0 is any free one."""
        async with self._lock:
            listening = self._listening.get((address, port)) or await self._listen(
                address, port, self._receive
            )
            self._listening[address, listening.port] = listening
            webhook = Webhook(listening.port)
            self._webhooks[webhook.secret] = webhook
        try:
            yield webhook
        finally:
            del self._webhooks[webhook.secret]
            if all(other.port != webhook.port for other in self._webhooks.values()):
                for place in [place for place in self._listening if place[1] == webhook.port]:
                    self._listening.pop(place).close()

    def _receive(self, path: str, headers: dict[str, str], body: bytes) -> bool:
        webhook = self._webhooks.get(path.partition("?")[0].rpartition("/")[2])
        if webhook and not webhook.calls.full():
            webhook.calls.put_nowait(Notification(headers, parse_json(body.decode("utf-8-sig", "replace"))))
        return webhook is not None


async def listen(address: str, port: int, receive: Receive) -> Listening:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(TimeoutError, OSError, h11.ProtocolError, asyncio.CancelledError):
                async with asyncio.timeout(QUICK):
                    status = b"200 OK" if await _read(reader, writer, receive) else b"404 Not Found"
                    writer.write(b"HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
        finally:
            writer.close()

    try:
        server = await asyncio.start_server(serve, address, port)
    except OSError as error:
        raise NotObserved(f"cannot listen for a push notification: {error.strerror}") from None
    return Listening(server.sockets[0].getsockname()[1], server.close)


async def _read(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, receive: Receive) -> bool:
    http, request, body = h11.Connection(h11.SERVER), None, bytearray()
    while len(body) <= MAX_BODY:
        event = http.next_event()
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                writer.write(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            http.receive_data(await reader.read(65536))
        elif isinstance(event, h11.Request):
            request = event
        elif isinstance(event, h11.Data):
            body += event.data
        elif request and request.method == b"POST":
            headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
            return receive(request.target.decode("latin-1"), headers, bytes(body))
        else:
            break
    return False
