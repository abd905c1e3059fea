"""The summary that ends a run: the grid, then one work order for each root cause. It reads the same without colour."""

import re
import textwrap
from collections.abc import Callable, Iterator

from fleetvet.common.scrub import printable
from fleetvet.common.text import shortened
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report.one_run.causes import RootCause, root_causes
from fleetvet.report.one_run.gaps import unproven_calls
from fleetvet.report.one_run.grid import Grid, layout, word_for, worst
from fleetvet.report.one_run.targets import Targets
from fleetvet.report.result import Run
from fleetvet.report.words import LEGEND, MISSED, WORDS, counted, listed

MAX_ROWS = 30  # of a grid
MAX_FINDINGS = 8  # of the further cases of one root cause; the rest are only named
MAX_NAMES = 100
MAX_QUOTED = 350  # characters of a finding, without -v
_BRIEF = (
    "at fault",
    "cause",
    "expected",
    "observed",
    "also",
    "hop",
    "earlier",
    "hint",
    "rerun",
)  # the rows without -v
_COLOURS = {Status.HOLDS: "32", Status.VIOLATED: "1;31", Status.UNKNOWN: "33"}
_VERBATIM = ("evidence", "rerun")  # they are copied and searched, so only the terminal itself wraps them
_COMMAND = re.compile(
    r"^(\s*:)(?=:)"
)  # GitHub's runner obeys a line that starts with `::`, even an indented one

Paint = Callable[[Status, str], str]


def summary(run: Run, width: int, colour: bool, *, verbose: bool = False) -> str:
    def paint(status: Status, text: str) -> str:
        return f"\x1b[{_COLOURS.get(status, '2')}m{text}\x1b[0m" if colour else text

    grids, others = layout(run)
    lines = [line for grid in grids for line in _grid(grid, width, paint)]
    if others:
        lines += [*_others(others, width), ""]
    lines += fold("", LEGEND, width)
    if missed := [result for result in run.results if result.misses and result.status is Status.HOLDS]:
        lines += ["", "Misses", *_misses(missed, width)]
    causes = root_causes(run)
    if causes:
        lines += ["", "Root causes"]
    for cause in causes:
        lines += [*_work_order(cause, width, paint, verbose), ""]
    if not causes:
        lines.append("")
    elif not verbose and any(cause.first.status.is_red for cause in causes):
        lines += fold("", "The evidence is in JUnit and the pack, and -v prints it.", width)
    if unproven := unproven_calls(run.needs, run.results):
        calls = [f"{caller} -> {callee}" for caller, callees in unproven.items() for callee in callees]
        lines += fold("", f"Declared calls that no `via` proved: {listed(calls, MAX_FINDINGS)}.", width)
    if affected := Targets(run).affected():
        red = sum(cause.first.status.is_red for cause in causes)
        lines += fold("", f"Affected: {affected}, by {counted(red, 'root cause')}.", width)
    stopped = " The run was interrupted." if run.interrupted else ""
    lines += [*fold("", f"Cases: {run.tally()}.", width)]
    spent = f"Turns spent: {run.turns}.{stopped}"
    lines[-1] += f" {spent}" if len(lines[-1]) + len(spent) < width else f"\n{spent}"
    return "\n".join(lines)


def fold(head: str, text: str, width: int) -> list[str]:
    """The text beside its head, in lines that fit. No line can be taken for a command of a CI runner."""
    head, text = printable(head), printable(text)
    room = max(width - len(head), 30)
    parts = [text] if len(text) <= room else textwrap.wrap(text, room, break_on_hyphens=False)
    lines = (f"{' ' * len(head) if n else head}{part}".rstrip() for n, part in enumerate(parts))
    return [_COMMAND.sub(r"\1\\", line) for line in lines]


def _work_order(cause: RootCause, width: int, paint: Paint, verbose: bool) -> Iterator[str]:
    first = cause.first
    notes = "".join(f" ({note})" for note in (cause.reach, first.waiver) if note)
    word = WORDS[first.status]
    top, *more = fold(f"{word:<6}", f"{cause.title} {first.reason}{notes}", width)
    yield paint(first.status, word) + top[len(word) :]
    yield from more
    own = first.details() if first.status.is_red else [("observed", first.seen)]
    rows = [("first", first.case)] if cause.cases[1:] else []
    if verbose:
        rows += (row for row in own if row[0] != "at risk")
    else:
        rows += (_brief(name, text) for name, text in own if name in _BRIEF)
    rows += _further_cases(cause)
    rows += (("fails", f"{r.case} {r.reason}: {shortened(r.seen, 200)}") for r in cause.fails[:MAX_FINDINGS])
    if unshown := cause.fails[MAX_FINDINGS:]:
        rows.append(("fails", f"{counted(len(unshown), 'more case')}, of {_names(unshown)}"))
    if cause.at_risk:
        rows.append(("at risk", f"{listed(cause.at_risk, MAX_NAMES)}: still answering, but in need of it"))
    for name, text in rows:
        head = f"  {name + ':':<9} "
        yield from [head + printable(text)] if name in _VERBATIM else fold(head, text, width)


