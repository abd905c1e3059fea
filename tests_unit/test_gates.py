"""The meta-tests: an invariant that cannot fail, or fails for the wrong reason, does not get past these."""

import ast
from dataclasses import replace

import pytest

from fixtures import ROOT
from fleetvet.engine.catalog import catalog
from fleetvet.engine.verdict import NOT_OBSERVED, Status, holds
from tests_unit.controls import CONTROLS

each_invariant = pytest.mark.parametrize("invariant", catalog().values(), ids=catalog())


def controls_of(invariant):
    return [control for control in CONTROLS if control.invariant == invariant.name]


@each_invariant
def test_every_reason_has_a_control(invariant):
    controls = controls_of(invariant)
    controlled = {(control.status, control.reason) for control in controls}
    assert {(reason.status, reason.code) for reason in invariant.reasons} <= controlled
    assert any(reason.status is Status.VIOLATED for reason in invariant.reasons), "it cannot fail"
    assert (Status.HOLDS, "") in controlled, "no healthy row"
    assert any(control.is_unreachable and control.status.is_red for control in controls), "no unreachable row"


def mutants(invariant):
    """Each mutant's name, how it bends a verdict, and the reason whose controls should catch it."""
    first = invariant.reasons[0]
    yield "always passes", lambda verdict: holds(verdict.seen), first.code
    yield "always inconclusive", lambda verdict: NOT_OBSERVED(verdict.seen), ""
    yield "always fails", lambda verdict: first(verdict.seen), ""
    for code in (reason.code for reason in invariant.reasons):
        yield f"blind to {code}", lambda v, code=code: holds(v.seen) if v.reason == code else v, code


def is_caught(invariant, bend, code):
    async def check(fleet, target):
        return bend(await invariant.check(fleet, target))

    for control in sorted(controls_of(invariant), key=lambda control: control.reason != code):
        try:
            control.verify(replace(invariant, check=check))
        except AssertionError:
            return True
    return False


@each_invariant
def test_every_mutant_is_caught(invariant):
    assert [name for name, bend, code in mutants(invariant) if not is_caught(invariant, bend, code)] == []


def test_a_mutant_that_changes_nothing_is_not_caught():
    assert not is_caught(catalog()["listening"], lambda verdict: verdict, "")


def test_every_live_case_is_a_controlled_invariant():
    files = {"wire": "test_wire.py", "host": "test_machine.py", "drill": "test_drills.py"}
    live = [
        (path.name, node.name, ast.unparse(node.body))
        for path in (ROOT / "tests_live").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    assert sorted(live) == sorted(
        (files[i.kind], f"test_{name}", "require(verdict)") for name, i in catalog().items()
    )
    assert {control.invariant for control in CONTROLS} == set(catalog())


def test_the_controls_alone_cover_every_branch_of_the_invariants(coverage_of_the_controls):
    files = coverage_of_the_controls.result()["files"]
    missed = {
        name: f["missing_lines"] + f["missing_branches"] + f["excluded_lines"] for name, f in files.items()
    }
    assert len(files) > len(catalog())
    assert {name: places for name, places in missed.items() if places} == {}
