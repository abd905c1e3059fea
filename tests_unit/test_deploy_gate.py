"""--only, --wait, and what an unknown option is told."""

import asyncio
import re

import httpx
import pytest

from fleetvet import cli, testing
from fleetvet.cli.running import USAGE


def listed(session):
    return set(re.findall(r"::(test_\S+)", session.output))


def test_only_selects_a_targets_cases_and_the_asks_that_go_via_it(world):
    ask = {"prompt": "Find {token}", "text": {"contains": "x"}}
    world.declared["agents"][0]["asks"] = [
        ask | {"id": "via", "via": ["b"]},
        ask | {"id": "later", "then": [ask | {"via": ["b"]}]},
        ask | {"id": "alone"},
    ]
    world.declared["agents"].append({"id": "b-2", "port": 9003})
    every = listed(testing.run(world, "--co", "-q"))
    of_b = {name for name in every if name.endswith("[b]")} | {"test_ask[a.via]", "test_ask[a.later]"}
    assert listed(testing.run(world, "--co", "-q", "--only=b")) == of_b
    assert listed(testing.run(world, "--co", "-q", "--only=b", "--only", "s")) == of_b | {"test_listening[s]"}
    assert listed(testing.run(world, "--co", "-q", "--only=b, s")) == of_b | {"test_listening[s]"}


@pytest.mark.parametrize(
    ("argument", "says"),
    [("--only=A", "did you mean a?"), ("--only=", "names no agent"), ("--wait=soon", "expected a duration")],
)
def test_a_bad_value_is_refused(world, argument, says):
    session = testing.run(world, argument)
    assert (session.code, says in session.output, world.agent.turns) == (4, True, 0), session.output


@pytest.mark.parametrize(("wait", "code"), [("60s", 0), ("20", 1)])
def test_it_waits_for_the_card_and_runs_anyway_at_the_deadline(world, wait, code):
    async def starting(request):
        if asyncio.get_running_loop().time() > 50:
            return await world.agent(request)
        assert request.method == "GET"
        return httpx.Response(503)

    world.servers[9001] = starting
    del world.servers[9002]  # it is not selected, and so not waited for
    session = testing.run(world, f"--wait={wait}", "--only=a", "-k", "card_name or echo")
    assert (session.code, world.agent.turns, len(session.cases)) == (code, 1 - code, 2), session.output
    assert ("a is not ready after 20 s: it serves no card" in session.output) == bool(code)
    assert "b is not ready" not in session.output


@pytest.mark.parametrize(("wait", "code"), [("60s", 0), ("20s", 1)])
def test_it_waits_for_a_service_that_listens_but_is_still_loading(world, wait, code):
    methods = []

    async def loading(request):
        methods.append(request.method)
        return httpx.Response(200 if asyncio.get_running_loop().time() > 50 else 503)

    world.servers[9100] = loading
    world.declared["services"][0]["requests"] = [{"id": "w", "method": "POST"}, {"id": "r", "path": "/up"}]
    session = testing.run(world, f"--wait={wait}", "--only=s", "-k", "request")
    assert (session.code, methods.count("POST")) == (code, 1), session.output
    assert ("s is not ready after 20 s: GET /up: HTTP 503" in session.output) == bool(code)


def test_a_target_that_hangs_does_not_keep_another_from_being_seen_ready(world):
    async def hung(request):
        await asyncio.sleep(1000)

    async def starting(request):
        return await world.agent(request) if asyncio.get_running_loop().time() > 3 else httpx.Response(503)

    world.servers |= {9001: starting, 9002: hung}
    session = testing.run(world, "--wait=8s", "-k", "listening")
    assert re.findall(r"(\w+) is not ready", session.output) == ["b"], session.output


def test_a_run_ends_with_the_calls_that_it_did_not_prove(world):
    assert "Declared calls" not in testing.run(world, "-k", "listening").output
    world.declared["agents"][0]["needs"] = ["b", "s"]
    assert (
        "Declared calls that no `via` proved: a -> b, a -> s." in testing.run(world, "-k", "listening").output
    )


@pytest.mark.parametrize(
    "option",
    [
        "--wait=",
        "--concurrency=",
        "--timeout=",
        "-k",
        "--registry=",
        "--save=",
        "--junit-xml=",
        "--prometheus=",
    ],
)
def test_a_run_refuses_a_second_value(world, option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = testing.run(world, f"{option}11", f"{option}22")
    assert (session.code, "takes one value" in session.output, world.agent.turns) == (4, True, 0), (
        session.output
    )


def test_no_command_drops_the_first_of_two_values(capsys):
    [commands] = (action.choices for action in cli.parser()._actions if action.dest == "command")
    for command in commands.values():
        operands = ["x" for action in command._actions if action.required]
        for action in (each for each in command._actions if each.option_strings and each.nargs != 0):
            name = action.option_strings[0]
            try:
                kept = getattr(command.parse_args([*operands, name, "1", name, "2"]), action.dest)
            except SystemExit:
                assert "takes one value" in capsys.readouterr().err
            else:
                assert kept == ["1", "2"], name


def test_it_waits_for_the_runtime_too(world):
    world.runtime.programs["a"].phase = "restarting"
    session = testing.run(world, "--wait=9s", "-k", "card_name")
    assert re.findall(r"(\w+) is not ready after 9 s: blocked by (\w+)", session.output) == [
        ("a", "test_unit_running")
    ]


def test_a_waived_fault_is_not_waited_for(world):
    del world.servers[9001]
    waiver = {"case": "test_listening[a]", "reason": "not_listening", "owner": "ops", "until": "2999-01-01"}
    world.declared["waivers"] = [waiver]
    session = testing.run(world, "--wait=9s", "-k", "listening")
    assert (session.code, "is not ready" in session.output) == (0, False)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["run", "--onyl=a"], "--onyl=a; did you mean --only?"),
        (["run", "--regstry", "fleet.yaml"], "did you mean --registry?"),
        (["run", "--junit=x.xml"], "did you mean --junitxml?"),
        (["run", "--zzz"], "unrecognized arguments: --zzz\n"),
        (["run", "--concurrency=many"], "--concurrency: invalid int value"),
        (["check", "--chekcs=x"], "did you mean --checks?"),
    ],
    ids=str,
)
def test_an_unknown_option_gets_the_commands_own_usage(arguments, says, capsys):
    try:
        code = cli.main(arguments)
    except SystemExit as ending:
        code = ending.code
    error = capsys.readouterr().err
    assert (code, says in error, "pytest" in error) == (4, True, False), error
    assert error.startswith(f"usage: fleetvet {arguments[0]} ")


def test_the_usage_names_every_option_of_the_plugin(world):
    group = re.search(r"\nfleetvet:\n(.*?)\n\n", testing.run(world, "--help").output, re.DOTALL)[1]
    assert set(re.findall(r"(?m)^  (--[\w-]+)", group)) <= set(re.findall(r"--[\w-]+", USAGE))
