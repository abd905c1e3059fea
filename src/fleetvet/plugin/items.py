"""A case as an item of pytest's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from fleetvet.engine import catalog
from fleetvet.engine.invariant import Case, Invariant, invariant_of
from fleetvet.engine.result import Result
from fleetvet.registry import Registry

CASE, RESULT = pytest.StashKey[Case](), pytest.StashKey[Result]()
_MARKS = {"wire": ["live"], "host": ["live", "host"], "drill": ["live", "drill"]}


class CaseItem(pytest.Item):
    """One invariant on one target. It is judged in the background, and has its result once it is set up."""

    fixturenames = ()

    def __init__(self, *, case: Case, marks: list[pytest.Mark], **node: Any) -> None:
        # pytest would take the brackets for part of the name, and --lf would then never match the id that it saved.
        super().__init__(nodeid=f"{node['parent'].nodeid}::{node['name']}", **node)
        self.stash[CASE] = case
        self.own_markers += marks
        self.keywords.update({mark.name: mark for mark in marks})

    def runtest(self) -> None:
        result = self.stash[RESULT]
        if result.status.is_red:
            pytest.fail(result.headline, pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
        return str(excinfo.value)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def items_of(
    parent: pytest.Collector,
    invariant: Invariant,
    registry: Registry,
    function: Any,
) -> list[pytest.Item]:
    """A check that the registry does not ask for is not collected, rather than skipped."""
    if invariant.kind == "drill" and not parent.config.option.drills:
        return []
    marks = [getattr(pytest.mark, name).mark for name in _MARKS[invariant.kind]]
    marks += getattr(function, "pytestmark", ())
    return [
        CaseItem.from_parent(parent, name=case.name, case=case, marks=marks)
        for case in invariant.cases(registry)
    ]


class BuiltInFile(pytest.File):
    """A file of `tests_live/`, which the catalog has imported already."""

    registry: Registry

    def collect(self) -> Iterator[pytest.Item]:
        for value in vars(catalog.modules()[self.path.resolve()]).values():
            if invariant := invariant_of(value):
                yield from items_of(self, invariant, self.registry, value)
