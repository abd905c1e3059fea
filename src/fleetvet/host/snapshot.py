"""The host's snapshot, collected in one call."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

import msgspec

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector import facts
from fleetvet.host.runtimes import Runtime
from fleetvet.registry import Registry
from fleetvet.registry.host import OF_UNITS, Host
from fleetvet.registry.values import ON_PORT, is_unit

T = TypeVar("T")


class Snapshot:
    """Typed access to what the collector saw. What it could not see raises could-not-tell, with the cause."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data
        self.now: float = data["now"]

    def get(self, kind: type[T], section: str, key: str = "") -> T:
        if section not in self._data:
            raise NotObserved(f"the host's snapshot has no `{section}`")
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


def _no_runtime(name: str) -> Runtime:
    raise NotObserved(f"nothing is known to run {name}")


class Access(NamedTuple):
    """One host. `snapshot` is collected once, and shared."""

    call: Callable[[str, dict[str, Any]], Awaitable[Any]]
    snapshot: Callable[[], Awaitable[Snapshot]]
    runtime: Callable[[str], Runtime] = _no_runtime  # what runs the program of that name there

    async def ask(self, kind: type[T], entry: str, **arguments: Any) -> T:
        """One further call of the collector, for what must be seen at a certain moment."""
        return unpack(kind, await self.call(entry, arguments))

    async def journal_lines(self, unit: str, text: str, since: float, wait: float) -> int:
        """How many lines of the unit's log hold `text`, from the moment `since` of the event loop's clock.

        It waits up to `wait` seconds for the first.
        """
        return await self.runtime(unit).count_lines(unit, text, since, wait)


def plan(registry: Registry, id: str = "") -> dict[str, Any]:
    """What the collector on that host is asked. No header or other credential is in it."""
    here = [endpoint for endpoint in registry.servers if registry.host_of(endpoint) == id]
    dials = {e.id: [e.hostname, e.port] for e in here if e.loopback_only and not e.is_routed}
    parts = {
        unit: unit.partition(ON_PORT) for unit in sorted(registry.units_on(id)) if id in registry.all_hosts
    }
    units = {unit: [name, int(port or 0)] for unit, (name, _, port) in parts.items()}
    return {"host": _claims(registry, id, is_unit), "units": units, "dials": dials}


def plan_inside(registry: Registry, id: str, name: str) -> dict[str, Any]:
    """What the collector inside one container is asked: only the claims on its code and its databases."""
    on_host = ("environment", "timers", "folders", "retired", "documents")
    claims = _claims(registry, id, lambda each: each == name) | dict.fromkeys(on_host, ())
    return {"host": claims, "units": {}, "dials": {}, "is_inside": True}


def _claims(registry: Registry, id: str, is_asked: Callable[[str], bool]) -> dict[str, Any]:
    """The host's section, without the programs that this collector cannot see."""
    host = msgspec.to_builtins(registry.all_hosts.get(id) or Host(), enc_hook=_plain)
    for section in OF_UNITS:
        narrowed = (claim | {"units": list(filter(is_asked, claim["units"]))} for claim in host[section])
        host[section] = [claim for claim in narrowed if claim["units"] and claim.get("module") != ""]
    patterns = list(filter(is_asked, host["unit_patterns"]))
    return {**host, "unit_patterns": patterns, "own_files": registry.own_files}


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, float) else str(value)
