"""Dialling a target somewhere other than its URL says, as `curl --connect-to` does."""

import copy
import functools

import httpx


class Rerouted(httpx.AsyncBaseTransport):
    """TLS still verifies the name in its URL."""

    def __init__(
        self, transport: httpx.AsyncBaseTransport, address: str, port: int, host_header: str
    ) -> None:
        """`host_header` replaces the one that the URL gives, though not one from the registry."""
        self._transport, self._address, self._port, self._host = transport, address, port, host_header

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        rerouted = copy.copy(request)
        rerouted.stream = request.stream  # a copy leaves it out
        rerouted.url = _moved(request.url, self._address, self._port)
        rerouted.extensions = {**request.extensions, "sni_hostname": request.url.host}
        if self._host and request.headers["Host"] == request.url.netloc.decode():
            rerouted.headers = request.headers.copy()
            rerouted.headers["Host"] = self._host
        return await self._transport.handle_async_request(rerouted)

    async def aclose(self) -> None:
        await self._transport.aclose()


@functools.lru_cache(1024)  # a turn's samples repeat one URL, and parsing it is slow
def _moved(url: httpx.URL, address: str, port: int) -> httpx.URL:
    return url.copy_with(host=address, port=port)
