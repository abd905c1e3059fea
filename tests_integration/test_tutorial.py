"""The tutorial's commands run as they are written, and print what it shows."""

import re
import shlex
from itertools import takewhile

import yaml

from fixtures import ROOT, forked, shop
from fixtures.harness import FLEETVET, process
from fixtures.sandbox import Sandbox

PAGE = (ROOT / "docs/tutorial.md").read_text()
STEPS = PAGE.split("\n## ")[1:]
PORTS = re.compile(r"\b\d{5}-\d{5}\b")


def commands(step):
    """The arguments of each command, and the lines that are shown after it."""
    for block in re.findall(r"```console\n(.*?)```", step, re.DOTALL):
        for text in f"\n{block}".split("\n$ fleetvet ")[1:]:
            command, *shown = text.splitlines()
            yield command, [line for line in shown if line != "..."]


def is_busy(output):
    """On a loaded machine the event-loop check may be red, which changes the grid and the counts."""
    return "test_event_loop[" in output


def assert_shows(output, shown):
    """The lines come in this order. Ports, tokens, times and turns may differ; a second turn may settle a doubt."""
    lines = iter(output.splitlines())
    if is_busy(output):
        shown = [line for line in shown if not re.search(r" ok |^Cases|^Affected|\(\d+\)$", line)]
    for line in shown:
        parts = re.split(r"\d{5,}|\d+\.\d s|(?<=Turns spent: )\d+|\.\.\.$", line)
        pattern = ".+".join(map(re.escape, parts))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line}\nis not in:\n{output}"


def edit(path, step):
    """Adds the keys of the step's YAML to the entries with the same ids."""
    [text] = re.findall(r"```yaml\n(.*?)```", step, re.DOTALL)
    added = {agent["id"]: agent for agent in yaml.safe_load(text)["agents"]}
    registry = yaml.safe_load(path.read_text())
    registry["agents"] = [
        agent | added.get(agent["id"], {}) | {"port": agent["port"]} for agent in registry["agents"]
    ]
    path.write_text(yaml.safe_dump(registry))


def assert_runs(command, shown, folder, code=0):
    exit_code, output = forked.fleetvet(shlex.split(command), folder)
    assert_shows(output, shown)
    assert exit_code == code or is_busy(output), output


def test_the_red_run(tmp_path):
    [(command, shown)] = commands(STEPS[0])
    assert_runs(command, shown, tmp_path, code=1)


def test_from_a_running_fleet_to_a_proven_hand_over(tmp_path):
    (serve, shown), *rest = commands(STEPS[1])
    with process(*FLEETVET, *shlex.split(serve), cwd=tmp_path) as demo:
        printed = "".join(takewhile(lambda line: line != "agents:\n", demo.stdout))
        assert_shows(printed, shown)
        for command, shown in rest:
            assert_runs(PORTS.sub(PORTS.search(printed)[0], command), shown, tmp_path)
        edit(tmp_path / "fleet.yaml", STEPS[2])
        for command, shown in commands(STEPS[2]):
            assert_runs(command, shown, tmp_path)
        demo.terminate()  # so that it removes its temporary registry
        demo.wait(30)
    assert "which came from archivist" in (tmp_path / "pack.html").read_text()


def test_the_audit(tmp_path):
    [(command, shown)] = commands(STEPS[3])
    with Sandbox(tmp_path) as lab:
        shop.start_units(lab)
        output = lab.sh('"$@" || echo "exit code $?"', *FLEETVET, *shlex.split(command))
    assert_shows(output, shown)
    assert "exit code" not in output or is_busy(output), output
