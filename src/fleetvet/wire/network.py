"""Every connection and host call is made here. The controls replace it with a fake."""

import asyncio
import errno
import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import httpx

from fleetvet.common import tls
from fleetvet.common.addresses import netloc
from fleetvet.common.errors import NotObserved, raise_if_exhausted
from fleetvet.common.scrub import Scrubber
from fleetvet.common.text import span
from fleetvet.host.machine import Machine
from fleetvet.registry import Agent, Endpoint, Host, Registry
from fleetvet.wire.a2a import webhooks
from fleetvet.wire.http import proxies
from fleetvet.wire.http.connection import Authorize
from fleetvet.wire.http.oauth import Tokens
from fleetvet.wire.http.plain import PlainTransport

if TYPE_CHECKING:
    from fleetvet.wire.a2a.calls import GrpcChannel

# Below the idle timeouts of common servers, so that no request meets a connection that is being closed.
_KEEP_ALIVE = httpx.Limits(keepalive_expiry=1.5)


@dataclass(frozen=True)
class Dial:
    accepted: bool
    detail: str
    refused: bool = False  # as opposed to unanswered, which may hide a listener


class Network:
    def __init__(self, registry: Registry) -> None:
        self.scrub = Scrubber(registry.secrets)  # masks the secrets that these connections carry
        self.tokens = Tokens(self.transport, self.scrub)
        self.webhooks = webhooks.Receiver(self.listen)
        self._machines = {"": Machine(registry.host or Host(), registry.address)}
        self._machines |= {host.id: Machine(host, str(host.address)) for host in registry.hosts}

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
        verify = tls.unused()
        if endpoint.place.scheme == "https":
            identity = (endpoint.client_cert, endpoint.client_key) if with_certificate else (None, None)
            verify = tls.context(endpoint.ca_file, *identity)
        if endpoint.loopback_only and await self.is_remote(endpoint.host or ""):
            tunnel = await self._machines[endpoint.host or ""].tunnel(endpoint.hostname, endpoint.port)
            return tunnel.guard(httpx.AsyncHTTPTransport(verify=verify, limits=_KEEP_ALIVE, uds=tunnel.path))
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
    ) -> "GrpcChannel":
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

    async def listen(self, address: str, port: int, receive: webhooks.Receive) -> webhooks.Listening:
        return await webhooks.listen(address, port, receive)

    async def is_remote(self, host: str = "") -> bool:
        return await self._machines[host].destination() is not None

    async def vantage(self, host: str = "") -> str:
        """Where host facts are seen from."""
        return str(await self._machines[host].destination() or socket.gethostname())

    async def on_host(self, entry: str, arguments: dict[str, Any], host: str = "") -> Any:
        return await self._machines[host].call(entry, arguments)

    async def aclose(self) -> None:
        await asyncio.gather(*(machine.close() for machine in self._machines.values()))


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
