"""SDK agents behind gateways and middleware, as the official clients would find them."""

import pytest

from fixtures.harness import check, serve

BINDINGS = {"rpc": ["JSONRPC"], "rest": ["HTTP+JSON"]}
STREAMS = {"extra_checks": ["streaming", "background"]}
BEHIND = {"url": "http://127.0.0.1:{port}/team/a", "headers": {"X-Team": "a"}}
SLOW = {"seconds": 2}


def in_both_streams(reason):
    return {"streaming": reason, "background": reason}


# id: (how it is served, how it is declared, the cases that must be red), each in both bindings
FAULTS = {
    "public": (
        {"front": "prefix", "url": "http://planner:8000"},
        BEHIND | {"public_url": "http://planner:8000"},
        {},
    ),
    "outside": (
        {"front": "prefix"},
        BEHIND,
        {"card_url": "wrong_path"}
        | dict.fromkeys(("card_interfaces", "sentinel_echo", "v03_rejection"), "blocked"),
    ),
    "gzip": (SLOW | {"front": "gzip"}, STREAMS, {}),
    "unflushed": (SLOW | {"front": "gzip_unflushed"}, STREAMS, in_both_streams("stream_buffered")),
    "no-task": (SLOW | {"front": "no_task_event"}, STREAMS, in_both_streams("stream_malformed")),
    "left-open": (SLOW | {"front": "streams_left_open"}, STREAMS, in_both_streams("stream_left_open")),
    "no-streaming": ({"front": "claims_streaming"}, {}, {"card_interfaces": "capability_refused"}),
    "null-data": ({"front": "null_data"}, {}, {"sentinel_echo": "malformed_reply"}),
}
FLEET = {
    f"{id}-{name}": (spec | {"bindings": bindings}, entry, red)
    for id, (spec, entry, red) in FAULTS.items()
    for name, bindings in BINDINGS.items()
} | {
    "limited": ({"front": "rate_limit"}, {"extra_checks": ["task_readback", "streaming"]}, {}),
    "tenant-first": (
        {"tenant": "t1", "bindings": BINDINGS["rest"]},
        {},
        {"card_interfaces": "interface_dead", "sentinel_echo": "http_error", "v03_rejection": "blocked"},
    ),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    with serve({id: spec for id, (spec, _, _) in FLEET.items()}) as served:
        agents = [served[id].entry(**entry) for id, (_, entry, _) in FLEET.items()]
        for entry in agents:
            if "url" in entry:
                entry["url"] = entry["url"].format(port=served[entry["id"]].port)
        found = check(tmp_path_factory.mktemp("run"), {"agents": agents}, "-k", "not event_loop")
        found.counts = {id: agent.counts() for id, agent in served.items()}
    return found


@pytest.mark.parametrize("id", FLEET)
def test_exactly_the_planted_fault_is_found(outcome, id):
    found = {name: reason for name, reason in outcome.red.items() if name.endswith(f"[{id}]")}
    assert f"test_sentinel_echo[{id}]" in outcome.cases
    assert found == {f"test_{name}[{id}]": reason for name, reason in FLEET[id][2].items()}, outcome.output


def test_nothing_is_sent_outside_an_agents_url(outcome):
    assert [counts["strays"] for counts in outcome.counts.values() if "strays" in counts] == [[]] * 4


def test_a_rate_limit_and_a_trial_of_streaming_cost_no_turn(outcome):
    assert (outcome.counts["limited"]["turns"], outcome.counts["no-streaming-rpc"]["turns"]) == (2, 1)


def test_the_hints_name_the_cause(outcome):
    assert "from compression" in outcome.cases["test_streaming[unflushed-rpc]"].body
    assert "/rest/t1/" in outcome.cases["test_card_interfaces[tenant-first]"].body
