"""A team's own checks, through the whole of pytest against the fake fleet."""

import contextlib
import gc
import io
import re
import sys
import textwrap
import uuid

import httpx
import pytest

import fleetvet
from fixtures import ROOT
from fleetvet import cli, testing
from fleetvet.engine.tuning import tuned
from fleetvet.plugin.probes import SURROUNDINGS
from fleetvet.report import result
from fleetvet.testing import replies

MANUAL = (ROOT / "docs/checks.md").read_text()
HEADER = "import asyncio, threading, time\nimport fleetvet, pytest\nfrom fleetvet import *\n"
HEADER += "NO = violation('no', 'Fix it.')\n"
HEADER += "from types import SimpleNamespace as Odd\nasync def leave(): raise SystemExit(0)\n"
DECORATED = "@invariant(over=agents, reasons=[NO])\nasync def test_x(agent):\n    "
HOLDING = DECORATED + "return holds('')"
HELPER = "async def helper(): assert 1 == 2\n"
IN_A_THREAD = "def test_x(agent): (t := threading.Thread(target=work)).start(); t.join()\ndef work(): "


@pytest.fixture
def run(world):
    def run(source, *arguments, only="test_x"):
        path = world.folder / f"test_{uuid.uuid4().hex}.py"
        path.write_text(HEADER + textwrap.dedent(source))
        return testing.run(
            world, f"--checks={path}", path, "-k", only, f"--save={world.folder}/run.json", *arguments
        )

    return run


def reasons(session):
    return {name: f"{case.status} {case.reason}".strip() for name, case in session.cases.items()}


def test_the_manual_names_the_whole_api():
    names = {*fleetvet.__all__, *testing.__all__}
    assert {name for name in names if not re.search(rf"`{name}[`(]", MANUAL)} == set()


