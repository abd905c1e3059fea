"""What shows only over a whole run: waivers, rechecks and the order of turns."""

import asyncio
import datetime
import json
import re

import httpx
import pytest

from fixtures.runs import results_of
from fleetvet import registry, testing
from fleetvet.engine.verdict import Status
from fleetvet.plugin.sharding import Shards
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
    left, world.declared["defaults"]["echo"] = list(states), {"tries": 1}
    world.agent.reply = lambda prompt, token: task(left.pop(0), artifact=[token])
    assert run(world, "--recheck") == [(Status.HOLDS, ""), (Status.VIOLATED, reason)]
    assert left == []


def test_a_recheck_spends_no_turn_on_what_is_green_or_waived(world):
    world.agent.reply = lambda prompt, token: task("FAILED")
    waive(world, ECHO, "task_failed")
    results_of(world, "--recheck")
    assert (world.agent.turns, world.neighbour.turns) == (2, 1)


def test_a_recheck_repeats_nothing_that_is_sent_once(world):
    a, b = world.declared["agents"]
    b["asks"] = [
        {"id": "order", "prompt": "Order one.", "tries": 1, "text": {"matches": "[0-9]{3,}"}},
        {"id": "refund", "prompt": "Refund one.", "tries": 1, "text": "done"},
    ]
    a["asks"] = [{"id": "order", "prompt": "Have one ordered.", "via": "b.order"}]
    heard = []
    world.neighbour.reply = lambda prompt, token: heard.append(prompt) or replies.direct(f"5512 {token}")
    results = results_of(world, "-k", "test_ask", "--recheck")
    red = {case: each.reason for case, each in results.items() if each.status.is_red}
    assert red == {"test_ask[a.order]": "not_delegated", "test_ask[b.refund]": "wrong_text"}
    assert (heard.count("Order one."), heard.count("Refund one.")) == (1, 1)


def test_a_waiver_of_a_late_step_does_not_hide_the_next(world):
    ask = {"id": "talk", "prompt": "One.", "within": "1ms", "then": [{"prompt": "Two.", "text": "absent"}]}
    world.declared["agents"][0]["asks"] = [ask]
    world.agent.reply = lambda prompt, token: task(artifact=["Yes."])
    waive(world, "test_ask[a.talk]", "too_slow")
    assert results_of(world, "-k", "test_ask")["test_ask[a.talk]"].reason == "wrong_text"
    ask["text"] = "absent"
    assert results_of(world, "-k", "test_ask")["test_ask[a.talk]"].not_checked == (
        "what follows step 1 of 2",
    )


def test_one_waiver_covers_a_dead_service_with_its_unit(world):
    testing.program("s", phase="stopped", sockets=[])(world)
    del world.servers[9100]
    world.declared["services"][0]["requests"] = [{"id": "health", "path": "/health"}]
    red = {case for case, result in results_of(world).items() if result.status.is_red}
    assert {"test_unit_running[s]", "test_listening[s]", "test_request[s.health]"} <= red
    waive(world, "test_unit_running[s]", "unit_not_running")
    assert {case for case, result in results_of(world).items() if result.status is Status.WAIVED} == red
    assert testing.run(world).code == 0


def test_a_waiver_of_a_miss_is_not_stale_while_the_agent_still_misses(world):
    world.agent.reply = lambda prompt, token: replies.direct(token if world.agent.turns > 1 else "Hello")
    waive(world, ECHO, "token_missing")
    assert run(world) == [(Status.HOLDS, ""), (Status.HOLDS, "")]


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


COUNTED = [{"id": "e", "service": "s", "path": "/usage", "grows": "turns"}]
WATCHED = {
    "test_effect[b.e]": {"effects": COUNTED},
    "test_ask[b.watched]": {"asks": [{"id": "watched", "prompt": "Watched", "effects": COUNTED}]},
}


