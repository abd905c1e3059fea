"""The end of a run: the summary, the saved run and the metrics."""

import datetime
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import pytest

from fleetvet import __version__
from fleetvet.common.scrub import printable
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.plugin import sharding
from fleetvet.plugin.probes import Probes
from fleetvet.registry import Registry
from fleetvet.report import gaps
from fleetvet.report.result import Run, save, write_atomically


class Record:
    """Builds the run's record from pytest's own reports, wherever they were made."""

    def __init__(self, config: pytest.Config, probes: Probes) -> None:
        self._config, self._probes = config, probes
        self._started = datetime.datetime.now(datetime.UTC)
        self._selected: dict[str, str] = {}  # each case's node id
        self._reported: set[str] = set()
        self._results: dict[str, Result] = {}
        self._turns, self._is_interrupted = 0, False
        self._run: Run | None = None
        self._is_dry = config.option.collectonly or config.option.setuponly
        if not self._is_dry:
            _check_outputs(config, probes.registry)

    def pytest_sessionstart(self) -> None:
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.showfspath = terminal.verbosity > 0
            if self._config.option.reportchars == "fE":  # the default, which the root causes replace
                terminal.reportchars = ""

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = {item.name: item.nodeid for item in session.items}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._selected = {node_id.rpartition("::")[2]: node_id for node_id in ids}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        return sharding.scheduler(config, log, self._probes.concurrency)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._turns += getattr(node, "workeroutput", {}).pop("turns", 0)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reported.add(report.nodeid)
        if encoded := getattr(report, "fleetvet", None):
            result = msgspec.json.decode(encoded, type=Result)
            self._results[result.case] = result

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._is_interrupted = excinfo.type is KeyboardInterrupt

    @pytest.hookimpl(tryfirst=True)  # before the JUnit file is written
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_dry:
            return
        registry, results = self._probes.registry, self._results
        if self._is_interrupted:
            results |= self._probes.finished()
            self._report_unreached()
        self._run = Run(
            fleetvet=__version__,
            registry=printable(registry.path),
            started=self._started,
            finished=datetime.datetime.now(datetime.UTC),
            exit_code=int(session.exitstatus),
            interrupted=self._is_interrupted,
            turns=self._turns + self._probes.settings.turn_counter.spent,
            results=tuple(results[name] for name in self._selected if name in results),
            not_checked=tuple(gaps.not_checked(registry, self._selected, results)),
        )
        try:
            self._write(self._run)
        except OSError as error:
            print(f"\nERROR: cannot write the run's outputs: {error}", file=sys.stderr)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def _report_unreached(self) -> None:
        """Without these, the JUnit file of an interrupted run would hold only the passes that came first."""
        left = {name: node_id for name, node_id in self._selected.items() if node_id not in self._reported}
        if not self._selected:  # it was interrupted before the cases were collected
            left = {"run": "fleetvet::run"}
        texts = {name: r.text() for name, r in self._results.items() if name in left and r.status.is_red}
        for name in [name for name in left if name not in texts][:1]:
            count = len(left) - len(texts) if self._selected else "any"
            texts[name] = f"run: not_observed: it was interrupted before {count} cases were reported"
        for name, text in texts.items():
            is_violated = name in self._results and self._results[name].status is Status.VIOLATED
            place = (left[name].partition("::")[0], None, name)
            report = pytest.TestReport(
                left[name], place, {}, "failed", text, "call" if is_violated else "setup"
            )
            self._config.hook.pytest_runtest_logreport(report=report)

    def _write(self, run: Run) -> None:
        if path := self._config.option.save:
            save(run, path)
        if path := self._config.option.prometheus:
            from fleetvet.report.metrics import textfile

            write_atomically(path, textfile(run))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._run and self._run.results:
            from fleetvet.report.terminal import summary

            terminalreporter.section("fleetvet")
            width = shutil.get_terminal_size().columns
            terminalreporter.write_line(summary(self._run, width, terminalreporter.hasmarkup))


def _check_outputs(config: pytest.Config, registry: Registry) -> None:
    """Before any turn is spent."""
    taken = {os.path.realpath(registry.path): "the registry"}
    junit = config.option.xmlpath and os.path.expanduser(os.path.expandvars(config.option.xmlpath))
    for path in map(Path, filter(None, (config.option.save, config.option.prometheus, junit))):
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() or not os.access(
            path if path.exists() and not path.is_file() else path.parent, os.W_OK
        ):
            raise pytest.UsageError(f"cannot write {path}")
        if other := taken.get(os.path.realpath(path)):
            raise pytest.UsageError(f"{path} is {other}, and will not be overwritten")
        taken[os.path.realpath(path)] = "another output"
