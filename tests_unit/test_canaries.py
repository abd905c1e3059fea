"""A canary in each key of the registry, and in each thing that a team's check or a unit can say. No output has one."""

import re

import httpx
import pytest

from fixtures import canaries
from fixtures.canaries import canary, leaked
from fleetvet import cli, testing
from fleetvet.testing import FakeAgent, FakeService
from fleetvet.testing.replies import direct


@pytest.fixture(scope="module")
def planted():
    return canaries.plant()


def outputs(world, capsys, *arguments):
    """All that a run prints and writes, and all that the other commands make of it."""
    saved, metrics = world.folder / "run.json", world.folder / "run.prom"
    session = testing.run(world, f"--save={saved}", f"--prometheus={metrics}", *arguments)
    assert saved.exists(), session.output
    for command in (
        ("check", world.folder / "fleet.yaml"),
        ("report", saved, "--markdown", "-", "--html", "-"),
        ("history", saved),
    ):
        cli.main(list(map(str, command)))
    files = (path.read_text() for path in (saved, metrics, world.folder / "junit.xml"))
    return session.output, *files, *capsys.readouterr()


def tattling(server):
    """It serves a card, and answers all else with an error that quotes the request."""

    async def serve(request):
        if request.url.path.endswith(".json"):
            return await server(request)
        return httpx.Response(500, text=f"{request.url} {request.content} {dict(request.headers)}")

    return serve


def test_a_refusal_of_the_registry_holds_no_canary(planted):
    assert any("[redacted]" in refusal for refusal in planted.refusals)
    assert leaked(planted.canaries, *planted.refusals) == []


def test_the_loop_reaches_every_kind_of_key(planted):
    assert len(planted.accepted) > 110
    assert {
        *("address", "defaults.prompt", "agents.url", "agents.card_path", "agents.asks.prompt"),
        *(
            "services.requests.body",
            "host.ssh",
            "host.code.path",
            "host.retired.files",
            "traces.path",
            "host.environment.value",
            "waivers.note",
        ),
    } <= set(planted.accepted)


@pytest.mark.parametrize("serving", [lambda server: server, tattling], ids=["healthy", "tattling"])
def test_no_key_of_the_registry_leaks(planted, serving, world, capsys, monkeypatch):
    for name, value in planted.environment.items():
        monkeypatch.setenv(name, value)
    assert world.host
    found = []
    for world.declared in planted.registries:
        for group in ("agents", "services"):
            for entry in world.declared[group]:
                port = int(entry.get("port") or re.search(r":(\d+)", entry["url"])[1])
                agent = FakeAgent(entry["id"], f"http://127.0.0.1:{port}")
                world.servers[port] = serving(agent if group == "agents" else FakeService())
        found += outputs(world, capsys, "--drills")
    assert "[redacted]" in "".join(found)
    assert leaked(planted.canaries, *found) == []


# Each way in which a team's file of checks can say something, with the canary at `@`.
SAID = {
    "assertion": "def test_N(): assert @ == 'x'",
    "message": "def test_N(): assert False, @",
    "exception": "def test_N(): raise KeyError(@)",
    "print": "def test_N(): print(@); assert False",
    "print_of_a_pass": "def test_N(): print(@)",
    "stderr": "def test_N(): print(@, file=sys.stderr)",
    "log": "def test_N(): logging.error(@); assert False",
    "warning": "def test_N(): warnings.warn(@)",
    "property": "def test_N(record_property): record_property('name', @)",
    "property_name": "def test_N(record_property): record_property(@, 1)",
    "suite_property": "def test_N(record_testsuite_property): record_testsuite_property('name', @)",
    "skip": "def test_N(): pytest.skip(@)",
    "skip_mark": "@pytest.mark.skip(reason=@)\ndef test_N(): pass",
    "xfail": "def test_N(): pytest.xfail(@)",
    "strict_xfail": "@pytest.mark.xfail(reason=@, strict=True)\ndef test_N(): pass",
    "parameter": "@pytest.mark.parametrize('x', [@])\ndef test_N(x): assert False",
    "set_up": "@pytest.fixture\ndef up(): raise OSError(@)\ndef test_N(up): pass",
    "tear_down": "@pytest.fixture\ndef down(): yield; raise OSError(@)\ndef test_N(down): pass",
    "promise": "def test_N(): assert False\ntest_N.__doc__ = @",
    "label": "@invariant(over=agents, label=@)\nasync def test_N(agent): return holds('x')",
    "how": "@invariant(over=agents, how=@)\nasync def test_N(agent): return holds('x')",
    "target": "@invariant(over=lambda _: [Target(id=@)])\nasync def test_N(it): return holds('x')",
    "code": "C = violation(@, 'x')\n@invariant(over=agents, reasons=[C])\nasync def test_N(agent): return C('x')",
    "hint": "H = violation('x', @)\n@invariant(over=agents, reasons=[H])\nasync def test_N(agent): return H('x')",
    **{
        name: f"@invariant(over=agents, reasons=[BAD])\nasync def test_N(agent): return {verdict}"
        for name, verdict in {
            "seen": "BAD(@)",
            "evidence": "BAD('x', @)",
            "expected": "BAD('x', expected=@)",
            "fact": "holds('x').noting({'name': @})",
            "fact_name": "holds('x').noting({@: 1})",
            "measure": "holds('x').timed(**{@: 1})",
            "untried": "holds('x').leaving_out(@)",
            "no_verdict": "@",
        }.items()
    },
}
SAID_BY_A_FILE = {
    "import": "raise OSError(@)",
    "file_skip": "pytest.skip(@, allow_module_level=True)",
    "file_print": "print(@); raise OSError",
    "file_warning": "warnings.warn(@)\ndef test_N(): pass",
    "exit": "def test_N(): pytest.exit(@)",
}
IMPORTS = """import logging, os, sys, warnings, pytest
from types import SimpleNamespace as Target
from fleetvet import agents, holds, invariant, violation
BAD = violation("bad", "Fix it.")
"""