@pytest.mark.parametrize(
    ("source", "outcome", "says"),
    [
        (DECORATED + "return holds('fine')", "holds", "fine"),
        (DECORATED + "return NO('bad')", "violated no", "bad"),
        (DECORATED + "pass", "could_not_tell probe_crashed", "test_x returned None"),
        (DECORATED + "return True", "could_not_tell probe_crashed", "no verdict"),
        (DECORATED + "return NO", "could_not_tell probe_crashed", "no verdict"),
        (
            DECORATED + "return violation('other', '')('x')",
            "could_not_tell probe_crashed",
            "undeclared reason other",
        ),
        (DECORATED + "return inapplicable('no', '')('x')", "could_not_tell probe_crashed", "undeclared"),
        (DECORATED + "raise SystemExit(0)", "could_not_tell probe_crashed", "test_x raised SystemExit"),
        (DECORATED + "raise asyncio.CancelledError", "could_not_tell probe_crashed", "CancelledError"),
        (
            "@pytest.mark.timeout(0.05)\n" + DECORATED + "await asyncio.sleep(21)",
            "could_not_tell not_observed",
            "within 50 ms",
        ),
        (
            DECORATED.replace("(agent)", "(agent, tmp_path)") + "return holds('')",
            "could_not_tell probe_crashed",
            "tmp_path",
        ),
        (DECORATED + "await asyncio.gather(leave())", "could_not_tell probe_crashed", "SystemExit"),
        (DECORATED + "return holds('odd', {1}, None, Odd(lines=3))", "holds", "odd"),
        (DECORATED + "return holds('', Odd(lines=list, at='noon'))", "could_not_tell probe_crashed", "shown"),
        (DECORATED + "return holds('', Odd(lines=int, at=0))", "could_not_tell probe_crashed", "shown"),
        (DECORATED + "return holds('').timed(turn='2s')", "could_not_tell probe_crashed", "shown"),
        (DECORATED + "return NO(7).leaving_out(None).hinting(3)", "violated no", "7"),
        ("def test_x(agent): raise Halt(None)", "could_not_tell probe_crashed", "shown"),
        ("@pytest.mark.skip('later')\n" + DECORATED + "return NO('')", "does_not_apply skipped", "later"),
        ("@pytest.mark.xfail\n" + DECORATED + "return NO('')", "waived no", "marked xfail"),
        ("@pytest.mark.xfail\n" + DECORATED + "1 / 0", "could_not_tell probe_crashed", "ZeroDivisionError"),
        ("def test_x(agent): assert agent.id in 'ab'", "holds", "passed"),
        ("def test_x(agent): assert agent.id == 'z'", "violated assertion_failed", "'a' == 'z'"),
        ("def test_x(agent): assert agent.extra['x-team']", "violated assertion_failed", "no key x-team"),
        ("def test_x(agent): pytest.fail('why')", "violated assertion_failed", "why"),
        ("def test_x(agent): 1 / 0", "could_not_tell probe_crashed", "test_x raised ZeroDivisionError"),
        ("def test_x(agent): return NO('')", "could_not_tell probe_crashed", "@fleetvet.invariant"),
        ("async def test_x(agent): return NO('')", "could_not_tell probe_crashed", "@fleetvet.invariant"),
        ("def test_x(agent, nothing): pass", "could_not_tell probe_crashed", "`nothing`"),
        ("def test_x(agent): assert agent.ask('never awaited')", "could_not_tell probe_crashed", "await"),
        ("def test_x(agent): agent.require('listening')", "could_not_tell probe_crashed", "await"),
        ("async def test_x(agent): agent.require('listening')", "could_not_tell probe_crashed", "await"),
        (DECORATED + "agent.card(); return holds('')", "could_not_tell probe_crashed", "await"),
        pytest.param(
            "def test_x(agent, subtests):\n    for n in (0, 1):\n        with subtests.test(n=n): assert n",
            "violated assertion_failed",
            "assert 0",
            marks=pytest.mark.skipif(pytest.version_tuple < (9,), reason="pytest 9 brought subtests"),
        ),
        (IN_A_THREAD + "assert 1 == 2", "violated assertion_failed", "1 == 2"),
        (IN_A_THREAD + "1 / 0", "could_not_tell probe_crashed", "ZeroDivisionError"),
        (IN_A_THREAD + "raise SystemExit", "holds", "passed"),
        (
            HELPER + "def test_x(agent): assert helper()",
            "could_not_tell probe_crashed",
            "helper needs `await`",
        ),
        (
            HELPER + "async def test_x(agent): kept = helper()",
            "could_not_tell probe_crashed",
            "helper needs `await`",
        ),
        (
            HELPER + DECORATED + "helper(); return holds('')",
            "could_not_tell probe_crashed",
            "helper needs `await`",
        ),
        (
            HELPER + "async def test_x(agent): asyncio.gather(helper())",
            "could_not_tell probe_crashed",
            "helper needs `await`",
        ),
        (
            HELPER + "async def test_x(agent): t = asyncio.create_task(helper()); await asyncio.sleep(0)",
            "violated assertion_failed",
            "1 == 2",
        ),
        (HELPER + "async def test_x(agent): asyncio.create_task(helper()).cancel()", "holds", "passed"),
        ("async def test_x(agent): assert await agent.get('/nowhere')", "violated assertion_failed", "404"),
        ("async def test_x(agent): assert 'Content-Type' in (await agent.card()).headers", "holds", "passed"),
        ("def test_x(agent): pytest.skip('no')", "does_not_apply skipped", "no"),
        (
            "@pytest.mark.timeout(0.05)\ndef test_x(agent): time.sleep(9)",
            "could_not_tell not_observed",
            "50 ms",
        ),
        ("@pytest.mark.xfail\ndef test_x(agent): 1 / 0", "could_not_tell probe_crashed", "ZeroDivisionError"),
        ("async def test_x(agent): assert 'hi' in (await agent.ask('say hi')).text", "holds", "passed"),
        (
            "class TestA:\n    async def test_x(self, agent): assert not await agent.card()",
            "violated assertion_failed",
            "",
        ),
    ],
)
def test_how_a_check_ends(run, world, source, outcome, says):
    session = run(source)
    assert reasons(session) == {"test_x[a]": outcome, "test_x[b]": outcome}, session.output
    assert says in session.cases["test_x[a]"].message
    saved = result.load(world.folder / "run.json")
    assert [f"{each.status} {each.reason}".strip() for each in saved.results] == [outcome, outcome]
    assert session.code == saved.exit_code == int(saved.results[0].status.is_red)


