"""`diff --regressions`, and what a card offers as facts."""

import pytest

from fixtures.runs import agent, case, dead, run, run_of
from fleetvet.cli import main
from fleetvet.common import offers
from fleetvet.engine.result import Finding
from fleetvet.engine.verdict import Status
from fleetvet.report import result
from fleetvet.report.many_runs import gate
from fleetvet.testing import World

SKILL = {"id": "refund"}
CARD = {
    "capabilities": {"streaming": True, "pushNotifications": False, "extensions": [{"uri": "urn:pay"}]},
    "defaultInputModes": ["text/plain", "image/png"],
    "defaultOutputModes": ["text/plain"],
    "skills": [SKILL],
}
INTERFACES = [("JSONRPC", "1.0"), ("JSONRPC", "0.3")]


@pytest.fixture
def diff(tmp_path, capsys):
    def diff(old, new, *flags, hour=1, **changes):
        result.save(old if isinstance(old, result.Run) else run(old), tmp_path / "old.json")
        result.save(run(new, hour=hour, **changes), tmp_path / "new.json")
        code = main(["diff", str(tmp_path / "old.json"), str(tmp_path / "new.json"), *flags])
        return code, "".join(capsys.readouterr())

    return diff


def with_card(interfaces=INTERFACES, **changes):
    return case("card_name", "a", facts=offers.of_card(CARD | changes, interfaces))


STATES = {
    "holds": ("holds", ""),
    "skipped": ("does_not_apply", ""),
    "waived": ("waived", "x"),
    "unneeded": ("violated", "waiver_unneeded"),
    "violated": ("violated", "x"),
    "unknown": ("could_not_tell", "not_observed"),
}


@pytest.mark.parametrize("was", STATES)
def test_only_a_case_that_begins_to_fail_or_fails_otherwise_is_a_regression(diff, was):
    codes = {
        now: diff(case("ask", "a", *STATES[was]), case("ask", "a", *STATES[now]), "--regressions")[0]
        for now in STATES
    }
    failing = {"violated", "unknown"}
    assert {now for now, code in codes.items() if code} == failing - {was}


def test_a_recovery_a_run_of_one_agent_and_a_new_red_case_are_none(diff):
    assert diff(dead("a"), agent("a"), "--regressions")[0] == 0
    assert diff(agent("a"), agent("a") + dead("b"), "--regressions")[0] == 0
    code, output = diff(agent("a") + agent("b"), agent("a"), "--regressions", only=("a",))
    assert (code, output.splitlines()[-1]) == (
        0,
        "No regression in the 7 cases and 0 cards that both runs have.",
    )
    assert diff(dead("a"), agent("a"), "--regressions", "--exit-code")[0] == 1


@pytest.mark.parametrize(
    ("new", "changes", "says"),
    [
        (agent("a"), {"interrupted": True, "exit_code": 2}, "the later run was interrupted"),
        (agent("a"), {"exit_code": 3}, "the later run ended with exit code 3"),
        (agent("a"), {"exit_code": 1}, "failed outside its cases"),
        (
            agent("a"),
            {"not_checked": (result.Gap("test_x[a]", result.NOT_REACHED),)},
            "did not check test_x[a]",
        ),
        (agent("a")[:-1], {}, "did not check test_event_loop[a]"),
        (agent("a")[:-1], {"only": ("a",)}, "did not check test_event_loop[a]"),
        (agent("b"), {"only": ("b",)}, "share no case"),
        (dead("a"), {"hour": -1}, "Regressions (7)"),
    ],
)
def test_the_gate_does_not_pass_by_accident(diff, new, changes, says):
    code, output = diff(agent("a"), new, "--regressions", **changes)
    assert (code, says in output, "Recovered" in output) == (1, True, False), output


def test_a_further_finding_of_a_red_case_is_a_regression(diff):
    leak = Finding(status=Status.VIOLATED, reason="leak", seen="", expected="")
    was, now = case("ask", "a", "violated", "x"), case("ask", "a", "violated", "x", also=(leak,))
    code, output = diff(was, now, "--regressions")
    assert (code, "was x, and is now leak and x" in output, diff(now, was, "--regressions")[0]) == (
        1,
        True,
        0,
    )


