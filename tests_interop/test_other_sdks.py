"""On servers that others wrote, a healthy agent gets no false alarm, and each planted fault is caught."""

import pytest

from fixtures.harness import check, serve

JS, PYTHON = "fixtures/interop/agents.mjs", "fixtures.agents"
BOTH = {"bindings": ["JSONRPC", "HTTP+JSON"]}
COMPATIBLE = {"serves_v03": True, "advertises": [["/", "JSONRPC", "0.3"], ["/rest", "HTTP+JSON", "0.3"]]}
SILENT = {"silent": "token_only_in_user_message"}
# id: (requirement, program, how its agents are served, whether it serves 0.3, faults of the echo)
SERVERS = {
    "python-0.3": ("a2a-sdk[http-server]==0.3.*", "fixtures.interop.python03", {}, True, SILENT),
    "python-1.0": ("a2a-sdk[http-server]==1.0.*", PYTHON, BOTH, False, SILENT),
    "python-1.0-compatible": ("a2a-sdk[http-server]==1.0.*", PYTHON, BOTH | COMPATIBLE, True, SILENT),
    "python-latest": ("a2a-sdk[http-server]", PYTHON, BOTH, False, SILENT),
    "python-latest-compatible": ("a2a-sdk[http-server]", PYTHON, BOTH | COMPATIBLE, True, SILENT),
    "js-0.3": ("@a2a-js/sdk@0.3", JS, {}, True, SILENT | {"raises": "task_failed"}),
    "js-1": ("@a2a-js/sdk@1", JS, {}, False, SILENT | {"raises": "task_failed"}),
    "js-1-compatible": ("@a2a-js/sdk@1", JS, {"serves_v03": True}, True, SILENT | {"raises": "task_failed"}),
    "adk": ("google-adk[a2a]", "fixtures.interop.adk", {}, True, {"thought": "token_only_in_thought"}),
}


@pytest.mark.parametrize("server", SERVERS)
def test_server(server, install, tmp_path):
    requirement, program, spec, serves_v03, faults = SERVERS[server]
    right, wrong = ("accept", "reject") if serves_v03 else ("reject", "accept")
    declared = {"healthy": {"extra_checks": ["streaming"]}, "other-version": {"v03": wrong}}
    if server != "adk":  # which has no other binding
        declared["healthy-rest"] = declared["healthy"] | {"binding": "http+json"}
    slow = spec | {"seconds": 1.5}
    together = dict.fromkeys(declared, slow) | {
        fault: spec | {"seconds": 0, "fault": fault} for fault in faults
    }
    apart = {"blocking": slow | {"fault": "blocking", "seconds": 3}}
    with serve(together, apart, command=install(requirement, program)) as served:
        agents = [agent.entry(**declared.get(id, {})) for id, agent in served.items()]
        registry = {"defaults": {"v03": right, "stall_limit": "700ms"}, "agents": agents}
        outcome = check(tmp_path, registry, "-k", "not event_loop or healthy or blocking")
    assert outcome.red == {
        "test_v03_rejection[other-version]": "v03_served" if serves_v03 else "v03_refused",
        "test_event_loop[blocking]": "loop_blocked",
        **{f"test_sentinel_echo[{fault}]": reason for fault, reason in faults.items()},
        # An agent that serves both versions gets a turn in each, and a broken one answers neither.
        **{f"test_v03_rejection[{fault}]": "v03_unclear" for fault in faults if "compatible" in server},
    }, outcome.output
    assert {name for name, case in outcome.cases.items() if case.outcome == "skipped"} == set()