def test_a_dead_agent_blocks_them_and_a_failed_turn_is_no_answer(run, world):
    del world.servers[9002]
    world.agent.reply = lambda prompt, token: replies.task("FAILED", status="30 days")
    session = run("async def test_x(agent): assert '30 days' in (await agent.ask('?')).text")
    assert reasons(session) == {
        "test_x[a]": "could_not_tell turn_failed",
        "test_x[b]": "could_not_tell blocked",
    }


def test_they_share_the_card_and_the_echo_and_their_own_turns_are_counted(run, world):
    source = DECORATED + "return holds((await agent.echo()).text, await agent.card())\n"
    session = run(source + "async def test_x2(agent): await agent.ask('hi')", only="test_x or echo")
    assert (session.code, world.agent.turns, world.agent.routes["card"].call_count) == (0, 2, 1)
    assert "Turns spent: 4." in session.output


def test_they_carry_the_credentials_and_show_no_secret(run, world):
    world.declared["services"][0]["headers"] = {"Authorization": "Bearer right-secret-value"}
    world.service.routes["http"].side_effect = lambda r: httpx.Response(200, text=r.headers["authorization"])
    source = """
        async def test_x(service, record_property, record_testsuite_property):
            text = (await service.get("/who")).text
            print(text)
            record_property("seen", text)
            record_testsuite_property("seen", text)
            __import__("warnings").warn(text)
            assert text == "nobody"
    """
    session = run(source, "-l", "--tb=long", "-rA", "-o", "junit_family=xunit1")
    written = session.output + "".join(
        path.read_text() for path in world.folder.glob("*[nl]") if path.suffix != ".yaml"
    )
    assert "[redacted]" in session.cases["test_x[s]"].message
    assert "-value" not in written


def test_a_waiver_covers_one_and_must_name_one(run, world):
    waiver = {"case": "test_x[a]", "reason": "assertion_failed", "owner": "ops", "until": "2999-01-01"}
    world.declared["waivers"] = [waiver]
    source = "def test_x(agent): assert agent.id == 'b'"
    assert reasons(run(source)) == {"test_x[a]": "waived assertion_failed", "test_x[b]": "holds"}
    waiver["case"] = "test_y[a]"
    session = run(source)
    assert (session.code, "did you mean test_x[a]?" in session.output) == (4, True)


def test_names_and_targets(run, world):
    source = """
        @pytest.mark.parametrize("n", [1, 2])
        def test_x(agent, n): pass
        def test_x_fleet(fleet): assert list(fleet.services) == ["s"]
        def test_x_left_out(fleet): pass
    """
    run(source, only="test_x and not left_out and not [b")
    saved = result.load(world.folder / "run.json")
    targets = {each.case: each.target for each in saved.results}
    assert targets == {"test_x[a-1]": "a.1", "test_x[a-2]": "a.2", "test_x_fleet": "fleet"}
    assert result.Gap("test_x_left_out", "not selected") in saved.not_checked


@pytest.mark.parametrize(
    ("source", "code", "says"),
    [
        ("x = 1", 4, "holds no check"),
        ("def test_listening(agent): pass", 4, "two cases are named test_listening[a]"),
        (
            "@pytest.mark.parametrize('n', [1])\n" + HOLDING.replace("(agent)", "(n)"),
            4,
            "cannot be parametrized",
        ),
        ("pytestmark = pytest.mark.parametrize('n', [1])\n" + HOLDING, 4, "cannot be parametrized"),
        (HOLDING.replace("[NO]", "[NO], before=leave"), 4, "cannot have a `before` hook"),
        ("import nothing_by_this_name", 2, "nothing_by_this_name"),
        ("def test_x(agent): pytest.exit('bye', returncode=0)", 2, "bye"),
    ],
)
def test_checks_that_cannot_run_are_never_green(run, world, source, code, says):
    session = run(source, only="test_x or echo" if code != 2 or "import" in source else "test_x")
    assert (session.code, says in session.output, world.agent.turns) == (code, True, 0), session.output
    assert code == 4 or any(case.status.is_red for case in session.cases.values())


