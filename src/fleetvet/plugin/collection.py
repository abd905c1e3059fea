"""Turning the registry and the checks into pytest's items."""

import inspect
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from fleetvet.common.scrub import printable
from fleetvet.engine import catalog
from fleetvet.engine.invariant import Case, Declared, Invariant, invariant_of
from fleetvet.engine.judging import keyword_of
from fleetvet.engine.verdict import violation
from fleetvet.plugin import selection
from fleetvet.plugin.items import CASE, BuiltInFile, items_of
from fleetvet.registry import Agent, Registry

ASSERTION_FAILED = violation("assertion_failed", "Read the check's source for what it expects.")
_STAGES = ("wire", "host", "own", "plain", "drill")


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
        self.cases: dict[str, Case] = {}  # all that were collected, whether selected or not

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> Any:
        if module_path.resolve() in catalog.modules():
            file = BuiltInFile.from_parent(parent, path=module_path)
            file.registry = self._registry
            return file
        if not module_path.is_relative_to(self._config.rootpath):  # pytest would give it an empty id
            return pytest.Module.from_parent(parent, path=module_path, nodeid=str(module_path))
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> list[pytest.Item] | None:
        if not self._is_checks(collector.path) or not inspect.isfunction(obj):
            return None
        if invariant := invariant_of(obj):
            self._files_with_checks.add(collector.path)
            if invariant.is_built_in:
                return []
            if ignored := _what_it_would_ignore(collector, name, obj):
                self._refusals.append(f"{collector.path}: {name} is an invariant, which {ignored}")
            return items_of(collector, invariant, self._registry, obj)
        if collector.istestfunction(obj, name):
            self._files_with_checks.add(collector.path)
        return None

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
        for name, targets in self._targets.items() if self._is_checks(metafunc.definition.path) else ():
            if name in metafunc.fixturenames:
                metafunc.parametrize(name, targets, ids=[str(target.id) for target in targets], indirect=True)

    @pytest.hookimpl(tryfirst=True)  # -m must see the markers, and --stepwise the order
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """As the verdicts arrive: the built-in cases by target, a team's invariants, its plain tests, then drills."""
        if self._refusals:
            raise pytest.UsageError(*map(printable, self._refusals))
        plain: dict[object, Invariant] = {}
        for item in items:
            if isinstance(item, pytest.Function) and self._is_checks(item.path):
                item.add_marker("live")
                item.stash[CASE] = _plain_case(item, plain)
        if not self._config.option.drills:
            items[:] = [
                item for item in items if CASE not in item.stash or item.stash[CASE].invariant.kind != "drill"
            ]
        ranks = {agent.id: n for n, agent in enumerate(self._registry.agents)}

        def place(item: pytest.Item) -> tuple[int, ...]:
            if not (case := item.stash.get(CASE, None)):
                return (-1,)
            invariant, agent = case.invariant, case.endpoint
            if invariant.kind == "drill" or invariant.is_plain:
                return _STAGES.index("drill" if invariant.kind == "drill" else "plain"), invariant.order
            rank = ranks[agent.id] if isinstance(agent, Agent) else len(ranks)
            return _STAGES.index(invariant.kind if invariant.is_built_in else "own"), rank, invariant.order

        items.sort(key=place)
        for item in items:
            if (case := item.stash.get(CASE, None)) and self.cases.setdefault(case.name, case) is not case:
                raise pytest.UsageError(
                    printable(f"two cases are named {case.name}: rename the one in {item.path}")
                )
        if not session.testsfailed and not getattr(self._config.option, "lf", False):
            self._check_completeness()
        left_out = {item for item in items if CASE in item.stash and self._is_left_out(item.stash[CASE])}
        if left_out := left_out | self._all_but_the_named(items):
            self._config.hook.pytest_deselected(items=[item for item in items if item in left_out])
            items[:] = [item for item in items if item not in left_out]

    def _all_but_the_named(self, items: list[pytest.Item]) -> set[pytest.Item]:
        """A `-k` that is one case's whole name selects that case alone, as its rerun command promises.

        pytest would ignore letter case, match longer names too, and refuse a name with a space or a quote in it.
        """
        keyword = self._config.option.keyword
        named = {item for item in items if CASE in item.stash and keyword_of(item.stash[CASE]) == keyword}
        if not named:
            return set()
        self._config.option.keyword = ""
        return set(items) - named

    def _is_left_out(self, case: Case) -> bool:
        option = self._config.option
        if option.no_turns and case.invariant.sends_messages:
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


def _what_it_would_ignore(collector: pytest.Collector, name: str, function: Any) -> str:
    """An invariant runs in the background, where pytest's parameters and fixtures cannot reach. Names the way out."""

    def without_parameters(*_: object) -> None: ...

    vars(without_parameters)["pytestmark"] = getattr(function, "pytestmark", [])
    as_plain = pytest.Function.from_parent(collector, name=name, callobj=without_parameters)
    if as_plain.get_closest_marker("parametrize"):
        return "cannot be parametrized. Have its `over` give one `Declared` for each value, or make it a plain test"
    named = [fixture for mark in as_plain.iter_markers("usefixtures") for fixture in mark.args]
    automatic = [each for each in as_plain.fixturenames if not _is_of_a_plugin(collector.config, each)]
    if fixtures := named or automatic:
        return (
            f"cannot use the {'fixture' if named else 'autouse fixture'} `{fixtures[0]}`. Do that work in the "
            "invariant itself, keep the fixture in a file of plain tests, or make it a plain test"
        )
    return ""


def _is_of_a_plugin(config: pytest.Config, fixture: str) -> bool:
    """Installed plugins such as pytest-asyncio have autouse fixtures of their own, on which no check relies."""
    manager = config.pluginmanager
    installed = [plugin for plugin, _ in manager.list_plugin_distinfo()]
    installed += [plugin for name, plugin in manager.list_name_plugin() if name.startswith("pytest_")]
    fixture_type = type(pytest.fixture(lambda: None))
    return fixture == "request" or any(
        isinstance(getattr(each, fixture, None), fixture_type) for each in installed
    )


def _plain_case(item: pytest.Function, known: dict[object, Invariant]) -> Case:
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
