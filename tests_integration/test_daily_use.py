"""init, the terminal, and the examples for unattended runs."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
import yaml

from fixtures import ROOT, require_program
from fixtures.harness import FLEETVET, Outcome, check, serve, write_registry
from fixtures.runs import dead, run
from fixtures.sandbox import Sandbox, until
from fleetvet.report.one_run.metrics import textfile


@pytest.fixture(scope="module")
def served():
    agents = {
        "planner": {"name": "Plan: ${HOME} #1"},
        "twin": {"name": "Twin"},
        "other-twin": {"name": "twin "},
        "evil": {"fault": "evil", "url": "http://0.0.0.0:{port}"},
        "slow": {"seconds": 2},
    }
    with serve(agents, spare=1) as served:
        yield served


def fleetvet(folder, *arguments):
    return Outcome.of([*FLEETVET, *arguments], folder / "junit.xml", cwd=folder)


def test_init_pins_what_is_sound_and_flags_the_rest(served, tmp_path):
    def turns():
        return [agent.counts()["turns"] for id, agent in served.items() if id != "spare0"]

    before, ports = turns(), f"{served['planner'].port}-{served['spare0'].port}"
    assert "Agents: 5. Services: 0. Marked CHECK: 4." in fleetvet(tmp_path, "init", "--ports", ports).output
    text = (tmp_path / "fleet.yaml").read_text()
    assert ["card_name" in agent for agent in yaml.safe_load(text)["agents"]] == [
        True,
        False,
        False,
        True,
        True,
    ]
    assert re.findall(r"CHECK (\w+):", text) == ["duplicate_name", "duplicate_name", "wildcard_host"]
    assert turns() == before

    again = fleetvet(tmp_path, "init", "--ports", ports)
    assert (again.code, "overwrites nothing" in again.output) == (4, True)
    assert (tmp_path / "fleet.yaml").read_text() == text
    arguments = [
        "--registry=fleet.yaml",
        "-k",
        "name or unregistered",
        "--junitxml=junit.xml",
        "-pno:cacheprovider",
    ]
    assert list(fleetvet(tmp_path, "run", *arguments).red.values()) == ["duplicate_name"] * 2


def test_init_from_urls(served, tmp_path):
    alive, down = (f"http://127.0.0.1:{served[id].port}" for id in ("slow", "spare0"))
    text = fleetvet(tmp_path, "init", f"{alive}/.well-known/agent-card.json", down, "-o", "-").output
    pins = {"card_name": "slow", "card": {"skills[?id=='repeat'].id": {"present": True}}}
    assert yaml.safe_load(text)["agents"] == [
        {"id": "slow", "port": served["slow"].port} | pins,
        {"id": f"agent-{served['spare0'].port}", "port": served["spare0"].port},
    ]
    assert "CHECK not_listening" in text


def test_progress_is_redrawn_in_a_terminal_and_is_plain_lines_in_a_log(served, tmp_path):
    registry = {"agents": [served["slow"].entry()]}
    log = check(tmp_path, registry, "-k", "echo").output
    assert re.search(r"^\d+ s, 0/1 judged, \d turns in flight", log, re.MULTILINE)
    assert "\x1b" not in log

    ours, theirs = pty.openpty()
    command = [*FLEETVET, "run", "--registry=fleet.yaml", "-k", "echo", "-pno:cacheprovider"]
    screen = b""
    with subprocess.Popen(command, cwd=tmp_path, stdout=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                screen += chunk
    assert re.search(rb"\x1b\[K \[\d+ s, 0/1 judged, 1 turns in flight: slow]", screen)


def test_the_alert_rules():
    command = [require_program("promtool"), "test", "rules", ROOT / "examples/alerts.test.yml"]
    assert "SUCCESS" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    used = set(re.findall(r"(?<!:)fleetvet_\w+", (ROOT / "examples/alerts.yml").read_text()))
    assert used <= set(re.findall(r"fleetvet_\w+", textfile(run(dead("a"))).decode()))


def test_the_systemd_example_runs_from_its_timer(tmp_path):
    state = tmp_path / "home/.local/state/fleetvet"
    with Sandbox(tmp_path) as lab:
        for name in ("fleetvet.service", "fleetvet.timer"):
            lab.write(f".config/systemd/user/{name}", (ROOT / "examples" / name).read_text())
        lab.write(
            ".config/systemd/user/fleetvet.timer.d/now.conf",
            "[Timer]\nOnActiveSec=1ms\nRandomizedDelaySec=0\nAccuracySec=1ms",
        )
        lab.write(".config/fleetvet/fleet.yaml", "services: [{id: dead, port: '${PORT}'}]")
        lab.write(".config/fleetvet/env", "PORT=9001")
        lab.write(".local/bin/fleetvet", f'#!/bin/sh\nexec {sys.executable} -m fleetvet "$@"')
        lab.sh("chmod +x .local/bin/fleetvet; systemctl --user -q enable --now fleetvet.timer")
        until(lambda: lab.sh("systemctl --user is-failed fleetvet || true") == "failed")
        [timer] = json.loads(lab.sh("systemctl --user list-timers fleetvet.timer -o json"))
    assert timer["next"]
    assert "dead: not_listening" in (state / "junit.xml").read_text()
    assert len(list(state.glob("runs/*.json"))) == 1
    assert "The run was red" in (state / "pack.html").read_text()
    assert "fleetvet_run_success 0.0" in (state / "fleetvet.prom").read_text()


@pytest.mark.parametrize("example", ["github-actions.yml", "gitlab-ci.yml"])
def test_the_commands_of_a_ci_example_write_the_files_that_it_publishes(served, tmp_path, example):
    write_registry(tmp_path, {"agents": [served["twin"].entry()]})
    (tmp_path / ".venv").symlink_to(sys.prefix)
    commands = re.findall(r"\.venv/bin/fleetvet .*", (ROOT / "examples" / example).read_text())
    environment = os.environ | {"GITHUB_STEP_SUMMARY": "summary.md", "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run(" && ".join(commands), shell=True, cwd=tmp_path, env=environment, check=True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "junit.xml",
        "pack.html",
        "run.json",
    ]
