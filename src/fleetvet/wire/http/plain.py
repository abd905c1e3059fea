"""The transport of the calls to an agent that need no stream, proxy or tunnel, which are nearly all of a run's.

httpx's own takes three times the CPU for each, so that a crowd of agents would stall the prober itself. It also
needs several passes of the loop to connect, and a turn's connection must be opened in one burst with its samples'.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress

import h11
import httpx

_MAX_HEADERS = 100 * 1024  # bytes, as in httpx's own transport


class PlainTransport(httpx.AsyncBaseTransport):
    """Direct requests on one kept-alive connection. A differential test holds it against httpx's own."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._last: tuple[httpx.Request, h11.Request] | None = None
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        reader, writer = await self._connect(request.url)
        reply = _Reply(reader, writer)
        try:
            if not self._last or self._last[0] is not request:
                target, headers = request.url.raw_path, request.headers.raw
                self._last = request, h11.Request(method=request.method, target=target, headers=headers)
            writer.write(reply.http.send(self._last[1]) + request.content)
            while not isinstance(head := await reply.next_event(), h11.Response):
                pass  # an interim reply, such as 103
        except BaseException as error:
            await reply.aclose()
            if isinstance(error, h11.ProtocolError):
                raise httpx.ProtocolError(str(error)) from None
            raise
        extensions = {"network_stream": writer}
        return httpx.Response(head.status_code, headers=head.headers, stream=reply, extensions=extensions)

    async def _connect(self, url: httpx.URL) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if not self._streams or not await _is_idle(*self._streams):
            await self.aclose()
            try:
                port = url.port or (443 if self._tls else 80)
                self._streams = await asyncio.open_connection(url.raw_host.decode(), port, ssl=self._tls)
            except OSError as error:
                raise httpx.ConnectError(str(error)) from error
        return self._streams

    async def aclose(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None


async def _is_idle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
    """Whether the connection is open and silent. What a server sends unasked, such as a 408, answers nothing."""
    with suppress(OSError):
        try:
            async with asyncio.timeout(0):
                await reader.read(1)
        except TimeoutError:
            return not writer.is_closing()
    return False


class _Reply(httpx.AsyncByteStream):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.http = h11.Connection(h11.CLIENT, max_incomplete_event_size=_MAX_HEADERS)

    async def next_event(self) -> object:
        try:
            while (event := self.http.next_event()) is h11.NEED_DATA:
                self.http.receive_data(await self._reader.read(65536))
        except h11.ProtocolError as error:
            raise httpx.ProtocolError(str(error)) from None
        return event

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self.next_event(), h11.Data):
            yield bytes(event.data)

    async def aclose(self) -> None:
        if self.http.their_state is not h11.DONE or self.http.trailing_data[0]:
            self._writer.transport.abort()
