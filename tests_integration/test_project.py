"""The project as it is installed and extended."""

import shutil
import subprocess
import sys

import pytest

from fixtures import ROOT, require_program
from fixtures.harness import Outcome

UV = (sys.executable, "-m", "uv", "-q")
NEW_INVARIANT = '''"""A promise that no control has tested."""
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.verdict import holds, violation

async def check(fleet, agent):
    return holds("always")

INVARIANT = Invariant(check=check, targets=lambda r: r.agents, reasons=(violation("x", "x"),), label="x", how="x")
'''


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "checkout"
    return shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "node_modules")
    )


def test_an_invariant_with_no_control_turns_the_unit_run_red(checkout, tmp_path):
    (checkout / "src/fleetvet/invariants/untested.py").write_text(NEW_INVARIANT)
    junit = tmp_path / "junit.xml"
    command = [sys.executable, "-m", "pytest", "-m", "unit", "-k", "test_gates", f"--junitxml={junit}"]
    outcome = Outcome.of(command, junit, cwd=checkout)
    assert outcome.code == 1
    assert {name for name, case in outcome.cases.items() if case.outcome != "passed"} == {
        "test_every_reason_has_a_control[untested]",
        "test_every_mutant_is_caught[untested]",
        "test_every_live_case_is_a_controlled_invariant",
        "test_the_controls_alone_cover_every_branch_of_the_invariants",
    }


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_installed_outside_the_checkout(checkout, tmp_path, source):
    if source == "wheel":
        subprocess.run([*UV, "build", "--out-dir", tmp_path / "dist"], cwd=checkout, check=True)
        url = next((tmp_path / "dist").glob("*.whl")).as_uri()
    else:
        require_program("git")
        commit = (
            "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test"
        )
        subprocess.run(commit, shell=True, cwd=checkout, check=True)
        url = f"git+{checkout.as_uri()}"
    venv, junit = tmp_path / "venv", tmp_path / "junit.xml"
    subprocess.run([*UV, "venv", "-p", sys.executable, venv], check=True)
    subprocess.run(
        [*UV, "pip", "install", "--compile-bytecode", "-p", venv, f"fleetvet[demo] @ {url}"], check=True
    )
    shutil.rmtree(checkout)
    (tmp_path / "conftest.py").write_text("raise SystemExit('the settings of another project were read')")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    demo = [venv / "bin/fleetvet", "demo", f"--junitxml={junit}", "-p", "no:cacheprovider"]

    outcome = Outcome.of([*demo, "--broken"] if source == "wheel" else demo, junit, cwd=tmp_path)
    assert len(outcome.cases) == 57, outcome.output
    assert 'classname="tests_live.test_wire"' in outcome.xml
    failures = {case.reason for case in outcome.cases.values() if case.outcome == "failure"}
    assert (outcome.code, len(failures)) == ((1, 8) if source == "wheel" else (0, 0)), outcome.output
