"""Each wire invariant, passing and failing, on servers of the official SDK in processes of their own."""

import pytest

from fixtures.harness import check, serve

BOTH = ["JSONRPC", "HTTP+JSON"]
BEARER = {"headers": {"Authorization": "Bearer right-secret-value"}}
STREAMING, ISOLATION = {"extra_checks": ["streaming"]}, {"extra_checks": ["context_isolation"]}
SHAPES = ("", "message", "status", "history", "data", "chunks", "polled")
ECHO_FAULTS = {
    "silent": "token_only_in_user_message",
    "provider_error": "provider_error",
    "thought": "token_only_in_thought",
    "quote": "token_only_in_quote",
    "wrong": "token_missing",
    "failed": "task_failed",
    "rejected": "task_rejected",
    "input": "input_required",
}
ONLY_V03 = {"bindings": [], "serves_v03": True}
DIALECTS = {
    "rpc": ({}, {}),
    "rest": ({"bindings": ["HTTP+JSON"]}, {}),
    "rpc03": (ONLY_V03 | {"advertises": [["/", "JSONRPC", "0.3"]]}, {"v03": "accept"}),
    "rest03": (ONLY_V03 | {"advertises": [["/rest", "HTTP+JSON", "0.3"]]}, {"v03": "accept"}),
}

