"""Telling a proxy's own answer from its target's."""

import base64
import re
from collections.abc import Mapping

import httpx

from fleetvet.common.errors import NotObserved, causes, raise_if_exhausted

_OWN_SERVER = re.compile(r"tinyproxy|squid|privoxy|mitmproxy", re.IGNORECASE)


def is_own_reply(status: int, headers: Mapping[str, str]) -> bool:
    """Whether the proxy says that it wrote this reply itself."""
    is_signed = "x-squid-error" in headers or "error=" in headers.get("proxy-status", "")
    return status == 407 or is_signed or bool(_OWN_SERVER.match(headers.get("server", "")))


def credentials(proxy: httpx.Proxy) -> dict[str, str]:
    basic = proxy.raw_auth and base64.b64encode(b":".join(proxy.raw_auth)).decode()
    return {"Proxy-Authorization": f"Basic {basic}"} if basic else {}


class Proxied(httpx.AsyncBaseTransport):
    """What the proxy refuses or fails to do is not the target's answer."""

    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self._transport.handle_async_request(request)
        except (httpx.ProxyError, httpx.ConnectError) as error:
            raise_if_exhausted(error)
            if any(type(cause).__module__ == "ssl" for cause in causes(error)):  # TLS is with the target
                raise
            raise NotObserved(f"the proxy did not get through: {error}") from None
        if request.url.scheme == "http" and is_own_reply(response.status_code, response.headers):
            await response.aclose()
            raise NotObserved(
                f"the proxy itself answered HTTP {response.status_code} to {request.method} {request.url}"
            )
        return response
