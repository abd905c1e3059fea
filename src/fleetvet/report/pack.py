"""The evidence pack: a saved run as Markdown, or as one HTML page that needs nothing else."""

import re
from typing import Literal, NamedTuple

import jinja2
from markupsafe import Markup

from fleetvet.common.scrub import printable
from fleetvet.common.text import span, timestamp
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report import diff, grid, words
from fleetvet.report.result import Run

MAX_BARS = 24
# Besides Markdown's own marks, those of note-taking apps: tags, maths, comments, highlights and bare links.
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>#|~$%=^&{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|:)|(?<=www)\.", re.IGNORECASE
)


class Plot(NamedTuple):
    title: str
    bars: list[tuple[Result, float]]
    scale: float
    left_out: int


def render(run: Run, form: Literal["markdown", "html"], old: Run | None = None) -> str:
    """Every value is escaped on its way into the template; nothing relies on a template to remember it."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0]),
        autoescape=form == "html",
        finalize=_for_markdown if form == "markdown" else lambda value: printable(str(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"span": span, "timestamp": timestamp, "word": words.WORDS.get, "code": _code}
    grids, others = grid.layout(run)
    unseen = [result for result in run.results if result.status in (Status.UNKNOWN, Status.SKIPPED)]
    return templates.get_template(f"{form}.jinja").render(
        run=run,
        outcome=_outcome(run),
        roots=run.root_causes(),
        grids=grids,
        worst=grid.worst,
        others=others,
        legend=words.LEGEND,
        plots=[p for p in (_plot(run, "Turn times", "turn"), _plot(run, "Worst stalls", "stall")) if p.bars],
        unseen=unseen,
        old=old,
        changes=diff.changes(old, run) if old else {},
    )


def _outcome(run: Run) -> str:
    if run.interrupted:
        return "interrupted"
    return (
        "green"
        if run.exit_code == 0 and run.results and not any(r.status.is_red for r in run.results)
        else "red"
    )


def _plot(run: Run, title: str, measure: str) -> Plot:
    bars = sorted(
        ((r, r.seconds[measure]) for r in run.results if measure in r.seconds), key=lambda bar: -bar[1]
    )
    scale = max(
        [0.001, *(max(value, result.seconds.get("stall_limit", 0)) for result, value in bars[:MAX_BARS])]
    )
    return Plot(title, bars[:MAX_BARS], scale, len(bars[MAX_BARS:]))


def _for_markdown(value: object) -> str:
    return value if isinstance(value, Markup) else _MARKDOWN.sub(r"\\\g<0>", printable(str(value)))


def _code(name: str) -> str:
    """A case's name as a code span. A file that was edited may hold anything there, which stays escaped text."""
    return Markup(f"`{name}`") if re.fullmatch(r"[\w.\[\]-]+", name) else name
