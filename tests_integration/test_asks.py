"""Hand-overs, conversations and parts, passing and failing on the official SDK, in each binding."""

import sys
from contextlib import contextmanager

from fixtures import ROOT
from fixtures.harness import check, serve
from fixtures.sandbox import Sandbox
from fixtures.static import files
from fleetvet.demo.fleet import reserve

OLD = {"serves_v03": True, "bindings": []}
WAYS = {
    "rpc": {},
    "rest": {"bindings": ["HTTP+JSON"]},
    "grpc": {},
    "old-rpc": OLD | {"advertises": [["/", "JSONRPC", "0.3"]]},
    "old-rest": OLD | {"advertises": [["/rest", "HTTP+JSON", "0.3"]]},
}
HAS_TOKEN = {"contains": "{token}"}
ASKS = {
    "paused": {"prompt": "Book {token}", "then": [{"prompt": "Economy", "text": HAS_TOKEN}]},
    "again": {
        "prompt": "Book {token}",
        "then": [{"prompt": "Book it", "state": "input_required", "text": "Which class?"}],
    },
    "twice": {"prompt": "Note {token}", "then": [{"prompt": "What was it?", "text": HAS_TOKEN}]},
    "data": {"prompt": "Read it", "parts": [{"data": {"order": "{token}"}}], "text": HAS_TOKEN},
    "file": {"prompt": "Read it", "parts": [{"file": "note.txt"}], "text": {"contains": "from a file"}},
    "plain": {"prompt": "Note {token}", "text": {"contains": "Voilà"}},
}
# What is planted: the asks that it gets, and the reason that they give.
FAULTS = {
    "": (["paused", "again", "twice", "data", "file"], ""),
    "appends": (["paused"], "wrong_text"),
    "raw": (["plain"], ""),
    "picture": (["plain"], "no_answer"),
    "decodes_each_byte": (["plain"], "malformed_reply"),
    "drops_parts": (["data", "file"], "wrong_text"),
    "loses_task_id": (["paused"], "follow_up_failed"),
    "loses_context_id": (["twice"], "follow_up_failed"),
}


@contextmanager
def in_each_way(specs, ways=WAYS):
    """Gives the registry's entry of each agent, by its way and its name."""
    with reserve(len(specs)) as sockets:
        grpc = dict(zip(specs, (each.getsockname()[1] for each in sockets), strict=True))
    ports = {
        (way, name): {"grpc_port": grpc[name]} if way == "grpc" else {} for way in ways for name in specs
    }
    with serve(
        {f"{way}-{name}": WAYS[way] | specs[name] | port for (way, name), port in ports.items()}
    ) as served:
        yield {
            (way, name): served[f"{way}-{name}"].entry(**port, **({"binding": "grpc"} if port else {}))
            for (way, name), port in ports.items()
        }


def test_conversations_and_parts(tmp_path):
    (tmp_path / "note.txt").write_text("This is from a file.")
    with in_each_way({fault: {"converses": True, "fault": fault} for fault in FAULTS}) as entries:
        agents = [
            entry | {"asks": [{"id": id} | ASKS[id] for id in FAULTS[fault][0]]}
            for (_, fault), entry in entries.items()
        ]
        outcome = check(tmp_path, {"agents": agents}, "-k", "test_ask")
    expected = {
        f"test_ask[{way}-{fault}.{id}]": "not_observed" if (way, id) == ("old-rest", "file") else reason
        for way in WAYS
        for fault, (ids, reason) in FAULTS.items()
        for id in ids
    }
    assert {name: case.reason for name, case in outcome.cases.items()} == expected, outcome.output


def test_via(tmp_path):
    faults = {"healthy": {}, "skipped": {}, "once": {}, "failing": {"fault": "failed"}}
    with in_each_way(faults, ["rpc", "rest", "grpc"]) as callees, reserve(1) as [unused]:
        ports = {
            key: unused.getsockname()[1] if "skipped" in key else e["port"] for key, e in callees.items()
        }
        callers = {
            f"to-{way}-{name}": {"converses": True, "specialist": f"http://127.0.0.1:{port}"}
            | ({"fault": "hands_over_once"} if name == "once" else {})
            for (way, name), port in ports.items()
        }
        with serve(callers) as served:
            agents = [served[id].entry(asks=[_twice_via(id.removeprefix("to-"))]) for id in callers]
            outcome = check(tmp_path, {"agents": [*agents, *callees.values()]}, "-k", "test_ask")
    reasons = {"skipped": "not_delegated", "once": "not_delegated", "failing": "task_failed"}
    assert outcome.red == {
        f"test_ask[to-{way}-{name}.q]": reasons[name] for way, name in callees if name != "healthy"
    }, outcome.output
    assert "step 2 of 2: no call reached rest-once" in outcome.cases["test_ask[to-rest-once.q]"].message


def _twice_via(id):
    step = {"prompt": "Where is order {token}", "via": id, "text": HAS_TOKEN}
    return {"id": "q", **step, "then": [step]}


OWN_CHECK = """
async def test_own(agent):
    turn = await agent.ask("Hello", headers={"X-Note": "noted"})
    assert " noted 00-" in turn.text
    assert (turn.trace["services"], turn.trace["models"]) == ([agent.id], ["big-1"])

async def test_unrecorded(fleet):
    assert (await fleet.agents["rpc-a"].ask("Hello")).trace["tokens"] < 100
"""


def test_headers_and_the_trace_reach_a_check_of_ones_own(tmp_path):
    (tmp_path / "test_mine.py").write_text(OWN_CHECK)
    spec = {"converses": True, "fault": "tells_headers", "spans": str(tmp_path)}
    with in_each_way({"a": spec}, ["rpc", "rest", "grpc"]) as entries, files(tmp_path) as port:
        registry = {
            "traces": {"service": "store", "path": "/{trace}", "delay": "100ms"},
            "agents": list(entries.values()),
            "services": [{"id": "store", "port": port}],
        }
        outcome = check(tmp_path, registry, f"--checks={tmp_path}/test_mine.py", "-k", "test_mine")
    assert (outcome.red, len(outcome.cases)) == ({"test_unrecorded": "not_observed"}, 4), outcome.output


def test_a_failed_hand_over_shows_the_callers_errors_from_a_real_journal(tmp_path):
    agent, secret = f"ExecStart={sys.executable} -m fixtures.replica.single", "hunter2-hunter2"
    with Sandbox(tmp_path) as lab:
        lab.service("billing", f"{agent} 9011\nWorkingDirectory={ROOT}")
        stale = f"http://127.0.0.1:9019/{secret}"
        lab.service("front", f"{agent} 9010 {stale}\nWorkingDirectory={ROOT}\nEnvironment=API_KEY={secret}")
        lab.sh("systemctl --user -q enable --now billing front")
        lab.await_ports(9010, 9011)
        asks = [{"id": "q", "prompt": "Where is order {token}", "via": "billing"}]
        agents = [
            {"id": "front", "port": 9010, "unit": "front", "asks": asks},
            {"id": "billing", "port": 9011},
        ]
        outcome = lab.run({"agents": agents, "host": {}}, "-k", "test_ask")
    assert outcome.red == {"test_ask[front.q]": "not_delegated"}
    assert "log of front: ERROR:root:the hand-over to http://127.0.0.1:9019/[redacted] failed" in outcome.xml
    assert secret not in outcome.xml
