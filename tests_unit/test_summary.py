"""Root causes, and the summary that prints them."""

import re

import pytest

from fixtures.runs import agent, blocked, case, dead, run
from fleetvet.common.scrub import printable
from fleetvet.report.one_run.causes import root_causes
from fleetvet.report.one_run.terminal import summary


def items(*groups):
    return [(cause.title, cause.first.reason, cause.reach) for cause in root_causes(run(*groups))]


def test_one_cause_on_many_agents_is_one_item_and_the_widest_is_first():
    assert items(
        *(case("card_url", f"w{n}", "waived", "wildcard_host", waiver="by ops") for n in range(9)),
        agent("a", case("card_name", "a", "violated", "wrong_name")),
        agent("b", case("card_name", "b", "violated", "duplicate_name")),
        *(dead(f"d{n}") for n in range(3)),
    ) == [
        ("test_listening", "not_listening", "3 agents; blocks 18 cases"),
        ("test_card_name[a]", "wrong_name", ""),
        ("test_card_name[b]", "duplicate_name", ""),
        ("test_card_url", "wildcard_host", "9 targets"),
    ]


def test_one_obstacle_to_many_invariants_is_one_item():
    def unseen(invariant, target, seen):
        return case(invariant, target, "could_not_tell", "not_observed", seen=seen)

    assert items(
        *(unseen(name, target, "ssh failed") for name in ("unit", "owner") for target in "ab"),
        unseen("unit", "c", "something else"),
    ) == [("4 cases", "not_observed", "2 targets"), ("test_unit[c]", "not_observed", "")]


def test_every_red_case_is_in_some_item():
    root = case("listening", "a", "violated", "not_listening")
    middle, waived = blocked("card_name", "a", root), case("listening", "w", "waived", "not_listening")
    unselected = [dead(id)[4] for id in "bc"]
    circle = [blocked("x", "a", case("y", "a")), blocked("y", "a", case("x", "a"))]
    assert items(blocked("card_url", "a", middle), middle, root) == [
        (root.case, root.reason, "blocks 2 cases")
    ]
    assert items(unselected) == [("test_sentinel_echo", "blocked", "2 targets")]
    assert items(waived, blocked("card_name", "w", waived))[0] == ("test_card_name[w]", "blocked", "")
    assert len(items(circle)) == 2


@pytest.mark.parametrize("count", [30, 1000])
def test_dead_agents_get_one_work_order(count):
    text = summary(run(*(dead(f"agent-{n}") for n in range(count))), 80, False)
    assert len(text.splitlines()) < 100
    assert text.count("How to fix") == text.count("rerun:") == 1
    assert f"({count:,} agents; blocks {count * 6:,} cases)" in text
    assert f"Affected: {count:,} of {count:,} agents, by 1 root cause." in text
    assert "agent-29" in text.partition("Root causes")[2]


def test_a_work_order_is_whole_and_reads_the_same_in_colour():
    failed = case("card_url", "a", "violated", "wildcard_host", rerun="fleetvet run " + "x" * 90)
    plain, coloured = (summary(run(agent("a", failed)), 80, colour, verbose=True) for colour in (False, True))
    assert all(text in plain for _, text in failed.details())
    assert plain != coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain


def test_without_v_a_failure_is_a_few_lines():
    seen = "it answered " + '{"key": 1} ' * 80 + "(missed 2 of 3)"
    failed = case("sentinel_echo", "a", "violated", "token_missing", seen=seen)
    order = summary(run(agent("a", failed)), 80, False).partition("Root causes\n")[2].partition("\n\n")[0]
    assert re.findall(r"^  (\w+):", order, re.MULTILINE) == ["expected", "observed", "hint", "rerun"]
    assert len(order.splitlines()) <= 10
    assert "(missed 2 of 3)" in " ".join(order.split())


def test_a_failed_request_is_in_its_services_row():
    requests = [case("request", "m.v1.ok", grid=""), case("request", "m.v1.x", "violated", "bad", grid="")]
    text = summary(run(agent("a"), case("listening", "m.v1"), requests), 80, False)
    assert text.splitlines()[1].split() == ["m.v1", "ok", "FAIL"]
    assert "Affected: 0 of 1 agent and 1 of 1 service, by 1 root cause." in text


def test_a_failed_drill_does_not_say_that_no_agent_is_affected():
    text = summary(run(agent("a"), case("restart", "x", "violated", "task_lost", grid="")), 80, False)
    assert "Affected: 1 case, by 1 root cause." in text


def test_a_grid_that_is_too_wide_goes_on_below():
    lines = summary(run([case(f"check_{n}", "a") for n in range(30)]), 80, False).splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(line.split().count("ok") for line in lines if line.startswith("a ")) == 30


@pytest.mark.parametrize(
    "command", ["::error::x", "::stop-commands::x", "::ERROR::x", "::debug::x", ":::error::x", "##[error]x"]
)
def test_folding_starts_no_line_with_a_command_of_a_ci_runner(command):
    for padding in range(20, 90):
        said = printable("x" * padding + command + " " + command)
        failed = [case("sentinel_echo", id, "violated", "bad", seen=said, evidence=(said,)) for id in "ab"]
        assert not re.search(r"^\s*::|##\[", summary(run(failed), 80, False, verbose=True), re.MULTILINE)
