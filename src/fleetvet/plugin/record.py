"""The end of a run: its outputs and its summary."""

import datetime
import shutil
import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import pytest

from fleetvet import __version__
from fleetvet.common.scrub import printable
from fleetvet.engine import catalog
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import CRASHED, Status
from fleetvet.plugin import EXIT_CODE, JUNIT, sharding
from fleetvet.plugin.collection import Collection
from fleetvet.plugin.items import CASE
from fleetvet.plugin.probes import Probes
from fleetvet.report import outputs
from fleetvet.report.many_runs import fleets
from fleetvet.report.masking import masked, public_names
from fleetvet.report.one_run import explain, gaps, junit, needs
from fleetvet.report.result import NOT_LOADED, SKIPPED_FILE, Gap, Run, encode


class Record:
    """Builds the run's record from pytest's own reports, wherever they were made."""

    def __init__(
        self, config: pytest.Config, collection: Collection, probes: Probes, *, is_dry: bool
    ) -> None:
        self._config, self._collection, self._probes, self._is_dry = config, collection, probes, is_dry
        self._started = datetime.datetime.now(datetime.UTC)
        self._selected: dict[str, str] = {}  # each case's node id
        self._results: dict[str, Result] = {}
        self._failures: dict[str, pytest.TestReport] = {}
        self._unselected: list[Result] = []  # what was checked only to find the cause of a failure
        self._own_cases: list[str] = []
        self._uncollected: dict[str, str] = {}  # each file of checks that gave no case, and why
        self._others: dict[str, junit.Entry] = {}  # what pytest reported outside the cases, by node id
        self._turns, self._is_interrupted = 0, False
        self._was_cut_short = False  # by a signal, by pytest or by `pytest.exit`
        self._run: Run | None = None
        self._written: list[Path] = []
        self._terminal = config.pluginmanager.get_plugin("terminalreporter")
        if self._terminal:
            self._terminal.showfspath = self._terminal.verbosity > 0

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        node_ids = {item.name: item.nodeid for item in session.items if CASE in item.stash}
        self._selected = {name: node_ids[name] for name in self._collection.cases if name in node_ids}
        self._own_cases = self._collection.own_names

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._selected = {sharding.case_name(node_id): node_id for node_id in ids}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        return sharding.scheduler(config, log, self._probes.registry, self._probes.concurrency)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        self._turns += output.pop("turns", 0)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._note_other(report, Status.UNKNOWN)
            self._uncollected[printable(report.nodeid)] = NOT_LOADED if report.failed else SKIPPED_FILE

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (result := getattr(report, "fleetvet", None)):
            is_case = sharding.case_name(report.nodeid) in self._selected
            if report.failed or (not is_case and (report.when == "call" or report.skipped)):
                self._note_other(report, Status.VIOLATED if report.when == "call" else Status.UNKNOWN)
            return
        result = msgspec.json.decode(result, type=Result) if isinstance(result, str) else result
        self._results[result.case] = result
        if report.failed:
            self._failures[result.case] = report

    def _note_other(self, report: pytest.TestReport | pytest.CollectReport, if_failed: Status) -> None:
        """Such as a file of checks that cannot be imported, or a worker that crashed."""
        status = if_failed if report.failed else Status.SKIPPED if report.skipped else Status.HOLDS
        scrub, name = self._probes.runner.network.scrub, printable(report.nodeid)
        reason = CRASHED.code if status is Status.UNKNOWN else report.outcome
        last = report.longreprtext.strip().rpartition("\n")[2]
        text = scrub.lines(f"{name}: {reason}: {last}\n{report.longreprtext}")
        self._others[name] = junit.Entry("pytest", scrub(name), status, text, reason)

    @property
    def _has_other_failures(self) -> bool:
        return any(entry.status.is_red for entry in self._others.values())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        try:
            outcome = yield
        except session.Failed:  # as under -x
            self._look_for_causes(session)
            raise
        self._look_for_causes(session)
        return outcome

    def _look_for_causes(self, session: pytest.Session) -> None:
        """The cases of what a failed turn needs may have been left out, as by `-k`."""
        if not self._failures:
            return
        cases = explain.unselected_cases(self._so_far(session), self._probes.registry)
        if "not host" in self._config.option.markexpr:
            cases = [case for case in cases if case.invariant.kind != "host"]
        self._unselected = self._probes.judge(cases) if cases else []

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._was_cut_short, self._is_interrupted = True, excinfo.type is KeyboardInterrupt

    @pytest.hookimpl(wrapper=True)  # before any hook of a team's can raise, or change the exit code
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, Any]:
        if not self._is_dry:
            self._finish(session)
        return (yield)

    def _exit_code(self, of_pytest: int) -> int:
        """From the results. `pytest.exit(returncode=...)` in a check or a fixture can make pytest say anything."""
        codes = pytest.ExitCode
        if of_pytest in (codes.INTERRUPTED, codes.INTERNAL_ERROR, codes.USAGE_ERROR):
            return of_pytest
        if of_pytest == codes.TESTS_FAILED and not self._was_cut_short:  # as under -x
            return of_pytest
        if not self._selected:
            return codes.INTERRUPTED if self._was_cut_short else codes.NO_TESTS_COLLECTED
        if self._selected.keys() - self._results.keys():
            return codes.INTERRUPTED
        if self._has_other_failures or any(result.status.is_red for result in self._results.values()):
            return codes.TESTS_FAILED
        return codes.INTERRUPTED if of_pytest else codes.OK

    def _finish(self, session: pytest.Session) -> None:
        session.exitstatus = self._exit_code(session.exitstatus)
        if self._is_interrupted:  # these were judged, and pytest had not yet come to them
            self._results = self._probes.finished | self._results
        run, scrub = explain.explain(self._so_far(session)), self._probes.runner.network.scrub
        if self._config.option.save:  # only a saved run lists these, and it takes importing every invariant
            unasked = gaps.not_asked_for(self._probes.registry)
            run = msgspec.structs.replace(run, not_checked=(*run.not_checked, *unasked))
            scrub.make_public(public_names(self._probes.registry, catalog.catalog()))
        for result in run.results:
            if result.because and result.case in self._failures:
                self._failures[result.case].longrepr = result.text()
        self._run = masked(run, scrub.mask)
        session.exitstatus = self._config.stash[EXIT_CODE] = self._write(self._run)
        if self._terminal and not self._has_other_failures:  # the root causes replace a section for each case
            if self._config.option.tbstyle == "auto":
                self._config.option.tbstyle = "no"
            if self._config.option.reportchars == "fE":
                self._terminal.reportchars = ""

    def _so_far(self, session: pytest.Session) -> Run:
        registry, results = self._probes.registry, self._results
        return Run(
            fleetvet=__version__,
            registry=printable(registry.path),
            started=self._started,
            finished=datetime.datetime.now(datetime.UTC),
            exit_code=int(session.exitstatus),
            interrupted=self._is_interrupted,
            turns=self._turns + self._probes.runner.turn_counter.spent,
            results=tuple(results[name] for name in self._selected if name in results),
            not_checked=(
                *(Gap(*each) for each in self._uncollected.items()),
                *gaps.not_checked(registry, self._own_cases, self._selected, results),
            ),
            needs=needs.declared(registry),
            unselected_causes=tuple(self._unselected),
            fleet=fleets.declared(registry),
            only=tuple(self._config.option.only),
        )

    def _junit(self, run: Run) -> bytes:
        name, prefix = self._config.getini("junit_suite_name"), self._config.option.junitprefix
        return junit.render(run, list(self._others.values()), name, prefix)

    def _write(self, run: Run) -> int:
        """The metrics come last, so that they show no success if another output failed. Gives the exit code."""
        option, files = self._config.option, list[tuple[Path, Callable[[Run], bytes]]]()
        if xml := self._config.stash[JUNIT]:
            files.append((Path(outputs.expand(xml)).absolute(), self._junit))
        if save := option.save and outputs.expand(option.save):
            files.append((Path(save), encode))
        if option.prometheus:
            from fleetvet.report.one_run.metrics import textfile

            files.append((Path(outputs.expand(option.prometheus)), textfile))
        problems = []
        for path, render in files:
            try:
                if render is encode and outputs.is_folder(save):
                    path = outputs.publish_dated(path, run.started.timestamp(), render(run))
                else:
                    outputs.publish(path, render(run))
                self._written.append(path)
            except OSError as error:
                problems.append(f"{path}: {error.strerror}")
                run = msgspec.structs.replace(run, exit_code=int(pytest.ExitCode.USAGE_ERROR))
        with suppress(OSError):
            sys.stderr.write(f"\nERROR: cannot write {printable('; '.join(problems))}\n" if problems else "")
        return run.exit_code

    @pytest.hookimpl(wrapper=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None, Any, Any]:
        yield
        if self._run and self._run.results:
            from fleetvet.report.one_run.terminal import summary

            terminalreporter.section("fleetvet")
            width = shutil.get_terminal_size().columns
            colour, verbose = terminalreporter.hasmarkup, terminalreporter.verbosity > 0
            terminalreporter.write_line(summary(self._run, width, colour, verbose=verbose))
        for path in self._written:
            terminalreporter.write_line(printable(f"Wrote {path}"))