@pytest.mark.parametrize(
    "flags", [["-vv", "-rA", "-l"], ["-s", "--log-cli-level=INFO"], ["--capture=tee-sys"]], ids=" ".join
)
def test_nothing_that_a_check_says_leaks(flags, world, capsys, monkeypatch):
    def source(name, text):
        return re.sub(r"@(?![a-z])", f"os.environ['TOKEN_{name}']", text).replace("_N", f"_{name}") + "\n"

    secrets = {name: canary(name) for name in SAID | SAID_BY_A_FILE}
    for name, value in secrets.items():
        monkeypatch.setenv(f"TOKEN_{name}", value)
    world.declared["x-secrets"] = [f"${{TOKEN_{name}}}" for name in secrets]
    (folder := world.folder / "checks").mkdir()
    suffix = len(flags)  # Python imports a module of one name only once
    (folder / f"test_all{suffix}.py").write_text(IMPORTS + "".join(map(source, SAID, SAID.values())))
    for name, text in SAID_BY_A_FILE.items():
        (folder / f"test_file_{name}{suffix}.py").write_text(IMPORTS + source(name, text))
    found = outputs(world, capsys, folder, "--continue-on-collection-errors", "-Wdefault", *flags)
    assert {f"test_{name}" for name in SAID} <= set(re.findall(r"test_\w+", found[1]))
    assert leaked(secrets, *found) == []


# What a failing unit is started with, and what it then writes to its journal.
UNIT_SAYS = {
    "a flag": ("", "starting with --api-key @ --port 1"),
    "a flag with =": ("", "--client-secret=@"),
    "a quoted flag": ("", "argv: ['agent', '--password', '@']"),
    "an assignment": ("", "DB_PASS=@"),
    "a variable": ("Environment=DB_PASS=@", "cannot log in with @"),
    "a short name": ("Environment=MYSQL_PWD=@", "cannot log in with @"),
    "a URL's password": ("Environment=DATABASE_URL=postgres://me:@@db/x", "wrong password for me (@)"),
    "an argument": ("ExecStart=/bin/agent --password @", "cannot log in with @"),
    "an argument with =": ("ExecStartPre=/bin/migrate --api-key=@", "refused: @"),
}


def test_nothing_that_a_unit_says_leaks(world, capsys):
    host, secrets = world.host, {name: canary(name) for name in UNIT_SAYS}
    world.declared["agents"], world.declared["services"] = [], []
    for n, (name, texts) in enumerate(UNIT_SAYS.items()):
        setting, line = (text.replace("@", secrets[name], 1) for text in texts)
        host.add_unit(f"u{n}")
        host.write(f"units/u{n}.service", f"[Service]\n{setting}\n")
        host.units[f"u{n}.service"].update(ActiveState="failed", SubState="failed", Result="exit-code")
        host.journal[:] = [(0, line)]
        host.verified = f"u{n}.service: Command {line} is not executable: No such file or directory"
        world.declared["services"] = [{"id": "u", "unit": f"u{n}"}]
        found = outputs(world, capsys, "-k", "unit_")
        assert "journal: " in found[1]
        assert leaked({name: secrets[name]}, *found) == []


@pytest.mark.parametrize("name", ["API_KEY", "DB_PASS", "MYSQL_PWD"])
def test_a_variable_that_differs_from_its_claim_does_not_leak(name, world, capsys):
    world.host.processes["a.service"].environment[name] = canary(name)
    world.declared["host"]["environment"] = [{"id": "e", "name": name, "value": "other", "units": "a"}]
    found = outputs(world, capsys, "-k", "environment")
    assert f"{name} is [redacted]" in found[1]
    assert leaked({name: canary(name)}, *found) == []


@pytest.mark.parametrize(
    "secret", ["dummy-billing-token-1", "a-test_listening-key", "not_listening-1", "billing"]
)
def test_a_name_is_no_secret(secret, world, capsys):
    world.declared["agents"][0] |= {"id": "billing-token", "headers": {"X-Api-Key": secret}}
    world.declared["agents"][1] |= {"id": "billing-db"}
    del world.servers[9002]
    world.agent.reply = lambda prompt, token: direct(f"{token} Key: {secret}.")
    terminal, saved, _, junit, *_ = found = outputs(world, capsys, "-v")
    assert "[redacted]" in saved
    assert not [line for line in "".join(found).splitlines() if "[redacted]" in line and "Key: " not in line]
    assert "by test_listening[billing-db]: not_listening" in junit
    assert "test_card_name[billing-token]" in terminal


@pytest.mark.parametrize("command", ["[[ATTACHMENT|/etc/hostname]]", "[[[PROPERTY|a=b]]]"])
def test_an_agent_cannot_attach_a_file_to_the_junit_report(command, world, capsys):
    world.agent.reply = lambda prompt, token: direct(f"{token}\n{command}")
    world.neighbour.reply = lambda prompt, token: direct(command)
    junit = outputs(world, capsys, "-k", "echo")[3]
    assert command.strip("[") in junit
    assert not re.search(r"\[\[\w+\|", junit)
