"""The connections to a fleet, and the route to each of its targets."""

from __future__ import annotations

import asyncio
import copy
import functools
import socket
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

import httpx
from msgspec.structs import replace

from fleetvet.common.addresses import netloc
from fleetvet.common.errors import NotObserved
from fleetvet.registry import Agent, Endpoint, Host, OfUnits, Registry
from fleetvet.registry.values import CONTAINER, WORKLOAD, Url, is_unit
from fleetvet.wire.network import Dial, Network, socket_transport
from fleetvet.wire.session import Session

if TYPE_CHECKING:
    from fleetvet.host.access import Access
    from fleetvet.host.forwards import Forward, Forwarder, Forwarders
    from fleetvet.host.machine import Machine
    from fleetvet.host.programs import Route
    from fleetvet.host.runtimes import Runtime
    from fleetvet.host.runtimes.site import Site

_REFUSAL_TAKES = 2.0  # seconds, at most, to come back through a forward


class Connections(Network):
    """The network, and the machines of the registry's hosts. The controls replace it with a fake.

    A run on the wire alone imports none of the code for hosts, runtimes and routes.
    """

    def __init__(self, registry: Registry) -> None:
        super().__init__(registry)
        self._registry = registry
        self._machines: dict[str, Machine] = {}
        self._forwarders: Forwarders | None = None

    @property
    def forwarders(self) -> Forwarders:
        from fleetvet.host.forwards import Forwarders

        self._forwarders = self._forwarders or Forwarders()
        return self._forwarders

    def _machine(self, id: str) -> Machine:
        """That of an entry of `hosts`. The empty id is that of the `host:` section."""
        from fleetvet.host.machine import Machine

        if not self._machines:
            registry = self._registry
            self._machines = {host.id: Machine(host, str(host.address)) for host in registry.hosts}
            self._machines[""] = Machine(registry.host or Host(), registry.address)
        return self._machines[id]

    async def transport(
        self, endpoint: Endpoint, *, with_certificate: bool = True, is_plain: bool = False
    ) -> httpx.AsyncBaseTransport:
        if endpoint.loopback_only and await self.is_remote(endpoint.host or ""):
            tunnel = await self._machine(endpoint.host or "").tunnel(endpoint.hostname, endpoint.port)
            return tunnel.guard(socket_transport(endpoint, tunnel.path, with_certificate))
        return await super().transport(endpoint, with_certificate=with_certificate, is_plain=is_plain)

    def runtime(self, site: Site, name: str) -> Runtime:
        """What runs the program of that name. A run imports only the runtimes that its fleet uses."""
        if name.startswith(WORKLOAD):
            from fleetvet.host.runtimes.kubernetes import Kubernetes

            return Kubernetes(site)
        if name.startswith(CONTAINER):
            from fleetvet.host.runtimes.containers import Containers

            return Containers(site)
        from fleetvet.host.runtimes.systemd import Systemd

        return Systemd(site.host)

    async def is_remote(self, host: str = "") -> bool:
        return await self._machine(host).destination() is not None

    async def vantage(self, host: str = "") -> str:
        """Where host facts are seen from."""
        return str(await self._machine(host).destination() or socket.gethostname())

    async def on_host(self, function: Callable[..., Any], arguments: dict[str, Any], host: str = "") -> Any:
        return await self._machine(host).call(function, arguments)

    async def aclose(self) -> None:
        opened = filter(None, [self._forwarders, *self._machines.values()])
        await asyncio.gather(*(part.close() for part in opened))


