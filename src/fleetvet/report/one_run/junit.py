"""A run as JUnit XML, in the xunit2 form that GitLab, GitHub's reporters and Jenkins read."""

import socket
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from fleetvet.common.scrub import printable
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import NOT_OBSERVED, Status
from fleetvet.report.one_run.causes import Roots
from fleetvet.report.result import NOT_REACHED, Run

_ENDINGS = {
    Status.VIOLATED: "failure",
    Status.UNKNOWN: "error",
    Status.SKIPPED: "skipped",
    Status.WAIVED: "skipped",
}
_SKIP_TYPES = {Status.SKIPPED: "pytest.skip", Status.WAIVED: "pytest.xfail"}  # as pytest writes them


class Entry(NamedTuple):
    """One `testcase`. The first line of its text is its message."""

    group: str
    name: str
    status: Status
    text: str
    reason: str = ""
    seconds: float = 0.0


def render(run: Run, others: Sequence[Entry], suite_name: str, prefix: str) -> bytes:
    """`others` is what pytest reported outside the cases, such as a file of checks that cannot be imported."""
    roots = Roots(run)
    entries = [*(_of_case(result, roots) for result in run.results), *others]
    entries += _of_early_end(run, entries)
    endings = [_ENDINGS.get(entry.status) for entry in entries]
    root = ElementTree.Element("testsuites", name="pytest tests")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=suite_name,
        errors=str(endings.count("error")),
        failures=str(endings.count("failure")),
        skipped=str(endings.count("skipped")),
        tests=str(len(entries)),
        time=f"{(run.finished - run.started).total_seconds():.3f}",
        timestamp=run.started.isoformat(),
        hostname=socket.gethostname(),
    )
    for entry in entries:
        suite.append(_testcase(entry, prefix))
    xml: bytes = ElementTree.tostring(root, "utf-8")
    return b'<?xml version="1.0" encoding="utf-8"?>' + xml


def _of_case(result: Result, roots: Roots) -> Entry:
    text = result.text()
    if result.status.is_red and (root := roots.cause_of(result)):
        text = f"Caused by {root.case} ({root.reason}). {text}"
    return Entry(result.group, result.case, result.status, text, result.reason, result.duration)


def _of_early_end(run: Run, entries: Sequence[Entry]) -> Iterator[Entry]:
    """Without this, the file of a run that ended early would not say that cases are missing, and could be all green."""
    is_red = any(entry.status.is_red for entry in entries)
    left = [gap.what for gap in run.not_checked if gap.why == NOT_REACHED]
    if run.exit_code == 0 or (is_red and not left and not run.interrupted):
        return
    ending = "it was interrupted" if run.interrupted else f"it ended with exit code {run.exit_code}"
    if left or not run.results:
        ending += f" before {len(left) or 'any'} cases were reported"
    text = "\n".join([f"run: {NOT_OBSERVED.code}: {ending}", *left])
    yield Entry("fleetvet", "run", Status.UNKNOWN, text, NOT_OBSERVED.code)


def _testcase(entry: Entry, prefix: str) -> ElementTree.Element:
    group = f"{prefix}.{entry.group}" if prefix else entry.group
    case = ElementTree.Element(
        "testcase", classname=printable(group), name=printable(entry.name), time=f"{entry.seconds:.3f}"
    )
    lines = [printable(line) for line in entry.text.split("\n")]
    if tag := _ENDINGS.get(entry.status):
        kind = _SKIP_TYPES.get(entry.status, entry.reason)
        ElementTree.SubElement(case, tag, type=printable(kind), message=lines[0]).text = "\n".join(lines)
    else:
        ElementTree.SubElement(case, "system-out").text = "\n".join(lines)
    return case
