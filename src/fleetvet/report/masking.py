"""Masking at the exits: whatever wrote a text, it is searched for secrets once more as it leaves the process."""

import re
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from typing import Any, TypeVar

import msgspec

from fleetvet.engine import runner, verdict, waivers
from fleetvet.engine.invariant import Invariant
from fleetvet.registry import Registry
from fleetvet.report.result import FORMAT

T = TypeVar("T")
Mask = Callable[[str], str]


def public_names(registry: Registry, invariants: Mapping[str, Invariant]) -> Iterator[str]:
    """The words by which cases are found, rerun and waived. They are no secrets, whatever a token resembles."""
    yield from ("fleetvet", FORMAT, *re.findall(r"[\w.-]+", registry.path))
    yield from _ids(registry)
    units = {each.runs_as.removeprefix("system/") for each in registry.endpoints if each.runs_as}
    secrets = [secret.lower() for secret in registry.secrets]
    yield from (unit for unit in units if not any(secret in unit.lower() for secret in secrets))
    shared = (value for module in (verdict, runner, waivers) for value in vars(module).values())
    yield from (reason.code for reason in shared if isinstance(reason, verdict.Reason))
    for name, invariant in invariants.items():
        yield invariant.group
        yield from (name, f"test_{name}", f"test_{name}.py", *(reason.code for reason in invariant.reasons))


def _ids(value: object) -> Iterator[str]:
    if isinstance(value, msgspec.Struct):
        if id := getattr(value, "id", None):
            yield id
        value = msgspec.structs.astuple(value)
    for item in value if isinstance(value, tuple) else ():
        yield from _ids(item)


def masked(value: T, mask: Mask) -> T:
    """A copy of a record with every text in it masked, also those of fields that are added later."""

    def copy(item: Any) -> Any:
        if isinstance(item, str):
            return item if isinstance(item, Enum) else mask(item)
        if isinstance(item, msgspec.Struct):
            return type(item)(**{name: copy(each) for name, each in msgspec.structs.asdict(item).items()})
        if isinstance(item, dict):
            return {copy(key): copy(each) for key, each in item.items()}
        if isinstance(item, tuple):
            return getattr(item, "_make", tuple)(map(copy, item))  # a named tuple keeps its type
        return item

    return copy(value)  # type: ignore[no-any-return]