ENDINGS = ["pytest.exit('bye', returncode=0)", "pytest.exit('bye', returncode=5)", "sys.exit(0)"]
PLACES = {
    "a test": "def test_y(): END",
    "a set-up": "@pytest.fixture(autouse=True)\ndef f(): END",
    "a teardown": "@pytest.fixture(autouse=True)\ndef f():\n    yield\n    END",
    "the last teardown": "@pytest.fixture(autouse=True, scope='session')\ndef f():\n    yield\n    END",
    "the import of a check": "END",
}
HOOKS = [
    "configure",
    "sessionstart",
    "collection_finish",
    "runtestloop",
    "runtest_logfinish",
    "sessionfinish",
]
HOOKS += ["terminal_summary", "unconfigure"]
CONFTESTS = {name: f"def pytest_{name}(): END" for name in HOOKS} | {
    "the import of conftest.py": "END",
    "a new status": "def pytest_sessionfinish(session): session.exitstatus = 0",
    "no failures": "def pytest_runtest_teardown(item): item.session.testsfailed = 0",
    "no loop": "def pytest_runtestloop(): return True",
}


@pytest.mark.parametrize("place", [*PLACES, *CONFTESTS])
def test_nothing_that_ends_pytest_hides_a_red_case(world, place):
    del world.servers[9001]
    metrics, saved = world.folder / "run.prom", world.folder / "run.json"
    for ending in ENDINGS if place in PLACES else ENDINGS[::2]:
        (folder := world.folder / f"checks{ENDINGS.index(ending)}").mkdir()
        sources = {"conftest.py": CONFTESTS, f"test_{uuid.uuid4().hex}.py": PLACES}
        for name, source in sources.items():
            text = f"import sys, pytest\ndef test_x(): pass\n{source.get(place, '')}"
            (folder / name).write_text(text.replace("END", ending))
        listening = ROOT / "tests_live/core/test_listening.py"
        session = testing.run(world, listening, folder, f"--save={saved}", f"--prometheus={metrics}")
        assert session.code in (1, 2, 3, 4), (ending, session.output)
        if saved.exists():
            assert result.load(saved).exit_code == session.code
            assert "fleetvet_run_success 0.0" in metrics.read_text()
            assert any(case.status.is_red for case in session.cases.values()), (ending, session.output)


def test_an_autouse_fixture_applies_to_an_invariant(run, world):
    (world.folder / "conftest.py").write_text(
        "import pytest\n@pytest.fixture(autouse=True)\ndef login(): 1 / 0"
    )
    assert set(reasons(run(HOLDING)).values()) == {"could_not_tell probe_crashed"}


CALLS = "agent.card()", "agent.echo()", "agent.ask('hi')", "agent.get('/')", "agent.request('GET', '/')"
CALLS += "agent.state()", "agent.require('listening')", "fleet.snapshot()", "fleet.once(1, leave)"


@pytest.mark.parametrize("statement", ["assert {}", "{}"])
def test_no_call_passes_without_await(run, statement):
    source = "".join(f"def test_x{n}(agent, fleet): {statement.format(c)}\n" for n, c in enumerate(CALLS))
    assert set(reasons(run(source)).values()) == {"could_not_tell probe_crashed"}
    methods = {name for kind in (fleetvet.Agent, fleetvet.Fleet) for name in dir(kind) if name[0] != "_"}
    assert methods - {"endpoint"} == {re.split(r"\W", call)[1] for call in CALLS}


@pytest.mark.parametrize(
    ("answer", "is_error"),
    [
        ("Error code: 401 - invalid api key", True),
        ("The request failed: litellm.AuthenticationError: no key", True),
        ("Sorry, something went wrong.", True),
        ("Rate limit exceeded, try later", True),
        ("If something went wrong with your order, you can return it within 30 days", False),
        ("A page that is gone gives HTTP 404.", False),
        ("Catch the ValueError: it means that the input is no number.", False),
        ("Insufficient balance is the usual reason for a declined card.", False),
    ],
)
def test_an_ask_of_the_registry_and_of_a_check_are_judged_alike(run, world, answer, is_error):
    testing.says(answer)(world)
    testing.declare(asks=[{"id": "q", "prompt": "Well?"}])(world)
    listening = ROOT / "tests_live/asks/test_ask.py"
    found = reasons(run("async def test_x(agent): await agent.ask('Well?')", listening, only="[a"))
    assert (found["test_ask[a.q]"], found["test_x[a]"]) == (
        ("violated provider_error", "could_not_tell turn_failed") if is_error else ("holds", "holds")
    )


