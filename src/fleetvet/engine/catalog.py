"""The built-in invariants, and the cases that a registry makes of them."""

import difflib
import functools
import importlib
import sys
import types
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from fleetvet import registry
from fleetvet.engine.invariant import BUILT_IN, Case, Invariant, invariant_of
from fleetvet.registry import Registry
from fleetvet.registry.document import Where

_PACKAGE = Path(__file__).resolve().parents[1]
# An editable install also holds a copy of the cases, which goes stale; the checkout's come first.
_IS_CHECKOUT = _PACKAGE.parent.name == "src" and (_PACKAGE.parents[1] / "tests_live").is_dir()
FOLDER = (_PACKAGE.parents[1] if _IS_CHECKOUT else _PACKAGE) / "tests_live"


@functools.cache
def modules() -> dict[Path, types.ModuleType]:
    """Each file of built-in invariants, imported."""
    package = sys.modules[BUILT_IN] = types.ModuleType(BUILT_IN)
    package.__path__ = [str(FOLDER)]
    return {
        path: importlib.import_module(f"{BUILT_IN}.{path.parent.name}.{path.stem}")
        for path in sorted(FOLDER.glob("*/test_*.py"))
    }


@functools.cache
def catalog() -> dict[str, Invariant]:
    """By name, in the order of a target's cases."""
    declared = (invariant_of(value) for module in modules().values() for value in vars(module).values())
    found = sorted(filter(None, declared), key=lambda invariant: invariant.order)
    return {invariant.name: invariant for invariant in found}


def cases(fleet: Registry) -> list[Case]:
    """Every built-in case that the registry asks for, drills included."""
    return [case for invariant in catalog().values() for case in invariant.cases(fleet)]


def turns(selected: Iterable[Case]) -> int:
    """What these cases spend on a healthy fleet."""
    shared, own = set(), 0
    for case in selected:
        own += case.invariant.turns(case.target)
        if case.invariant.shares_turn:
            shared.add((case.endpoint or case.target).id)
    return len(shared) + own


def load(path: str | Path, *, more_checks: bool = False) -> Registry:
    """Reads a registry, and also applies the rules that depend on its cases."""
    return registry.load(path, functools.partial(case_problems, more_checks=more_checks))


def case_problems(fleet: Registry, *, more_checks: bool = False) -> Iterator[tuple[Where, str]]:
    """With `more_checks`, a waiver may name a case of a team's own, which is known only once it is collected."""
    names: dict[str, str] = {}
    for case in cases(fleet):
        if case.name.lower() in names:
            yield ("services",), f"two cases would both be named {case.name}: change one of the ids"
        names[case.name.lower()] = case.name
    for n, waiver in enumerate(fleet.waivers):
        is_known_by_now = not more_checks or waiver.case.partition("[")[0].removeprefix("test_") in catalog()
        if is_known_by_now and names.get(waiver.case.lower()) != waiver.case:
            yield ("waivers", n, "case"), no_such_case(waiver.case, names.values())


def no_such_case(name: str, names: Collection[str]) -> str:
    close = difflib.get_close_matches(name[:300], names, n=1, cutoff=0.75)
    advice = (
        f"did you mean {close[0]}?" if close else "`fleetvet check` lists them, and --checks adds your own"
    )
    return f"{name} names no case; {advice}"
