"""What shows only over a whole run: waivers, rechecks and the order of turns."""

import datetime

import httpx
import pytest

from fixtures.runs import results_of
from fleetvet.engine.verdict import Status
from fleetvet.testing import replies
from fleetvet.testing.replies import task

TODAY = datetime.date.today()
PORT, ECHO = "test_listening[a]", "test_sentinel_echo[a]"


def run(world, *arguments):
    results = results_of(world, "-k", f"{PORT} or {ECHO}", *arguments)
    return [(results[case].status, results[case].reason) for case in (PORT, ECHO)]


def waive(world, case, reason, days=1):
    until = str(TODAY + datetime.timedelta(days))
    world.declared["waivers"] = [{"case": case, "reason": reason, "owner": "ops", "until": until}]


@pytest.mark.parametrize(
    ("reason", "days", "root", "blocked"),
    [
        ("not_listening", 1, (Status.WAIVED, "not_listening"), Status.WAIVED),
        ("not_listening", 0, (Status.WAIVED, "not_listening"), Status.WAIVED),
        ("not_listening", -1, (Status.VIOLATED, "waiver_expired"), Status.UNKNOWN),
        ("wrong_name", 1, (Status.VIOLATED, "waiver_mismatch"), Status.UNKNOWN),
    ],
)
def test_only_a_valid_waiver_covers_a_root_cause_and_what_it_blocks(world, reason, days, root, blocked):
    del world.servers[9001]
    waive(world, PORT, reason, days)
    assert run(world) == [root, (blocked, "blocked")]


def test_a_waiver_that_is_no_longer_needed_fails(world):
    waive(world, PORT, "not_listening")
    assert run(world) == [(Status.VIOLATED, "waiver_unneeded"), (Status.HOLDS, "")]


def test_a_waived_case_that_is_blocked_by_a_new_fault_is_red(world):
    del world.servers[9001]
    waive(world, ECHO, "token_missing")
    assert run(world) == [(Status.VIOLATED, "not_listening"), (Status.UNKNOWN, "blocked")]


@pytest.mark.parametrize(
    ("states", "reason"),
    [
        (["FAILED", "FAILED"], "task_failed"),
        (["FAILED", "COMPLETED"], "flapping"),
        (["FAILED", "REJECTED"], "flapping"),
    ],
)
def test_a_recheck_never_turns_a_case_green(world, states, reason):
    left = list(states)
    world.agent.reply = lambda prompt, token: task(left.pop(0), artifact=[token])
    assert run(world, "--recheck") == [(Status.HOLDS, ""), (Status.VIOLATED, reason)]
    assert left == []


def test_a_recheck_spends_no_turn_on_what_is_green_or_waived(world):
    world.agent.reply = lambda prompt, token: task("FAILED")
    waive(world, ECHO, "task_failed")
    results_of(world, "--recheck")
    assert (world.agent.turns, world.neighbour.turns) == (1, 1)


def test_the_echo_does_not_come_between_the_turns_of_the_isolation_check(world):
    told = []

    def remembers_the_last_token(prompt, token):
        told.extend([token] if token.startswith("FV") else [])
        return task(artifact=told[-1:])

    world.agent.reply = remembers_the_last_token
    world.declared["agents"][0]["extra_checks"] = ["context_isolation"]
    assert results_of(world)["test_context_isolation[a]"].reason == "context_leak"


def test_an_ask_does_not_stand_in_for_the_echos_effect(world):
    billed = []
    world.agent.reply = lambda prompt, token: (prompt == "Hi" and billed.append(1)) or replies.direct(token)
    world.service.routes["http"].side_effect = lambda _: httpx.Response(200, json={"turns": len(billed)})
    world.declared["agents"][0] |= {
        "asks": [{"id": "q", "prompt": "Hi"}],
        "effects": [{"id": "e", "service": "s", "grows": "turns"}],
    }
    results = results_of(world)
    assert (results["test_effect[a.e]"].reason, results["test_ask[a.q]"].reason) == ("effect_missing", "")
