"""Declared requests against a real server, and MCP against one on the `mcp` package."""

import sqlite3
import sys
from contextlib import closing, contextmanager

import pytest

from fixtures.harness import accepts, check, process, serve
from fixtures.sandbox import until
from fleetvet.demo.fleet import reserve


@contextmanager
def memory(folder, replies="sse", fault=""):
    with closing(sqlite3.connect(folder / "m.db")) as database:
        database.execute("CREATE TABLE memory_longterm (agent, key, value, created_at)")
    with reserve(1) as [bound]:
        port = bound.getsockname()[1]

    with process(sys.executable, "fixtures/replica/memory.py", folder / "m.db", port, replies, fault):
        until(lambda: accepts(port))
        yield port


def test_requests(tmp_path):
    card = "/.well-known/agent-card.json"
    rpc = {"jsonrpc": "2.0", "id": "{agent}", "method": "SendMessage"}
    rpc["params"] = {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}}
    send = {"method": "POST", "headers": {"A2A-Version": "1.0"}, "body": rpc, "for_each_agent": True}
    requests = [
        {"id": "card", "path": card, "query": {"a": "b c"}, "json": {"capabilities.streaming": True}},
        {"id": "absent", "path": "/v1/absent", "status": 404},
        {"id": "send", **send, "within": "20s", "json": {"id": "{agent}", "result.task": {"present": True}}},
        {"id": "slow", **send, "within": "100ms"},
        {"id": "status", "path": "/v1/absent"},
        {"id": "type", "path": card, "json": {"capabilities.streaming": 1}},
        {"id": "slip", "path": card, "json": {"length(skills[?id == 'x' || nmae == 'x'])": 0}},
        {"id": "selector", "path": card, "json": {"skills[?id == 'other']": {"present": True}}},
    ]
    with serve({"s": {"seconds": 1}, "a": {}}) as served:
        registry = {"agents": [served["a"].entry()], "services": [served["s"].entry(requests=requests)]}
        outcome = check(tmp_path, registry, "-k", "test_request")
    assert len(outcome.cases) == len(requests)
    assert outcome.red == {
        "test_request[s.slow.a]": "too_slow",
        "test_request[s.status]": "wrong_status",
        "test_request[s.type]": "wrong_value",
        "test_request[s.slip]": "nothing_selected",
        "test_request[s.selector]": "nothing_selected",
    }


@pytest.mark.parametrize("replies", ["sse", "json"])
def test_mcp(tmp_path, replies):
    write = {"agent": "a", "key": "k", "value": "v"}
    refusal = {"refused": True, "json": {"content[0].text": {"contains": "read-only"}}}
    calls = [
        {
            "id": "write",
            "tool": "memory_write",
            "arguments": write,
            "json": {"structuredContent.result": "written"},
        },
        {"id": "refused", "tool": "memory_write", "arguments": write | {"table": "x"}, **refusal},
        {"id": "raises", "tool": "memory_write", "arguments": write | {"table": "x"}},
        {"id": "arguments", "tool": "memory_write", **refusal},
        {"id": "unknown", "tool": "memory_wipe"},
    ]
    with memory(tmp_path, replies) as port:
        services = [
            {"id": "m", "port": port, "mcp": {"tools": ["memory_write", "memory_recall"], "calls": calls}},
            {"id": "elsewhere", "url": f"http://127.0.0.1:{port}/elsewhere", "mcp": {}},
        ]
        outcome = check(tmp_path, {"services": services})
    assert outcome.red == {
        "test_mcp_call[m.raises]": "tool_error",
        "test_mcp_call[m.arguments]": "wrong_value",
        "test_mcp_call[m.unknown]": "tool_missing",
        "test_mcp_tools[elsewhere]": "handshake_failed",
    }


@pytest.mark.parametrize(
    ("fault", "reason"), [("writes_anyway", "table_written"), ("one_phrase", "step_failed")]
)
def test_a_memory_service_that_breaks_its_contract(tmp_path, fault, reason):
    write = {"agent": "a", "key": "k", "value": "amber {token} harbour"}
    steps = [
        {"call": {"id": "write", "tool": "memory_write", "arguments": write}, "writes": ["memory_short"]},
        {
            "call": {
                "id": "refused",
                "tool": "memory_write",
                "arguments": write | {"table": "memory_longterm"},
                "refused": True,
                "json": {"isError": True},
            },
            "leaves": ["memory_longterm"],
        },
        {
            "call": {
                "id": "recall",
                "tool": "memory_recall",
                "arguments": {"agent": "b", "query": "harbour {token}"},
                "json": {"structuredContent.results[0].foreign": True},
            }
        },
    ]
    with memory(tmp_path, fault=fault) as port:
        registry = {
            "services": [{"id": "m", "port": port, "mcp": {}, "unit": "unused"}],
            "host": {"databases": [{"id": "d", "path": str(tmp_path / "m.db"), "units": ["unused"]}]},
            "drills": {"sequences": [{"id": "memory", "service": "m", "database": "d", "steps": steps}]},
        }
        assert check(tmp_path, registry, "-m", "drill").code == 5, "a drill was collected without --drills"
        outcome = check(tmp_path, registry, "--drills", "-m", "drill")
    assert outcome.red == {"test_sequence[memory]": reason}
    assert "DRILL test_sequence[memory] will send m these steps" in outcome.output


def test_mcp_of_either_revision_or_both_and_a_server_that_pings(tmp_path):
    specs = {"both": {}, "new": {"era": "new"}, "pings": {"era": "old", "pings": True}}
    mcp = {
        "calls": [
            {
                "id": "c",
                "tool": "echo",
                "arguments": {"text": "é "},
                "json": {"structuredContent.result": "é "},
            }
        ]
    }
    with serve(specs, command=(sys.executable, "-m", "fixtures.interop.echo_mcp")) as served:
        outcome = check(
            tmp_path, {"services": [each.entry(mcp=mcp, timeout="5s") for each in served.values()]}
        )
    assert outcome.red == {}
    assert ["2026-07-28" in outcome.cases[f"test_mcp_tools[{id}]"].body for id in specs] == [
        True,
        True,
        False,
    ]