class FleetSession(Session):
    """One pass over a fleet, on the wire and on its hosts."""

    network: Connections
    _instance = ""  # the one replica that is dialled, in a session from `replicas`

    def host(self, target: object = None) -> Access:
        """The host that a target or a claim is on, or else that of the `host:` section.

        For a claim about containers alone, its collector runs inside the first of them.
        """
        from fleetvet.host.access import access  # most runs look at no host

        id = self.registry.host_of(target)
        call = functools.partial(self.network.on_host, host=id)
        host = access(self.registry, id, call, self.once, self.network.runtime)
        if isinstance(target, OfUnits) and not any(map(is_unit, target.units)):
            return host.inside(target.units[0])
        return host

    async def route(self, endpoint: Endpoint) -> Route | None:
        """Where its runtime says that it is dialled. None if it is dialled at its `url`."""
        if not (endpoint.is_routed or self._instance):
            return None
        name, runtime = endpoint.runs_as, self.host(endpoint).runtime(endpoint.runs_as)
        host = endpoint.hostname if endpoint.is_routed else ""
        return await self.once(
            ("route", endpoint.id, self._instance),
            lambda: runtime.route(name, endpoint.own_port, self._instance, host),
        )

    async def replicas(self, endpoint: Endpoint) -> dict[str, FleetSession]:
        """By the name of each of several replicas, a session in which the target is that replica alone.

        There are none behind a proxy of its own that may add TLS or a path, which a replica would not know.
        """
        is_plain = endpoint.place.scheme == "http" and not endpoint.place.path and not endpoint.proxy
        if not endpoint.may_have_replicas or not (endpoint.is_routed or is_plain):
            return {}
        instances = (await self.host(endpoint).runtime(endpoint.runs_as).state(endpoint.runs_as)).instances
        sessions = {each.name: copy.copy(self) for each in instances}
        for name, session in sessions.items():
            session._instance = name
        return sessions if len(sessions) > 1 else {}

    async def address(self, endpoint: Endpoint) -> tuple[str, int]:
        route = await self.route(endpoint)
        return (route.address, route.port) if route else await super().address(endpoint)

    async def published_ports(self, endpoint: Endpoint) -> set[int]:
        sockets = await self.host(endpoint).runtime(endpoint.runs_as).sockets(endpoint.runs_as)
        published = [each for each in sockets if each.is_own and not each.is_private]
        route = await self.route(endpoint) if published else None
        return {each.port for each in published if route and each.leads_to == route.own_port}

    async def dial(self, endpoint: Endpoint, limit: float) -> Dial:
        if route := await self.route(endpoint):
            return await self._dial_route(endpoint, route, limit)
        if endpoint.loopback_only and await self.network.is_remote(endpoint.host or ""):
            return _on_the_host((await self.host(endpoint).snapshot()).dial(endpoint.id))
        return await super().dial(endpoint, limit)

    async def _dial_route(self, endpoint: Endpoint, route: Route, limit: float) -> Dial:
        from fleetvet.routes.watched import require_running

        if route.refusal:
            return Dial(False, route.refusal, refused=True)
        if route.forward:
            return await self._dial_forward(endpoint, route, limit)
        is_remote = await self.network.is_remote(endpoint.host or "")
        if route.process and not is_remote:
            require_running(route.process)
        if route.is_on_host and is_remote:
            dial = _on_the_host(await self.host(endpoint).dial(route.address, route.port))
        else:
            dial = await super().dial(_at(endpoint, route), limit)
        detail = f"{dial.detail} at {netloc(route.address, route.port)}"
        if route.leads_to and not dial.accepted:
            detail += f"; {route.leads_to}"
        return Dial(dial.accepted, detail, dial.refused)

    async def _dial_forward(self, endpoint: Endpoint, route: Route, limit: float) -> Dial:
        """A forwarder accepts every connection, and exits soon after if the pod has refused it."""
        assert route.forward
        to = route.forward.to
        is_open = Dial(True, f"is open in {to}, as its readiness probe or its sockets show")
        if not route.unproven and isinstance(endpoint, Agent):  # its card is fetched next
            return is_open
        # A pod stays ready for a while after its port has closed. The dial may end its forwarder, so under
        # another name it gets one that no turn uses.
        alone = route.forward._replace(to=f"port {route.own_port} of {to}")
        forwarder = await self._forwarder(endpoint, alone)
        try:
            await self.network.dial("127.0.0.1", forwarder.ports[route.own_port], limit)
            if not await forwarder.has_ended(_REFUSAL_TAKES):
                return Dial(True, f"accepts connections through a forward to {to}")
        finally:
            forwarder.release()
        if "connection refused" in forwarder.complaint and alone.is_sure:
            return Dial(False, f"{to} refuses the connection; {route.leads_to}", True)
        if route.unproven:
            raise NotObserved(f"the forward ended: {forwarder.complaint}")
        return is_open  # a server that speaks first can end a forward whose caller has hung up

    async def _forwarder(self, endpoint: Endpoint, forward: Forward) -> Forwarder:
        host = self.registry.host_of(endpoint)
        if await self.network.is_remote(host):
            raise NotObserved(
                "its host is not in the cluster, and forwards do not go through ssh: run fleetvet there"
            )
        return await self.network.forwarders.acquire(forward, self.registry.all_hosts[host].timeout)

    async def room_to_connect(self, endpoint: Endpoint) -> AbstractAsyncContextManager[None]:
        """Through forwards, one turn connects at a time.

        Each new connection is work for kubectl, the API server and the kubelet. Many at once delay the samples
        of the turns under way, which would read as stalls of those agents.
        """
        route = await self.route(endpoint)
        if route and route.forward:
            return self.network.forwarders.connecting
        return await super().room_to_connect(endpoint)

    async def transport(self, endpoint: Endpoint, **how: bool) -> httpx.AsyncBaseTransport:
        if not (route := await self.route(endpoint)):
            return await super().transport(endpoint, **how)
        from fleetvet.routes.forwarded import Forwarded
        from fleetvet.routes.watched import Watched
        from fleetvet.wire.http.rerouted import Rerouted

        if route.refusal:
            raise NotObserved(route.refusal)
        if endpoint.place.scheme == "https":
            how["is_plain"] = False  # that transport would verify the address, and not the name
        forwarder = route.forward and await self._forwarder(endpoint, route.forward)
        if forwarder:
            route = route.through(forwarder.ports[route.own_port])
        transport = await super().transport(_at(endpoint, route), **how)
        host_header = route.known_as if endpoint.hostname == endpoint.network_name else ""
        rerouted = Rerouted(transport, route.address, route.port, host_header)
        if route.process and not await self.network.is_remote(endpoint.host or ""):
            return Watched(rerouted, route.process)
        return Forwarded(rerouted, forwarder) if forwarder else rerouted


def _at(endpoint: Endpoint, route: Route) -> Endpoint:
    url = Url(f"{endpoint.place.scheme}://{netloc(route.address, route.port)}")
    return replace(endpoint, url=url, port=route.port, loopback_only=route.is_on_host)


def _on_the_host(refusal: str) -> Dial:
    return Dial(not refusal, f"{refusal or 'accepts connections'}, on the host itself")
