"""The end of a run: the summary, the saved run and the metrics."""

import datetime
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import pytest

from fleetvet import __version__
from fleetvet.plugin import sharding
from fleetvet.plugin.probes import Probes
from fleetvet.registry import Registry
from fleetvet.report import gaps
from fleetvet.report.result import Result, Run, save, write_atomically
from fleetvet.report.scrub import printable


class Record:
    """Builds the run's record from pytest's own reports, wherever they were made."""

    def __init__(self, config: pytest.Config, probes: Probes) -> None:
        self._config, self._probes = config, probes
        self._started = datetime.datetime.now(datetime.UTC)
        self._selected: dict[str, None] = {}
        self._results: dict[str, Result] = {}
        self._turns, self._is_interrupted = 0, False
        self._run: Run | None = None
        self._is_dry = config.option.collectonly or config.option.setuponly
        for path in filter(None, () if self._is_dry else (config.option.save, config.option.prometheus)):
            _check_writable(path, probes.registry)

    def pytest_sessionstart(self) -> None:
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.showfspath = terminal.verbosity > 0
            if self._config.option.reportchars == "fE":  # the default, which the root causes replace
                terminal.reportchars = ""

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = {item.name: None for item in session.items}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._selected = {node_id.rpartition("::")[2]: None for node_id in ids}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        return sharding.scheduler(config, log, self._probes.concurrency)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._turns += getattr(node, "workeroutput", {}).pop("turns", 0)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if encoded := getattr(report, "fleetvet", None):
            result = msgspec.json.decode(encoded, type=Result)
            self._results[result.case] = result

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._is_interrupted = excinfo.type is KeyboardInterrupt

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if self._is_dry:
            return
        registry, option = self._probes.registry, self._config.option
        results = self._results | (self._probes.finished() if self._is_interrupted else {})
        self._run = Run(
            fleetvet=__version__,
            registry=printable(registry.path),
            started=self._started,
            finished=datetime.datetime.now(datetime.UTC),
            exit_code=int(exitstatus),
            interrupted=self._is_interrupted,
            turns=self._turns + self._probes.settings.ledger.spent,
            results=tuple(results[name] for name in self._selected if name in results),
            not_checked=tuple(gaps.not_checked(registry, self._selected, results)) if option.save else (),
        )
        if option.save:
            save(self._run, option.save)
        if option.prometheus:
            from fleetvet.report.metrics import textfile

            write_atomically(option.prometheus, textfile(self._run))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._run and self._run.results:
            from fleetvet.report.terminal import summary

            terminalreporter.section("fleetvet")
            width = shutil.get_terminal_size().columns
            terminalreporter.write_line(summary(self._run, width, terminalreporter.hasmarkup))


def _check_writable(path: Path, registry: Registry) -> None:
    """Before any turn is spent."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise pytest.UsageError(f"cannot write {path}")
    if path.exists() and path.samefile(registry.path):
        raise pytest.UsageError(f"{path} is the registry, and will not be overwritten")