def test_a_baseline_that_was_cut_short_passes_no_gate(diff):
    assert diff(run(agent("a")[:1], interrupted=True), agent("a"), "--regressions")[0] == 1


def test_only_excuses_the_other_targets_and_k_does_not(world):
    old = run_of(world, "-m", "not host")
    passes = [gate.judge(old, run_of(world, *more))[0] for more in (["--only=a"], ["--only=a", "-k", "card"])]
    assert passes == [True, False]


def test_a_run_that_checked_nothing_passes_no_gate(diff):
    code, output = diff(agent("a"), [], "--regressions")
    assert (code, "checked nothing" in output) == (4, True)


@pytest.mark.parametrize(
    ("changes", "lost"),
    [
        ({"skills": [{"id": "refunds"}]}, "skill refund"),
        ({"defaultInputModes": ["text/plain", "image/jpeg"]}, "input mode image/png"),
        ({"defaultOutputModes": ["application/json"]}, "output mode text/plain"),
        ({"skills": [SKILL | {"inputModes": ["text/plain"]}]}, "input mode image/png of skill refund"),
        ({"capabilities": CARD["capabilities"] | {"streaming": False}}, "capability streaming"),
        ({"capabilities": {"streaming": True}}, "extension urn:pay"),
        ({"interfaces": INTERFACES[:1]}, "interface JSONRPC 0.3"),
    ],
)
def test_a_card_that_lost_something(diff, changes, lost):
    code, output = diff(with_card(), with_card(**changes), "--regressions")
    assert (code, output.splitlines()[-2:]) == (1, ["Regressions (1)", f"  a: its card lost the {lost}"])
    code, output = diff(with_card(), with_card(**changes), "--exit-code")
    assert (code, "Facts that moved" in output, lost.split()[0] in output) == (0, True, True)


@pytest.mark.parametrize(
    "changes",
    [
        {"skills": [{"id": "stock"}, SKILL | {"name": "Renamed", "description": "Reworded"}]},
        {"defaultInputModes": ["Image/*", "text"], "defaultOutputModes": ["text/plain; charset=utf-8"]},
        {"skills": [SKILL | {"inputModes": ["*/*"]}]},
        {"capabilities": {"streaming": True, "extensions": [{"uri": "urn:pay"}]}},
        {"interfaces": [("GRPC", "1.0"), ("JSONRPC", "0.3.0"), ("JSONRPC", "1.0")]},
    ],
)
def test_a_card_that_only_gained_or_was_rewritten(diff, changes):
    assert diff(with_card(), with_card(**changes), "--regressions")[0] == 0


def test_the_last_of_many_skills_and_a_run_of_an_earlier_release(diff):
    skills = [{"id": f"skill-{n:03}"} for n in range(500)]
    code, output = diff(with_card(skills=skills), with_card(skills=skills[:-1]), "--regressions")
    assert (code, "was skill skill-499: offered\n    now skill skill-499: not offered" in output) == (1, True)
    earlier = case("card_name", "a", facts={"card name": "A"})
    for pair in ((earlier, with_card()), (with_card(), earlier)):
        code, output = diff(*pair, "--regressions")
        assert (code, "no fact moved" in output, "0 cards" in output) == (0, True, True)


@pytest.mark.parametrize("junk", [None, 1, "x", [None, 1, {}], {"extensions": 1}])
def test_a_malformed_card_still_has_facts(junk):
    assert "interface JSONRPC 1.0" in offers.of_card(dict.fromkeys(CARD, junk), INTERFACES)


def test_a_deploy_that_replaced_the_only_skill_is_green_and_a_regression(world):
    with World() as before:
        old = run_of(before, "-k", "card_name")
    world.agent.card_changes["skills"] = [{"id": "new", "name": "New", "description": "New.", "tags": ["x"]}]
    new = run_of(world, "-k", "card_name")
    assert (new.exit_code, gate.regressions(old, new)) == (0, ["a: its card lost the skill repeat"])
