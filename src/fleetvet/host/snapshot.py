"""The host's snapshot, collected in one call."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector import facts
from fleetvet.registry import Registry
from fleetvet.registry.host import OF_UNITS, Host
from fleetvet.registry.values import ON_PORT, is_unit

T = TypeVar("T")


class Snapshot:
    """Typed access to what the collector saw. What it could not see raises could-not-tell, with the cause."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data
        self.now: float = data["now"]

    def unit(self, name: str) -> facts.Unit:
        return self._get(facts.Unit, "unit", name)

    def boot(self, name: str) -> facts.Boot:
        return self._get(facts.Boot, "boot", name)

    def listeners(self) -> list[facts.Listener]:
        return self._get(list[facts.Listener], "listeners", "")

    def dial(self, endpoint_id: str) -> str:
        return self._get(str, "dial", endpoint_id)

    def matching(self, pattern: str) -> dict[str, str]:
        return self._get(dict[str, str], "matching", pattern)

    # The rest are by the id of a claim, and some also by one of its units.

    def module(self, claim: str, unit: str) -> facts.Module:
        return self._get(facts.Module, "module", f"{claim} {unit}")

    def use(self, claim: str, unit: str) -> facts.Search:
        return self._get(facts.Search, "use", f"{claim} {unit}")

    def fallback(self, claim: str, unit: str) -> facts.Search:
        return self._get(facts.Search, "fallback", f"{claim} {unit}")

    def usage(self, claim: str, unit: str) -> facts.Usage:
        return self._get(facts.Usage, "usage", f"{claim} {unit}")

    def variable(self, claim: str, unit: str) -> facts.Variable:
        return self._get(facts.Variable, "variable", f"{claim} {unit}")

    def timer(self, claim: str) -> facts.Timer:
        return self._get(facts.Timer, "timer", claim)

    def retired(self, claim: str) -> facts.Found:
        return self._get(facts.Found, "retired", claim)

    def stamp(self, claim: str) -> facts.Stamp:
        return self._get(facts.Stamp, "stamp", claim)

    def database(self, claim: str) -> facts.Database:
        return self._get(facts.Database, "database", claim)

    def copies(self, claim: str) -> facts.Copies:
        return self._get(facts.Copies, "copies", claim)

    def lookalikes(self, claim: str) -> facts.Found:
        return self._get(facts.Found, "lookalikes", claim)

    def folder(self, claim: str) -> list[str] | None:
        """None if there is no such folder."""
        found = self._get(object, "folder", claim)
        return None if found is None else msgspec.convert(found, list[str])

    def _get(self, kind: type[T], section: str, key: str) -> T:
        if section not in self._data:
            raise NotObserved(f"the host's snapshot has no `{section}`")
        return unpack(kind, self._data[section][key])


def unpack(kind: type[T], answer: dict[str, Any]) -> T:
    if "error" in answer:
        raise NotObserved(answer["error"])
    return msgspec.convert(answer["value"], kind)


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
