"""Which result explains which: along `needs`, and within one target."""

import random
import re

import httpx
import pytest

from fixtures.runs import agent, asked, case, dead, failed_turn, results_of, run, shop
from fleetvet import testing
from fleetvet.engine.verdict import Hop, Kind
from fleetvet.report.one_run import needs, pack, terminal
from fleetvet.report.one_run.causes import root_causes
from fleetvet.report.one_run.explain import explain
from fleetvet.testing import replies

UP, DOWN = case("listening", "gateway"), case("listening", "gateway", "violated", "not_listening")


def items(*groups, **graph):
    """For each root cause: the cases that it fails, and the targets at risk."""
    found = root_causes(explain(run(*groups, needs=graph)))
    return {cause.title: ([result.case for result in cause.fails], cause.at_risk) for cause in found}


def echo(id):
    return f"test_sentinel_echo[{id}]"


def request(reason, **more):
    return case("request", "gateway.health", "violated", reason, grid="", **more)


@pytest.mark.parametrize("gateway", [[DOWN], [UP, request("wrong_status")]], ids=["down", "failing"])
def test_failed_turns_are_under_what_they_need_directly_or_not(gateway):
    fleet = failed_turn("a"), failed_turn("b"), agent("c"), failed_turn("d"), failed_turn("apart"), gateway
    assert items(*fleet, a=["b"], b=["gateway"], c=["a"], d=["c"]) == {
        gateway[-1].case: ([echo("a"), echo("b"), echo("d")], ["c"]),
        echo("apart"): ([], []),
    }


def test_a_healthy_callee_explains_nothing():
    assert items(failed_turn("a"), UP, a=["gateway"]) == {echo("a"): ([], [])}


@pytest.mark.parametrize(
    "fault", [request("wrong_status", kind=Kind.REFUSED), request("too_slow")], ids=range(2)
)
def test_a_callee_that_is_slow_or_only_refuses_fleetvet_explains_nothing(fault):
    assert items(failed_turn("a"), UP, fault, a=["gateway"]) == {echo("a"): ([], []), fault.case: ([], [])}


@pytest.mark.parametrize(
    "own",
    [
        case("v03_rejection", "a", "violated", "v03_served"),
        case("sentinel_echo", "a", "violated", "malformed_reply"),
        case("sentinel_echo", "a", "violated", "http_error", kind=Kind.REFUSED),
        case("card_pins", "a", "violated", "wrong_value"),
        asked("a", Hop("a", "b", False)),
    ],
    ids=lambda own: own.reason,
)
def test_a_defect_of_the_callers_own_is_not_put_down_to_the_callee(own):
    found = items(own, case("listening", "a"), agent("b"), DOWN, a=["gateway"])
    assert found == {DOWN.case: ([], []), own.case: ([], [])}


def test_a_providers_401_in_the_agents_own_words_is_a_failed_turn():
    told = case("sentinel_echo", "a", "violated", "task_failed", seen='it said: "got \\"HTTP 401\\""')
    assert items(told, DOWN, a=["gateway"]) == {DOWN.case: ([told.case], [])}


def test_a_call_that_did_not_arrive_is_under_a_callee_that_is_down_with_no_key():
    lost = asked("a", Hop("a", "b", False))
    assert items(agent("a"), lost, dead("b")) == {"test_listening[b]": ([lost.case], [])}


def test_a_call_that_arrived_and_failed_is_under_the_callee_with_no_key():
    ask = case("ask", "a.q", "violated", "task_failed", grid="", hops=(Hop("a", "b", True),))
    assert items(agent("a"), ask, failed_turn("b")) == {echo("b"): ([ask.case], [])}


def test_callees_whose_turns_fail_alike_stay_one_item():
    fleet = failed_turn("a"), failed_turn("b"), failed_turn("c")
    assert items(*fleet, a=["b", "c"]) == {"test_sentinel_echo": ([echo("a")], [])}


def test_a_cycle_is_one_cause_and_yields_to_a_fault_outside_it():
    pair = failed_turn("a"), failed_turn("b")
    assert len(items(*pair, a=["b"], b=["a"])) == 1
    assert items(*pair, failed_turn("c"), a=["b", "c"], b=["a"]) == {echo("c"): ([echo("a"), echo("b")], [])}


def test_a_target_that_others_need_is_not_grouped_with_others_that_are_down():
    found = items(failed_turn("a"), dead("x"), dead("y"), DOWN, a=["gateway"])
    assert found == {DOWN.case: ([echo("a")], []), "test_listening": ([], [])}


def test_a_waiver_of_the_callee_leaves_the_turn_red_and_names_the_callee():
    waived = case("listening", "gateway", "waived", "not_listening")
    explained = explain(run(failed_turn("a"), waived, needs={"a": ["gateway"]}))
    [red] = [result for result in explained.results if result.status.is_red]
    assert red.headline.startswith("a: task_failed: it needs gateway, which is down (test_listening[gateway]")
    assert [cause.title for cause in root_causes(explained)] == [red.case, waived.case]


def test_a_unit_that_is_stopped_while_its_port_serves_explains_nothing():
    unit = case("unit_running", "gateway", "violated", "unit_not_running", grid="host")
    assert items(failed_turn("a"), UP, unit, a=["gateway"]) == {echo("a"): ([], []), unit.case: ([], [])}
    assert items(failed_turn("a"), DOWN, unit, a=["gateway"]) == {unit.case: ([echo("a"), DOWN.case], [])}


