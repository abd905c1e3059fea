"""The transport of the event-loop samples, which are nine in ten of a run's requests.

httpx's own takes three times the CPU for each, so that a crowd of agents would stall the prober itself.
"""

import asyncio
import ssl

import h11
import httpx

from fleetvet.wire.http import MAX_BODY


class SamplingTransport(httpx.AsyncBaseTransport):
    """Direct GETs on one kept-alive connection. Only the status is passed on."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            return httpx.Response(await self._get(request.url, request.headers.raw))
        except h11.ProtocolError as error:
            await self.aclose()
            raise httpx.ProtocolError(str(error)) from None
        except BaseException:
            await self.aclose()
            raise

    async def _get(self, url: httpx.URL, headers: list[tuple[bytes, bytes]]) -> int:
        if not self._streams or self._streams[0].at_eof():
            await self.aclose()
            port = url.port or (443 if self._tls else 80)
            self._streams = await asyncio.open_connection(url.raw_host.decode(), port, ssl=self._tls)
        (reader, writer), http = self._streams, h11.Connection(h11.CLIENT)
        writer.write(http.send(h11.Request(method="GET", target=url.raw_path, headers=headers)))
        status = size = 0
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Response):
                status = event.status_code
            elif event is h11.NEED_DATA and size <= MAX_BODY:
                http.receive_data(data := await reader.read(65536))
                size += len(data)
            elif not isinstance(event, h11.Data | h11.InformationalResponse):
                raise h11.RemoteProtocolError("the reply has no end")
        if http.their_state is not h11.DONE:
            await self.aclose()
        return status

    async def aclose(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None
