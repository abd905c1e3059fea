"""What one run saw of each case, in the terms that every comparison of runs shares."""

from enum import StrEnum

from msgspec.structs import replace

from fleetvet.engine.result import Miss, Result
from fleetvet.engine.verdict import BLOCKED, Status
from fleetvet.engine.waivers import UNNEEDED
from fleetvet.report.one_run.targets import split
from fleetvet.report.result import Run


class State(StrEnum):
    """The worst comes first."""

    BROKEN = "broken"
    UNSEEN = "unseen"  # fleetvet could not look
    BLOCKED = "blocked"  # another case kept it from being checked
    MENDED = "mended"  # it holds, and is red only because it is still waived
    MISSED = "missed"  # it holds, though a try missed
    WAIVED = "waived"
    HELD = "held"
    SKIPPED = "skipped"


HOLDING = (State.HELD, State.MISSED, State.MENDED)
FAILING = (State.BROKEN, State.UNSEEN, State.BLOCKED)


def state_of(result: Result) -> State:
    match result.status:
        case Status.HOLDS:
            return State.MISSED if result.misses else State.HELD
        case Status.VIOLATED:
            return State.MENDED if result.reason == UNNEEDED.code else State.BROKEN
        case Status.UNKNOWN:
            return State.BLOCKED if result.reason == BLOCKED.code else State.UNSEEN
        case Status.WAIVED:
            return State.WAIVED
    return State.SKIPPED


def reasons_of(result: Result) -> list[str]:
    """That of the case, and those of its further red findings."""
    return [result.reason, *(finding.reason for finding in result.also if finding.status.is_red)]


def finding_of(result: Result) -> str:
    """The further reasons come first, where no cut can lose them."""
    further = reasons_of(result)[1:]
    return f"{', '.join(further)} and {result.finding}" if further else result.finding


def by_case(run: Run) -> dict[str, Result]:
    """A case that the run left out is among these if it was seen to block another."""
    results = {result.case: result for result in (*run.results, *run.unselected_causes)}
    for result in run.results:
        if result.cause and result.cause.case not in results and state_of(result) is State.BLOCKED:
            case, reason = result.cause
            results[case] = replace(result, case=case, target=split(case)[1], reason=reason, cause=None)
    return results


def all_misses(result: Result) -> tuple[Miss, ...]:
    """Those of both observations, if the case was rechecked."""
    return (*result.earlier.misses, *result.misses) if result.earlier else result.misses


def misses_and_tries(result: Result) -> tuple[int, int]:
    return len(all_misses(result)), result.tries + (result.earlier.tries if result.earlier else 0)


def is_red_by_misses(result: Result) -> bool:
    """Whether nothing went wrong but what a model can do by chance."""
    if state_of(result) is not State.BROKEN or not result.tries or not all_misses(result):
        return False
    further = (finding.kind for finding in result.also if finding.status is Status.VIOLATED)
    return all(kind.is_chance for kind in (result.kind, (result.earlier or result).kind, *further))