def _brief(name: str, text: str) -> tuple[str, str]:
    """A long finding quotes a reply. Its end is kept, since the count of misses stands there."""
    if name in ("observed", "also", "hop") and len(text) > MAX_QUOTED:
        text = shortened(text, MAX_QUOTED - 60) + text[-60:]
    return name, text


def _misses(results: list[Result], width: int) -> Iterator[str]:
    """Of cases that still hold."""
    for result in results[:MAX_FINDINGS]:
        first, count = result.misses[0], f"missed {len(result.misses)} of {result.tries}"
        yield from fold(
            f"{MISSED:<6}", f"{result.case} {count}: {first.reason}: {shortened(first.seen, 200)}", width
        )
    if unshown := results[MAX_FINDINGS:]:
        yield from fold(
            f"{MISSED:<6}", f"and {counted(len(unshown), 'more case')}, of {_names(unshown)}", width
        )


def _further_cases(cause: RootCause) -> Iterator[tuple[str, str]]:
    """Only those that saw what the first one saw are said to be the same."""
    (first, *same), *others = cause.variants
    if same:
        yield "same", _names(same)
    hints = {first.hint}
    for result, *alike in others[:MAX_FINDINGS]:
        yield "also", f"{listed([each.case for each in (result, *alike)], 3)} {shortened(result.seen, 200)}"
        if result.hint not in hints:
            hints.add(result.hint)
            yield "hint", result.hint
    if unshown := [result for variant in others[MAX_FINDINGS:] for result in variant]:
        yield "also", f"with other findings: {_names(unshown)}"


def _names(results: list[Result]) -> str:
    return listed(list(dict.fromkeys(result.target for result in results)), MAX_NAMES)


def _grid(grid: Grid, width: int, paint: Paint) -> Iterator[str]:
    rows = [row for row in grid.rows if row.is_open or len(grid.rows) <= MAX_ROWS]
    shown = {printable(row.target): row for row in rows[:MAX_ROWS]}
    margin = max(map(len, shown), default=0) + 1
    for columns in _bands(grid, width - margin) if shown else ():
        yield " " * margin + "".join(f" {label}" for label in columns.values()).rstrip()
        for target, row in shown.items():
            line = target.ljust(margin)
            for invariant, label in columns.items():
                results = row.cells.get(invariant)
                status, word = (worst(results).status, word_for(results)) if results else (None, "")
                line += f" {paint(status, word) if status else ''}{' ' * (len(label) - len(word))}"
            if columns.keys() & row.cells.keys():
                yield line.rstrip()
    if len(rows) > MAX_ROWS:
        yield f"and {len(rows) - MAX_ROWS} more targets with open items"
    if len(rows) < len(grid.rows):
        yield f"{len(grid.rows) - len(rows)} targets with no open item are not shown"
    yield ""


def _bands(grid: Grid, room: int) -> Iterator[dict[str, str]]:
    """The columns with their padded labels, as many at a time as fit."""
    band: dict[str, str] = {}
    for invariant, label in grid.columns.items():
        padded = printable(label).ljust(4)
        if band and sum(len(each) + 1 for each in (*band.values(), padded)) > room:
            yield band
            band = {}
        band[invariant] = padded
    yield band


def _others(others: dict[str, list[Result]], width: int) -> Iterator[str]:
    """A few results by name; of many, those that hold are only counted."""
    margin = max(len(results[0].label) for results in others.values()) + 2
    for results in others.values():
        named = [r for r in results if len(results) <= 3 or r.status is not Status.HOLDS]
        parts = [listed([f"{WORDS[r.status]} {r.target}" for r in named], MAX_ROWS)] if named else []
        if len(results) > 3:
            parts.append(f"{len(results) - len(named)} of {len(results)} ok")
        yield from fold(results[0].label.ljust(margin), ", ".join(parts), width)
