"""A healthy fleet with its registry, which stands in for the network."""

import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Self

import httpx

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector import collect
from fleetvet.host.runtimes import Runtime
from fleetvet.host.runtimes.site import Site
from fleetvet.registry import Endpoint, Registry
from fleetvet.routes.connections import Connections
from fleetvet.testing.fake_agent import FakeAgent
from fleetvet.testing.fake_runtime import FakeRuntime
from fleetvet.testing.fake_service import FakeService
from fleetvet.wire.a2a.webhooks import Listening, Receive
from fleetvet.wire.network import Dial

Server = Callable[[httpx.Request], Awaitable[httpx.Response]]


class World:
    """The agents `a` and `b`, and the service `s`. `declared` is their registry, and `folder` is where it is put."""

    def __init__(self) -> None:
        self.agent = FakeAgent("Sol", "http://127.0.0.1:9001")
        self.neighbour = FakeAgent("Luna", "http://127.0.0.1:9002")
        self.service = FakeService()
        self.servers: dict[int, Server] = {9001: self.agent, 9002: self.neighbour, 9100: self.service}
        self.filtered: set[int] = set()  # ports that neither accept nor refuse
        self.without_certificate: Server | None = None  # answers a caller that shows none
        self.remote = False
        self.fake_runtime: FakeRuntime | None = None
        self.listened: tuple[str, int] | None = None  # the address and port that a webhook asked for
        self.tunnel = (403, "Forbidden")  # how a proxy answers CONNECT
        self.declared: dict[str, Any] = {
            "defaults": {"timeout": "2s"},
            "agents": [{"id": "a", "port": 9001}, {"id": "b", "port": 9002}],
            "services": [{"id": "s", "port": 9100, "timeout": "2s"}],
        }
        self._temporary = tempfile.TemporaryDirectory(prefix="fake_fleet_")
        self.folder = Path(self._temporary.name).resolve()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._temporary.cleanup()

    @property
    def runtime(self) -> FakeRuntime:
        """Asking for it turns host checks on, and gives each target a unit that is named after its id."""
        if not self.fake_runtime:
            self.fake_runtime = FakeRuntime(self.declared)
            self.declared.setdefault("host", {})
            for entry in (*self.declared["agents"], *self.declared["services"]):
                entry["unit"] = entry["id"]
        return self.fake_runtime

    def on_host(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        """What that function of the collector answers."""
        if self.fake_runtime and function is collect.snapshot:
            return {"value": self.fake_runtime.snapshot(list(arguments["units"]))}
        raise NotObserved("the fake fleet has no host")


class FakeNetwork(Connections):
    def __init__(self, world: World, registry: Registry) -> None:
        super().__init__(registry)
        self._world, self._hosts = world, registry.all_hosts

    async def dial(self, host: str, port: int, limit: float) -> Dial:
        if port in self._world.servers:
            return Dial(True, "accepts connections")
        return (
            Dial(False, "no answer")
            if port in self._world.filtered
            else Dial(False, "connection refused", refused=True)
        )

    async def resolve(self, host: str) -> list[str]:
        return [host]

    async def transport(
        self, endpoint: Endpoint, *, with_certificate: bool = True, is_plain: bool = False
    ) -> httpx.AsyncBaseTransport:
        world = self._world

        async def serve(request: httpx.Request) -> httpx.Response:
            if (port := endpoint.place.port) not in world.servers:
                raise httpx.ConnectError("refused")
            return await ((None if with_certificate else world.without_certificate) or world.servers[port])(
                request
            )

        return httpx.MockTransport(serve)

    async def ask_for_tunnel(self, endpoint: Endpoint, limit: float) -> tuple[int, str]:
        return self._world.tunnel

    async def own_address(self, host: str) -> str:
        return "127.0.0.1" if host == "127.0.0.1" else f"route.to.{host}"

    async def listen(self, address: str, port: int, receive: Receive) -> Listening:
        self._world.agent.call_webhook, self._world.listened = receive, (address, port)
        return Listening(port or 9200, lambda: None)

    def runtime(self, site: Site, name: str) -> Runtime:
        return self._world.fake_runtime or super().runtime(site, name)

    async def is_remote(self, host: str = "") -> bool:
        return self._world.remote and host in self._hosts

    async def vantage(self, host: str = "") -> str:
        return "fake host"

    async def on_host(self, function: Callable[..., Any], arguments: dict[str, Any], host: str = "") -> Any:
        return self._world.on_host(function, arguments)
