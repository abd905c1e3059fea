"""The selected cases, probed in the background and handed to pytest one by one."""

import asyncio
import functools
import os
import shlex
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from fleetvet.common.scrub import printable
from fleetvet.engine.background import Background
from fleetvet.engine.invariant import Case
from fleetvet.engine.result import Result
from fleetvet.engine.runner import Runner
from fleetvet.engine.tuning import tuned
from fleetvet.plugin.items import CASE, RESULT, CaseItem
from fleetvet.plugin.progress import Progress
from fleetvet.plugin.sharding import Shards
from fleetvet.registry import Registry
from fleetvet.routes.connections import Connections
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet import team

OWN_DEADLINE = 10  # times the longest `timeout`, for a team's own check when --timeout sets no deadline
_POLL = 0.2  # seconds between looks for a result
_QUIET = 0.5  # seconds of waiting after which the terminal says what for


class Surroundings(NamedTuple):
    """What the probes run on. A control puts fakes in their place."""

    network: Callable[[Registry], Connections] = Connections
    loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop
    tuning: Callable[[], AbstractContextManager[None]] = tuned


SURROUNDINGS = pytest.StashKey[Surroundings]()
PROBES = pytest.StashKey["Probes"]()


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
            Fleet,
            registry,
            self._surroundings.network(registry),
            self.concurrency // self._shards.count,
            config.option.recheck,
            printable(" ".join([command, *(f"--checks={shlex.quote(str(path))}" for path in own)])),
            self._deadlines,
        )
        self.runner.turn_counter.is_allowed = not config.option.no_turns
        self._progress = Progress(config)
        if config.option.drills:
            from fleetvet.plugin import notices

            notices.show(config, self.runner.network.scrub)

    @functools.cached_property
    def background(self) -> Background[Fleet]:
        self._config.add_cleanup((undo := ExitStack()).close)
        undo.enter_context(self._surroundings.tuning())
        return Background(self.runner, self._surroundings.loop)

    @property
    def finished(self) -> dict[str, Result]:
        return dict(self.background.results) if "background" in vars(self) else {}

    @functools.cached_property
    def calls(self) -> "team.Calls":
        from fleetvet import team  # most runs have no checks of a team's

        return team.Calls(self.background.submit)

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
        if not (case := item.stash.get(CASE, None)) or self._config.option.setuponly:
            return
        if case.invariant.announce:
            plan = case.invariant.announce(self.registry, case.target)
            self._progress.say(self.runner.network.scrub(f"DRILL {case.name} will {plan}"))
        if isinstance(item, CaseItem):
            if case.invariant.kind == "drill":  # it runs alone, and shares no observation
                self.background.start([case], afresh=True)
            elif case.name not in self.background.started:
                self.background.start(self._all_for_this_process(item))
            item.stash[RESULT] = self._wait(case)

    def judge(self, cases: list[Case]) -> list[Result]:
        """For cases that are no items of the run."""
        self.background.start([case for case in cases if case.name not in self.background.started])
        return [self._wait(case) for case in cases]

    def _all_for_this_process(self, first: pytest.Item) -> list[Case]:
        """The selected built-in cases that it will be asked for and has not started, drills aside."""
        shard, started = self._shards.of(first.nodeid), self.background.started
        items = (item for item in first.session.items if isinstance(item, CaseItem))
        cases = (item.stash[CASE] for item in items if self._shards.of(item.nodeid) == shard)
        return [case for case in cases if case.invariant.kind != "drill" and case.name not in started]

    def _wait(self, case: Case) -> Result:
        background, since = self.background, time.monotonic()
        try:
            while not (result := background.wait(case.name, _POLL)):
                if time.monotonic() - since > _QUIET:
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
