"""The protocol's MUSTs, a disconnect and a second caller, passing and failing on the official SDK in each binding."""

import pytest

from fixtures.harness import check, serve
from fleetvet.demo.fleet import reserve

FIRST, SECOND = ({"Authorization": f"Bearer {name}-secret-value"} for name in ("right", "other"))
OLD = {"serves_v03": True, "bindings": []}
WAYS = {
    "rpc": {},
    "rest": {"bindings": ["HTTP+JSON"]},
    "grpc": {"bindings": []},
    "old": OLD | {"advertises": [["/", "JSONRPC", "0.3"], ["/rest", "HTTP+JSON", "0.3"]]},
}
APART = {"auth": "callers", "knows_users": True}
PROTOCOL, DISCONNECT = {"extra_checks": "protocol"}, {"extra_checks": "disconnect", "timeout": "8s"}
TWO_CALLERS = {"headers": FIRST, "second_caller": SECOND}
# name: (what is served, what is declared, the case that is red, its reason, the section or call that it names)
PLANTS = {
    "plain": ({}, PROTOCOL, "", "", ""),
    "healthy": (
        APART | {"push": "sends", "extension": "urn:x", "seconds": 1.5},
        TWO_CALLERS | {"extra_checks": ["protocol", "disconnect"]},
        *("", "", ""),
    ),
    "stuck": (
        {"fault": "dies_with_stream", "seconds": 1.5},
        DISCONNECT,
        "disconnect",
        "task_stuck",
        "working",
    ),
    "mixed": ({"auth": "callers"}, TWO_CALLERS, "caller_isolation", "tasks_exposed", "by: "),
    "cancels": (APART | {"fault": "open_cancel"}, TWO_CALLERS, "caller_isolation", "tasks_exposed", "ancel"),
    "crashes": ({"fault": "cancel_crashes"}, PROTOCOL, "protocol", "wrong_error", "unknown task"),
}
OF_1_0 = {
    "takes": ({"fault": "any_task"}, PROTOCOL, "protocol", "not_refused", "section 3.4.2"),
    "early": ({"fault": "polled", "seconds": 0.3}, PROTOCOL, "protocol", "did_not_wait", "section 3.2.2"),
    "pages": (
        {"fault": "one_page"},
        {"extra_checks": ["protocol", "disconnect"]},
        *("protocol", "listing_wrong", "section 3.1.4"),
    ),
    "configs": (
        {"fault": "keeps_configs", "push": "sends"},
        PROTOCOL,
        "protocol",
        "not_refused",
        "section 3.1.10",
    ),
    "lax": (
        {"fault": "any_extension", "extension": "urn:x"},
        PROTOCOL,
        "protocol",
        "wrong_error",
        "section 3.3.4",
    ),
    "history": ({"fault": "whole_history"}, PROTOCOL, "protocol", "listing_wrong", "section 3.2.4"),
    "undeclared": ({"fault": "undeclared_configs"}, PROTOCOL, "protocol", "not_refused", "section 3.3.4"),
    "empty": (
        {"fault": "empty_send", "seconds": 1.5},
        PROTOCOL,
        "protocol",
        "not_refused",
        "with no message",
    ),
    "oldest": (
        APART | {"fault": "oldest_first"},
        TWO_CALLERS,
        "caller_isolation",
        "tasks_exposed",
        "by: ListTasks",
    ),
    "hooks": (
        APART | {"fault": "open_configs", "push": "sends"},
        TWO_CALLERS,
        *("caller_isolation", "tasks_exposed", "by: GetTaskPush"),
    ),
    "card": ({"extended": "served"}, PROTOCOL, "protocol", "anonymous_accepted", "section 13.3"),
}
ROWS = {
    f"{way}-{name}": row for way in WAYS for name, row in (PLANTS | ({} if way == "old" else OF_1_0)).items()
}
ROWS["rest-unread"] = (
    {"fault": "unreadable_once_cancelled", "seconds": 1.5},
    {"extra_checks": "background"},
    *("background", "task_unreadable", "HTTP 500"),
)
ROWS["rest-streams"] = (
    {"auth": "but_streams", "seconds": 3},
    {"headers": FIRST},
    *("auth_enforced", "anonymous_accepted", "a stream without credentials"),
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    over_grpc = [id for id in ROWS if id.startswith("grpc")]
    with reserve(len(over_grpc)) as held:
        ports = {id: {"grpc_port": each.getsockname()[1]} for id, each in zip(over_grpc, held, strict=True)}
    specs = {id: WAYS[id.partition("-")[0]] | row[0] | ports.get(id, {}) for id, row in ROWS.items()}
    with serve(specs) as served:
        agents = [served[id].entry(**row[1], **ports.get(id, {})) for id, row in ROWS.items()]
        registry = {"defaults": {"v03": "any"}, "agents": agents, "concurrency": 12}
        selected = "test_protocol or disconnect or caller or v03 or background or (auth and rest-streams)"
        outcome = check(tmp_path_factory.mktemp("run"), registry, "-k", selected, "-rA")
        return outcome, {id: agent.counts() for id, agent in served.items()}


def test_each_fault_is_found_and_named_and_nothing_else_is_red(run):
    outcome, _ = run
    # The SDK does not look at the version over gRPC.
    wanted = {f"test_protocol[grpc-{name}]": "version_ignored" for name in ("plain", "healthy")}
    wanted |= {f"test_{row[2]}[{id}]": row[3] for id, row in ROWS.items() if row[2]}
    assert outcome.red == wanted, outcome.output
    for id, (_, _, case, _, words) in ROWS.items():
        assert not case or words in outcome.cases[f"test_{case}[{id}]"].message


def test_a_healthy_agent_passes_and_is_not_merely_skipped(run):
    healthy = {name: case.outcome for name, case in run[0].cases.items() if "healthy" in name}
    del healthy["test_protocol[grpc-healthy]"]
    assert list(healthy.values()) == ["passed"] * (3 * len(WAYS) - 1), healthy


def test_what_a_lenient_server_accepts_is_counted_and_undone(run):
    outcome, counts = run
    turns = {id: counted["turns"] for id, counted in counts.items()}
    # A server that runs a message which it must refuse is sent no second one.
    twice = ("healthy", "stuck", "pages", "takes", "empty", "streams", "unread")
    assert turns == {id: 2 if id.endswith(twice) else 1 for id in ROWS}
    assert f"Turns spent: {sum(turns.values())}." in outcome.output
    assert [id for id in ROWS if counts[id]["open"] and id != "rest-unread"] == []
    assert [id for id in ROWS if counts[id].get("configs") and not id.endswith("configs")] == []
    assert [counts[id]["cancels"] for id in ROWS if id.endswith(("empty", "streams"))] == [1] * 4


def test_the_second_callers_headers_reach_no_output(run):
    assert "other-secret" not in run[0].output + run[0].xml