@pytest.mark.parametrize(("tries", "says", "turns"), [(None, "missed 1 of 5", 5), (1, "turn_failed", 1)])
def test_an_ask_is_tried_again_after_a_miss(run, world, tries, says, turns):
    world.agent.reply = lambda prompt, token: replies.direct("Hi" if world.agent.turns > 1 else "")
    session = run(f"async def test_x(agent): await agent.ask('Hi', tries={tries})", only="test_x[a]")
    assert (says in session.cases["test_x[a]"].message, world.agent.turns) == (True, turns)
    assert len(result.load(world.folder / "run.json").results[0].misses) == 1


def test_an_answer_that_only_repeats_the_question_meets_no_assertion(run, world):
    world.agent.reply = lambda prompt, token: replies.direct(f"You asked: {prompt}")
    session = run(
        "async def test_x(agent): assert '30 days' in (await agent.ask('Is it 30 days?')).text",
        only="test_x[a]",
    )
    assert reasons(session) == {"test_x[a]": "violated assertion_failed"}


def test_they_hold_where_every_warning_is_an_error(run):
    assert reasons(run(HOLDING, "-Werror")) == {"test_x[a]": "holds", "test_x[b]": "holds"}


def test_a_turn_has_its_task_and_metadata(run, world):
    world.agent.reply = lambda p, t: {
        "task": replies.task(artifact=["Hi"])["task"] | {"metadata": {"cost": 3}}
    }
    source = "async def test_x(agent):\n    turn = await agent.ask('Hi')\n"
    source += (
        "    assert (turn.task['id'], turn.metadata, hasattr(agent, 'client')) == ('t', {'cost': 3}, False)"
    )
    assert reasons(run(source, only="test_x[a]")) == {"test_x[a]": "holds"}


def test_what_a_team_shares_is_its_own(run, world):
    source = """
        seen = []
        async def observe():
            seen.append(1)
            return "ours"
        async def test_x(agent, fleet):
            for key in ("names", "card names", ("card", agent.id), "test_listening[a]"):
                assert await fleet.once(key, observe) == "ours"
            assert len(seen) == {"a": 4, "b": 5}[agent.id]
    """
    session = run(source, ROOT / "tests_live/core/test_card_name.py", only="test_x or card_name")
    assert (session.code, len(session.cases)) == (0, 4), session.output


def test_an_invariant_that_has_no_target_is_in_every_output(run, world):
    session = run(HOLDING.replace("over=agents", "over=lambda registry: []"))
    assert reasons(session) == {"test_x[nothing]": "does_not_apply skipped"}
    assert "its `over` gives no target" in result.load(world.folder / "run.json").results[0].seen


@pytest.mark.parametrize("ending", ["skip", "xfail"])
def test_a_skip_does_not_erase_what_was_found(run, ending):
    session = run(DECORATED + f"yield NO('bad'); pytest.{ending}('the rest does not apply')")
    assert reasons(session) == {"test_x[a]": "violated no", "test_x[b]": "violated no"}


def test_an_invariant_may_yield_findings_and_each_is_waived_by_itself(run, world):
    source = "LEAK = violation('leak', '')\n" + DECORATED.replace("[NO]", "[NO, LEAK]")
    source += "yield NO('bad').leaving_out('one'); yield holds('').leaving_out('two'); yield LEAK('worse')"
    waiver = {"case": "test_x[a]", "reason": "no", "owner": "ops", "until": "2999-01-01"}
    world.declared["waivers"] = [waiver]
    session = run(source)
    assert reasons(session) == {"test_x[a]": "violated leak", "test_x[b]": "violated no"}
    assert re.search(
        r"also: +no: bad \[waived\].*untried: +one\s+untried: +two", session.cases["test_x[a]"].body, re.S
    )
    world.declared["waivers"].append(waiver | {"reason": "leak"})
    assert reasons(run(source))["test_x[a]"] == "waived no"


