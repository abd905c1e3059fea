"""Turning the registry and the checks into pytest's items."""

import inspect
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from fleetvet.common.scrub import printable
from fleetvet.engine import catalog
from fleetvet.engine.invariant import Case, Declared, Invariant, invariant_of
from fleetvet.engine.verdict import violation
from fleetvet.plugin import own_invariants, selection
from fleetvet.plugin.items import CASE, MARKS, BuiltInFile
from fleetvet.registry import Agent, Registry

ASSERTION_FAILED = violation("assertion_failed", "Read the check's source for what it expects.")
_STAGES = ("wire", "host", "own", "drill")


class _Named:
    """The target of a plain test that takes no agent or service."""

    def __init__(self, id: str) -> None:
        self.id = id


class Collection:
    def __init__(self, config: pytest.Config, registry: Registry, own: list[Path]) -> None:
        self._config, self._registry, self._own = config, registry, own
        self._targets = {"agent": registry.agents, "service": registry.services}
        self._files_with_checks: set[Path] = set()
        self._refusals: list[str] = []
        self._ranks = {agent.id: n for n, agent in enumerate(registry.agents)}
        # All that were collected, selected or not, in the order of the outputs.
        self.cases: dict[str, Case] = {}

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A folder of built-in invariants that the registry does not ask for is not even imported."""
        if collection_path.name == "__pycache__" or not _is_built_in_folder(collection_path):
            return None
        return None if catalog.is_asked_for(collection_path, self._registry) else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_collect_directory(self, path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        """pytest would take such a folder for a package, and import it once more."""
        return pytest.Dir.from_parent(parent, path=path) if _is_built_in_folder(path) else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> Any:
        if module_path.resolve() in catalog.files().values():
            file = BuiltInFile.from_parent(parent, path=module_path)
            file.registry = self._registry
            return file
        if not module_path.is_relative_to(self._config.rootpath):  # pytest would give it an empty id
            return pytest.Module.from_parent(parent, path=module_path, nodeid=str(module_path))
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> Any:
        if not self._is_checks(collector.path) or not inspect.isfunction(obj):
            return None
        invariant = invariant_of(obj)
        if invariant or collector.istestfunction(obj, name):
            self._files_with_checks.add(collector.path)
        if not invariant:
            return None
        if invariant.is_built_in:  # the team's file has only imported it
            return []
        # pytest looks a test up by its name when it runs it.
        setattr(collector.obj, name, test := own_invariants.as_test(invariant))
        self._config.add_cleanup(lambda: setattr(collector.obj, name, obj))
        if not collector.funcnamefilter(name):
            vars(test)["__test__"] = True
        return collector.ihook.pytest_pycollect_makeitem(collector=collector, name=name, obj=test)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.skipped:  # it is listed as left out, and is no mistyped path
            self._files_with_checks.add(collector.path)
        return report

    @pytest.hookimpl(tryfirst=True)  # so that the target comes first in the id
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        definition = metafunc.definition
        if invariant := own_invariants.stood_for(metafunc.function):
            if why := own_invariants.why_refused(invariant, definition):
                self._refusals.append(f"{definition.path}: {definition.name} is an invariant, which {why}")
            own_invariants.parametrize(metafunc, invariant.cases(self._registry))
        elif self._is_checks(definition.path):
            for name, targets in self._targets.items():
                if name in metafunc.fixturenames:
                    metafunc.parametrize(name, targets, ids=[str(each.id) for each in targets], indirect=True)

    @pytest.hookimpl(tryfirst=True)  # -m must see the markers, and --stepwise the order
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        if self._refusals:
            raise pytest.UsageError(*map(printable, self._refusals))
        plain: dict[object, Invariant] = {}
        for item in items:
            if isinstance(item, pytest.Function) and self._is_checks(item.path):
                item.stash[CASE] = case = _own_case(item, plain)
                for mark in MARKS[case.invariant.kind]:
                    item.add_marker(mark)
        if not self._config.option.drills:
            items[:] = [
                item for item in items if CASE not in item.stash or item.stash[CASE].invariant.kind != "drill"
            ]
        items.sort(key=self._place)
        for item in items:
            if (known := item.stash.get(CASE, None)) and self.cases.setdefault(
                known.name, known
            ) is not known:
                raise pytest.UsageError(
                    printable(f"two cases are named {known.name}: rename the one in {item.path}")
                )
        if not session.testsfailed and not getattr(self._config.option, "lf", False):
            self._check_completeness()
        left_out = {item for item in items if CASE in item.stash and self._is_left_out(item.stash[CASE])}
        if left_out := left_out | self._all_but_the_named(items):
            self._config.hook.pytest_deselected(items=[item for item in items if item in left_out])
            items[:] = [item for item in items if item not in left_out]
        # A worker of xdist keeps the order of the outputs, since its controller takes that from the items.
        if not hasattr(self._config, "workerinput"):
            items.sort(key=self._arrival)

    def _place(self, item: pytest.Item) -> tuple[int, int, int]:
        """The order of the outputs: the built-in cases by target, a team's checks, then drills."""
        if not (case := item.stash.get(CASE, None)):
            return -1, 0, 0
        invariant, agent = case.invariant, case.endpoint
        if invariant.kind == "drill" or not invariant.is_built_in:
            return _STAGES.index("drill" if invariant.kind == "drill" else "own"), 0, invariant.order
        rank = self._ranks[agent.id] if isinstance(agent, Agent) else len(self._ranks)
        return _STAGES.index(invariant.kind), rank, invariant.order

    def _arrival(self, item: pytest.Item) -> tuple[int, int, bool]:
        """The order in which verdicts arrive, so that one agent's slow turn does not hide another's bad card.

        Among the agents that are checked at once, the cases that take a turn come last.
        """
        stage, rank, _ = self._place(item)
        if stage != _STAGES.index("wire"):
            return stage, 0, False
        case, at_once = item.stash[CASE], self._config.option.concurrency or self._registry.concurrency
        return stage, rank // at_once, bool(case.invariant.shares_turn or case.invariant.turns(case.target))

    def _all_but_the_named(self, items: list[pytest.Item]) -> set[pytest.Item]:
        """A `-k` that is one case's whole name selects that case alone, as its rerun command promises.

        pytest would ignore letter case, match longer names too, and refuse a name with a space or a quote in it.
        """
        keyword = self._config.option.keyword
        named = {item for item in items if CASE in item.stash and item.stash[CASE].keyword == keyword}
        if not named:
            return set()
        self._config.option.keyword = ""
        return set(items) - named

    def _is_left_out(self, case: Case) -> bool:
        option = self._config.option
        if option.no_turns and case.sends_messages:
            return True
        return bool(option.only) and selection.concerned(case, self._registry).isdisjoint(option.only)

    @property
    def own_names(self) -> list[str]:
        return [name for name, case in self.cases.items() if not case.invariant.is_built_in]

    def _is_checks(self, path: Path) -> bool:
        return any(map(path.is_relative_to, (*self._own, catalog.FOLDER)))

    def _check_completeness(self) -> None:
        """A mistyped path or waiver must not pass unnoticed."""
        for path in self._own:
            if not any(file.is_relative_to(path) for file in self._files_with_checks):
                raise pytest.UsageError(
                    printable(f"{path} holds no check: a file and a test are named test_*")
                )
        if self._own and not any("::" in argument for argument in self._config.args):
            names = {*self.cases, *(case.name for case in catalog.cases(self._registry))}
            for waiver in self._registry.waivers:
                if waiver.case not in names:
                    problem = catalog.no_such_case(waiver.case, names)
                    raise pytest.UsageError(printable(f"{self._registry.path}: waivers: {problem}"))


