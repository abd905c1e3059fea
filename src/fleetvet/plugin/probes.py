"""Cases from the registry, probed in the background and handed to pytest one by one."""

import gc
import importlib
import os
import resource
import shlex
import sys
from collections.abc import Generator
from concurrent.futures import Future, wait

import msgspec
import pytest

from fleetvet.common.scrub import printable
from fleetvet.engine import catalog
from fleetvet.engine.catalog import Case
from fleetvet.engine.result import Result
from fleetvet.engine.runner import Batch, Settings
from fleetvet.engine.verdict import Status
from fleetvet.plugin import sharding
from fleetvet.plugin.progress import Progress
from fleetvet.registry import Agent, Registry

_RESULT = pytest.StashKey[Result]()
_SOCKETS = 8192


class Probes:
    """Turns the registry into cases, and probes those that were selected."""

    def __init__(self, config: pytest.Config, registry: Registry) -> None:
        self.config, self.registry, self.batches = config, registry, list[Batch]()
        self.concurrency = config.option.concurrency or registry.concurrency
        self._shards = min(getattr(config, "workerinput", {}).get("workercount", 1), self.concurrency)
        command = (
            f"{config.getini('fleetvet_command')} --registry={shlex.quote(os.path.abspath(registry.path))}"
        )
        self.settings = Settings(self.concurrency // self._shards, config.option.recheck, printable(command))
        self._futures: dict[str, Future[Result]] = {}
        self._cases: dict[str, list[Case]] = {f"test_{name}": [] for name in catalog.catalog()}
        for case in catalog.cases(registry):
            if config.option.drills or case.invariant.kind != "drill":
                self._cases[f"test_{case.invariant.name}"].append(case)
        self._progress = Progress(config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
        """A check that the registry never asked for is not collected, rather than skipped."""
        return [] if self._cases.get(name) == [] and collector.path.parent.name == "tests_live" else None

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "verdict" in metafunc.fixturenames and metafunc.definition.get_closest_marker("live"):
            cases = self._cases[metafunc.definition.name]
            metafunc.parametrize("verdict", cases, ids=[str(case.target.id) for case in cases], indirect=True)

    @pytest.hookimpl(tryfirst=True)  # --stepwise skips by position, so it must see this order
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Target by target, as the verdicts arrive, with drills last."""
        ranks = {endpoint.id: n for n, endpoint in enumerate(self.registry.agents)}
        longest = max(endpoint.timeout for endpoint in self.registry.endpoints)
        # Each probe has its own deadline. This only ends a wait that somehow outlasts all of them.
        backstop = pytest.mark.timeout(600 + longest * len(items) * 3)
        order = {}
        for item in items:
            if case := _case(item):
                item.add_marker(backstop)
                kind = ("wire", "host", "drill").index(case.invariant.kind)
                is_agent = isinstance(case.target, Agent) and case.invariant.kind != "drill"
                order[item] = kind, ranks[case.target.id] if is_agent else len(ranks)
        items.sort(key=lambda item: order.get(item, (0, 0)))

    @pytest.fixture
    def verdict(self, request: pytest.FixtureRequest) -> Result | None:
        """Gives the case its verdict. Could-not-tell fails here, in set-up, which JUnit reports as an error."""
        if self.config.option.setuponly:
            return None
        case: Case = request.param
        if case.name not in self._futures:
            self._start(case, request.node)
        result = request.node.stash[_RESULT] = self._wait(self._futures[case.name])
        if result.status is Status.UNKNOWN:
            pytest.fail(result.text(), pytrace=False)
        if result.status is Status.SKIPPED:
            pytest.skip(result.headline)
        if result.status is not Status.VIOLATED:
            request.node.add_report_section("setup", "stdout", result.text())
        if result.status is Status.WAIVED:
            pytest.xfail(result.headline)
        return result

    def _start(self, case: Case, item: pytest.Item) -> None:
        """Starts every selected case that this process will be asked for; a drill starts alone."""
        cases = [case]
        if case.invariant.announce:
            for batch in self.batches:
                batch.join()
            self._progress.say(
                f"DRILL {case.name} will {case.invariant.announce(self.registry, case.target)}"
            )
        else:
            shard = sharding.shard(item.nodeid, self._shards)
            mine = (i for i in item.session.items if sharding.shard(i.nodeid, self._shards) == shard)
            wanted = (
                _case(i) for i in mine if i is item or not any(map(i.get_closest_marker, ("skip", "skipif")))
            )
            cases = [c for c in wanted if c and c.name not in self._futures and c.invariant.kind != "drill"]
        _make_room()
        self.batches.append(Batch(self.registry, cases, self.settings))
        self._futures |= self.batches[-1].results

    def _wait(self, future: Future[Result]) -> Result:
        if not wait([future], timeout=0.5).done:
            importlib.import_module("fleetvet.report.terminal")  # while there is nothing else to do
            while not wait([future], timeout=0.2).done:
                judged = sum(each.done() for each in self._futures.values())
                self._progress.update(
                    sorted(self.settings.turn_counter.in_flight.copy()), judged, len(self._futures)
                )
            self._progress.clear()
        return future.result()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if result := item.stash.get(_RESULT, None):
            report.duration = (
                result.duration if report.when == "setup" else 0.0
            )  # the probe's time, not the wait
            if report.when == "setup":
                report.fleetvet = msgspec.json.encode(result).decode()  # type: ignore[attr-defined]
            if (
                report.failed
                and result.status.is_red
                and (crash := getattr(report.longrepr, "reprcrash", None))
            ):
                crash.message = result.headline
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, None, None]:
        for batch in self.batches:
            batch.stop()
        getattr(self.config, "workeroutput", {})["turns"] = self.settings.turn_counter.spent
        return (yield)

    def finished(self) -> dict[str, Result]:
        return {name: f.result() for name, f in self._futures.items() if f.done() and not f.exception()}


def _make_room() -> None:
    """No collection of the items' many objects, work of this thread or lack of sockets should hold probes up."""
    gc.freeze()
    gc.set_threshold(700, 10, 10**6)  # a full collection of a large run takes half a second
    sys.setswitchinterval(0.001)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < _SOCKETS:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 < hard < _SOCKETS else _SOCKETS, hard))


def _case(item: pytest.Item) -> Case | None:
    case = getattr(getattr(item, "callspec", None), "params", {}).get("verdict")
    return case if isinstance(case, Case) else None
