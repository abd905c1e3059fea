"""Every connection and host call is made here. The controls replace it with a fake."""

import asyncio
import errno
import os
import socket
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import httpx

from fleetvet.common import tls
from fleetvet.common.errors import NotObserved
from fleetvet.common.scrub import Scrubber
from fleetvet.common.text import span
from fleetvet.host.machine import Machine
from fleetvet.registry import Agent, Endpoint, Registry
from fleetvet.wire.http import OUT_OF_RESOURCES
from fleetvet.wire.sampling import SamplingTransport

if TYPE_CHECKING:
    from fleetvet.wire.a2a import GrpcChannel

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
        self._machine = Machine(registry)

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
            except (OSError, UnicodeError):
                return []
        return list(dict.fromkeys(str(entry[4][0]) for entry in found))

    async def transport(
        self, endpoint: Endpoint, *, with_certificate: bool = True, for_samples: bool = False
    ) -> httpx.AsyncBaseTransport:
        verify = tls.unused()
        if endpoint.place.scheme == "https":
            identity = (endpoint.client_cert, endpoint.client_key) if with_certificate else (None, None)
            verify = tls.context(endpoint.ca_file, *identity)
        if endpoint.loopback_only and await self.is_remote():
            tunnel = await self._machine.tunnel(endpoint.hostname, endpoint.port)
            return tunnel.guard(httpx.AsyncHTTPTransport(verify=verify, limits=_KEEP_ALIVE, uds=tunnel.path))
        if for_samples and not endpoint.proxy:
            return SamplingTransport(verify if endpoint.place.scheme == "https" else None)
        return httpx.AsyncHTTPTransport(verify=verify, limits=_KEEP_ALIVE, proxy=endpoint.proxy)

    def grpc(self, agent: Agent, headers: dict[str, str], *, with_certificate: bool = True) -> "GrpcChannel":
        try:
            from fleetvet.wire.grpc import Channel
        except ImportError:
            raise NotObserved("gRPC needs fleetvet's `grpc` extra, which is not installed") from None
        return Channel(agent, headers, with_certificate)

    async def is_remote(self) -> bool:
        return await self._machine.destination() is not None

    async def vantage(self) -> str:
        """Where host facts are seen from."""
        return str(await self._machine.destination() or socket.gethostname())

    async def on_host(self, entry: str, arguments: dict[str, Any]) -> Any:
        return await self._machine.call(entry, arguments)

    async def close(self) -> None:
        await self._machine.close()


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
        if error.errno in OUT_OF_RESOURCES:
            raise NotObserved(f"this machine could not open a connection: {error.strerror}") from None
        return Dial(False, os.strerror(error.errno or 0).lower(), error.errno == errno.ECONNREFUSED)
    return Dial(False, "connection refused", refused=True)
