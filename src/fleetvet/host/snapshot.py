"""The host's snapshot, collected in one call."""

from typing import Any, Protocol, TypeVar

import msgspec

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector import facts
from fleetvet.registry import Registry
from fleetvet.registry.host import Host
from fleetvet.registry.values import ON_PORT

T = TypeVar("T")


class Reach(Protocol):
    """A way to call a function of the collector on the host."""

    async def on_host(self, entry: str, arguments: dict[str, Any]) -> Any: ...


class Snapshot:
    """Typed access to what the collector saw. What it could not see raises could-not-tell, with the cause."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data
        self.now: float = data["now"]

    def get(self, kind: type[T], section: str, key: str = "") -> T:
        return unpack(kind, self._data[section][key])

    def optional(self, kind: type[T], section: str, key: str) -> T | None:
        return None if self._data[section][key] == {"value": None} else self.get(kind, section, key)

    def unit(self, name: str) -> facts.Unit:
        return self.get(facts.Unit, "unit", name)

    def listeners(self) -> list[facts.Listener]:
        return self.get(list[facts.Listener], "listeners")

    def dial(self, endpoint_id: str) -> str:
        return self.get(str, "dial", endpoint_id)


def unpack(kind: type[T], answer: dict[str, Any]) -> T:
    if "error" in answer:
        raise NotObserved(answer["error"])
    return msgspec.convert(answer["value"], kind)


def plan(registry: Registry) -> dict[str, Any]:
    """What the collector is asked. No header or other credential is in it."""
    dials = {e.id: [e.hostname, e.port] for e in registry.endpoints if e.loopback_only}
    host = msgspec.to_builtins(registry.host or Host(), enc_hook=_plain)
    parts = {unit: unit.partition(ON_PORT) for unit in (sorted(registry.units) if registry.host else [])}
    units = {unit: [name, int(port or 0)] for unit, (name, _, port) in parts.items()}
    return {"host": host, "units": units, "dials": dials}


async def collect(registry: Registry, network: Reach) -> Snapshot:
    return Snapshot(await network.on_host("collect.snapshot", plan(registry)))


async def ask(network: Reach, kind: type[T], entry: str, **arguments: Any) -> T:
    """One further call, for a drill."""
    return unpack(kind, await network.on_host(entry, arguments))


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, float) else str(value)
