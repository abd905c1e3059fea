"""All that a check can ask of one host. It is imported only by a run that looks at a host."""

from collections.abc import Callable
from dataclasses import dataclass

from fleetvet.host.collector import collect, facts, procfs
from fleetvet.host.collector.sqlite import databases
from fleetvet.host.collector.systemd import disturb
from fleetvet.host.remote import Call, Remote
from fleetvet.host.runtimes import Runtime
from fleetvet.host.runtimes.site import Once, Site
from fleetvet.host.snapshot import Snapshot, plan
from fleetvet.registry import Registry


@dataclass(frozen=True)
class Access(Remote):
    """Its methods are for what must be seen at a certain moment, and so is not in the snapshot."""

    runtime: Callable[[str], Runtime]  # what runs the program of that name there

    def inside(self, name: str) -> "Access":
        """The same, with the collector where that program's files and processes are."""
        remote = self.runtime(name).inside(name)
        return Access(remote.call, remote.snapshot, self.runtime)

    async def journal_lines(self, unit: str, text: str, since: float, wait: float) -> int:
        return await self.runtime(unit).count_lines(unit, text, since, wait)

    async def dial(self, address: str, port: int) -> str:
        return await self.ask(procfs.dial, address, port)

    async def connections(self, port: int) -> list[tuple[str, str]]:
        return await self.ask(procfs.connections, port)

    async def growth(self, path: str, table: str, token: str) -> list[float]:
        return list(await self.ask(databases.growth, path, table, token))

    async def trace(self, path: str, tables: list[str], token: str) -> dict[str, tuple[int, str]]:
        return await self.ask(databases.trace, path, tables, token)

    async def unit_states(self, scopes: list[str]) -> dict[str, str]:
        return await self.ask(disturb.states, scopes)

    async def settle(
        self, scopes: list[str], before: dict[str, str], drilled: str, registered: list[str]
    ) -> facts.Settled:
        return await self.ask(disturb.settle, scopes, before, drilled, registered)


def access(
    registry: Registry, id: str, call: Call, once: Once, runtime: Callable[[Site, str], Runtime]
) -> Access:
    """To the host with that id, for one pass over the fleet."""

    async def take_snapshot() -> Snapshot:
        return Snapshot(await remote.ask(collect.snapshot, **plan(registry, id)))

    remote = Remote(call, lambda: once(("host", id), take_snapshot))
    site = Site(registry, id, remote, once)
    return Access(remote.call, remote.snapshot, lambda name: runtime(site, name))
