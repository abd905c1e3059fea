"""The invariants, and the cases that a registry makes of them."""

import difflib
import functools
import importlib
import pkgutil
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fleetvet import invariants, registry
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Reason, Verdict
from fleetvet.registry import Registry
from fleetvet.registry.document import Where


@dataclass(frozen=True, kw_only=True)
class Invariant:
    """Declared as INVARIANT in `invariants/NAME.py`, whose docstring opens with the promise."""

    check: Callable[[Fleet, Any], Awaitable[Verdict]]
    targets: Callable[[Registry], Iterable[Any]]  # each has an `id`
    reasons: tuple[Reason, ...]  # besides `blocked` and `not_observed`, which any check may give
    label: str  # heads its column in the grid
    how: str  # how it is observed
    kind: Literal["wire", "host", "drill"] = "wire"
    turns: Callable[[Any], int] = lambda target: 0  # what a healthy target costs, the shared turn aside
    shares_turn: bool = False  # uses the agent's one echo turn
    samples: bool = False  # needs the server sampled during that turn
    announce: Callable[[Registry, Any], str] | None = None  # what a drill says that it will do

    @property
    def name(self) -> str:
        return self.check.__module__.rpartition(".")[2]

    @property
    def promise(self) -> str:
        return (sys.modules[self.check.__module__].__doc__ or "").splitlines()[0]


@dataclass(frozen=True, repr=False)
class Case:
    invariant: Invariant
    target: Any

    @functools.cached_property
    def name(self) -> str:
        return f"test_{self.invariant.name}[{self.target.id}]"

    def __repr__(self) -> str:
        return self.name


@functools.cache
def catalog() -> dict[str, Invariant]:
    names = (module.name for module in pkgutil.iter_modules(invariants.__path__))
    return {
        name: importlib.import_module(f"{invariants.__name__}.{name}").INVARIANT
        for name in names
        if not name.startswith("_")
    }


def cases(fleet: Registry) -> list[Case]:
    """Every case that the registry asks for, drills included."""
    asked = (invariant for invariant in catalog().values() if fleet.host or invariant.kind != "host")
    return [Case(invariant, target) for invariant in asked for target in invariant.targets(fleet)]


def turns(selected: Iterable[Case]) -> int:
    """What these cases spend on a healthy fleet."""
    shared, own = set(), 0
    for case in selected:
        own += case.invariant.turns(case.target)
        if case.invariant.shares_turn:
            shared.add(case.target.id)
    return len(shared) + own


def load(path: str | Path) -> Registry:
    """Reads a registry, and also applies the rules that depend on its cases."""
    return registry.load(path, case_problems)


def case_problems(fleet: Registry) -> Iterator[tuple[Where, str]]:
    names: dict[str, str] = {}
    for case in cases(fleet):
        if case.name.lower() in names:
            yield ("services",), f"two cases would both be named {case.name}: change one of the ids"
        names[case.name.lower()] = case.name
    for n, waiver in enumerate(fleet.waivers):
        if names.get(waiver.case.lower()) != waiver.case:
            close = difflib.get_close_matches(waiver.case[:300], names.values(), n=1)
            advice = f"did you mean {close[0]}?" if close else "`fleetvet check` lists them"
            yield ("waivers", n, "case"), f"{waiver.case} names no case; {advice}"
