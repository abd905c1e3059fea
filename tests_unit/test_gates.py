"""The meta-tests: an invariant that cannot fail, or fails for the wrong reason, does not get past these."""

import ast
import inspect

import pytest

import fleetvet
from fixtures import ROOT
from fleetvet.engine.catalog import catalog
from fleetvet.engine.verdict import Status
from tests_unit.controls.directly import Measured, controls_of, verify

LIVE, CONTROLS = ROOT / "tests_live", ROOT / "tests_unit/controls"


@pytest.mark.parametrize("invariant", catalog().values(), ids=catalog())
def test_every_reason_has_a_control(invariant):
    controls = controls_of(invariant.name)
    controlled = {(control.status, control.reason) for control in controls}
    assert {(reason.status, reason.code) for reason in invariant.reasons} <= controlled
    assert any(reason.status is Status.VIOLATED for reason in invariant.reasons), "it cannot fail"
    assert (Status.HOLDS, "") in controlled, "no healthy row"
    assert any(control.is_unreachable and control.status.is_red for control in controls), "no unreachable row"


def test_each_file_is_one_invariant_and_has_its_controls():
    live, controls = ({path.relative_to(top) for path in top.rglob("test_*.py")} for top in (LIVE, CONTROLS))
    assert live == controls
    assert sorted(path.stem for path in live) == sorted(f"test_{name}" for name in catalog())
    for name, invariant in catalog().items():
        assert inspect.getfile(invariant.check).endswith(f"/test_{name}.py")
    for path in live:
        tree = ast.parse((LIVE / path).read_text())
        assert [n.name for n in tree.body if getattr(n, "name", "").startswith("test")] == [path.stem]


@pytest.mark.parametrize("path", sorted(LIVE.glob("*/test_*.py")), ids=lambda path: path.stem)
def test_no_invariant_is_imported_as_a_library(path):
    imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
    named = [name for node in imports for name in (node.module or "", *(alias.name for alias in node.names))]
    assert [name for name in named if name.rpartition(".")[2].startswith("test_")] == []


def test_every_public_name_exists():
    assert all(getattr(fleetvet, name) for name in fleetvet.__all__)


def test_a_branch_is_missed_until_a_control_takes_it():
    measured, rows = Measured(), controls_of("oauth")

    def missed():
        [places] = (
            places for file, places in measured.branches.missed().items() if file.endswith("test_oauth.py")
        )
        return places

    for row in (row for row in rows if row.reason != "token_refused"):
        measured.verify("oauth", row)
    before = missed()
    refused = next(row for row in rows if row.reason == "token_refused")
    verify(catalog()["oauth"], refused)  # as another test might
    assert missed() == before != []
    measured.verify("oauth", refused)
    assert missed() == []


def test_the_controls_alone_cover_every_branch_of_the_invariants(measured_controls):
    measured_controls.verify_the_rest()
    missed = measured_controls.branches.missed()
    assert len(missed) > len(catalog())
    assert {file: places for file, places in missed.items() if places} == {}
