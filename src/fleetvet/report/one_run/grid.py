"""Results laid out as targets by invariants."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report.one_run.targets import Targets
from fleetvet.report.result import Run
from fleetvet.report.words import MISSED, WORDS

_SEVERITY = {Status.VIOLATED: 0, Status.UNKNOWN: 1, Status.WAIVED: 2, Status.HOLDS: 3, Status.SKIPPED: 4}


def severity(result: Result) -> int:
    """The worst is the lowest."""
    return _SEVERITY[result.status]


def worst(results: Iterable[Result]) -> Result:
    return min(results, key=severity)


def word_for(results: list[Result]) -> str:
    """What a cell says. A pass is marked if a try missed."""
    status = worst(results).status
    return MISSED if status is Status.HOLDS and any(result.misses for result in results) else WORDS[status]


@dataclass
class Row:
    target: str
    cells: dict[str, list[Result]] = field(default_factory=dict)  # by invariant; a service has many requests
    status: Status = Status.SKIPPED  # the worst of them

    @property
    def is_open(self) -> bool:
        return self.status not in (Status.HOLDS, Status.SKIPPED)


@dataclass
class Grid:
    kind: str
    columns: dict[str, str] = field(default_factory=dict)  # each invariant's label
    rows: list[Row] = field(default_factory=list)  # red ones first


def layout(run: Run) -> tuple[list[Grid], dict[str, list[Result]]]:
    """The grids of agents and services, and by invariant the results that are about something else."""
    targets, others = Targets(run), dict[str, list[Result]]()
    grids: dict[str, Grid] = {}
    rows: dict[tuple[str, str], Row] = {}
    for result in run.results:
        if not (owner := targets.owner(result)):
            others.setdefault(result.invariant, []).append(result)
            continue
        kind = result.grid or "wire"
        grid = grids.get(kind) or grids.setdefault(kind, Grid(kind))
        grid.columns.setdefault(result.invariant, result.label)
        if not (row := rows.get((kind, owner))):
            grid.rows.append(row := rows.setdefault((kind, owner), Row(owner)))
        row.cells.setdefault(result.invariant, []).append(result)
        row.status = min(row.status, result.status, key=_SEVERITY.__getitem__)
    for grid in grids.values():
        grid.rows.sort(key=lambda row: min(_SEVERITY[row.status], _SEVERITY[Status.HOLDS]))
    return list(grids.values()), others
