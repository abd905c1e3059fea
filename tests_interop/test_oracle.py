"""fleetvet against the official clients, on real cards, replies, streams and subscriptions with one thing changed.

Its own requests are compared with theirs too.

FLEETVET_SAMPLE=N takes a seeded sample of N mutants of each server. Without it, all are run.
"""

import os
import random
import re
import sys

import pytest
from a2a.compat.v0_3 import types as old_types
from a2a.types import AgentCard, SendMessageResponse, StreamResponse
from google.api import field_behavior_pb2
from google.protobuf import json_format

from fixtures.harness import check, serve
from fixtures.interop.mutants import mutants, places
from fixtures.interop.replay import TOKEN, record_agent, record_mcp, replaying

JS = "@a2a-js/sdk"
SOURCES = {  # the version, the binding, and the clients that speak it
    "1.0-rpc": ("1.0", "JSONRPC", ("a2a-sdk 1.x", JS)),
    "1.0-rest": ("1.0", "HTTP+JSON", ("a2a-sdk 1.x", JS)),
    "0.3-rpc": ("0.3", "JSONRPC", ("a2a-sdk 0.3", JS)),
    "mcp-2025": ("legacy", "", ("the mcp client",)),
    "mcp-2026": ("stateless", "", ("the mcp client",)),
}
STREAMS = {
    "stream": ("streaming", True),
    "subscription": ("background", "later"),
}  # the check, and how clients ask
# In each of these fleetvet is rightly red, but does not name the right client. docs/compatibility.md lists the same.
EXCEPTIONS = (
    r"card supportedInterfaces\S* snake: names no client",  # the card then has no interface that can be read
    # The result is then of no kind at all.
    r"(reply result\.kind \w+|(stream|subscription) \d\.result type): names no client",
    r"server/discover result\.supportedVersions snake: blames the wrong client",  # pydantic reads it in this one place
)


def is_allowed(mutant, version):
    """By the specification, as the SDKs' own schemas state it. A change of type or spelling never is."""
    if (
        mutant.change.split()[0] not in ("none", "drop", "null", "add", "case", "unset")
        or {"jsonrpc"} & {*mutant.path}
        or mutant.path[-2:] == ("id",)
    ):
        return False
    if mutant.source.startswith("mcp"):
        return True  # the client validates against the specification's own schema
    if mutant.change == "unset data" and version == "1.0":
        return (
            False  # null is a value of `data`, so the part has two contents. Python's parser overlooks that
        )
    is_stream = mutant.part in STREAMS
    if is_stream and (len(mutant.path) == 1 or mutant.path[1:] == ("id",)):
        says_working = (mutant.part, mutant.path) == ("stream", (1,))
        return mutant.change == "add" or (mutant.change == "drop" and says_working)
    names = [
        name for name in mutant.path[1:] if name not in ("result", "task", "statusUpdate", "artifactUpdate")
    ]
    if is_stream and mutant.change == "case" and names in (["id"], ["taskId"]):
        return False  # a stream follows one task to its end, and another id is another task
    try:
        for each in mutant.document if is_stream else [mutant.document]:
            content = each["result"] if "rpc" in mutant.source and mutant.part != "card" else each
            if version == "0.3":
                model = (
                    old_types.AgentCard
                    if mutant.part == "card"
                    else old_types.SendStreamingMessageSuccessResponse
                )
                model.model_validate(content if mutant.part == "card" else each)
            else:
                model = (
                    AgentCard
                    if mutant.part == "card"
                    else StreamResponse
                    if is_stream
                    else SendMessageResponse
                )
                _require_fields(json_format.ParseDict(content, model(), ignore_unknown_fields=True))
    except (ValueError, KeyError, json_format.ParseError):
        return False
    return mutant.path[-1:] != ("kind",)


def _require_fields(message):
    given = dict(message.ListFields())
    for field in message.DESCRIPTOR.fields:
        if field_behavior_pb2.REQUIRED in field.GetOptions().Extensions[field_behavior_pb2.field_behavior]:
            given[field]
    if not given:
        raise ValueError
    for field, value in given.items():
        if (
            field.message_type
            and field.message_type.file == message.DESCRIPTOR.file
            and not field.message_type.GetOptions().map_entry
        ):
            for each in value if field.is_repeated else [value]:
                _require_fields(each) if each.ListFields() or field.name != "capabilities" else None


def recording(source, install):
    version, binding, _ = SOURCES[source]
    command = (sys.executable, "-m", "fixtures.agents" if binding else "fixtures.interop.echo_mcp")
    if version == "0.3":
        command = install("a2a-sdk[http-server]==0.3.*", "fixtures.interop.python03")
    with serve(
        {"{name}": {"seconds": 1} | ({"bindings": [binding]} if binding else {})}, command=command
    ) as served:
        url = f"http://127.0.0.1:{served['{name}'].port}"
        return record_agent(url, version, binding) if binding else record_mcp(url, version == "stateless")