# id: (how it is served, how it is declared, the cases that must fail)
FLEET = {
    **{
        f"{dialect}-{shape or 'artifact'}": (spec | {"fault": shape}, entry | STREAMING, {})
        for dialect, (spec, entry) in DIALECTS.items()
        for shape in SHAPES
    },
    **{
        f"{dialect}-{fault}": (spec | {"fault": fault}, entry, {"sentinel_echo": reason})
        for dialect, (spec, entry) in DIALECTS.items()
        for fault, reason in ECHO_FAULTS.items()
    },
    "plain-echo": ({"fault": "quote"}, {"allow_prompt_echo": True}, {}),
    "raises": ({"fault": "raises"}, {}, {"sentinel_echo": "rpc_error"}),
    "raises-rest": ({"fault": "raises", "bindings": ["HTTP+JSON"]}, {}, {"sentinel_echo": "http_error"}),
    "pinned": ({"name": " Sol "}, {"card_name": "sol"}, {}),
    "misnamed": ({"name": "Solo"}, {"card_name": "Sola"}, {"card_name": "wrong_name"}),
    "twin-1": ({"name": "Twin"}, {}, {"card_name": "duplicate_name"}),
    "twin-2": ({"name": "twin"}, {}, {"card_name": "duplicate_name"}),
    "no-version": ({"card_without": "version"}, {}, {"card_name": "card_invalid"}),
    "localhost": ({"url": "http://localhost:{port}"}, {}, {}),
    "wildcard": ({"url": "http://0.0.0.0:{port}"}, {}, {"card_url": "wildcard_host"}),
    "neighbour": ({"url": "http://127.0.0.1:{before}"}, {}, {"card_url": "neighbour_url"}),
    "https": ({"url": "https://127.0.0.1:{port}"}, {}, {"card_url": "wrong_scheme"}),
    "proxied": ({"url": "https://agents.example/one"}, {"public_url": "https://agents.example/one"}, {}),
    "compatible": ({"serves_v03": True}, {}, {"v03_rejection": "v03_served"}),
    "compatible-rest": ({"serves_v03": True, "bindings": ["HTTP+JSON"]}, {}, {"v03_rejection": "v03_served"}),
    "accepting": ({"serves_v03": True}, {"v03": "accept"}, {}),
    "not-accepting": ({}, {"v03": "accept"}, {"v03_rejection": "v03_refused"}),
    "false-03": ({"advertises": [["/", "JSONRPC", "0.3"]]}, {}, {"card_interfaces": "version_refused"}),
    "false-path": (
        {"advertises": [["/no/such", "HTTP+JSON", "1.0"]]},
        {},
        {"card_interfaces": "interface_dead"},
    ),
    "tenant": ({"tenant": "t1", "fault": "tenant"}, {}, {}),
    "tenant-rest": (
        {"tenant": "t1", "fault": "tenant", "bindings": ["HTTP+JSON"], "front": "tenant_after_base"},
        {},
        {},
    ),
    "other-tenant": (
        {"tenant": "t1", "fault": "tenant"},
        {"tenant": "t2"},
        {"sentinel_echo": "task_rejected", "card_url": "wrong_tenant"},
    ),
    "guarded": ({"auth": "strict", "bindings": BOTH}, BEARER, {}),
    "any-bearer": ({"auth": "any"}, BEARER, {"auth_enforced": "wrong_credentials_accepted"}),
    "unguarded": ({}, BEARER, {"auth_enforced": "anonymous_accepted"}),
    "empty-stream": ({"wire": "empty"}, STREAMING, {"streaming": "stream_empty"}),
    "cut-stream": ({"wire": "cut"}, STREAMING, {"streaming": "stream_cut"}),
    "doubled": ({"fault": "doubled"}, STREAMING, {"streaming": "answer_doubled"}),
    "isolated": ({"fault": "memory"}, ISOLATION, {}),
    "leaky": ({"fault": "leaky"}, ISOLATION, {"context_isolation": "context_leak"}),
    "respaced": ({"fault": "respaced"}, ISOLATION, {"context_isolation": "context_leak"}),
    "forgetful": ({}, ISOLATION, {"context_isolation": "no_recall"}),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    with serve({id: spec for id, (spec, _, _) in FLEET.items()}) as served:
        agents = [served[id].entry(**entry) for id, (_, entry, _) in FLEET.items()]
        registry = {"agents": agents, "concurrency": 12}  # they share one process, which more would hold up
        found = check(tmp_path_factory.mktemp("run"), registry, "-k", "not event_loop")
        found.counts = {id: agent.counts() for id, agent in served.items()}
    return found


@pytest.mark.parametrize("id", FLEET)
def test_exactly_the_planted_fault_is_found(outcome, id):
    cases = {name: case for name, case in outcome.cases.items() if name.endswith(f"[{id}]")}
    assert len(cases) >= 6, outcome.output
    found = {name: case.reason for name, case in cases.items() if case.outcome != "passed"}
    assert found == {f"test_{name}[{id}]": reason for name, reason in FLEET[id][2].items()}, cases


def test_the_turns_that_it_reports_are_those_that_ran(outcome):
    assert outcome.counts["pinned"]["turns"] == outcome.counts["guarded"]["turns"] == 1
    assert outcome.counts["rpc-failed"]["turns"] == 2, "a second miss settles it"
    assert f"Turns spent: {sum(count['turns'] for count in outcome.counts.values())}." in " ".join(
        outcome.output.split()
    )


def test_the_v03_failure_names_both_remedies(outcome):
    body = outcome.cases["test_v03_rejection[compatible]"].body
    assert "compatibility off" in body
    assert "v03: accept" in body


def test_a_broken_second_binding_is_not_excused(tmp_path):
    specs = {id: {"wire": f"{id}-rest", "bindings": BOTH, "auth": "strict"} for id in ("lame", "picky")}
    with serve(specs) as served:
        agents = [agent.entry(**BEARER) for agent in served.values()]
        outcome = check(tmp_path, {"agents": agents}, "-k", "not event_loop")
    assert outcome.red == {
        "test_auth_enforced[lame]": "tasks_exposed",  # a cancel has an empty body too, and so gets through
        "test_v03_rejection[lame]": "v03_unclear",
        "test_card_interfaces[picky]": "interface_dead",
    }
    assert "auth_unclear: a send without credentials" in outcome.xml


def test_event_loop(tmp_path):
    slow = {"seconds": 1.5}
    with serve(
        {"async": slow, "quick": {}}, {"blocking": slow | {"fault": "blocking", "seconds": 3}}
    ) as served:
        registry = {
            "defaults": {"stall_limit": "700ms"},
            "agents": [agent.entry() for agent in served.values()],
        }
        outcome = check(tmp_path, registry)
        turns = {id: agent.counts()["turns"] for id, agent in served.items()}
    assert outcome.red == {"test_event_loop[blocking]": "loop_blocked"}
    assert outcome.cases["test_event_loop[async]"].outcome == "passed"
    assert outcome.cases["test_event_loop[quick]"].reason == "turn_too_short"
    assert turns == {"async": 1, "quick": 1, "blocking": 2}


def test_drift_and_a_dead_agent(tmp_path):
    with serve({"known": {}, "stray": {"name": "Stray"}}, spare=2) as served:
        known, stray, dead, free = served.values()
        watched = [f"{known.port}-{stray.port}", f"{dead.port}-{free.port}"]
        outcome = check(
            tmp_path, {"watch_ports": watched, "agents": [known.entry(), dead.entry()]}, "-k", "not loop"
        )
    failures = {name: case.message for name, case in outcome.cases.items() if case.outcome == "failure"}
    assert failures == {
        "test_listening[spare0]": f"spare0: not_listening: 127.0.0.1:{dead.port}: connection refused",
        f"test_no_unregistered_listeners[{watched[0]}]": f"{watched[0]}: unregistered_listener: "
        f'not in the registry: port {stray.port} (card name "Stray")',
    }
    errors = [case.body for case in outcome.cases.values() if case.outcome == "error"]
    assert len(errors) == 5
    assert all(
        body.startswith("Caused by test_listening[spare0] (not_listening). spare0: blocked")
        for body in errors
    )


def test_a_task_that_misses_the_deadline_is_cancelled(tmp_path):
    never = {"seconds": 600}
    with serve(
        {"waits": never, "rest": never | {"bindings": ["HTTP+JSON"]}, "polled": never | {"fault": "polled"}}
    ) as served:
        registry = {"defaults": {"timeout": "2s"}, "agents": [agent.entry() for agent in served.values()]}
        outcome = check(tmp_path, registry, "-k", "echo")
        assert list(outcome.red.values()) == ["deadline_exceeded"] * 3
        assert [agent.counts()["cancels"] for agent in served.values()] == [1, 1, 1]


def test_a_hostile_server_costs_only_its_own_verdicts(tmp_path):
    reasons = {
        "hang": "deadline_exceeded",
        "drip": "deadline_exceeded",
        "flood": "reply_too_large",
        "bomb": "reply_too_large",
        "html": "malformed_reply",
        "tattle": "http_error",
    }
    with serve({kind: {"wire": kind} for kind in reasons}, {"fine": {}}) as served:
        agents = [agent.entry(**BEARER if id == "tattle" else {}) for id, agent in served.items()]
        outcome = check(
            tmp_path, {"defaults": {"timeout": "3s"}, "agents": agents}, "-k", "echo or fine and not loop"
        )
    assert outcome.red == {f"test_sentinel_echo[{kind}]": reason for kind, reason in reasons.items()}
    assert len(outcome.xml) < 50_000
    for text in (outcome.xml, outcome.output):
        assert "[redacted]" in text
        assert not any(harm in text for harm in ("right-secret", "\x1b", "\x00", "\n::error"))
