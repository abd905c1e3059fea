"""Whether a deploy may stand: `diff --regressions`."""

from collections.abc import Iterator

from fleetvet.common import offers
from fleetvet.common.scrub import printable
from fleetvet.engine.result import Result
from fleetvet.report.many_runs.sightings import FAILING, finding_of, reasons_of, state_of
from fleetvet.report.one_run.targets import Targets
from fleetvet.report.result import NOT_REACHED, Run
from fleetvet.report.words import counted, listed


def judge(old: Run, new: Run) -> tuple[bool, str]:
    """Whether the gate passes, and what to print. `old` is the baseline, whatever its date."""
    lines = []
    for heading, found in (("Not compared", [*_doubts(old, new)]), ("Regressions", regressions(old, new))):
        if found:
            lines += [f"{heading} ({len(found)})", *(f"  {printable(line)}" for line in found)]
    if lines:
        return False, "\n".join(lines)
    shared = _shared(old, new)
    cards = sum(bool(offers.among(was.facts) and offers.among(now.facts)) for was, now in shared)
    compared = f"{counted(len(shared), 'case')} and {counted(cards, 'card')}"
    return True, f"No regression in the {compared} that both runs have."


def regressions(old: Run, new: Run) -> list[str]:
    """One line for each. A case that fails for another reason has one, since nothing shows that it is no worse."""
    found = []
    for was, now in _shared(old, new):
        if state_of(now) in FAILING:
            if state_of(was) not in FAILING:
                found.append(f"{now.case}: {now.finding}")
            elif not set(reasons_of(now)) <= set(reasons_of(was)):
                found.append(f"{now.case}: was {', '.join(reasons_of(was))}, and is now {finding_of(now)}")
        if (before := offers.among(was.facts)) and (after := offers.among(now.facts)):
            found += (f"{now.target}: its card lost the {name}" for name in offers.lost(before, after))
    return found


def _doubts(old: Run, new: Run) -> Iterator[str]:
    """Why finding no regression would prove nothing."""
    for name, run in (("earlier", old), ("later", new)):
        if not run.has_ended:
            yield f"the {name} run {run.how_it_stopped}"
    if new.has_failed_outside_cases and not old.has_failed_outside_cases:
        yield "the later run failed outside its cases"
    if not _shared(old, new):
        yield "the two runs share no case"
    checked = {result.case for result in new.results}
    unreached = [gap.what for gap in new.not_checked if gap.why == NOT_REACHED]  # as under `-x`
    required = dict.fromkeys([*_required(old, new.only), *unreached])
    if lacking := [case for case in required if case not in checked]:
        yield f"the later run did not check {listed(lacking, 10)}"


def _required(old: Run, only: tuple[str, ...]) -> Iterator[str]:
    """The cases of the earlier run, or those of them that are about the targets of `--only`."""
    owner = Targets(old).owner
    return (result.case for result in old.results if not only or owner(result) in only)


def _shared(old: Run, new: Run) -> list[tuple[Result, Result]]:
    before = {result.case: result for result in old.results}
    return [(before[now.case], now) for now in new.results if now.case in before]
