"""Rows on the models, calls and tokens in an ask's trace."""

import httpx

from fleetvet import Kind
from fleetvet.testing import declare, healthy, instead, replies, unknown, violated
from tests_unit.controls.calls import (
    HAND_OVER,
    OWN_WORK,
    ROOT,
    TOOLS,
    TRACES,
    UNTRACED,
    B,
    asks,
    callee,
    hops,
    model,
    sent,
    served,
    span,
    tool,
    traced,
    was_not_waited_for,
    with_tools,
)
from tests_unit.controls.plants import giving

LIMITS = asks(trace={"models": ["big-1"], "model_calls": {"max": 2}, "tokens": {"max": 200}})
LOOP = [model(10 + n, 1, tokens=1, at=n, end=n) for n in range(40)]
AGENT = {"gen_ai__operation__name": "invoke_agent"}
OPENINFERENCE = {
    "openinference__span__kind": "LLM",
    "llm__token_count__prompt": 99,
    "llm__token_count__completion": 1,
}
SUMMARIES = (
    violated(
        "wrong_value",
        "a call under OpenInference's names",
        asks(trace={"tokens": {"max": 199}}),
        traced(*OWN_WORK, span(4, 1, **OPENINFERENCE)),
        says="tokens is 200",
    ),
    unknown(
        "not_observed",
        "a call under unknown names",
        LIMITS,
        traced(*OWN_WORK, span(4, 1, ai__usage__promptTokens=99)),
        says="tells of a model",
    ),
    unknown(
        "not_observed",
        "a request to the model with no span of a call",
        LIMITS,
        traced(*OWN_WORK, sent(4, 1, "http://model.example/v1/chat")),
        says="2 requests to a model",
    ),
    unknown(
        "not_observed",
        "a callee that traces only its server",
        LIMITS,
        traced(*UNTRACED, served(6, 5)),
        says="no model call of b",
    ),
    unknown(
        "not_observed",
        "only the callee records model calls",
        LIMITS,
        traced(ROOT, sent(5, 1), served(6, 5), model(7, 6, "b")),
        says="no model call of a",
    ),
    healthy(
        "a callee whose framework ran no model",
        LIMITS,
        traced(*UNTRACED, served(6, 5), span(7, 6, "b", **AGENT)),
    ),
    healthy(
        "only a gateway records the call",
        LIMITS,
        traced(ROOT, sent(2, 1, "http://gateway.example/"), served(3, 2, "gateway"), model(4, 3, "gateway")),
    ),
    healthy("an agent that used no tool", asks(trace={"tools": []}), traced(*OWN_WORK, span(4, 1, **AGENT))),
    unknown(
        "not_observed", "only the model's client is traced", asks(trace={"tools": []}), traced(*OWN_WORK)
    ),
    healthy(
        "just within the limits",
        LIMITS,
        traced(*HAND_OVER),
        says='in its trace, models is ["big-1"], model_calls is 2, tokens is 200',
        then=was_not_waited_for,
    ),
    healthy(
        "a callee that gave only its card",
        LIMITS,
        traced(*OWN_WORK, sent(4, 1, f"{B}/card.json", method="GET"), sent(5, 1, status=401)),
    ),
    giving(
        healthy(
            "the hops of a trace",
            with_tools(),
            traced(
                *OWN_WORK,
                sent(4, 1, status=401),
                sent(5, 1),
                sent(6, 1, "http://127.0.0.1:9100/healthz", method="GET"),
                sent(7, 1, f"{TOOLS}/healthz", 404, "GET"),
            ),
            shows=f"seen: 2 calls; the last: POST {B} ended with HTTP 200",
        ),
        hops=hops(("a", "b", True, False), ("a", "tools", False, False)),
        seen=lambda seen: "in its trace" not in seen,
    ),
    healthy(
        "names in the summary",
        asks(trace={"services": ["a", "b"], "tools": {"contains": "billing"}, "errors": []}),
        traced(*HAND_OVER),
    ),
    healthy("one call that two layers record", LIMITS, traced(*HAND_OVER, model(8, 7, "b"))),
    healthy(
        "a callee that sends no spans, and no limit",
        asks(trace={"services": ["a"], "model_calls": {"min": 1}}),
        traced(*UNTRACED),
        shows="what b did",
        then=was_not_waited_for,
    ),
    unknown("not_observed", "a callee that sends no spans", LIMITS, traced(*UNTRACED), says="sent no spans"),
    unknown(
        "not_observed",
        "the same, at the address on its card",
        LIMITS,
        declare(needs=["b"]),
        callee(url="http://billing.internal"),
        traced(*OWN_WORK, sent(5, 1, "http://billing.internal/")),
        says="sent no spans",
    ),
    unknown("not_observed", "no span of a tool or a model", asks(trace={"tools": []}), traced(ROOT)),
    healthy(
        "no header without `traces`",
        then=lambda w: "traceparent" not in w.agent.routes["send"].calls.last.request.headers,
    ),
    violated(
        "wrong_value",
        "a smaller model",
        LIMITS,
        traced(ROOT, model(2, 1, name="big-1-mini")),
        says="big-1-mini",
    ),
    violated(
        "wrong_value",
        "a gateway's own span tells",
        LIMITS,
        traced(*OWN_WORK, model(4, 3, "gateway", "small")),
    ),
    violated("wrong_value", "one call too many", LIMITS, traced(*HAND_OVER, model(8, 1, tokens=1))),
    giving(
        violated("wrong_value", "one token too many", LIMITS, traced(ROOT, model(2, 1, tokens=201))),
        kind=Kind.SLOW,
    ),
    violated(
        "wrong_value",
        "too many even without a silent callee",
        asks(trace={"tokens": {"max": 99}}),
        traced(*UNTRACED),
    ),
    violated(
        "wrong_value",
        "a call in a tool in a call",
        LIMITS,
        traced(*OWN_WORK, tool(4, 2), model(5, 4), model(6, 4)),
    ),
    violated(
        "wrong_value",
        "a batch that takes the whole delay",
        LIMITS,
        traced(*HAND_OVER, model(8, 6, "b", at=5)),
    ),
    violated(
        "wrong_value",
        "a callee's spans come late",
        LIMITS,
        traced(*UNTRACED, served(6, 5, at=8), model(7, 6, "b", tokens=101, at=8)),
    ),
    violated(
        "wrong_value",
        "an error on the way",
        asks(trace={"errors": []}),
        traced(ROOT, sent(2, 1, status=401)),
        says="HTTP 401",
    ),
    unknown(
        "not_observed", "no trace", LIMITS, traced(), says="is not in the store", shows="raise `traces.delay`"
    ),
    unknown("not_observed", "a store that keeps failing", LIMITS, traced(missing=500), says="HTTP 500"),
    healthy(
        "a store that fails until the trace has arrived",
        LIMITS,
        traced(*(each | {"at": 6} for each in HAND_OVER), missing=500),
    ),
    unknown(
        "not_observed",
        "a trace that keeps growing",
        asks(trace={"tokens": {"max": 999}}),
        traced(ROOT, *LOOP),
        says="still growing",
    ),
    unknown(
        "not_observed",
        "the caller's spans are lost",
        LIMITS,
        traced(*HAND_OVER[5:]),
        says="lacks the parents",
    ),
    unknown(
        "not_observed", "no model span", asks(trace={"model_calls": {"max": 2}}), traced(ROOT), says="no span"
    ),
    unknown(
        "not_observed",
        "a call with no usage",
        LIMITS,
        traced(*OWN_WORK, model(4, 1, tokens=0)),
        says="gen_ai.usage",
    ),
    unknown("not_observed", "only the model that was asked for", LIMITS, traced(ROOT, model(2, 1, name=""))),
    unknown(
        "not_observed",
        "a store that refuses",
        LIMITS,
        TRACES,
        instead("http", httpx.Response(401)),
        says="HTTP 401",
    ),
    unknown(
        "not_observed",
        "a page that is no trace",
        LIMITS,
        TRACES,
        instead("http", replies.html),
        says="traces.path",
    ),
)
