"""`via`, where the callee is on the official JavaScript SDK."""

from fixtures.harness import check, serve

CALLEES = {
    "healthy": {},
    "rest": {},
    "skipped": {},
    "failing": {"fault": "raises"},
    "silent": {"fault": "silent"},
}


def test_a_callee_on_the_javascript_sdk(install, tmp_path):
    command = install("@a2a-js/sdk@1", "fixtures/interop/agents.mjs")
    specs = {id: spec | {"seconds": 0} for id, spec in CALLEES.items()}
    with serve(specs | {"private": {"seconds": 0, "knows_users": True}}, spare=1, command=command) as callees:
        ports = {id: callees["spare0" if id == "skipped" else id].port for id in (*CALLEES, "private")}
        with serve(
            {f"to-{id}": {"specialist": f"http://127.0.0.1:{port}"} for id, port in ports.items()}
        ) as callers:
            settings = {
                "rest": {"binding": "http+json"},
                "private": {"headers": {"Authorization": "Bearer ours"}},
            }
            agents = [callees[id].entry(**settings.get(id, {})) for id in ports]
            agents += (
                callers[f"to-{id}"].entry(asks=[{"id": "q", "prompt": "Where is order {token}", "via": id}])
                for id in ports
            )
            outcome = check(tmp_path, {"agents": agents}, "-k", "test_ask")
    assert outcome.red == {
        "test_ask[to-skipped.q]": "not_delegated",
        "test_ask[to-failing.q]": "task_failed",
        "test_ask[to-silent.q]": "task_failed",
        "test_ask[to-private.q]": "not_observed",
    }, outcome.output
