"""Every connection is made here. The controls replace it with a fake."""

from __future__ import annotations

import asyncio
import errno
import functools
import os
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import httpx

from fleetvet.common import tls
from fleetvet.common.addresses import netloc
from fleetvet.common.errors import NotObserved, raise_if_exhausted
from fleetvet.common.scrub import Scrubber
from fleetvet.common.text import span
from fleetvet.registry import Agent, Endpoint, Registry
from fleetvet.wire.http import proxies
from fleetvet.wire.http.connection import Authorize
from fleetvet.wire.http.plain import PlainTransport

if TYPE_CHECKING:
    from fleetvet.wire.a2a.calls import GrpcChannel
    from fleetvet.wire.a2a.webhooks import Listening, Receive, Receiver
    from fleetvet.wire.http.oauth import Tokens

# Below the idle timeouts of common servers, so that no request meets a connection that is being closed.
_KEEP_ALIVE = httpx.Limits(keepalive_expiry=1.5)


@dataclass(frozen=True)
class Dial:
    accepted: bool
    detail: str
    refused: bool = False  # as opposed to unanswered, which may hide a listener


class Network:
    """What only some fleets need, such as OAuth, gRPC and webhooks, is imported when it is first used."""

    def __init__(self, registry: Registry) -> None:
        self.scrub = Scrubber(registry.secrets, registry.words)  # masks what these connections carry

    @functools.cached_property
    def tokens(self) -> Tokens:
        from fleetvet.wire.http.oauth import Tokens

        return Tokens(self.transport, self.scrub)

    @functools.cached_property
    def webhooks(self) -> Receiver:
        from fleetvet.wire.a2a.webhooks import Receiver

        return Receiver(self.listen)

    async def dial(self, host: str, port: int, limit: float) -> Dial:
        addresses = await self.resolve(host)
        dials = []
        for address in addresses:
            dials.append(await _connect(address, port, limit))
            if dials[-1].accepted:
                break
        unresolved = Dial(False, f"the name {host} does not resolve")
        return max(dials, key=lambda dial: (dial.accepted, dial.refused), default=unresolved)

    async def resolve(self, host: str) -> list[str]:
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        except (OSError, UnicodeError):
            try:
                found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
            except (OSError, UnicodeError) as error:
                raise_if_exhausted(error)
                _require_descriptors()  # the resolver calls a name unknown if it cannot open its own files
                if getattr(error, "errno", None) == socket.EAI_AGAIN:
                    raise NotObserved(f"this machine's resolver gave no answer about {host}") from None
                return []
        return list(dict.fromkeys(str(entry[4][0]) for entry in found))

    async def transport(
        self, endpoint: Endpoint, *, with_certificate: bool = True, is_plain: bool = False
    ) -> httpx.AsyncBaseTransport:
        verify = _tls(endpoint, with_certificate)
        if is_plain and not endpoint.proxy:
            return PlainTransport(verify if endpoint.place.scheme == "https" else None)
        return httpx.AsyncHTTPTransport(verify=verify, limits=_KEEP_ALIVE, proxy=endpoint.proxy)

    async def ask_for_tunnel(self, endpoint: Endpoint, limit: float) -> tuple[int, str]:
        """The status and phrase with which its proxy answers CONNECT. Nothing is sent through the tunnel."""
        proxy, target = (
            httpx.Proxy(str(endpoint.proxy)),
            netloc(httpx.URL(endpoint.url).raw_host.decode(), endpoint.port),
        )
        headers = {"Host": target} | proxies.credentials(proxy)
        request = httpx.Request("CONNECT", proxy.url, headers=headers, extensions={"target": target.encode()})
        verify = tls.context(None, None, None) if proxy.url.scheme == "https" else tls.unused()
        try:
            async with httpx.AsyncHTTPTransport(verify=verify) as transport, asyncio.timeout(limit):
                response = await transport.handle_async_request(request)
                await response.aclose()
                return response.status_code, response.reason_phrase
        except (httpx.TransportError, TimeoutError):
            return 0, ""

    def grpc(
        self,
        agent: Agent,
        headers: dict[str, str],
        authorize: Authorize | None,
        *,
        with_certificate: bool = True,
    ) -> GrpcChannel:
        try:
            from fleetvet.wire.a2a.grpc import Channel
        except ImportError:
            raise NotObserved("gRPC needs fleetvet's `grpc` extra, which is not installed") from None
        return Channel(agent, headers, authorize, with_certificate)

    async def own_address(self, host: str) -> str:
        """The address from which this machine dials `host`. Connecting a UDP socket sends nothing."""
        for address in await self.resolve(host):
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.connect((address, 9))
                return str(probe.getsockname()[0])
        raise NotObserved(f"this machine has no route to {host}")

    async def listen(self, address: str, port: int, receive: Receive) -> Listening:
        from fleetvet.wire.a2a.webhooks import listen

        return await listen(address, port, receive)


def socket_transport(endpoint: Endpoint, path: str, with_certificate: bool) -> httpx.AsyncBaseTransport:
    """To a target, through the Unix socket at `path`."""
    return httpx.AsyncHTTPTransport(verify=_tls(endpoint, with_certificate), limits=_KEEP_ALIVE, uds=path)


def _tls(endpoint: Endpoint, with_certificate: bool) -> ssl.SSLContext:
    if endpoint.place.scheme != "https":
        return tls.unused()
    identity = (endpoint.client_cert, endpoint.client_key) if with_certificate else (None, None)
    return tls.context(endpoint.ca_file, *identity)


def _require_descriptors() -> None:
    try:
        for end in os.pipe():
            os.close(end)
    except OSError as error:
        raise_if_exhausted(error)


async def _connect(address: str, port: int, limit: float) -> Dial:
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.setblocking(False)
            await asyncio.wait_for(asyncio.get_running_loop().sock_connect(probe, (address, port)), limit)
            # In the ephemeral range, a socket that dials its own port connects to itself.
            if probe.getsockname()[:2] != (address, port):
                return Dial(True, "accepts connections")
    except TimeoutError:
        return Dial(False, f"no answer within {span(limit)}")
    except OSError as error:
        raise_if_exhausted(error)
        return Dial(False, os.strerror(error.errno or 0).lower(), error.errno == errno.ECONNREFUSED)
    return Dial(False, "connection refused", refused=True)
