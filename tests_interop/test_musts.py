"""The protocol's MUSTs, a disconnect, a second caller and push, on the other official servers."""

import re

from fixtures.harness import check, serve
from fleetvet.demo.fleet import reserve

FIRST, SECOND = ({"Authorization": f"Bearer {name}-secret-value"} for name in ("right", "other"))
ASKED = {"extra_checks": ["protocol", "disconnect", "push"], "headers": FIRST, "second_caller": SECOND}
SELECTED = "test_protocol or disconnect or caller or test_push"
HEALTHY = {"seconds": 1.5, "push": "sends", "knows_users": True}


def test_the_javascript_server_in_each_binding(install, tmp_path):
    command = install("@a2a-js/sdk@1 @grpc/grpc-js @bufbuild/protobuf", "fixtures/interop/agents.mjs")
    with reserve(1) as [held]:
        grpc = {"grpc_port": held.getsockname()[1]}
    declared = {"jsonrpc": {}, "http+json": {"binding": "http+json"}, "grpc": grpc | {"binding": "grpc"}}
    specs = {name.replace("+", "-"): HEALTHY | (grpc if name == "grpc" else {}) for name in declared}
    specs |= {"stock": HEALTHY | {"knows_users": False, "extended": "served"}}
    with serve(specs, command=command) as served:
        agents = [each.entry(**declared.get(id.replace("-", "+"), {})) for id, each in served.items()]
        outcome = check(tmp_path, {"defaults": ASKED, "agents": agents}, "-k", SELECTED)
    assert outcome.red == {
        "test_caller_isolation[stock]": "tasks_exposed",
        "test_protocol[stock]": "anonymous_accepted",
    }, outcome.output
    assert [case.outcome for case in outcome.cases.values()].count("passed") == 14


def test_the_first_python_server_of_1_0(install, tmp_path):
    command = install("a2a-sdk[http-server]==1.0.*", "fixtures.agents")
    with serve({"a": HEALTHY | {"bindings": ["JSONRPC", "HTTP+JSON"]}}, command=command) as served:
        outcome = check(tmp_path, {"agents": [served["a"].entry(**ASKED)]}, "-k", SELECTED)
        assert served["a"].counts()["turns"] == 3
    assert outcome.red == {"test_protocol[a]": "wrong_error", "test_push[a]": "push_without_token"}, (
        outcome.output
    )
    sections = set(re.findall(r"section ([\d.]+\d)", outcome.cases["test_protocol[a]"].body))
    assert sections == {"3.1.1", "3.1.2", "3.1.4", "3.1.6"}
