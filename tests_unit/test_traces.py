"""Reading traces, and what a run does with them: its time, its facts and what it keeps to itself."""

import asyncio
import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetvet import NotObserved, cli, registry, testing
from fleetvet.wire.traces import spans
from fleetvet.wire.traces.calls import calls_of
from fleetvet.wire.traces.trace import Trace
from tests_unit.controls.calls import (
    HAND_OVER,
    OWN_WORK,
    ROOT,
    UNTRACED,
    as_jaeger,
    asks,
    model,
    sent,
    span,
    tool,
    traced,
)

TRACE, CALLER = "0" + "a" * 31, "b" * 16
SUMMARY = {
    "services": ["a", "b"],
    "models": ["big-1"],
    "tools": ["billing"],
    "errors": ["a: GET http://127.0.0.1:9/ ended with HTTP 404"],
    "model_calls": 2,
    "tokens": 200,
}
SPANS = (*HAND_OVER, sent(8, 1, "http://127.0.0.1:9/?key=k", 404, "GET"))


def as_otlp(scopes, spell):
    def spelt(each):
        tags = {key: value for key, value in each["tags"].items() if key != "error"}
        typed = {k: {"intValue" if isinstance(v, int) else "stringValue": str(v)} for k, v in tags.items()}
        return {
            "traceId": spell(TRACE),
            "spanId": spell(f"{each['id']:016x}"),
            "parentSpanId": spell(f"{each['parent']:016x}" if each["parent"] else CALLER),
            "kind": 2 if tags.get("span.kind") == "server" else 1,
            "status": {"code": 2} if each["tags"]["error"] else {},
            "attributes": [{"key": key, "value": value} for key, value in typed.items()],
        }

    def named(service):
        return {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}

    return [{"resource": named(each["service"]), scopes: [{"spans": [spelt(each)]}]} for each in SPANS]


def in_base64(id):
    return base64.b64encode(bytes.fromhex(id)).decode()


DOCUMENTS = {
    "Jaeger": as_jaeger(SPANS, TRACE.lstrip("0"), CALLER),
    "Jaeger, with each span twice": as_jaeger(SPANS * 2, TRACE, CALLER),
    "OTLP": {"resourceSpans": as_otlp("scopeSpans", str.upper)},
    "old OTLP": {"result": {"resourceSpans": as_otlp("instrumentationLibrarySpans", in_base64)}},
    "batches": {"batches": as_otlp("scopeSpans", in_base64)},
    "wrapped": {"trace": {"resourceSpans": as_otlp("scopeSpans", in_base64)}},
}
FLEET = registry.parse(b"agents: [{id: a, port: 9001}, {id: b, port: 9002}]", "fleet.yaml", {})


@pytest.mark.parametrize("layout", DOCUMENTS)
def test_each_layout_gives_the_same_summary(layout):
    trace = Trace(TRACE, CALLER, tuple(spans.read(DOCUMENTS[layout], TRACE)))
    assert (trace.summary, trace.detached) == (SUMMARY, 0)
    assert spans.read(DOCUMENTS[layout], "c" * 32) == []


def summary_of(*more):
    document = as_jaeger((ROOT, *more), TRACE, CALLER)
    return Trace(TRACE, CALLER, tuple(spans.read(document, TRACE))).summary


def by(library, **tags):
    return {"otel__scope__name": library} | tags