@pytest.mark.parametrize("source", SOURCES)
def test_fleetvet_agrees_with_the_official_clients(source, install, ask, tmp_path):
    (version, binding, clients), recorded = SOURCES[source], recording(source, install)
    parts = [
        part for part in recorded if part not in ("opened", "task")
    ]  # which only lead to the subscription
    every = [mutant for part in parts for mutant in mutants(source, part, recorded[part])]
    size = min(len(every), int(os.environ.get("FLEETVET_SAMPLE") or len(every)))
    chosen = [every[0], *random.Random(source).sample(every[1:], size - 1)]
    with replaying([recorded | {mutant.part: mutant.document} for mutant in chosen]) as base:
        entries, questions = [], []
        for n, mutant in enumerate(chosen):
            entry, url = (
                {"id": f"m{n}", "url": f"{base}/{n}", "timeout": "60s" if binding else "5s"},
                f"{base}/{n}",
            )
            extra, streams = STREAMS.get(mutant.part, (None, False))
            call = {
                "id": "c",
                "tool": "echo",
                "arguments": {"text": TOKEN},
                "json": {"content[0].text": TOKEN},
            }
            entries.append(
                entry
                | ({"extra_checks": [extra] if extra else []} if binding else {"mcp": {"calls": [call]}})
            )
            questions.append(
                {
                    "url": url if binding else f"{url}/mcp",
                    "prompt": TOKEN,
                    "streams": streams,
                    "mcp": not binding and "auto",
                }
            )
        cases = check(
            tmp_path, {"agents" if binding else "services": entries}, "-k", "not event_loop and not v03"
        ).cases
        answers = {client: ask(client, version == "0.3", questions) for client in clients}
    findings = [[] for _ in chosen]
    for name, case in cases.items():
        findings[int(re.search(r"\[m(\d+)", name)[1])] += [case.message] * (
            case.outcome in ("failure", "error")
            and case.reason != "stream_buffered"  # a replay keeps no timing
        )
    disagreements, excepted = [], 0
    for n, mutant in enumerate(chosen):
        broken = {client: each[n] for client, each in answers.items() if TOKEN not in each[n].get("text", "")}
        blamed = {client for client in clients if f"breaks {client}" in " ".join(findings[n])}
        if broken and not findings[n]:
            problem = "false green"
        elif blamed - broken.keys():
            problem = "blames the wrong client"
        elif broken and broken.keys() != set(clients) and not blamed:
            problem = "names no client"
        elif findings[n] and not broken and is_allowed(mutant, version):
            problem = "false alarm"
        else:
            continue
        if any(re.search(pattern, f"{mutant}: {problem}") for pattern in EXCEPTIONS):
            excepted += 1
        else:
            disagreements.append(f"{mutant}: {problem}: {findings[n][:1]} {broken}"[:420])
    print(f"{source}: {len(chosen)} mutants, {sum(map(bool, findings))} red, {excepted} exceptions")
    assert not findings[0], "the recording itself must hold"
    assert not disagreements, "\n".join(sorted(disagreements))


def features(request):
    """What a server or a gateway may decide by: the verb, the path, some headers, and the body's fields."""
    _, verb, path, headers, body = request
    found = {
        f"{verb} {re.sub(r'[-0-9a-f]{36}', 'ID', path)}",
        f"gzip: {'gzip' in headers.get('accept-encoding', '')}",
    }
    found |= {f"{name}: {headers[name]}" for name in ("a2a-version", "content-type") if name in headers}
    found |= {"accepts a stream"} if "text/event-stream" in headers.get("accept", "") else set()
    for place, value in places(body):
        if not isinstance(value, dict | list):
            varies = place[-1] in ("id", "messageId", "text")
            found.add(".".join(map(str, place)) + ("" if varies else f" = {value}"))
    return found


@pytest.mark.parametrize("source", [source for source in SOURCES if not source.startswith("mcp")])
def test_fleetvet_asks_as_the_official_clients_do(source, install, ask, tmp_path):
    """A request has all that both clients send, and nothing that neither does. The card names a tenant."""
    (version, _, clients), recorded = SOURCES[source], recording(source, install)
    for interface in recorded["card"].get("supportedInterfaces", ()):
        interface["tenant"] = "blue"
    requests, asked = [], {}
    with replaying([recorded], requests) as base:
        questions = [{"url": f"{base}/0", "prompt": TOKEN, "streams": how} for how in (False, True, "later")]
        for client in clients:
            assert all(TOKEN in answer.get("text", "") for answer in ask(client, version == "0.3", questions))
            asked[client] = {request[0]: features(request) for request in requests}
            requests.clear()
        agent = {"id": "a", "url": f"{base}/0", "v03": "any", "extra_checks": ["streaming", "background"]}
        assert not check(tmp_path, {"agents": [agent]}, "-k", "not event_loop").red
    ours, differences = {request[0]: features(request) for request in requests}, set()
    for part in ("card", "reply", "stream", "opened", "subscription"):
        one, other = (asked[client][part] for client in clients)
        differences |= {f"{part} lacks {feature}" for feature in (one & other) - ours[part]}
        differences |= {f"{part} adds {feature}" for feature in ours[part] - one - other}
    # The card is fetched before its version is known. In 1.0, one send shows whether its history can be limited.
    added = (
        "card adds a2a-version: 1.0" if version == "0.3" else "opened adds configuration.historyLength = 0"
    )
    assert {difference.replace("params.", "") for difference in differences} == {added}
