"""However a run ends, each of its files is this run's, and whole, or is absent."""

import json
import os
import random
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest

from fixtures.harness import FLEETVET, check, serve, write_registry
from fixtures.sandbox import until

FILES = {"--junitxml": "junit.xml", "--save": "run.json", "--prometheus": "run.prom"}
OUTPUTS = [f"{option}={name}" for option, name in FILES.items()]
STALE = "yesterday's green"


@pytest.fixture(scope="module")
def served():
    with serve(
        {"a": {"seconds": 0.3}, "silent": {"fault": "silent", "seconds": 0.3}, "stuck": {"seconds": 600}}
    ) as agents:
        yield agents


@pytest.fixture
def start(served, tmp_path):
    """A run that is red at its end, over the files of an earlier one."""

    def start(*arguments, ids=("a", "silent"), **keywords):
        for name in FILES.values():
            (tmp_path / name).write_text(STALE)
        path = write_registry(tmp_path, {"agents": [served[id].entry() for id in ids]})
        given = [argument.partition("=")[0] for argument in arguments]
        usual = [each for each in (f"--registry={path}", *OUTPUTS) if each.partition("=")[0] not in given]
        command = [*FLEETVET, "run", "-pno:cacheprovider", *usual, *arguments]
        keywords = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | keywords
        # A run rightly ignores a hang-up if the tests were started under nohup.
        return subprocess.Popen(["env", "--default-signal=HUP", *command], cwd=tmp_path, **keywords)

    return start


def assert_none_is_green(folder):
    junit, saved, metrics = (folder / name for name in FILES.values())
    if junit.exists():
        [suite] = ElementTree.parse(junit).getroot()
        assert int(suite.get("failures")) + int(suite.get("errors"))
        assert all(case.get("name") for case in suite.iter("testcase"))
    assert not saved.exists() or json.loads(saved.read_text())["exit_code"]
    assert not metrics.exists() or "fleetvet_run_success 0.0" in metrics.read_text()


def test_a_signal_at_any_moment_leaves_no_green_file(start, tmp_path):
    began = time.monotonic()
    with start() as whole:
        assert whole.wait() == 1
    length, chance = time.monotonic() - began, random.Random(9)
    for n in range(int(os.environ.get("FLEETVET_SIGNALS", 12))):
        number = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)[n % 4]
        with start() as running:
            while any((tmp_path / name).exists() for name in FILES.values()):  # the interpreter is starting
                time.sleep(0.002)
            time.sleep(chance.uniform(0, length))
            running.send_signal(number)
            assert running.wait(60) != 0
        assert_none_is_green(tmp_path)


def test_old_files_go_before_anything_slow_is_imported(start, tmp_path):
    (tmp_path / "slow").mkdir()
    for module in ("pytest", "httpx", "yaml", "msgspec"):
        (tmp_path / f"slow/{module}.py").write_text("import os; os.kill(os.getpid(), 15)")
    with start(env=os.environ | {"PYTHONPATH": str(tmp_path / "slow")}) as running:
        assert running.wait() == -signal.SIGTERM
    assert not any((tmp_path / name).exists() for name in FILES.values())


def test_a_hang_up_in_mid_turn_winds_down(start, served, tmp_path):
    before = served["stuck"].counts()
    with start(ids=["stuck"]) as running:
        until(lambda: served["stuck"].counts()["turns"] > before["turns"])
        running.send_signal(signal.SIGHUP)
        assert running.wait(60) == 2
    assert served["stuck"].counts()["cancels"] == before["cancels"] + 1
    assert "interrupted" in (tmp_path / "junit.xml").read_text()


@pytest.mark.parametrize("reader", ["closed", "full"])
def test_a_reader_that_leaves_costs_no_verdict(start, tmp_path, reader):
    with (
        open("/dev/full", "wb") as full,
        start(stdout=full if reader == "full" else subprocess.PIPE) as running,
    ):
        if reader == "closed":
            running.stdout.readline()
            running.stdout.close()
        assert (running.stderr.read(), running.wait()) == (b"", 1)
    assert "silent: token_only_in_user_message" in (tmp_path / "junit.xml").read_text()