def _is_built_in_folder(path: Path) -> bool:
    return path.is_dir() and path.resolve().parent == catalog.FOLDER


def _own_case(item: pytest.Function, known: dict[object, Invariant]) -> Case:
    """`known` holds what stands for each plain test, so that its cases share it."""
    if invariant := own_invariants.stood_for(item.function):
        case: Any = item.callspec.params[own_invariants.PARAMETER]
        return Case(invariant, case.target if case else _Named("nothing"), item.name)
    if item.function not in known:
        known[item.function] = invariant = Invariant(
            check=item.function,
            targets=lambda registry: (),
            reasons=(ASSERTION_FAILED,),
            kind="drill" if item.get_closest_marker("drill") else "wire",
            how=f"the test at {item.path}:{(item.reportinfo()[1] or 0) + 1}",
            is_plain=True,
        )
        vars(invariant)["name"] = item.originalname.removeprefix("test_")
    id = item.name.partition("[")[2].removesuffix("]")
    given = item.callspec.params if hasattr(item, "callspec") else {}
    owner: Any = given.get("agent") or given.get("service")
    if not hasattr(owner, "id"):
        target: Any = _Named(id or "fleet")
    else:  # a test with parameters of its own has several cases for one target
        target = (
            owner
            if id == owner.id
            else Declared(f"{owner.id}.{id.removeprefix(f'{owner.id}-')}", owner, None)
        )
    return Case(known[item.function], target, item.name)