USAGE = {"gen_ai__usage__prompt_tokens": 9, "gen_ai__usage__completion_tokens": 1}
LLM = {
    "openinference__span__kind": "LLM",
    "llm__model_name": "m",
    "llm__token_count__prompt": 9,
    "llm__token_count__completion": 1,
}
OPENAI, LANGCHAIN = (by(f"openinference.instrumentation.{name}", **LLM) for name in ("openai", "langchain"))
LITELLM = {"gen_ai__operation__name": "acompletion", "hidden_params": "{}"} | USAGE
CHAT = "https://model.example/v1/chat/completions"
# name: (the spans, and then model_calls, tokens and models)
RECORDS = {
    "OpenInference for OpenAI": ([span(2, 1, **OPENAI)], 1, 10, ["m"]),
    "a name that may be of the model asked for": ([span(2, 1, **LANGCHAIN)], 1, 10, None),
    "the older OpenLLMetry": ([span(2, 1, llm__request__type="chat", **USAGE)], 1, 10, None),
    "LiteLLM's own span": ([span(2, 1, **by("litellm", **LITELLM))], 1, 10, None),
    "LiteLLM on its caller's span": ([span(2, 1, **by("app", **LITELLM))], None, None, None),
    "two libraries side by side": ([span(2, 1, **LANGCHAIN), span(3, 1, **OPENAI)], 1, 10, ["m"]),
    "two libraries in turn": ([span(2, 1, end=0.0005, **LANGCHAIN), span(3, 1, **OPENAI)], 2, 20, None),
    "two calls at once": ([span(2, 1, **OPENAI), span(3, 1, **OPENAI)], 2, 20, ["m"]),
    "an agent's total": ([span(2, 1, **USAGE), span(3, 2, **OPENAI)], 1, 10, ["m"]),
    "an embedding": (
        [model(2, 1), span(3, 1, gen_ai__operation__name="embeddings", **USAGE)],
        1,
        100,
        ["big-1"],
    ),
    "an unknown operation": (
        [model(2, 1), span(3, 1, gen_ai__operation__name="x", **USAGE)],
        None,
        None,
        None,
    ),
    "a usage of zero": ([span(2, 1, **OPENAI | dict.fromkeys(list(LLM)[2:], 0))], 1, None, ["m"]),
    "a request beside its call": ([model(2, 1), sent(3, 1, CHAT)], 1, 100, ["big-1"]),
    "a request that is retried": ([model(2, 1), sent(3, 2, CHAT, 429), sent(4, 2, CHAT)], 1, 100, ["big-1"]),
    "a request that is passed on": ([model(2, 1), sent(3, 2, CHAT), sent(4, 3, CHAT)], 1, 100, ["big-1"]),
    "a credential first": (
        [model(2, 1), sent(3, 2, "https://id.example/"), sent(4, 2, CHAT)],
        1,
        100,
        ["big-1"],
    ),
    "a request too many": ([model(2, 1), sent(3, 1, CHAT), sent(4, 1, CHAT)], None, None, None),
}


@pytest.mark.parametrize("name", RECORDS)
def test_model_calls_are_counted_once_or_not_at_all(name):
    recorded, *expected = RECORDS[name]
    assert list(map(summary_of(*recorded).get, ("model_calls", "tokens", "models"))) == expected


def test_tools_by_each_convention():
    openinference = span(4, 1, openinference__span__kind="TOOL", tool__name="look")
    assert summary_of(tool(2, 1), tool(3, 1, "(merged tools)"), openinference)["tools"] == ["billing", "look"]


WARNING = "trace has more than 8 spans, showing first 8 spans only"


def first_span(document):
    if "data" in document:
        return document["data"][0]["spans"][0]
    return document["resourceSpans"][0]["scopeSpans"][0]["spans"][0]


def attribute(key, value):
    return lambda document: first_span(document)["attributes"].append({"key": key, "value": value})


@pytest.mark.parametrize(
    ("layout", "mark"),
    [
        ("Jaeger", lambda document: first_span(document).update(warnings=[WARNING])),
        ("Jaeger", lambda document: document["data"][0].update(warnings=[WARNING])),
        ("Jaeger", lambda document: document.update(errors=[{"msg": "a shard failed"}])),
        ("OTLP", attribute("@jaeger@warnings", {"arrayValue": {"values": [{"stringValue": WARNING}]}})),
        ("OTLP", attribute("aggregation.is_summary", {"boolValue": True})),
        ("wrapped", lambda document: document.update(status="PARTIAL")),
    ],
)
def test_a_trace_that_the_store_cut_short_is_not_read(layout, mark):
    mark(document := json.loads(json.dumps(DOCUMENTS[layout])))
    with pytest.raises(NotObserved, match="left out spans"):
        spans.read(document, TRACE)


def test_the_warning_about_our_own_span_is_no_cut():
    document = as_jaeger(SPANS, TRACE, CALLER) | {"errors": None}
    first_span(document)["warnings"] = [f"invalid parent span IDs={CALLER}; skipping clock skew adjustment"]
    assert len(spans.read(document, TRACE)) == len(SPANS)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


ODD = st.sampled_from(
    [None, True, -1, 1e400, "", "http://[", "\ud800", CALLER, "0" * 15 + "5", [], [1], {}, {"a": []}]
)


@pytest.mark.parametrize("layout", ["Jaeger", "OTLP"])
@given(data=st.data())
def test_no_spoiled_trace_raises(layout, data):
    document = json.loads(json.dumps(DOCUMENTS[layout]))
    everywhere = list(places(document))
    for n in data.draw(st.lists(st.integers(0, len(everywhere) - 1), min_size=1, max_size=20)):
        everywhere[n][0][everywhere[n][1]] = data.draw(ODD)
    trace = Trace(TRACE, CALLER, tuple(spans.read(document, TRACE) or ()))
    assert trace.summary.get("model_calls", 0) <= 2
    assert len(calls_of(trace, FLEET, "a", {})) <= len(trace.spans)


