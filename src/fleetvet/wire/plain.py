"""The transport of the calls to an agent that need no stream, proxy or tunnel, which are nearly all of a run's.

httpx's own takes three times the CPU for each, so that a crowd of agents would stall the prober itself. It also
needs several passes of the loop to connect, and a turn's connection must be opened in one burst with its samples'.
"""

import asyncio
import ssl

import h11
import httpx

from fleetvet.wire.http import MAX_BODY


class PlainTransport(httpx.AsyncBaseTransport):
    """Direct requests on one kept-alive connection. A reply is read whole, or until it is too large."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._last: tuple[httpx.Request, h11.Request] | None = None
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            return await self._exchange(request)
        except h11.ProtocolError as error:
            await self.aclose()
            raise httpx.ProtocolError(str(error)) from None
        except BaseException:
            await self.aclose()
            raise

    async def _connect(self, url: httpx.URL) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if not self._streams or self._streams[0].at_eof():
            await self.aclose()
            try:
                port = url.port or (443 if self._tls else 80)
                self._streams = await asyncio.open_connection(url.raw_host.decode(), port, ssl=self._tls)
            except OSError as error:
                raise httpx.ConnectError(str(error)) from error
        return self._streams

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        (reader, writer), http = await self._connect(request.url), h11.Connection(h11.CLIENT)
        if not self._last or self._last[0] is not request:
            self._last = (
                request,
                h11.Request(method=request.method, target=request.url.raw_path, headers=request.headers.raw),
            )
        writer.write(http.send(self._last[1]) + request.content)
        reply, body, size = None, bytearray(), 0
        while len(body) <= MAX_BODY and not isinstance(event := http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Response):
                reply = event
            elif isinstance(event, h11.Data):
                body += event.data
            elif event is h11.NEED_DATA and size <= 8 * MAX_BODY:
                http.receive_data(data := await reader.read(65536))
                size += len(data)
            elif not isinstance(event, h11.InformationalResponse):
                raise h11.RemoteProtocolError("the reply has no end")
        if http.their_state is not h11.DONE:
            await self.aclose()
        assert reply
        stream = httpx.ByteStream(bytes(body))
        return httpx.Response(
            reply.status_code, headers=reply.headers, stream=stream, extensions={"network_stream": writer}
        )

    async def aclose(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None
