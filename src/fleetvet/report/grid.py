"""Results laid out as targets by invariants."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status

WORDS = {
    Status.HOLDS: "ok",
    Status.VIOLATED: "FAIL",
    Status.UNKNOWN: "?",
    Status.SKIPPED: "-",
    Status.WAIVED: "waiv",
}
LEGEND = "ok holds, FAIL violated, ? could not tell, - does not apply, waiv waived"


@dataclass
class Grid:
    columns: list[str] = field(default_factory=list)
    rows: dict[str, dict[str, Result]] = field(default_factory=dict)


def layout(results: Iterable[Result]) -> tuple[list[Grid], dict[str, list[Result]]]:
    """The grids of agents and services, and by label the results whose targets are something else."""
    grids: dict[str, Grid] = {}
    others: dict[str, list[Result]] = {}
    for result in results:
        if not result.grid:
            others.setdefault(result.label, []).append(result)
            continue
        grid = grids.setdefault(result.grid, Grid())
        if result.label not in grid.columns:
            grid.columns.append(result.label)
        grid.rows.setdefault(result.target, {})[result.label] = result
    return list(grids.values()), others
