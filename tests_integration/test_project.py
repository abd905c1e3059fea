"""The project as it is installed and extended."""

import re
import shutil
import subprocess
import sys

import pytest

from fixtures import ROOT, require_program
from fixtures.harness import Outcome, check, serve

UV = (sys.executable, "-m", "uv", "-q")
UNTESTED = '''from fleetvet import agents, holds, invariant, violation

@invariant(over=agents, reasons=[violation("x", "x")])
async def test_untested(agent):
    """A promise that no control has tested."""
    return holds("always")
'''
PYTEST = (sys.executable, "-m", "pytest")


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "checkout"
    return shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "dist", "node_modules", "*-pytest-*.pyc")
    )


def test_an_invariant_with_no_control_turns_the_unit_run_red(checkout, tmp_path):
    (checkout / "tests_live/core/test_untested.py").write_text(UNTESTED)
    junit = tmp_path / "junit.xml"
    command = [*PYTEST, "tests_unit/test_gates.py", "-k", "not branch", f"--junitxml={junit}"]
    outcome = Outcome.of(command, junit, cwd=checkout)
    assert {name for name, case in outcome.cases.items() if case.outcome != "passed"} == {
        "test_every_reason_has_a_control[untested]",
        "test_each_file_is_one_invariant_and_has_its_controls",
    }


@pytest.mark.parametrize(
    ("file", "sound", "broken"),
    [
        ("plugin/record.py", "self._results[result.case] = result", "pass"),
        ("report/one_run/junit.py", 'Status.VIOLATED: "failure"', 'Status.VIOLATED: "skipped"'),
        ("engine/recording.py", "status=own.status,", "status=Status.HOLDS,"),
    ],
)
def test_breaking_the_way_to_junit_turns_the_controls_red(checkout, file, sound, broken):
    path = checkout / "src/fleetvet" / file
    assert sound in path.read_text()
    path.write_text(path.read_text().replace(sound, broken))
    done = subprocess.run(
        [*PYTEST, "-x", "tests_unit/controls/core/test_listening.py"], cwd=checkout, capture_output=True
    )
    assert done.returncode == 1


def test_the_examples_of_the_manual_run(tmp_path):
    for name, source in re.findall(
        r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/checks.md").read_text(), re.DOTALL
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    done = subprocess.run([*PYTEST, "test_controls.py"], cwd=tmp_path, capture_output=True, text=True)
    assert "5 passed" in done.stdout, done.stdout
    with serve({"a": {}, "b": {}}) as served:
        registry = {"agents": [served["a"].entry(**{"x-team": "blue"}), served["b"].entry()]}
        for way in (["--checks=checks"], ["checks/test_team.py", "checks/test_skills.py", "-n2"]):
            outcome = check(tmp_path, registry, *way, "-k", "not event_loop")
            assert outcome.red == dict.fromkeys(
                ["test_has_owner[b]", "test_knows_refunds[a]", "test_knows_refunds[b]"], "assertion_failed"
            )
            assert {"test_has_skills[a]", "test_is_small", "test_listening[a]"} < outcome.cases.keys()
            assert "Turns spent: 4." in outcome.output


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_installed_outside_the_checkout(checkout, tmp_path, source):
    for cached in list(checkout.rglob("__pycache__")):
        shutil.rmtree(cached)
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
    subprocess.run([*UV, "pip", "install", "-p", venv, f"fleetvet[demo] @ {url}"], check=True)
    live = [venv / "bin/pytest", "-m", "live", "--collect-only"]  # with none of the dev extra installed
    subprocess.run(live, cwd=checkout, check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(checkout)
    (tmp_path / "conftest.py").write_text("raise SystemExit('the settings of another project were read')")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    demo = [venv / "bin/fleetvet", "demo", f"--junitxml={junit}", "-p", "no:cacheprovider"]

    outcome = Outcome.of([*demo, "--broken"] if source == "wheel" else demo, junit, cwd=tmp_path)
    assert len(outcome.cases) == (77 if source == "wheel" else 74), outcome.output
    assert 'classname="tests_live.core"' in outcome.xml
    failures = {case.reason for case in outcome.cases.values() if case.outcome == "failure"}
    assert (outcome.code, len(failures)) == ((1, 11) if source == "wheel" else (0, 0)), outcome.output
