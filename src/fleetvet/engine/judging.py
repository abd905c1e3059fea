"""From a case to its verdict."""

import asyncio
import inspect
import traceback
from collections.abc import Mapping
from typing import Any, Protocol, Self

from fleetvet.common.errors import NotObserved, raise_if_exhausted
from fleetvet.common.text import span
from fleetvet.engine import tries
from fleetvet.engine.invariant import Case, Declared
from fleetvet.engine.verdict import (
    BLOCKED,
    CRASHED,
    NOT_OBSERVED,
    STOPS,
    TURN_FAILED,
    Verdict,
    verdict_of,
    worst,
)
from fleetvet.routes.connections import FleetSession

ANY_CHECK_MAY_GIVE = (BLOCKED, NOT_OBSERVED, TURN_FAILED, CRASHED)
_FOR_ENDPOINT = ("agent", "service", "endpoint")


class Handed(Protocol):
    """What the engine needs of the fleet that a check is handed."""

    def endpoint(self, id: str) -> Any: ...


class Observed(Handed, Protocol):
    """The same for the built-in checks: one pass over a fleet, in which each observation is made once."""

    session: FleetSession

    async def has_failed_echo(self, id: str) -> bool: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *_: object) -> None: ...


async def judge(case: Case, fleet: Observed, limit: float | None = None) -> Verdict:
    """Never raises: whatever goes wrong is this case's could-not-tell, and costs no other case."""
    name, deadline = f"test_{case.invariant.name}", asyncio.timeout(limit)
    try:
        async with deadline:
            return await _with_tries(case, fleet)
    except Exception as error:
        return overdue(name, limit or 0) if deadline.expired() else crashed(name, error)


async def _with_tries(case: Case, fleet: Observed) -> Verdict:
    """A case that takes turns of its own is run again after a miss. A drill is not, since it disturbs the fleet."""
    invariant, endpoint = case.invariant, case.endpoint
    if not endpoint or invariant.kind == "drill" or not invariant.turns(case.target):
        return await once(case, fleet)
    return await tries.take(
        lambda: once(case, fleet),
        invariant.repeats(case.target),
        endpoint.timeout,
        is_hopeless=lambda: fleet.has_failed_echo(endpoint.id),  # as when a shared provider is down
    )


async def once(case: Case, fleet: Handed, skips: tuple[type[BaseException], ...] = ()) -> Verdict:
    """Runs the check, and merges what it returns or yields. What it found before a stop still stands.

    So does a red finding before one of `skips`, the exceptions by which a check says that it does not apply.
    """
    name, findings = f"test_{case.invariant.name}", list[Any]()
    try:
        given = case.invariant.check(**_arguments(case, fleet))
        if inspect.isasyncgen(given):
            async for finding in given:
                findings.append(finding)
        else:
            findings.append(await given if inspect.isawaitable(given) else given)
    except STOPS as stop:
        findings.append(verdict_of(stop))
    except skips:
        if all(isinstance(finding, Verdict) and not finding.status.is_red for finding in findings):
            raise

    declared = {(reason.status, reason.code) for reason in (*case.invariant.reasons, *ANY_CHECK_MAY_GIVE)}
    for finding in findings or [None]:
        if not isinstance(finding, Verdict):
            return CRASHED(
                f"{name} returned {finding!r}, which is no verdict: give holds(...) or a reason(...)"
            )
        for part in (finding, *finding.others):
            if not part.holds and (part.status, part.reason) not in declared:
                return CRASHED(f"{name} gave the undeclared reason {part.reason}: {part.seen}")
    return worst(findings) if findings[1:] else findings[0]


def _arguments(case: Case, fleet: Handed) -> Mapping[str, Any]:
    """Each parameter of the check is filled by its name."""
    parameters = case.invariant.parameters
    arguments: dict[str, Any] = {"fleet": fleet}
    target = case.target.what if isinstance(case.target, Declared) else case.target
    is_target_taken = False
    if case.endpoint:
        endpoint = fleet.endpoint(case.endpoint.id)
        arguments |= dict.fromkeys(_FOR_ENDPOINT, endpoint)
        if target is case.endpoint:
            target, is_target_taken = endpoint, any(name in parameters for name in _FOR_ENDPOINT)
    for name in parameters:
        if name not in arguments:
            if is_target_taken:
                raise TypeError(f"an invariant takes its target and `fleet`, but no fixture such as `{name}`")
            arguments[name], is_target_taken = target, True
    return {name: arguments[name] for name in parameters}


def crashed(name: str, error: BaseException) -> Verdict:
    try:
        raise_if_exhausted(error)
    except NotObserved as exhausted:
        return verdict_of(exhausted)
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    try:
        said = str(error)
    except Exception:
        said = "its message cannot be read"
    return CRASHED(
        f"{name} raised {type(error).__name__}: {said}",
        *(f"{frame.filename}:{frame.lineno}" for frame in frames),
    )


def overdue(name: str, limit: float) -> Verdict:
    return NOT_OBSERVED(f"{name} did not finish within {span(limit)}; --timeout sets that deadline")
