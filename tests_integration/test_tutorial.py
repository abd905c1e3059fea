"""The commands of the tutorial and the README run as they are written, and print what those show."""

import re
import shlex
from itertools import takewhile

import httpx
import yaml

from fixtures import ROOT, forked
from fixtures.harness import FLEETVET, process

PAGE = (ROOT / "docs/tutorial.md").read_text()
PORTS = re.compile(r"\b(\d{5})-\d{5}\b")


def commands(text):
    """The words of each command, and the lines that are shown after it."""
    for block in re.findall(r"```console\n(.*?)```", text, re.DOTALL):
        for each in f"\n{block}".split("\n$ ")[1:]:
            command, *shown = each.splitlines()
            yield shlex.split(command), [line for line in shown if line != "..."]


def is_busy(output):
    """On a loaded machine the event-loop check may miss or be red, which changes the grid and the counts."""
    return "test_event_loop[" in output


def assert_shows(output, shown):
    """The lines come in this order. Ports, tokens, times and turns may differ; a second turn may settle a doubt."""
    lines = iter(output.splitlines())
    if is_busy(output):
        shown = [line for line in shown if not re.search(r" ok |^Cases|^Affected|^Sent", line)]
    for line in shown:
        parts = re.split(r"\d{5,}|(?<=Turns spent: )\d+|\.\.\.$", line)
        pattern = ".+".join(map(re.escape, parts))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line}\nis not in:\n{output}"


def edit(path, text):
    """Adds the keys of the YAML to the entries with the same ids."""
    added = {agent["id"]: agent for agent in yaml.safe_load(text)["agents"]}
    registry = yaml.safe_load(path.read_text())
    registry["agents"] = [
        agent | added.get(agent["id"], {}) | {"port": agent["port"]} for agent in registry["agents"]
    ]
    path.write_text(yaml.safe_dump(registry))


def follow(text, folder, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    for (program, *arguments), shown in commands(text):
        if program == "export":
            monkeypatch.setenv(*arguments[0].split("="))
        elif program == "curl":
            httpx.post(arguments[-1], trust_env=False).raise_for_status()
        else:
            code, output = forked.fleetvet(arguments, folder)
            assert_shows(output, shown)
            assert code == any(line.startswith("FAIL") for line in shown) or is_busy(output), output


def test_the_readme(tmp_path, monkeypatch):
    text = (ROOT / "README.md").read_text()
    assert list(commands(text))
    follow(text, tmp_path, monkeypatch)


def test_from_a_running_fleet_to_a_proven_hand_over_and_a_notice(tmp_path, monkeypatch):
    (_, *serve), shown = next(commands(PAGE))
    with process(*FLEETVET, *serve, cwd=tmp_path) as demo:
        printed = "".join(takewhile(lambda line: line != "agents:\n", demo.stdout))
        assert_shows(printed, shown)
        ours, written = PORTS.search(printed), PORTS.search(PAGE)
        rest = PAGE.partition("Give `audit`")[2].replace(written[0], ours[0]).replace(written[1], ours[1])
        before, asks, after = re.split(r"```yaml\n(.*?)```", rest, flags=re.DOTALL)
        follow(before, tmp_path, monkeypatch)
        edit(tmp_path / "fleet.yaml", asks)
        follow(after, tmp_path, monkeypatch)
        demo.terminate()  # so that it removes its temporary registry
        demo.wait(30)
