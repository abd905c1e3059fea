"""A team's invariant is run as its plain tests are: by pytest, one case after another, with a deadline."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import pytest

from fleetvet.engine import judging
from fleetvet.engine.invariant import Case, Invariant
from fleetvet.engine.verdict import Halt, Verdict

PARAMETER = "fleetvet_case"
VERDICT = pytest.StashKey[Verdict]()  # of a case that holds


def as_test(invariant: Invariant) -> Callable[..., Any]:
    """The function that pytest collects in the invariant's place."""

    async def test(request: pytest.FixtureRequest, fleet: judging.Handed, fleetvet_case: Case) -> None:
        verdict = await judging.once(fleetvet_case, fleet, (pytest.skip.Exception, pytest.xfail.Exception))
        if not verdict.holds:
            raise Halt(verdict)
        request.node.stash[VERDICT] = verdict

    test.__name__, test.__module__ = invariant.check.__name__, invariant.check.__module__
    vars(test).update(stands_for=invariant, pytestmark=[*getattr(invariant.check, "pytestmark", ())])
    return pytest.mark.asyncio(test)


def stood_for(function: object) -> Invariant | None:
    return vars(function).get("stands_for") if inspect.isfunction(function) else None


def parametrize(metafunc: pytest.Metafunc, cases: Sequence[Case]) -> None:
    """One that has no case is skipped, so that it is in every output."""
    skip = pytest.mark.skip(reason="its `over` gives no target in this registry")
    values = [pytest.param(case, id=str(case.target.id)) for case in cases]
    metafunc.parametrize(PARAMETER, values or [pytest.param(None, id="nothing", marks=skip)])


def why_refused(invariant: Invariant, definition: pytest.Function) -> str:
    if definition.get_closest_marker("parametrize"):
        return "cannot be parametrized. Have its `over` give one `Declared` for each value, or make it a plain test"
    if invariant.before:
        return "cannot have a `before` hook. Measure in the check itself, before and after `await agent.ask(...)`"
    return ""
