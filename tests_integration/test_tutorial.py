"""The tutorial's commands run as they are written, and print what it shows."""

import re
import shlex
import signal
from itertools import takewhile

import yaml

from fixtures import ROOT, forked
from fixtures.harness import FLEETVET, process

PAGE = (ROOT / "docs/tutorial.md").read_text()
STEPS = PAGE.split("\n## ")[1:]
PORTS = re.compile(r"\b\d{5}-\d{5}\b")


def commands(step):
    """The arguments of each command, and the lines that are shown after it."""
    for block in re.findall(r"```console\n(.*?)```", step, re.DOTALL):
        for text in f"\n{block}".split("\n$ fleetvet ")[1:]:
            command, *shown = text.splitlines()
            yield command, [line for line in shown if line != "..."]


def assert_shows(output, shown):
    """The lines come in this order. Ports, tokens, times and turns may differ; a second turn may settle a doubt."""
    lines = iter(output.splitlines())
    for line in shown:
        parts = re.split(r"\d{5,}|\d+\.\d s|(?<=Turns spent: )\d+|\.\.\.$", line)
        pattern = ".+".join(map(re.escape, parts))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line}\nis not in:\n{output}"


def edit(path, step):
    """Adds the keys of the step's YAML to the entries with the same ids."""
    [text] = re.findall(r"```yaml\n(.*?)```", step, re.DOTALL)
    added = {agent["id"]: agent for agent in yaml.safe_load(text)["agents"]}
    registry = yaml.safe_load(path.read_text())
    registry["agents"] = [added.get(agent["id"], {}) | agent for agent in registry["agents"]]
    path.write_text(yaml.safe_dump(registry))


def test_the_red_run(tmp_path):
    [(command, shown)] = commands(STEPS[0])
    code, output = forked.fleetvet(shlex.split(command), tmp_path)
    assert_shows(output, shown)
    assert code == 1


def test_from_a_running_fleet_to_a_proven_hand_over(tmp_path):
    (serve, shown), *rest = commands(STEPS[1])
    with process(*FLEETVET, *shlex.split(serve), cwd=tmp_path) as demo:
        printed = "".join(takewhile(lambda line: line != "agents:\n", demo.stdout))
        assert_shows(printed, shown)

        def follow(steps):
            for command, shown in steps:
                arguments = shlex.split(PORTS.sub(PORTS.search(printed)[0], command))
                code, output = forked.fleetvet(arguments, tmp_path)
                assert code == 0, output
                assert_shows(output, shown)

        follow(rest)
        edit(tmp_path / "fleet.yaml", STEPS[2])
        follow(commands(STEPS[2]))
        demo.send_signal(signal.SIGTERM)
        demo.wait(30)
    assert "archivist did the work" in (tmp_path / "pack.html").read_text()
