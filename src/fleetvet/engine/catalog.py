"""The built-in invariants, and the cases that a registry makes of them.

Each folder of invariants says in its `__init__.py` whether a registry asks for any of them. A run imports no others.
"""

import difflib
import functools
import importlib
import sys
import types
from collections.abc import Collection, Iterator
from pathlib import Path

from fleetvet import registry
from fleetvet.engine.invariant import BUILT_IN, Case, Invariant
from fleetvet.registry import Registry
from fleetvet.registry.document import Where

_PACKAGE = Path(__file__).resolve().parents[1]
# An editable install also holds a copy of the cases, which goes stale; the checkout's come first.
_IS_CHECKOUT = _PACKAGE.parent.name == "src" and (_PACKAGE.parents[1] / "tests_live").is_dir()
FOLDER = (_PACKAGE.parents[1] if _IS_CHECKOUT else _PACKAGE) / "tests_live"


@functools.cache
def files() -> dict[str, Path]:
    """The file of each built-in invariant, by the invariant's name."""
    return {path.stem.removeprefix("test_"): path for path in sorted(FOLDER.glob("*/test_*.py"))}


def _import(name: str) -> types.ModuleType:
    if BUILT_IN not in sys.modules:
        package = sys.modules[BUILT_IN] = types.ModuleType(BUILT_IN)
        package.__path__ = [str(FOLDER)]
    return sys.modules.get(f"{BUILT_IN}.{name}") or importlib.import_module(f"{BUILT_IN}.{name}")


def named(name: str) -> Invariant:
    path = files()[name]
    invariant: Invariant = getattr(_import(f"{path.parent.name}.{path.stem}"), path.stem).invariant
    return invariant


def is_asked_for(folder: Path, fleet: Registry) -> bool:
    return bool(_import(folder.name).is_asked_for(fleet))


def catalog(fleet: Registry | None = None) -> dict[str, Invariant]:
    """By name, in the order of a target's cases. Given a registry, only those of the folders that it asks for."""
    folders = {path.parent for path in files().values()}
    folders = {folder for folder in folders if not fleet or is_asked_for(folder, fleet)}
    found = (named(name) for name, path in files().items() if path.parent in folders)
    return {invariant.name: invariant for invariant in sorted(found, key=lambda invariant: invariant.order)}


def cases(fleet: Registry) -> list[Case]:
    """Every built-in case that the registry asks for, drills included."""
    return [case for invariant in catalog(fleet).values() for case in invariant.cases(fleet)]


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
        is_known_by_now = not more_checks or waiver.case.partition("[")[0].removeprefix("test_") in files()
        if is_known_by_now and names.get(waiver.case.lower()) != waiver.case:
            yield ("waivers", n, "case"), no_such_case(waiver.case, names.values())


def no_such_case(name: str, names: Collection[str]) -> str:
    close = difflib.get_close_matches(name[:300], names, n=1, cutoff=0.75)
    advice = (
        f"did you mean {close[0]}?" if close else "`fleetvet check` lists them, and --checks adds your own"
    )
    return f"{name} names no case; {advice}"
