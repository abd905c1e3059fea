"""--wait: before the first case, the run waits until the selected targets are ready."""

from collections.abc import Generator
from typing import Any

import pytest

from fleetvet.common.errors import InputError
from fleetvet.common.text import span
from fleetvet.plugin import selection
from fleetvet.plugin.interrupts import Interrupts
from fleetvet.plugin.items import CASE
from fleetvet.plugin.probes import Probes
from fleetvet.plugin.progress import Progress
from fleetvet.registry.values import Timeout
from fleetvet.targets import readiness

_NAMED = 10  # of the targets that are not ready


class Waiting:
    def __init__(self, config: pytest.Config, probes: Probes, interrupts: Interrupts) -> None:
        try:
            self._limit = Timeout.parse(config.option.wait)
        except ValueError as error:
            raise InputError(f"--wait={config.option.wait}: {error}") from None
        self._probes, self._interrupts, self._progress = probes, interrupts, Progress(config)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        cases = [item.stash[CASE] for item in session.items if CASE in item.stash]
        ids = {id for case in cases for id in selection.concerned(case, self._probes.registry)}
        if ids and not session.testsfailed:
            with self._interrupts.allowed():
                self._wait(sorted(ids))
        return (yield)

    def _wait(self, ids: list[str]) -> None:
        runner = self._probes.runner
        named = ", ".join(ids) if len(ids) <= _NAMED else f"{len(ids)} targets"
        self._progress.say(f"Waiting up to {span(self._limit)} for {named}")
        late = self._probes.background.submit(readiness.wait(runner.new_fleet, ids, self._limit)).result()
        for id, why in list(late.items())[:_NAMED]:
            self._progress.say(runner.network.scrub(f"{id} is not ready after {span(self._limit)}: {why}"))
        if len(late) > _NAMED:
            self._progress.say(f"{len(late) - _NAMED} more are not ready")