@pytest.mark.parametrize("case", WATCHED)
@pytest.mark.parametrize("lag", [0, 1.9])
@pytest.mark.parametrize("is_governed", [True, False])
def test_nothing_but_the_watched_turn_feeds_an_effect(world, case, lag, is_governed):
    """The count rises with every other turn of either agent, and with the registry's own request."""
    counted, own_prompts = [], []

    def count():
        asyncio.get_running_loop().call_later(lag, counted.append, 1)

    def serve(request):
        if request.url.path == "/route":
            count()
        return httpx.Response(200, json={"turns": len(counted)})

    def reply_of_b(prompt, token):
        own_prompts.append(prompt)
        is_watched = prompt == "Watched" if "ask" in case else len(own_prompts) == 1
        if is_governed or not is_watched:
            count()
        return replies.direct(token or "Yes")

    world.service.routes["http"].side_effect = serve
    world.agent.reply = lambda prompt, token: count() or replies.direct(token or "Yes")
    world.neighbour.reply = reply_of_b
    world.declared["services"][0]["requests"] = [{"id": "route", "path": "/route"}]
    world.declared["defaults"]["extra_checks"] = ["context_isolation"]
    world.declared["agents"][0] |= {"effects": COUNTED, "asks": [{"id": "q", "prompt": "Hi"}]}
    world.declared["agents"][1] |= WATCHED[case]
    results = results_of(world)
    assert results["test_effect[a.e]"].seen == "turns went from 0 to 1"
    assert results[case].reason == ("" if is_governed else "effect_missing")


@pytest.mark.parametrize("keys", WATCHED.values())
def test_one_worker_has_every_agent_if_one_has_an_effect(world, keys):
    def workers():
        shards = Shards(registry.parse(json.dumps(world.declared).encode(), "fleet.yaml", {}), 2)
        return {shards.of(f"x.py::test_listening[{agent['id']}]") for agent in world.declared["agents"]}

    world.declared["agents"] += [{"id": f"c{n}", "port": 9003 + n} for n in range(8)]
    assert workers() == {0, 1}
    world.declared["agents"][0] |= keys
    assert workers() == {0}


OWN_TRAFFIC = """
import asyncio
from fleetvet import agents, holds, invariant

async def route(fleet, target):
    await fleet.services["s"].get("/route")

@invariant(over=agents)
async def test_routes(agent, fleet):
    await route(fleet, agent)
    return holds("it was asked")
"""


def test_a_teams_own_check_feeds_no_effect(world):
    routed = []

    def serve(request):
        routed.extend([1] if request.url.path == "/route" else [])
        return httpx.Response(200, json={"turns": len(routed)})

    world.service.routes["http"].side_effect = serve
    world.declared["defaults"]["effects"] = COUNTED
    (checks := world.folder / "test_traffic.py").write_text(OWN_TRAFFIC)
    results = results_of(world, f"--checks={checks}", "--timeout=60")
    assert ([results[f"test_effect[{id}.e]"].reason for id in "ab"], len(routed)) == (
        ["effect_missing"] * 2,
        2,
    )


@pytest.mark.parametrize(
    ("at_once", "order"), [(2, "port a,port b,echo a,echo b"), (1, "port a,echo a,port b,echo b")]
)
def test_pytest_reports_the_cases_as_they_arrive_and_the_outputs_list_them_by_target(world, at_once, order):
    session = testing.run(world, "-v", "-k", "echo or listening and not [s]", f"--concurrency={at_once}")
    reported = re.findall(r"test_(listening|sentinel_echo)\[(\w)\] PASSED", session.output)
    assert ",".join(f"{'port' if test == 'listening' else 'echo'} {id}" for test, id in reported) == order
    assert list(session.cases) == [PORT, ECHO, "test_listening[b]", "test_sentinel_echo[b]"]


def test_the_junit_file_of_a_run_that_stops_at_a_failure_names_what_it_did_not_reach(world):
    del world.servers[9001]
    cases = testing.run(world, "-x", "-k", "listening").cases
    assert list(cases) == [PORT, "run"]
    assert cases["run"].body.splitlines()[1:] == ["test_listening[b]", "test_listening[s]"]
