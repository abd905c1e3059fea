"""A case as an item of pytest's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from fleetvet.engine import catalog
from fleetvet.engine.invariant import Case
from fleetvet.engine.result import Result
from fleetvet.registry import Registry

CASE, RESULT = pytest.StashKey[Case](), pytest.StashKey[Result]()
MARKS = {"wire": ["live"], "host": ["live", "host"], "drill": ["live", "drill"]}


class CaseItem(pytest.Item):
    """One built-in invariant on one target. It is judged in the background, and has its result once it is set up."""

    fixturenames = ()

    def __init__(self, *, case: Case, **node: Any) -> None:
        # pytest would take the brackets for part of the name, and --lf would then never match the id that it saved.
        super().__init__(nodeid=f"{node['parent'].nodeid}::{node['name']}", **node)
        self.stash[CASE] = case
        for mark in MARKS[case.invariant.kind]:
            self.add_marker(mark)

    def runtest(self) -> None:
        result = self.stash[RESULT]
        if result.status.is_red:
            pytest.fail(result.headline, pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
        return str(excinfo.value)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class BuiltInFile(pytest.File):
    """A file of `tests_live/`. A check that the registry does not ask for is not collected, rather than skipped."""

    registry: Registry

    def collect(self) -> Iterator[pytest.Item]:
        for case in catalog.named(self.path.stem.removeprefix("test_")).cases(self.registry):
            yield CaseItem.from_parent(self, name=case.name, case=case)
