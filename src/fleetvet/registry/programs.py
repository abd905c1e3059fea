"""Which program a name in a claim stands for, in a registry whose targets are not all systemd units.

Once loaded, a container's name starts with `container `, and a workload's with `workload `. A unit's has no prefix.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from fleetvet.registry.base import Section
from fleetvet.registry.model import Endpoint
from fleetvet.registry.values import CONTAINER, WORKLOAD, ProgramName, ProgramPattern

T = TypeVar("T")
_KINDS = ("deployment", "statefulset", "pod", "service", "*")


class Programs:
    """Those of one host. A claim may name one as its target does, or by that target's id."""

    def __init__(self, targets: Iterable[Endpoint]) -> None:
        targets = [each for each in targets if each.runs_as]
        others = [each for each in targets if not each.unit]
        self._prefixes = {WORKLOAD if each.workload else CONTAINER for each in others}
        self._has_units = len(others) < len(targets)
        self._names = {str(each.id): each.runs_as for each in others}
        self._names |= {each.runs_as.partition(" ")[2]: each.runs_as for each in others}
        for each in targets:
            self._names.pop(str(each.unit).removesuffix(".service"), None)

    def resolve(self, value: T) -> T:
        """The same section or list, with each name of a program in it as its runtime knows it."""
        return self._resolve(value) if self._names else value

    def _resolve(self, value: Any) -> Any:
        if isinstance(value, ProgramName):
            return ProgramName(self._names.get(value.removesuffix(".service"), value))
        if isinstance(value, ProgramPattern):
            return self._pattern(value)
        if isinstance(value, tuple):
            return tuple(map(self._resolve, value))
        if isinstance(value, Section):
            return replace(value, **{key: self._resolve(item) for key, item in asdict(value).items()})
        return value

    def _pattern(self, pattern: ProgramPattern) -> ProgramPattern:
        kind, slash, name = pattern.removesuffix(".service").rpartition("/")
        if kind == "system" or (self._has_units and not slash):
            return pattern
        if CONTAINER in self._prefixes and (WORKLOAD not in self._prefixes or kind not in _KINDS):
            return ProgramPattern(f"{CONTAINER}{kind}{slash}{name}")
        return ProgramPattern(f"{WORKLOAD}{kind or '*'}/{name}")
