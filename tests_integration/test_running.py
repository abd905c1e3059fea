"""A run as pytest's user knows it: selection, stopping early, workers, waivers and rechecks."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fixtures import ROOT
from fixtures.harness import FLEETVET, check, serve, write_registry
from fixtures.sandbox import until

PYTEST = (sys.executable, "-m", "pytest", "-m", "live")
QUICK = ("-k", "not event_loop")


@pytest.fixture(scope="module")
def served():
    with serve(
        {"a": {}, "b": {}, "silent": {"fault": "silent"}, "flaky": {"fault": "fails_once"}}, spare=1
    ) as agents:
        yield agents


@pytest.fixture
def run(served, tmp_path):
    """Checks the named agents, and also gives the turns that each spent."""

    def run(ids, *arguments, registry=(), **keywords):
        alive = {id: served[id] for id in ids if id != "spare0"}
        before = {id: agent.counts()["turns"] for id, agent in alive.items()}
        outcome = check(
            tmp_path, {"agents": [served[id].entry() for id in ids], **dict(registry)}, *arguments, **keywords
        )
        return outcome, [agent.counts()["turns"] - before[id] for id, agent in alive.items()]

    return run


def test_pytest_and_the_command_give_the_same_cases(run):
    (cli, turns), (plain, _) = (
        run(["a", "silent"], *QUICK),
        run(["a", "silent"], *QUICK, command=PYTEST, cwd=ROOT),
    )
    assert (cli.code, plain.code, turns) == (1, 1, [1, 2])
    assert list(cli.cases) == list(plain.cases)
    for outcome in (cli, plain):
        assert 'classname="tests_live.core"' in outcome.xml
        case = outcome.cases["test_sentinel_echo[silent]"]
        assert case.message.startswith("silent: token_only_in_user_message: ")
        assert case.body.startswith(case.message)
        labels = {line.split()[0] for line in case.body.splitlines()[1:]}
        assert labels == {
            "expected:",
            "observed:",
            "when:",
            "how:",
            "evidence:",
            "missed:",
            "hint:",
            "rerun:",
        }


def test_the_rerun_command_reruns_that_case_alone(run, tmp_path):
    command = run(["a", "silent"], *QUICK)[0].cases["test_sentinel_echo[silent]"].body.rpartition("rerun:")[2]
    environment = os.environ | {"PATH": str(Path(sys.executable).parent), "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run(
        shlex.split(command), cwd="/", env=environment, capture_output=True, text=True, check=False
    )
    assert "1 failed, 13 deselected" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "code", "turns"),
    [
        (["--collect-only"], 0, [0, 0]),
        (["--setup-only"], 0, [0, 0]),
        (["-k", "card or v03"], 0, [0, 0]),
        (["-k", "test_sentinel_echo[b]"], 0, [0, 1]),
        (["-k", "nothing_has_this_name"], 5, [0, 0]),
        (["-m", "host"], 5, [0, 0]),
        (["--save=/proc/nowhere/run.json"], 4, [0, 0]),
        (["--junitxml=fleet.yaml"], 4, [0, 0]),
        (["--save=x", "--prometheus=x"], 4, [0, 0]),
        (["-k", "card", "--save=/dev/full"], 4, [0, 0]),
    ],
    ids=str,
)
def test_turns_are_spent_only_on_what_is_selected(run, arguments, code, turns):
    outcome, spent = run(["a", "b"], *arguments)
    assert (outcome.code, spent) == (code, turns), outcome.output


def test_last_failed(run):
    run(["a", "silent"], *QUICK)
    outcome, turns = run(["a", "silent"], "--lf")
    assert (list(outcome.cases), turns) == (["test_sentinel_echo[silent]"], [0, 2])


def test_stepwise_skips_only_what_passed(run):
    run(["a", "silent"], "--sw", *QUICK)
    outcome, _ = run(["a", "silent"], "--sw", *QUICK)
    assert list(outcome.cases) == ["test_sentinel_echo[silent]"]


def test_pytest_options_in_the_environment_do_not_narrow_a_run(run):
    outcome, _ = run(["silent"], *QUICK, env=os.environ | {"PYTEST_ADDOPTS": "--collect-only"})
    assert outcome.code == 1


def test_no_output_is_green_after_an_impatient_ctrl_c(tmp_path):
    with serve(
        {"stuck": {"seconds": 600}, "silent": {"fault": "silent"}, "after": {"seconds": 600}}
    ) as served:
        path = write_registry(
            tmp_path, {"concurrency": 2, "agents": [a.entry(timeout="10m") for a in served.values()]}
        )
        options = [
            "--recheck",
            "--save=run.json",
            "--junitxml=junit.xml",
            "-pno:cacheprovider",
            "-k",
            "echo or listening",
        ]
        with subprocess.Popen(
            [*FLEETVET, "run", f"--registry={path}", *options], cwd=tmp_path, stdout=subprocess.DEVNULL
        ) as running:
            until(lambda: served["after"].counts()["turns"])
            for _ in range(3):
                running.send_signal(signal.SIGINT)
                time.sleep(0.01)
            assert running.wait(60) != 0
        assert served["after"].counts()["cancels"] == 1
    xml, saved = (tmp_path / "junit.xml").read_text(), json.loads((tmp_path / "run.json").read_text())
    assert all(text in xml for text in ('failures="1"', 'errors="1"', "silent: token_only_in_user_message"))
    assert (saved["exit_code"], saved["interrupted"]) == (2, True)
    assert [result["target"] for result in saved["results"] if result.get("reason")] == ["silent"]


def test_a_ctrl_c_before_any_case_is_collected_leaves_an_error(run, tmp_path):
    (tmp_path / "impatient.py").write_text("def pytest_collection():\n    raise KeyboardInterrupt\n")
    outcome, _ = run(["a"], "-pimpatient", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (outcome.code, outcome.red) == (2, {"run": "not_observed"})


def test_workers_give_the_same_verdicts_and_spend_no_turn_twice(run):
    ids = ["a", "b", "silent", "spare0"]
    (alone, _), (shared, turns) = run(ids, *QUICK), run(ids, *QUICK, "-n", "2")
    assert {n: (c.outcome, c.reason) for n, c in shared.cases.items()} == {
        n: (c.outcome, c.reason) for n, c in alone.cases.items()
    }
    assert shared.cases["test_listening[spare0]"].message == alone.cases["test_listening[spare0]"].message
    assert turns == [1, 1, 2]
    assert "Turns spent: 4." in shared.output


def test_a_waived_root_cause_covers_what_it_blocks(run):
    waiver = {
        "case": "test_listening[spare0]",
        "reason": "not_listening",
        "owner": "ops",
        "until": "2999-01-01",
    }
    outcome, _ = run(["spare0"], registry={"waivers": [waiver]})
    assert outcome.code == 0
    assert {case.outcome for case in outcome.cases.values()} == {"xfail"}
    assert all(
        "ops until 2999-01-01" in case.message and "refused" in case.message
        for case in outcome.cases.values()
    )


def test_recheck_keeps_a_recovered_case_red(run, tmp_path):
    outcome, turns = run(
        ["a", "silent", "flaky"],
        "-k",
        "echo",
        "--recheck",
        "--save=run.json",
        registry={"defaults": {"echo": {"tries": 1}}},
    )
    assert outcome.red == {
        "test_sentinel_echo[silent]": "token_only_in_user_message",
        "test_sentinel_echo[flaky]": "flapping",
    }
    assert turns == [1, 2, 2]
    flaky = json.loads((tmp_path / "run.json").read_text())["results"][2]
    assert flaky["earlier"]["reason"] == "task_failed"
    assert flaky["earlier"]["observed_at"] < flaky["observed_at"]


def test_a_bad_registry_is_exit_4_without_a_traceback(tmp_path):
    for keywords in ({}, {"command": PYTEST, "cwd": ROOT}):
        outcome = check(tmp_path, {"agents": [{"id": "a", "prt": 1}]}, **keywords)
        assert outcome.code == 4
        assert (
            outcome.output.strip()
            == f"ERROR: {tmp_path}/fleet.yaml:1: agents[0].prt: unknown key; did you mean `port`?"
        )


def test_concurrency_has_a_cap(tmp_path):
    with serve({f"a{n}": {"seconds": 0.5} for n in range(5)}) as served:
        registry = {"concurrency": 2, "agents": [agent.entry() for agent in served.values()]}
        assert check(tmp_path, registry, "-k", "echo").code == 0
        assert served["a0"].counts()["most"] == 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, "-x"], ids=str)
def test_stopping_early_cancels_open_tasks_and_saves_the_run(tmp_path, stop):
    with serve(
        {
            "first": {"seconds": 2, "fault": "silent" if stop == "-x" else ""},
            "stuck": {"seconds": 600},
            "queued": {"seconds": 600},
            "last": {},
        }
    ) as served:
        path = write_registry(
            tmp_path, {"concurrency": 2, "agents": [agent.entry(timeout="10m") for agent in served.values()]}
        )
        command = [
            *FLEETVET,
            "run",
            "--registry",
            path,
            "--save=run.json",
            "-k",
            "echo",
            "-p",
            "no:cacheprovider",
        ]
        with subprocess.Popen(
            [*command, *(["-x"] if stop == "-x" else [])], cwd=tmp_path, stdout=subprocess.DEVNULL
        ) as running:
            if stop != "-x":
                until(lambda: served["queued"].counts()["turns"])
                running.send_signal(stop)
            assert running.wait(60) == (1 if stop == "-x" else 2)
        assert (served["stuck"].counts()["cancels"], served["last"].counts()["turns"]) == (1, 0)
    saved = json.loads((tmp_path / "run.json").read_text())
    assert (saved["interrupted"], [result["target"] for result in saved["results"]]) == (
        stop != "-x",
        ["first"],
    )
    assert {"what": "test_sentinel_echo[stuck]", "why": "the run ended before it"} in saved["not_checked"]
