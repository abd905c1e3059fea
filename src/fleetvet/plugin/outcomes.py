"""Verdicts as pytest's outcomes, and the outcomes of a team's checks as verdicts."""

import warnings
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import msgspec
import pytest

from fleetvet.engine import judging
from fleetvet.engine.invariant import Case
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import CRASHED, STOPS, Status, Verdict, holds, inapplicable, verdict_of, worst
from fleetvet.plugin.collection import ASSERTION_FAILED
from fleetvet.plugin.deadlines import Overdue
from fleetvet.plugin.items import CASE, RESULT, CaseItem
from fleetvet.plugin.own_invariants import VERDICT
from fleetvet.plugin.probes import Probes

SKIPPED = inapplicable("skipped", "The check skipped itself, or is marked to be skipped.")
_FIRST_RED = pytest.StashKey[Result]()


class Outcomes:
    def __init__(self, config: pytest.Config, probes: Probes) -> None:
        self._probes, self._runner, self._scrub = probes, probes.runner, probes.runner.network.scrub
        self._is_worker = hasattr(config, "workerinput")

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # before pytest-asyncio wraps the test
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        if isinstance(item, pytest.Function) and CASE in item.stash:
            from fleetvet.plugin.guards import guarded  # most runs have no checks of a team's

            item.obj = guarded(item.obj, self._probes.calls.requiring_await)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        warning_message.message = self._scrub.lines(str(warning_message.message))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not (case := item.stash.get(CASE, None)):
            return report
        result = self._final(item, case, call, report)
        report.sections = [(title, self._scrub.lines(text)) for title, text in report.sections]
        report.user_properties = [(name, self._scrub(str(value))) for name, value in report.user_properties]
        if result:
            if result.status is Status.VIOLATED and hasattr(report, "wasxfail"):
                result = msgspec.structs.replace(result, status=Status.WAIVED, waiver="marked xfail")
            if call.when == "call":  # each subtest is such a call, before the test's own
                first = item.stash.get(_FIRST_RED, None)
                result = first if first and not result.status.is_red else result
                if result.status.is_red:
                    item.stash.setdefault(_FIRST_RED, result)
            self._express(result, item, report)
        elif isinstance(item, CaseItem):
            report.duration = 0.0  # the wait is not the probe's time
        return report

    def _final(
        self, item: pytest.Item, case: Case, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> Result | None:
        """The case's result, in the phase that ends it."""
        if (judged := item.stash.get(RESULT, None)) and call.when != "teardown":
            if call.when == "setup":
                return None if judged.status in (Status.HOLDS, Status.VIOLATED) else judged
            if judged.status is Status.VIOLATED or report.passed:
                return judged
        if report.passed and call.when != "call":
            return None
        verdict = item.stash.get(VERDICT, None) if report.passed else None
        try:
            verdict = verdict or self._verdict(case, call, report)
            if call.when == "call":
                verdict = worst([verdict, *self._probes.calls.missed, holds("", *_printed(report))])
            return self._runner.conclude(case, verdict, call.duration)
        except Exception as error:  # a team's verdict may hold any value
            why = f"test_{case.invariant.name} gave a verdict that cannot be shown: {type(error).__name__}: {error}"
            return self._runner.conclude(case, CRASHED(why), call.duration)

    def _verdict(self, case: Case, call: pytest.CallInfo[None], report: pytest.TestReport) -> Verdict:
        name = f"test_{case.invariant.name}"
        if not call.excinfo:
            return holds(f"{name} passed") if report.passed else ASSERTION_FAILED(str(report.longrepr))
        error = call.excinfo.value
        if isinstance(error, STOPS):
            return verdict_of(error)
        if isinstance(error, pytest.skip.Exception):
            return SKIPPED(str(error))
        if isinstance(error, pytest.FixtureLookupError):
            return CRASHED(f"{name} asks for the fixture `{error.argname}`, which does not exist")
        if isinstance(error, Overdue):
            return judging.overdue(name, self._runner.deadlines.get(case.name, call.duration))
        if call.when != "call" or not isinstance(error, AssertionError | pytest.fail.Exception):
            return judging.crashed(name, error)
        first, *rest = str(error).splitlines() or ["an assertion failed"]
        source = case.invariant.check.__code__.co_filename
        places = [
            f"{source}:{e.lineno + 1}: {str(e.statement).strip()}"
            for e in call.excinfo.traceback
            if str(e.path) == source
        ]
        return replace(ASSERTION_FAILED(first), evidence=(*places[-1:], *filter(str.strip, rest)))

    def _express(self, result: Result, item: pytest.Item, report: pytest.TestReport) -> None:
        """Could-not-tell is a failure in set-up, which pytest counts as an error."""
        vars(report).pop("wasxfail", None)
        report.duration = result.duration
        if result.status.is_red:
            report.outcome, report.longrepr = "failed", result.text()
            if result.status is Status.UNKNOWN and report.when == "call":
                report.when = "setup"
        elif result.status is Status.SKIPPED:
            report.outcome, report.longrepr = "skipped", (str(item.path), 1, f"Skipped: {result.headline}")
        else:
            report.sections.append((f"Captured stdout {report.when}", result.text()))  # which -rP shows
            report.outcome, report.longrepr = "passed", None
            if result.status is Status.WAIVED:
                report.outcome, report.wasxfail = "skipped", result.headline
        vars(report)["fleetvet"] = msgspec.json.encode(result).decode() if self._is_worker else result


def _printed(report: pytest.TestReport) -> list[str]:
    """What a team's check printed or recorded, as evidence."""
    lines = [f"printed: {line}" for line in report.capstdout.splitlines()]
    return [*(f"{name}: {value}" for name, value in report.user_properties), *lines]
