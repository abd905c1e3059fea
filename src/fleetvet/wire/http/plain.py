"""The transport of the calls to an agent that need no stream, proxy or tunnel, which are nearly all of a run's.

httpx's own takes three times the CPU for each, so that a crowd of agents would stall the prober itself. It also
needs several passes of the loop to connect, and a turn's connection must be opened in one burst with its samples'.
"""

import asyncio
import functools
import ssl
from collections.abc import AsyncIterator
from typing import cast

import h11
import httpx

_MAX_HEADERS = 100 * 1024  # bytes, as in httpx's own transport


class PlainTransport(httpx.AsyncBaseTransport):
    """Direct requests on one kept-alive connection. A differential test holds it against httpx's own."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._socket: _Socket | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        socket = await self._connect(request.url)
        reply = _Reply(socket)
        try:
            head = _head(request.method, request.url.raw_path, tuple(request.headers.raw))
            socket.transport.write(reply.http.send(head) + request.content)
            while not isinstance(event := await reply.next_event(), h11.Response):
                pass  # an interim reply, such as 103
        except BaseException as error:
            await reply.aclose()
            if isinstance(error, h11.ProtocolError):
                raise httpx.ProtocolError(str(error)) from None
            raise
        headers, extensions = event.headers.raw_items(), {"network_stream": socket}
        return httpx.Response(event.status_code, headers=headers, stream=reply, extensions=extensions)

    async def _connect(self, url: httpx.URL) -> "_Socket":
        if not self._socket or not self._socket.is_idle:
            await self.aclose()
            host, port = url.raw_host.decode(), url.port or (443 if self._tls else 80)
            try:
                _, self._socket = await asyncio.get_running_loop().create_connection(
                    _Socket, host, port, ssl=self._tls
                )
            except OSError as error:
                raise httpx.ConnectError(str(error)) from error
        return self._socket

    async def aclose(self) -> None:
        if self._socket:
            self._socket.transport.abort()
            self._socket = None


@functools.lru_cache(256)  # samples repeat one request many times
def _head(method: str, target: bytes, headers: tuple[tuple[bytes, bytes], ...]) -> h11.Request:
    return h11.Request(method=method, target=target, headers=list(headers))


class _Socket(asyncio.Protocol):
    """What has arrived and is not yet read. Unlike a StreamReader, it can say so without waiting."""

    def __init__(self) -> None:
        self._unread = b""
        self._error: Exception | None = None
        self._has_ended = False
        self._changed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._unread:  # nobody keeps up with it, so a flood must wait in the kernel
            self.transport.pause_reading()
        self._unread += data
        self._changed.set()

    def connection_lost(self, error: Exception | None) -> None:
        self._has_ended, self._error = True, error
        self._changed.set()

    @property
    def is_idle(self) -> bool:
        """Whether it is open and silent. What a server sends unasked, such as a 408, answers nothing."""
        return not self._unread and not self.transport.is_closing()

    async def read(self) -> bytes:
        """Empty once the server has closed the connection."""
        while not self._unread and not self._has_ended:
            self._changed.clear()
            await self._changed.wait()
        data, self._unread = self._unread, b""
        if not self._has_ended:
            self.transport.resume_reading()
        elif self._error and not data:
            raise self._error
        return data


class _Reply(httpx.AsyncByteStream):
    def __init__(self, socket: _Socket) -> None:
        self._socket = socket
        self.http = h11.Connection(h11.CLIENT, max_incomplete_event_size=_MAX_HEADERS)

    async def next_event(self) -> object:
        try:
            while (event := self.http.next_event()) is h11.NEED_DATA:
                self.http.receive_data(await self._socket.read())
        except h11.ProtocolError as error:
            raise httpx.ProtocolError(str(error)) from None
        return event

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self.next_event(), h11.Data):
            yield bytes(event.data)

    async def aclose(self) -> None:
        if self.http.their_state is not h11.DONE or self.http.trailing_data[0]:
            self._socket.transport.abort()
