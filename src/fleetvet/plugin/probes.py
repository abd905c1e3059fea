"""The selected cases, probed in the background and handed to pytest one by one."""

import asyncio
import functools
import importlib
import os
import shlex
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from fleetvet.common.scrub import printable
from fleetvet.common.text import span
from fleetvet.engine.background import Background
from fleetvet.engine.connections import Connections
from fleetvet.engine.invariant import Case
from fleetvet.engine.result import Result
from fleetvet.engine.runner import Runner
from fleetvet.engine.targets import Agent, Fleet, Service
from fleetvet.engine.tuning import tuned
from fleetvet.engine.verdict import NOT_OBSERVED
from fleetvet.plugin import notices
from fleetvet.plugin.items import CASE, RESULT, CaseItem
from fleetvet.plugin.progress import Progress
from fleetvet.plugin.sharding import Shards
from fleetvet.registry import Registry

OWN_DEADLINE = 10  # times the longest `timeout`, for a team's own check when --timeout sets no deadline


class Surroundings(NamedTuple):
    """What the probes run on. A control puts fakes in their place."""

    network: Callable[[Registry], Connections] = Connections
    loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop


SURROUNDINGS = pytest.StashKey[Surroundings]()


class Probes:
    def __init__(self, config: pytest.Config, registry: Registry, own: list[Path]) -> None:
        self._config, self.registry = config, registry
        self._surroundings = config.stash.get(SURROUNDINGS, Surroundings())
        self.concurrency = config.option.concurrency or registry.concurrency
        workers = getattr(config, "workerinput", {}).get("workercount", 1)
        self._shards = Shards(registry, min(workers, self.concurrency))
        named = shlex.quote(os.path.abspath(registry.path))
        command = config.getini("fleetvet_rerun") or f"{config.getini('fleetvet_command')} --registry={named}"
        self._deadlines: dict[str, float] = {}
        self._own_deadline = OWN_DEADLINE * max(endpoint.timeout for endpoint in registry.endpoints)
        self.runner = Runner(
            registry,
            self._surroundings.network(registry),
            self.concurrency // self._shards.count,
            config.option.recheck,
            printable(" ".join([command, *(f"--checks={shlex.quote(str(path))}" for path in own)])),
            self._deadlines,
            has_threads=SURROUNDINGS not in config.stash,
        )
        self.runner.turn_counter.is_allowed = not config.option.no_turns
        self._progress = Progress(config)
        if config.option.drills:
            notices.show(config, self.runner.network.scrub)

    @functools.cached_property
    def background(self) -> Background:
        self._config.add_cleanup((undo := ExitStack()).close)
        undo.enter_context(tuned())
        return Background(self.runner, self._surroundings.loop)

    @property
    def finished(self) -> dict[str, Result]:
        return dict(self.background.results) if "background" in vars(self) else {}

    @pytest.fixture
    def fleet(self) -> Fleet:
        """The registry's agents and services."""
        return self.background.fleet

    @pytest.fixture
    def agent(self, request: pytest.FixtureRequest, fleet: Fleet) -> Agent:
        """Each agent of the registry in turn."""
        return fleet.agents[request.param.id]

    @pytest.fixture
    def service(self, request: pytest.FixtureRequest, fleet: Fleet) -> Service:
        """Each service of the registry in turn."""
        return fleet.services[request.param.id]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if (case := item.stash.get(CASE, None)) and (deadline := self._deadline(item, case)):
                self._deadlines[case.name] = deadline

    def _deadline(self, item: pytest.Item, case: Case) -> float:
        """Each probe of a built-in case has a deadline already."""
        marker = item.get_closest_marker("timeout")
        marked = next(iter(marker.args), marker.kwargs.get("timeout")) if marker else None
        for given in (
            marked,
            getattr(self._config.option, "timeout", None),
            os.environ.get("PYTEST_TIMEOUT"),
        ):
            if given is not None:
                return float(given)
        return 0 if case.invariant.is_built_in else self._own_deadline

    @pytest.hookimpl(trylast=True)  # after pytest has skipped what is marked so
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if isinstance(item, CaseItem) and not self._config.option.setuponly:
            case = item.stash[CASE]
            if case.name not in self.background.started:
                self._start(case, item)
            item.stash[RESULT] = self._wait(case)

    def judge(self, cases: list[Case]) -> list[Result]:
        """For cases that are no items of the run."""
        self.background.start([case for case in cases if case.name not in self.background.started])
        return [self._wait(case) for case in cases]

    def _start(self, case: Case, item: pytest.Item) -> None:
        """Starts every selected case that this process will be asked for. A drill starts alone."""
        if case.invariant.kind != "drill":
            self.background.start([c for c in self._wanted(item) if c.name not in self.background.started])
            return
        if case.invariant.announce:
            plan = case.invariant.announce(self.registry, case.target)
            self._progress.say(self.runner.network.scrub(f"DRILL {case.name} will {plan}"))
        self.background.start([case], afresh=True)

    def _wanted(self, first: pytest.Item) -> Iterator[Case]:
        shard = self._shards.of(first.nodeid)
        for item in first.session.items:
            is_mine = isinstance(item, CaseItem) and self._shards.of(item.nodeid) == shard
            if (
                is_mine
                and item.stash[CASE].invariant.kind != "drill"
                and (item is first or not _may_be_skipped(item))
            ):
                yield item.stash[CASE]

    def _wait(self, case: Case) -> Result:
        background, limit = self.background, self._deadlines.get(case.name) or self._own_deadline
        if result := background.wait(case.name, 0.5):
            return result
        importlib.import_module("fleetvet.report.one_run.terminal")  # while there is nothing else to do
        try:
            while not (result := background.wait(case.name, 0.2)):
                if (blocked := background.blocked_for()) > limit:
                    why = f"a check has blocked the probes for {span(blocked)}: in an invariant, await what is slow"
                    return self.runner.conclude(case, NOT_OBSERVED(why), blocked)
                in_flight = sorted(self.runner.turn_counter.in_flight.copy())
                self._progress.update(in_flight, len(background.results), len(background.started))
        finally:
            self._progress.clear()
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, Any, Any]:
        if "background" in vars(self):
            self.background.stop()
        getattr(self._config, "workeroutput", {})["turns"] = self.runner.turn_counter.spent
        return (yield)


def _may_be_skipped(item: pytest.Item) -> bool:
    """Such a case starts only once pytest has set it up. A condition that is given as text counts as true here."""
    if item.get_closest_marker("skip") or not all(
        m.kwargs.get("run", True) for m in item.iter_markers("xfail")
    ):
        return True
    marks = item.iter_markers("skipif")
    return any(each is not False for m in marks for each in m.args or [m.kwargs.get("condition", True)])
