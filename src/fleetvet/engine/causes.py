"""Which result of one target explains which, and what its results say of its state. No verdict changes.

It reads only each result's kind and role.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from fleetvet.common.text import shortened
from fleetvet.engine.result import Result, Role
from fleetvet.engine.verdict import Cause, Kind, Status


def within_target(results: Sequence[Result]) -> list[Result]:
    """The same results. A stopped unit, a refused credential and a model that is down each fail several cases."""
    stopped, refused = _first_of_kind(results, Kind.STOPPED), _first_of_kind(results, Kind.REFUSED)
    echo = why_failing(result for result in results if result.role is Role.ECHO)

    def explained(result: Result) -> Result:
        if result.cause or not result.status.is_red:
            return result
        if stopped and result is not stopped and result.kind in (Kind.STOPPED, Kind.UNREACHABLE):
            return caused(result, stopped, "it is down")
        if refused and result is not refused and result.kind is Kind.REFUSED:
            return caused(result, refused, "it does not let fleetvet in")
        if echo and result is not echo and result.kind.is_failed_call:
            # An ask expects more than an answer, so it may fail for a reason of its own.
            is_alike = result.role is not Role.WORKS or result.reason == echo.reason
            return caused(result, echo, "its echo turn fails too") if is_alike else result
        return result

    return [explained(result) for result in results]


def caused(result: Result, cause: Result, why: str) -> Result:
    """The cause's hint replaces the result's own, which would send the reader elsewhere."""
    return replace(
        result,
        cause=Cause(cause.case, cause.reason),
        because=f"{why} ({cause.case}: {cause.reason}: {shortened(cause.seen, 200)})",
        hint=f"Fix {cause.case} first, then run this case again. {cause.hint}",
    )


def why_down(results: Sequence[Result]) -> Result | None:
    """A target that serves without its unit, as when it was started by hand, is not down."""
    silent = [result for result in results if result.kind is Kind.UNREACHABLE and _was_seen_to_fail(result)]
    has_port = any(result.role is Role.SERVES for result in results)
    if (stopped := _first_of_kind(results, Kind.STOPPED)) and (silent or not has_port):
        return stopped
    return next((result for result in silent if result.role is Role.SERVES), None)


def why_failing(results: Iterable[Result]) -> Result | None:
    """A target that is only slow, or fails an optional feature, still does its work."""
    failed = [
        result
        for result in results
        if result.role in (Role.ECHO, Role.WORKS)
        and result.kind in (Kind.UNREACHABLE, Kind.FAILED, Kind.MISS)
        and _was_seen_to_fail(result)
        and not result.cause
    ]
    return min(failed, key=lambda result: result.role is not Role.ECHO, default=None)


def still_answers(results: Sequence[Result]) -> bool:
    has_worked = any(r.status is Status.HOLDS and r.role in (Role.ECHO, Role.WORKS) for r in results)
    return has_worked and not why_down(results) and not why_failing(results)


def _was_seen_to_fail(result: Result) -> bool:
    return result.status in (Status.VIOLATED, Status.WAIVED)


def _first_of_kind(results: Iterable[Result], kind: Kind) -> Result | None:
    return next((result for result in results if result.kind is kind and not result.cause), None)