@pytest.mark.parametrize("seed", range(40))
def test_on_any_graph_each_failed_turn_is_under_one_cause_that_it_needs(seed):
    chance, ids = random.Random(seed), "abcdefg"
    graph = {id: chance.sample(ids.replace(id, ""), chance.randrange(3)) for id in ids}
    kinds = {id: chance.choice([agent, failed_turn, failed_turn, failed_turn, dead]) for id in ids}
    before = run(*(kind(id) for id, kind in kinds.items()), needs=graph)
    after = explain(before)
    assert [(r.status, r.reason) for r in after.results] == [(r.status, r.reason) for r in before.results]
    causes = root_causes(after)
    listed = [result.case for cause in causes for result in (*cause.cases, *cause.fails, *cause.blocks)]
    assert sorted(listed) == sorted(result.case for result in before.results if result.status.is_red)
    roots = {result.target for cause in causes for result in cause.cases}
    for cause in causes:
        targets = {result.case: result.target for result in cause.cases}
        assert all(targets[each.cause.case] in needs.reach(graph, [each.target]) for each in cause.fails)
    for id in (id for id in roots if kinds[id] is failed_turn):
        assert roots.intersection(needs.reach(graph, [id])) == {id}, "it needs another root cause"


def test_a_group_whose_members_saw_different_things_shows_each():
    def failed(id, seen, hint="Read the log."):
        return case("sentinel_echo", id, "violated", "task_failed", seen=seen, hint=hint)

    saved = run(failed("a", "no quota"), failed("b", "no disk", "Free some."), failed("c", "no quota"))
    item = re.sub("<.*?>", "", pack.render(saved, "html").split('<ol class="causes">')[1].split("</ol>")[0])
    assert [line.strip() for line in item.splitlines() if line.strip()] == [
        "FAIL test_sentinel_echo task_failed 3 targets",
        "a, c: no quota Read the log.",
        "b: no disk Free some.",
    ]
    text = terminal.summary(saved, 100, False)
    assert re.search(r"same: +c\n +also: +test_sentinel_echo\[b\] no disk\n +hint: +Free some", text)
    assert "`test_sentinel_echo[b]` no disk (Free some.)" in pack.render(saved, "markdown")


def test_the_map_in_words():
    text = pack.render(shop(), "markdown")
    assert (
        "| concierge | agent | root | billing (seen), shipping (did not arrive), gateway (declared only) |"
        in text
    )
    assert "| billing | agent | at risk | gateway (declared only), orders (declared only) |" in text
    assert "- **hop:** concierge -\\> shipping: not seen: HTTP 401 from /shipping" in text


def stream_that_ends(*last):
    def plant(world):
        world.declared["agents"][0]["extra_checks"] = ["streaming"]
        testing.instead(
            "stream", lambda r: replies.sse([replies.rpc_result(replies.task("WORKING"))(r).json(), *last])
        )(world)

    return plant


def asks(**expected):
    return testing.declare(asks=[{"id": "q", "prompt": "How many days? {token}", **expected}])


FAILS = testing.says(lambda p, t: replies.task("FAILED"))
ERROR = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "no model"}}


@pytest.mark.parametrize(
    ("name", "plants", "is_explained"),
    [
        ("test_ask[a.q]", [asks(), FAILS], True),
        ("test_ask[a.q]", [asks(), testing.agent(seconds=9)], True),
        ("test_ask[a.q]", [asks(text="30 days")], True),
        ("test_ask[a.q]", [asks(json={"days": 30})], True),
        ("test_ask[a.q]", [asks(via="b")], False),
        ("test_ask[a.q]", [asks(), testing.instead("send", replies.html)], False),
        ("test_ask[a.q]", [asks(), testing.instead("send", httpx.Response(401))], False),
        ("test_streaming[a]", [stream_that_ends(ERROR)], True),
        ("test_streaming[a]", [stream_that_ends()], False),
        ("test_event_loop[a]", [testing.agent(blocks=[0.4, 0.4])], False),
        ("test_card_pins[a]", [testing.declare(card={"version": "2"})], False),
    ],
)
def test_a_stopped_service_explains_only_what_it_can_fail(world, name, plants, is_explained):
    for plant in (testing.dead(9100), testing.declare(needs=["s"]), *plants):
        plant(world)
    result = results_of(world)[name]
    assert result.status.is_red
    assert (result.cause == ("test_listening[s]", "not_listening")) is is_explained


def test_a_callee_that_worked_at_too_high_a_cost_explains_nothing():
    ask = case("ask", "b.cost", "violated", "wrong_value", grid="", kind=Kind.SLOW)
    found = explain(run(failed_turn("a"), agent("b"), ask, needs={"a": ("b",)}))
    assert not any(result.because for result in found.results)


def test_a_verdict_that_names_the_target_at_fault_is_under_that_target_alone():
    ask = case("ask", "a.q", "violated", "task_failed", grid="", at_fault="b")
    assert items(agent("a"), ask, failed_turn("b"), DOWN, a=["gateway"])[echo("b")] == ([ask.case], [])
    assert items(agent("a"), ask, agent("b"), DOWN, a=["gateway"])[ask.case] == ([], [])


def test_no_message_is_read_for_a_cause(world):
    (path := world.folder / "test_open.py").write_text(
        "def test_one(agent): assert 0, 'expected HTTP 401'\ndef test_two(agent): assert 0, 'got no HTTP 401'"
    )
    assert [result.case for result in results_of(world, f"--checks={path}").values() if result.cause] == []
