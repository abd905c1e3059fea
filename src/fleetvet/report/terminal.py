"""The summary that ends a run. It reads the same without colour."""

import io

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report.grid import LEGEND, WORDS, Grid, layout
from fleetvet.report.result import Run

MAX_ROWS = 30  # of a grid, and of root causes
_STYLES = {Status.HOLDS: "green", Status.VIOLATED: "bold red", Status.UNKNOWN: "yellow"}


def summary(run: Run, width: int, colour: bool) -> str:
    output = io.StringIO()
    console = Console(
        file=output, width=width, force_terminal=colour, markup=False, emoji=False, highlight=False
    )
    grids, others = layout(run.results)
    for grid in grids:
        _grid(console, grid)
    if others:
        table = _table(2)
        for label, results in others.items():
            table.add_row(label, _line(results))
        console.print(table, "")
    console.print(LEGEND, style="dim")
    if roots := run.root_causes():
        table = _table(2)
        for root, blocked in roots[:MAX_ROWS]:
            finding = root.finding if len(root.finding) <= 200 else root.finding[:200] + "..."
            notes = [f"blocks {len(blocked)} more" if blocked else "", root.waiver]
            table.add_row(
                _word(root), " ".join([root.case, finding, *(f"({note})" for note in notes if note)])
            )
        if len(roots) > MAX_ROWS:
            table.add_row("", f"and {len(roots) - MAX_ROWS} more, printed above")
        console.print("\nRoot causes", table)
    stopped = " The run was interrupted." if run.interrupted else ""
    console.print(f"\nCases: {run.tally()}. Turns spent: {run.turns}.{stopped}")
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def _table(columns: int) -> Table:
    return Table.grid(*(Column(overflow="fold") for _ in range(columns)), padding=(0, 2))


def _word(result: Result | None) -> Text:
    return Text(WORDS[result.status], _STYLES.get(result.status, "dim")) if result else Text()


def _grid(console: Console, grid: Grid) -> None:
    rows = list(grid.rows.items())
    if len(rows) > MAX_ROWS:
        rows = [
            (target, cells)
            for target, cells in rows
            if any(cell.reason and cell.status is not Status.SKIPPED for cell in cells.values())
        ]
    headers = (Column(label, no_wrap=True, min_width=4) for label in grid.columns)
    table = Table(Column(overflow="fold"), *headers, box=None, pad_edge=False, padding=(0, 1, 0, 0))
    for target, cells in rows[:MAX_ROWS]:
        table.add_row(target + " ", *(_word(cells.get(label)) for label in grid.columns))
    console.print(table)
    if len(rows) > MAX_ROWS:
        console.print(f"and {len(rows) - MAX_ROWS} more targets with open items")
    if len(rows) < len(grid.rows):
        console.print(f"{len(grid.rows) - len(rows)} targets with no open item are not shown")
    console.print()


def _line(results: list[Result]) -> Text:
    """A few results by name; of many, those that hold are only counted."""
    named = results if len(results) <= 3 else [r for r in results if r.status is not Status.HOLDS][:MAX_ROWS]
    parts = [Text.assemble(_word(result), f" {result.target}") for result in named]
    held = sum(result.status is Status.HOLDS for result in results)
    if len(results) > 3:
        parts.append(Text(f"{held} of {len(results)} ok"))
    return Text(", ").join(parts)
