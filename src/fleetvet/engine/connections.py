"""Where the wire and the hosts meet. Neither of those packages imports the other."""

import asyncio
import functools
import socket
from typing import Any

import httpx

from fleetvet.host.machine import Machine
from fleetvet.host.runtimes import Runtime
from fleetvet.host.runtimes.systemd import Systemd
from fleetvet.host.snapshot import Access, Snapshot, plan
from fleetvet.registry import Endpoint, Host, Registry
from fleetvet.wire.network import Dial, Network, socket_transport
from fleetvet.wire.session import Session, TurnCounter


class Connections(Network):
    """The network, and the machines of the registry's hosts. The controls replace it with a fake."""

    def __init__(self, registry: Registry) -> None:
        super().__init__(registry)
        self._machines = {"": Machine(registry.host or Host(), registry.address)}
        self._machines |= {host.id: Machine(host, str(host.address)) for host in registry.hosts}

    async def transport(
        self, endpoint: Endpoint, *, with_certificate: bool = True, is_plain: bool = False
    ) -> httpx.AsyncBaseTransport:
        if endpoint.loopback_only and await self.is_remote(endpoint.host or ""):
            tunnel = await self._machines[endpoint.host or ""].tunnel(endpoint.hostname, endpoint.port)
            return tunnel.guard(socket_transport(endpoint, tunnel.path, with_certificate))
        return await super().transport(endpoint, with_certificate=with_certificate, is_plain=is_plain)

    def runtime(self, host: Access, name: str) -> Runtime:
        """What runs the program of that name."""
        return Systemd(host)

    async def is_remote(self, host: str = "") -> bool:
        return await self._machines[host].destination() is not None

    async def vantage(self, host: str = "") -> str:
        """Where host facts are seen from."""
        return str(await self._machines[host].destination() or socket.gethostname())

    async def on_host(self, entry: str, arguments: dict[str, Any], host: str = "") -> Any:
        return await self._machines[host].call(entry, arguments)

    async def aclose(self) -> None:
        await asyncio.gather(*(machine.close() for machine in self._machines.values()))


class FleetSession(Session):
    """One pass over a fleet, on the wire and on its hosts."""

    network: Connections

    def __init__(
        self, registry: Registry, network: Connections, turn_counter: TurnCounter | None = None
    ) -> None:
        super().__init__(registry, network, turn_counter)

    def host(self, target: object = None) -> Access:
        """The host that a target or a claim is on, or else that of the `host:` section."""
        id = self.registry.host_of(target)
        call = functools.partial(self.network.on_host, host=id)

        async def collect() -> Snapshot:
            return Snapshot(await call("collect.snapshot", plan(self.registry, id)))

        access: Access = Access(
            call, lambda: self.once(("host", id), collect), lambda name: self.network.runtime(access, name)
        )
        return access

    async def dial(self, endpoint: Endpoint, limit: float) -> Dial:
        if endpoint.loopback_only and await self.network.is_remote(endpoint.host or ""):
            refusal = (await self.host(endpoint).snapshot()).dial(endpoint.id)
            return Dial(not refusal, f"{refusal or 'accepts connections'}, on the host itself")
        return await super().dial(endpoint, limit)
