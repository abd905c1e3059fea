"""What got worse between two saved runs, for a gate after a deploy."""

from collections.abc import Iterator

from fleetvet.common import offers
from fleetvet.common.scrub import printable
from fleetvet.engine.result import Result
from fleetvet.report.result import Run
from fleetvet.report.words import counted


def between(old: Run, new: Run) -> list[str]:
    """One line for each. A case that only one of the runs has is none."""
    found = []
    for was, now in _shared(old, new):
        if _is_failing(now) and not _is_failing(was):
            found.append(f"{now.case}: {now.finding}")
        if (before := offers.among(was.facts)) and (after := offers.among(now.facts)):
            found += (f"{now.target}: its card lost the {name}" for name in offers.lost(before, after))
    return found


def text(old: Run, new: Run) -> str:
    if found := between(old, new):
        return "\n".join([f"Regressions ({len(found)})", *(f"  {printable(line)}" for line in found)])
    shared = list(_shared(old, new))
    cards = sum(bool(offers.among(was.facts) and offers.among(now.facts)) for was, now in shared)
    return f"No regression in the {counted(len(shared), 'case')} and {counted(cards, 'card')} that both runs have."


def _shared(old: Run, new: Run) -> Iterator[tuple[Result, Result]]:
    old, new = sorted((old, new), key=lambda run: run.started)
    before = {result.case: result for result in old.results}
    return ((before[now.case], now) for now in new.results if now.case in before)


def _is_failing(result: Result) -> bool:
    """A case whose waiver is no longer needed is red, but it got better."""
    return result.status.is_red and result.reason != "waiver_unneeded"