def test_all_traces_are_waited_for_at_once(world):
    times = []
    traced(*OWN_WORK)(world)
    serve = world.servers[9001]
    world.servers[9001] = lambda request: times.append(asyncio.get_running_loop().time()) or serve(request)
    world.servers[9002] = lambda request: world.servers[9001](request)
    questions = [{"id": f"q{n}", "prompt": "Say {token}", "trace": {"model_calls": 1}} for n in range(3)]
    world.declared |= {"concurrency": 1, "defaults": {"asks": questions}}
    session = testing.run(world, "-k", "test_ask")
    assert (session.code, len(session.cases)) == (0, 6), session.output
    assert times[-1] - times[0] < 5, "a turn waited for another's trace"


def test_no_text_of_a_span_reaches_an_output(world):
    secret = "a private prompt"
    private = {"gen_ai__input__messages": secret, "otel__status_description": secret, "error__type": secret}
    traced(ROOT, model(2, 1, error=True, **private), sent(3, 1, f"http://u:private@x/?q={secret}", 401))(
        world
    )
    asks(trace={"errors": []}, via="s")(world)
    session = testing.run(world, "-k", "test_ask", f"--save={world.folder}/run.json")
    shown = session.output + session.cases["test_ask[a.q]"].body + (world.folder / "run.json").read_text()
    assert "POST http://x/ ended with HTTP 401" in shown
    assert "private" not in shown


def test_models_calls_and_tokens_move_in_the_diff_the_history_and_the_metrics(capsys, tmp_path):
    for n, (name, tokens) in enumerate([("big-1", 100), ("small-1", 200)]):
        with testing.World() as world:
            traced(ROOT, model(2, 1, name=name, tokens=tokens))(world)
            outputs = f"--save={tmp_path}/{n}.json", f"--prometheus={tmp_path}/run.prom"
            assert testing.run(world, "-k", "test_sentinel_echo[a]", *outputs).code == 0
    cli.main(["diff", f"{tmp_path}/0.json", f"{tmp_path}/1.json"])
    cli.main(["history", str(tmp_path)])
    cli.main(["history", str(tmp_path), "--html", f"{tmp_path}/history.html"])
    shown, metrics = capsys.readouterr().out, (tmp_path / "run.prom").read_text()
    assert "now models: small-1" in shown
    assert "tokens: 100 -> 200 (+100%), at most 200" in shown
    assert "-&gt; small-1 from" in (tmp_path / "history.html").read_text()
    assert 'fleetvet_turn_tokens{invariant="sentinel_echo",step="1",target="a"} 200.0' in metrics
    assert 'model="small-1"' in metrics


@pytest.mark.parametrize(
    ("recorded", "says"), [(OWN_WORK, "[100, 100]"), (UNTRACED, "lack model calls of b")]
)
def test_a_check_of_ones_own_gets_the_trace(world, recorded, says):
    traced(*recorded)(world)
    (own := world.folder / "test_own_trace.py").write_text(
        "from fleetvet import agents, holds, invariant\n"
        "@invariant(over=lambda registry: registry.agents[:1])\n"
        "async def test_x(agent):\n"
        "    return holds(str([turn.trace['tokens'] for turn in (await agent.ask('Hi'), await agent.echo())]))\n"
    )
    assert says in testing.run(world, own, "-k", "test_x").cases["test_x[a]"].message


@pytest.mark.parametrize(
    ("keys", "top", "problem"),
    [
        ({"via": "a"}, {}, "names no other agent"),
        ({"then": [{"prompt": "p", "via": "z"}]}, {}, r"then\[0\].via: `z` names no"),
        ({"trace": {"tokens": 1}}, {}, "needs `traces`"),
        ({"trace": {"token": 1}}, {"traces": {"service": "s"}}, "selects none of"),
        ({}, {"traces": {"service": "a"}}, "names no service"),
        ({}, {"traces": {"service": "s", "path": "/t"}}, "must contain"),
        ({"parts": [{"file": "gone.txt"}]}, {}, "no file that can be read"),
        ({"parts": [{}]}, {}, "exactly one of"),
        ({"effects": [{"id": "e", "grows": "n", "max": 0}]}, {}, "above zero"),
        ({"effects": [{"id": "e", "grows": "n", "service": "z"}]}, {}, "names no service"),
    ],
)
def test_what_a_registry_may_not_say(world, keys, top, problem):
    asks(**keys)(world)
    with pytest.raises(registry.RegistryError, match=problem):
        registry.parse(json.dumps(world.declared | top).encode(), str(world.folder / "fleet.yaml"), {})
