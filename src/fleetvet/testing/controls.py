"""A control is a row of a table: the faults to plant, and the exact outcome that the check must then give."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from fleetvet.engine import catalog
from fleetvet.engine.invariant import invariant_of
from fleetvet.engine.verdict import Status
from fleetvet.plugin.items import CASE
from fleetvet.testing.session import run
from fleetvet.testing.world import World

Plant = Callable[[Any], object]  # changes the World


@dataclass(frozen=True)
class Control:
    name: str
    status: Status
    reason: str
    plants: tuple[Plant, ...]
    says: str = ""  # must be in the first line of the result
    shows: str = ""  # must be anywhere in it, such as in the hint
    then: Callable[[Any], object] | None = None  # must be true of the World afterwards
    is_unreachable: bool = False

    def __str__(self) -> str:
        return f"{self.name}: {self.reason or 'holds'}"

    def verify(self, check: Callable[..., Any], world: World) -> None:
        """Runs the check's first case through pytest, and raises AssertionError unless JUnit agrees with this row."""
        __tracebackhide__ = True

        file = inspect.getfile(inspect.unwrap(check))

        class FirstCase:
            def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
                """pytest would otherwise look at every file beside it."""
                return (collection_path.suffix == ".py" and collection_path.name != Path(file).name) or None

            @pytest.hookimpl(trylast=True)
            def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
                items[:] = [
                    item for item in items if item.stash[CASE].invariant.check.__name__ == check.__name__
                ][:1]

        for plant in self.plants:
            plant(world)
        session = run(world, file, "--drills", "--no-summary", plugins=(FirstCase(),))
        if len(session.cases) != 1 or "run" in session.cases:  # that entry says only that the run ended early
            raise AssertionError(
                f"{check.__name__} made no case of the fake fleet's registry:\n{session.output}"
            )
        [outcome] = session.cases.values()
        got, wanted = (
            (outcome.status, outcome.reason, session.code),
            (self.status, self.reason, int(self.status.is_red)),
        )
        if got != wanted or self.says not in outcome.message or self.shows not in outcome.body:
            words = "".join(f", with {text!r}" for text in (self.says, self.shows) if text)
            raise AssertionError(
                f"expected {self.status} {self.reason}{words}; got {outcome.status}, exit code {session.code}:\n"
                f"{outcome.body or outcome.message}"
            )
        if self.then and not self.then(world):
            raise AssertionError(
                f"the outcome is right, but `then` is not true of the fleet:\n{outcome.body}"
            )


def table(
    check: Callable[..., Any] | str,
    *rows: Control,
    common: Iterable[Plant] = (),
    world: Callable[[], World] = World,
) -> Callable[[Control | str], None]:
    """A test with one case for each row. `check` is a test or a built-in's name, and `common` is planted first.

    It has one more case, which fails, if the check declares a reason that no row gives.
    """
    function, shared = catalog.named(check).check if isinstance(check, str) else check, tuple(common)
    controls = [replace(row, plants=(*shared, *row.plants)) for row in rows]
    if not any(row.status.is_red for row in rows):
        raise ValueError(f"no row makes {function.__name__} fail, so the table proves nothing")

    invariant, given = invariant_of(function), {(row.status, row.reason) for row in rows}
    declared = invariant.reasons if invariant else ()
    missing = [reason.code for reason in declared if (reason.status, reason.code) not in given]

    @pytest.mark.parametrize("control", [*controls, *(f"{code} has no control" for code in missing)], ids=str)
    def test_control(control: Control | str) -> None:
        if isinstance(control, str):
            pytest.fail(f"{function.__name__}: the reason {control}; add a row that plants it", pytrace=False)
        with world() as fresh:
            control.verify(function, fresh)

    # So that `pytest -m unit` selects it. A project that has not registered that marker goes without it.
    with suppress(pytest.fail.Exception), warnings.catch_warnings(action="ignore"):
        pytest.mark.unit(test_control)
    vars(test_control)["controls"] = controls
    return test_control


def healthy(name: str, *plants: Plant, **more: Any) -> Control:
    return Control(name, Status.HOLDS, "", plants, **more)


def violated(reason: str, name: str, *plants: Plant, **more: Any) -> Control:
    return Control(name, Status.VIOLATED, reason, plants, **more)


def unknown(reason: str, name: str, *plants: Plant, **more: Any) -> Control:
    return Control(name, Status.UNKNOWN, reason, plants, **more)


def skipped(reason: str, name: str, *plants: Plant, **more: Any) -> Control:
    return Control(name, Status.SKIPPED, reason, plants, **more)


def unreachable(row: Control) -> Control:
    """Marks the row in which the target cannot be reached at all."""
    return replace(row, is_unreachable=True)