def test_a_closed_output_costs_no_verdict(start, tmp_path):
    with start(preexec_fn=lambda: os.close(1)) as running:
        assert (running.stderr.read(), running.wait()) == (b"", 1)
    assert "silent: token_only_in_user_message" in (tmp_path / "junit.xml").read_text()


@pytest.mark.parametrize("name", ["/dev/full", "/dev/stdout"])
def test_no_room_for_junit_is_exit_4_and_no_success(start, tmp_path, name):
    with open("/dev/full", "wb") as full, start(f"--junitxml={name}", ids=["a"], stdout=full) as running:
        complaint = running.stderr.read().decode().strip()
    assert (running.returncode, complaint) == (4, f"ERROR: cannot write {name}: No space left on device")
    assert "fleetvet_run_success 0.0" in (tmp_path / "run.prom").read_text()


@pytest.mark.parametrize("command", ["init -o out/fleet.yaml", "audit --no-turns -o out"])
def test_a_registry_that_does_not_fit_is_not_left_in_part(served, tmp_path, command):
    """Cut at the end of an entry, it would be valid, and check only some of the fleet."""
    port = served["a"].port
    limited = [
        "env",
        "PYTHONDONTWRITEBYTECODE=1",
        "prlimit",
        "--fsize=100",
    ]  # or it would cut bytecode short too
    arguments = [*limited, *FLEETVET, *command.split(), f"--ports={port}-{port}"]
    ended = subprocess.run(arguments, cwd=tmp_path, capture_output=True, check=False)
    assert (ended.returncode, list((tmp_path / "out").iterdir())) == (4, [])
    assert b"File too large" in ended.stderr
    assert b"out/fleet.yaml" in ended.stderr


@pytest.mark.parametrize(
    ("argument", "code", "said"),
    [("-n2", 0, "no workers are used"), ("--capture=fd", 4, "add --capture=sys")],
)
def test_a_piped_registry_is_read_or_refused_with_the_cause(served, argument, code, said):
    command = [*FLEETVET, "run", "--registry=/dev/stdin", "-pno:cacheprovider", "-k", "listening", argument]
    piped = json.dumps({"agents": [served["a"].entry()]})
    ended = subprocess.run(command, input=piped, capture_output=True, text=True, check=False)
    assert (ended.returncode, said in ended.stderr) == (code, True), ended


def test_a_refused_run_leaves_no_old_file(start, tmp_path):
    for argument in (
        "--no-such-option",
        "--concurrency=0",
        "--checks=nowhere",
        "--registry=nowhere.yaml",
        "--registry",
    ):
        with start(argument) as running:
            assert running.wait() == 4
        assert not any((tmp_path / name).exists() for name in FILES.values())


def test_a_read_only_file_is_replaced_and_a_link_is_followed(served, tmp_path):
    (tmp_path / "kept.json").write_text(STALE)
    (tmp_path / "kept.json").chmod(0o444)
    (tmp_path / "run.json").symlink_to("kept.json")
    check(tmp_path, {"agents": [served["silent"].entry()]}, "--save=run.json", "-k", "echo")
    assert (tmp_path / "run.json").is_symlink()
    assert json.loads((tmp_path / "kept.json").read_text())["exit_code"] == 1


def test_a_folder_gains_a_dated_file_for_each_run(served, tmp_path):
    for _ in range(2):
        check(tmp_path, {"agents": [served["a"].entry()]}, "--save=runs/", "-k", "listening")
    assert len(list(tmp_path.glob("runs/run-2*Z*.json"))) == len(os.listdir(tmp_path / "runs")) == 2


def test_it_runs_without_junit_and_without_docstrings(served, tmp_path):
    path = write_registry(tmp_path, {"agents": [served["a"].entry()]})
    command = [
        *FLEETVET,
        "run",
        f"--registry={path}",
        "-pno:junitxml",
        "-pno:cacheprovider",
        "-klistening or url",
        "--save=r",
    ]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONOPTIMIZE": "2"}, check=True)
    assert "The card sends clients back to this agent." in (tmp_path / "r").read_text()
