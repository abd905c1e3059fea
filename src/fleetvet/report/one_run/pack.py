"""The evidence pack: a saved run as Markdown, or as one HTML page that needs nothing else."""

from collections import defaultdict
from typing import Literal, NamedTuple

from fleetvet.engine.catalog import catalog
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Kind, Status
from fleetvet.report import rendering, words
from fleetvet.report.many_runs import diff
from fleetvet.report.one_run import fleet_map, grid, inventory
from fleetvet.report.one_run.causes import root_causes
from fleetvet.report.one_run.targets import Targets, split
from fleetvet.report.result import LEFT_OUT, NO_DRILLS, Gap, Run

MAX_BARS = 24


class Bar(NamedTuple):
    result: Result
    seconds: float
    tone: str  # the result's status if its time is the fault, and else empty


class Plot(NamedTuple):
    title: str
    bars: list[Bar]
    scale: float
    left_out: int


def render(run: Run, form: Literal["markdown", "html"], old: Run | None = None) -> str:
    (grids, others), targets, causes, gaps = grid.layout(run), Targets(run), root_causes(run), _gaps(run)
    is_reversed = old and old.started > run.started
    warnings = diff.warnings(*diff.in_order(old, run)) if old else []
    return rendering.render(
        f"{form}.jinja",
        run=run,
        outcome=_outcome(run),
        affected=targets.affected(),
        owner=targets.owner,
        map=fleet_map.draw(run, causes),
        inventory=inventory.of(run),
        causes=causes,
        red_causes=sum(cause.first.status.is_red for cause in causes),
        left_out=[gap for gap in gaps if gap.why in LEFT_OUT],
        grids=grids,
        worst=grid.worst,
        word_for=grid.word_for,
        others=others,
        promises=_promises(run),
        legend=words.LEGEND,
        plots=[p for p in (_plot(run, "Turn times", "turn"), _plot(run, "Worst stalls", "stall")) if p.bars],
        gaps=gaps,
        by_target=_by_target(run, targets),
        in_orders={r.case for cause in causes for r in (*cause.cases, *cause.fails)},
        unchecked=_unchecked(run, gaps),
        old=old,
        is_reversed=is_reversed,
        warnings=[diff.WRONG_ORDER, *warnings] if is_reversed else warnings,
        changes=diff.changes(*diff.in_order(old, run)) if old else {},
        alarming=(diff.BROKEN, diff.UNWAIVED, diff.UNCHECKED),
    )


def _outcome(run: Run) -> str:
    if run.interrupted:
        return "interrupted"
    if run.exit_code or not run.results or any(result.status.is_red for result in run.results):
        return "red, and partial" if run.left_out else "red"
    return "partial" if run.left_out else "green"


def _promises(run: Run) -> dict[str, str]:
    """What each invariant promises. A result that holds expected just that."""
    ordered = sorted(run.results, key=lambda result: result.status is Status.HOLDS)
    promised = {result.invariant: result.expected for result in ordered}
    return {name: catalog()[name].promise if name in catalog() else text for name, text in promised.items()}


def _gaps(run: Run) -> list[Gap]:
    """One for each check and cause, with all its targets. What was not told is among the open items."""
    skipped = (Gap(r.case, f"{r.reason}: {r.hint}") for r in run.results if r.status is Status.SKIPPED)
    unseen = (Gap(r.case, f"could not tell: {r.reason}") for r in run.results if r.status is Status.UNKNOWN)
    merged = defaultdict[tuple[str, str, str], list[str]](list)
    for gap in (*unseen, *skipped, *run.not_checked):
        test, target = split(gap.what)
        merged[test, gap.why, gap.key] += gap.targets or filter(None, [target])
    return [Gap(what, why, tuple(targets), key) for (what, why, key), targets in merged.items()]


def _unchecked(run: Run, gaps: list[Gap]) -> list[str]:
    """How much even a whole run says nothing of, in a few counts."""
    counts = {
        "check": len({gap.what for gap in gaps if gap.key}),
        "drill": sum(gap.why == NO_DRILLS for gap in run.not_checked),
        "case": sum(result.status is Status.SKIPPED for result in run.results),
        "part": sum(len(result.not_checked) for result in run.results),
    }
    endings = {
        "check": "that the registry does not ask for, or not of every target",
        "drill": "that did not run",
        "case": "that did not apply",
        "part": "of a case that could not be tried",
    }
    return [
        f"{words.counted(counts[noun], noun)} {ending}" for noun, ending in endings.items() if counts[noun]
    ]


def _by_target(run: Run, targets: Targets) -> dict[str, list[Result]]:
    """All the cases of each agent or service, the worst first. Those of the fleet and its hosts have no id."""
    found = defaultdict[str, list[Result]](list)
    for result in (*run.results, *run.unselected_causes):
        found[result.target if result.target in targets.endpoints else targets.owner(result)].append(result)
    return {id: sorted(results, key=grid.severity) for id, results in found.items()}


def _tone(result: Result) -> str:
    is_late = result.kind is Kind.SLOW or result.seconds.get("stall", 0) > result.seconds.get(
        "stall_limit", 0
    )
    return result.status if is_late and result.reason else ""


def _plot(run: Run, title: str, measure: str) -> Plot:
    bars = [Bar(r, r.seconds[measure], _tone(r)) for r in run.results if measure in r.seconds]
    bars.sort(key=lambda bar: -bar.seconds)
    scale = max(
        [0.001, *(max(bar.seconds, bar.result.seconds.get("stall_limit", 0)) for bar in bars[:MAX_BARS])]
    )
    return Plot(title, bars[:MAX_BARS], scale, len(bars[MAX_BARS:]))