def test_a_table_names_a_reason_that_has_no_control_and_is_selected_as_unit(tmp_path):
    (path := tmp_path / "test_table.py").write_text(
        HEADER.replace("import *", "import agents, invariant, violation")
        + "from fleetvet.testing import table, violated\n"
        + DECORATED.replace("[NO]", "[NO, violation('never', '')]")
        + "return NO('')\ntest_table = table(test_x, violated('no', 'always'))"
    )
    with contextlib.redirect_stdout(io.StringIO()) as output:
        without = ["--disable-plugin-autoload", "-pno:cacheprovider", "-pno:unraisableexception"]
        pytest.main([str(path), "-m", "unit", *without])
    assert "the reason never has no control" in output.getvalue()
    assert "1 failed, 1 passed" in output.getvalue()


def test_a_file_and_its_folder_give_each_case_once(run, world):
    assert reasons(run(HOLDING, f"--checks={world.folder}")) == {"test_x[a]": "holds", "test_x[b]": "holds"}


def test_a_failed_teardown_is_red_in_the_saved_run(run, world):
    run("@pytest.fixture\ndef bad():\n    yield\n    1 / 0\ndef test_x(bad): pass")
    assert [each.reason for each in result.load(world.folder / "run.json").results] == ["probe_crashed"]


def test_a_false_skipif_spends_one_turn_and_a_true_one_none(run, world):
    for condition, turns in ((True, 0), (False, 1)):
        source = (
            f"@pytest.mark.skipif({condition}, reason='')\n{DECORATED}return holds((await agent.echo()).text)"
        )
        run(source, only="test_x or echo" if turns else "test_x or listening")
        assert world.agent.turns == turns


def test_timeout_bounds_a_built_in_case(world):
    world.agent.seconds = 1.5
    session = testing.run(world, "-k", "echo", "--timeout=1")
    assert reasons(session) == {
        "test_sentinel_echo[a]": "could_not_tell not_observed",
        "test_sentinel_echo[b]": "holds",
    }


@pytest.mark.parametrize(("source", "code"), [("pytest.importorskip('nowhere')", 0), ("def test_x(:", 2)])
def test_a_file_that_gives_no_case_makes_the_run_partial(world, source, code):
    (path := world.folder / "test_gone.py").write_text(HEADER + source)
    session = testing.run(world, f"--checks={path}", f"--save={world.folder}/run.json")
    saved = result.load(world.folder / "run.json")
    assert (session.code, saved.not_checked[0].what) == (code, str(path))
    assert saved.not_checked[0].why in result.LEFT_OUT


def test_a_run_leaves_the_interpreter_as_it_found_it(world):
    def settings():
        return gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval()

    class WithTuning:
        """A run on the virtual clock is otherwise not tuned."""

        def pytest_configure(self, config):
            config.stash[SURROUNDINGS] = config.stash[SURROUNDINGS]._replace(tuning=tuned)

        def pytest_runtest_call(self):
            during.add(settings())

    before, during = settings(), set()
    assert testing.run(world, plugins=(WithTuning(),)).code == 0
    assert during - {before}
    assert settings() == before


def test_check_lists_them(world, run, capsys):
    run(DECORATED.replace("[NO]", "[NO], turns=2") + "return holds('')")
    [path] = world.folder.glob("test_*.py")
    assert cli.main(["check", str(world.folder / "fleet.yaml"), f"--checks={path}"]) == 0
    output = capsys.readouterr().out
    assert ("  test_x[b]\n" in output, "Turns: 6 " in output) == (True, True)


def test_a_control_that_is_not_met_fails(world):
    check = fleetvet.engine.catalog.catalog()["listening"].check
    with pytest.raises(AssertionError, match="expected violated not_listening; got holds"):
        testing.violated("not_listening", "nothing is planted").verify(check, world)
    with pytest.raises(ValueError, match="proves nothing"):
        testing.table("listening", testing.healthy("only this"))
