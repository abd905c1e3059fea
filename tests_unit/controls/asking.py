"""The rows of test_ask's table for `trace`, `effects`, `parts` and `then`."""

import asyncio
import base64
import json

import httpx

from fleetvet import Kind
from fleetvet.testing import declare, healthy, instead, replies, says, unknown, violated
from fleetvet.testing.replies import direct, message, task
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
    hands_over,
    hops,
    keeps_tasks,
    logs,
    model,
    sent,
    served,
    span,
    tool,
    traced,
    was_not_waited_for,
    with_tools,
)
from tests_unit.controls.databases import COMMON as DATABASE
from tests_unit.controls.databases import database
from tests_unit.controls.plants import giving
from tests_unit.controls.turns import turns, was_cancelled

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


def counts(step):
    return lambda w: instead("http", lambda _: httpx.Response(200, json={"calls": step * w.agent.turns}))(w)


def logs_late(seconds):
    """A turn leaves a line that long after it. The log is read when the wait for a line has passed."""

    def plant(world):
        count_lines = world.runtime.count_lines

        def reply(prompt, token):
            asyncio.get_running_loop().call_later(seconds, logs(f"billed {token}"), world)
            return task(artifact=["Yes"])

        async def count_after_waiting(name, text, since, wait):
            await asyncio.sleep(wait)
            return await count_lines(name, text, since, wait)

        world.agent.reply, world.runtime.count_lines = reply, count_after_waiting

    return plant


def stores_late(world):
    def reply(prompt, token):
        if world.agent.turns == 1:
            asyncio.get_running_loop().call_later(1.9, database(notes=[token]), world)
        return task(artifact=["Yes"])

    world.agent.reply = reply


OWN_ROW = {"id": "e", "database": "x", "table": "notes", "with_token": True}
BILLED = asks(tries=1, effects=[{"id": "e", "journal": "billed {token}"}])
COUNTED = asks(effects=[{"id": "cost", "service": "s", "grows": "calls", "max": 4}])
EFFECTS = (
    healthy("an effect at its bound", COUNTED, counts(4), says="effect cost: calls went from 0 to 4"),
    healthy(
        "an effect of a later step",
        asks(then=[{"prompt": "More", "effects": [{"id": "e", "service": "s", "grows": "calls"}]}]),
        says(lambda p, t: task(artifact=["Yes"])),
        counts(1),
        says="from 1 to 2",
    ),
    violated("wrong_value", "an effect above its bound", COUNTED, counts(5)),
    violated("effect_missing", "no effect", COUNTED, counts(0), says="missed 2 of 2"),
    healthy("a line that comes just in time", BILLED, logs_late(1.9)),
    violated("effect_missing", "a line that comes too late", BILLED, logs_late(2.1)),
    violated(
        "effect_missing",
        "the late row of an earlier step",
        *DATABASE,
        asks(tries=1, then=[{"prompt": "More", "effects": [OWN_ROW]}]),
        stores_late,
    ),
    violated(
        "effect_appeared",
        "a line that must not appear",
        asks(effects=[{"id": "e", "journal": "fallback", "appears": False}]),
        logs("fallback"),
    ),
    unknown(
        "not_observed",
        "an effect that cannot be read afterwards",
        COUNTED,
        lambda w: instead("http", lambda _: httpx.Response(500 if w.agent.turns else 200, json={}))(w),
        says="effect cost",
    ),
)


def messages(world, route="send"):
    return [json.loads(call.request.content)["params"]["message"] for call in world.agent.routes[route].calls]


def in_order(*answers):
    """Each is a reply, and what to change in its task."""

    def plant(world):
        def reply(prompt, token):
            answer, changes = answers[(world.agent.turns - 1) % len(answers)]
            return {kind: content | changes for kind, content in answer.items()}

        world.agent.reply = reply

    return plant


def raw(content, media="text/plain"):
    return says(lambda p, t: task(artifact=[{"raw": base64.b64encode(content).decode(), "mediaType": media}]))


def note(world):
    (world.folder / "note.txt").write_text("hello")


WITH_PARTS = asks(parts=[{"data": {"n": 1}}, {"file": "note.txt"}])
CONTENT = (
    healthy(
        "parts",
        note,
        WITH_PARTS,
        then=lambda w: (
            messages(w)[0]["parts"][1:]
            == [{"data": {"n": 1}}, {"raw": "aGVsbG8=", "filename": "note.txt", "mediaType": "text/plain"}]
        ),
    ),
    healthy("an answer in a raw part", raw(b"3 in stock")),
    healthy(
        "a raw part in its charset", raw("3 in stock à".encode("latin-1"), "Text/Plain; charset=ISO-8859-1")
    ),
    healthy("U+FFFD that was sent", asks("Repeat \ufffd"), says("\ufffd")),
    violated("no_answer", "a raw part that is no text", raw(b"3 in stock", "image/png")),
    violated("malformed_reply", "a split character", says("3 in stock, caf\ufffd\ufffd"), says="U+FFFD"),
)

PAUSED, DONE = (task("INPUT_REQUIRED", status="Which?"), {}), (task(artifact=["60 days"]), {})
THEN = asks(then=[{"prompt": "And gifts? {token}", "text": "60 days"}])
THREE_STEPS = asks(then=[{"prompt": "And gifts?", "text": {"not": {"contains": "No"}}}, {"prompt": "Why?"}])
NO_CONTEXT = (direct("Yes"), {"contextId": ""})
AGAIN = asks(via="b", then=[{"prompt": "And gifts?", "via": "b"}])


def only_the_first_time(world):
    first = world.agent.reply
    world.agent.reply = lambda prompt, token: first(prompt, token) if world.agent.turns % 2 else DONE[0]


def paused_then(first, second):
    """The artifacts of the waiting task, and of the same task after the next step. Each is a list of parts."""

    def artifacts(listed):
        return {"artifacts": [{"artifactId": f"a{n}", "parts": parts} for n, parts in enumerate(listed)]}

    return in_order((PAUSED[0], artifacts(first)), (task(), artifacts(second)))


def question(state="INPUT_REQUIRED", message_id="m1", **status):
    asked = message("Which?") | {"messageId": message_id}
    return task(), {"status": {"state": f"TASK_STATE_{state}", "message": asked, **status}}


def after_the_context(world):
    """The second task says nothing, and its history begins with the first one's answer."""

    def reply(prompt, token):
        if world.agent.turns == 1:
            return task(status="60 days")
        return {"task": task()["task"] | {"id": "u", "history": [message("60 days"), world.asked]}}

    async def serve(request):
        world.asked = json.loads(request.content or "{}").get("params", {}).get("message")
        return await world.agent(request)

    world.agent.reply, world.servers[9001] = reply, serve


DAYS, LOST, ORDER = {"text": "60 days"}, {"text": "I lost the order"}, {"data": {"order": 7}}
HAS_DAYS = asks(then=[{"prompt": "And gifts?", "text": {"contains": "60 days"}}])
HAS_ORDER = asks(then=[{"prompt": "And gifts?", "json": {"order": 7}}])
ASKS_AGAIN = asks(then=[{"prompt": "Hm?", "state": ["input_required", "completed"], "text": "Which?"}])
ONLY_WHAT_IS_NEW = (
    violated("wrong_text", "an appended part", HAS_DAYS, paused_then([[DAYS]], [[DAYS, LOST]])),
    violated("wrong_text", "appended text", HAS_DAYS, paused_then([[DAYS]], [[{"text": "60 days, lost"}]])),
    violated(
        "wrong_text",
        "chunks that are joined later",
        HAS_DAYS,
        paused_then([[{"text": "60 "}, {"text": "days"}]], [[DAYS, LOST]]),
    ),
    violated("nothing_selected", "text after old data", HAS_ORDER, paused_then([[ORDER]], [[ORDER, LOST]])),
    violated("no_answer", "the history of the context", HAS_DAYS, after_the_context),
    healthy("an appended answer", THEN, paused_then([[LOST, ORDER]], [[LOST, ORDER, DAYS]])),
    healthy("a rewritten artifact", THEN, paused_then([[LOST]], [[DAYS]])),
    healthy("the same text, appended", THEN, paused_then([[DAYS]], [[DAYS, DAYS]])),
    healthy("the same data, in a second artifact", HAS_ORDER, paused_then([[ORDER]], [[ORDER], [ORDER]])),
    healthy("the question again", ASKS_AGAIN, in_order(question(), question(message_id="m2"))),
    healthy(
        "the question again, under its old id",
        ASKS_AGAIN,
        in_order(question(), question(timestamp="2026-01-01T00:00:00Z")),
    ),
    healthy("the same words, as the answer", ASKS_AGAIN, in_order(question(), question("COMPLETED", "m2"))),
    violated("wrong_text", "a task that did not move", ASKS_AGAIN, in_order(question(), question())),
    violated("no_answer", "a question left behind", ASKS_AGAIN, in_order(question(), question("COMPLETED"))),
)

CONVERSATIONS = (
    healthy(
        "a second message in the context",
        THEN,
        in_order(DONE, (DONE[0], {"id": "u"})),
        then=lambda w: (m := messages(w)[1])["contextId"] == "c" and "taskId" not in m,
    ),
    healthy(
        "a waiting task goes on",
        THEN,
        in_order(PAUSED, DONE),
        then=lambda w: messages(w)[1]["taskId"] == "t" and not was_cancelled(w),
    ),
    healthy(
        "a waiting task with no context",
        THEN,
        in_order((PAUSED[0], {"contextId": ""}), (DONE[0], {"contextId": ""})),
    ),
    healthy("no context, and no further step", asks(), in_order(NO_CONTEXT)),
    giving(
        healthy("a second question back", THREE_STEPS, in_order(PAUSED, question(message_id="m2"), DONE)),
        not_checked=(),
    ),
    giving(
        healthy(
            "a value recorded in each step",
            asks(record={"task": "id"}, then=[{"prompt": "And gifts?", "record": {"task": "id"}}]),
            in_order(DONE, (DONE[0], {"id": "u"})),
        ),
        facts={"recorded task": "t", "recorded task of step 2": "u"},
    ),
    healthy(
        "a second hand-over in the callee's context", keeps_tasks, AGAIN, hands_over("{prompt}", context="k")
    ),
    violated(
        "follow_up_failed",
        "a new task",
        THEN,
        in_order(PAUSED, (DONE[0], {"id": "u"})),
        says='step 2 of 2: the answer to the waiting task "t" got the new task "u"',
        then=was_cancelled,
    ),
    violated(
        "follow_up_failed", "a message for a waiting task", THEN, in_order(PAUSED, (direct("60 days"), {}))
    ),
    violated("follow_up_failed", "a replaced context", THEN, in_order(DONE, (DONE[0], {"contextId": "c2"}))),
    violated(
        "wrong_text",
        "the second answer",
        THEN,
        in_order(DONE, (task(artifact=["6 days"]), {})),
        says="step 2 of 2",
    ),
    violated(
        "task_failed",
        "nothing follows a failure",
        THEN,
        in_order((task("FAILED"), {})),
        says="step 1 of 2",
        shows="what follows step 1 of 2",
        then=turns(2),  # its first step, twice
    ),
    violated(
        "wrong_text",
        "nothing follows a wrong second answer",
        THREE_STEPS,
        in_order(DONE, (direct("No"), {})),
        then=turns(4),
    ),
    violated(
        "too_slow",
        "a step follows a late answer",
        asks(within="10ms", tries=1, then=[{"prompt": "And gifts?"}]),
        then=turns(2),
    ),
    violated(
        "too_slow",
        "nothing follows a late answer with nothing to record",
        asks(within="10ms", tries=1, record={"model": "model"}, then=[{"prompt": "And gifts?"}]),
        then=turns(1),
    ),
    violated(
        "wrong_state",
        "a first step that should have asked back",
        asks(state="input_required", then=[{"prompt": "And gifts?"}]),
        in_order(DONE),
    ),
    violated(
        "no_answer",
        "only the question is left",
        THEN,
        in_order(PAUSED, (task(history=[message("Which?")]), {})),
    ),
    violated(
        "wrong_text",
        "only the earlier artifact has it",
        THEN,
        in_order(
            (task("INPUT_REQUIRED", artifact=["60 days"]), {}),
            (task(artifact=["60 days"], status="Sorry"), {}),
        ),
    ),
    violated("input_required", "the last step waits", THEN, in_order(PAUSED, PAUSED), then=was_cancelled),
    violated(
        "not_delegated",
        "the second hand-over fails",
        keeps_tasks,
        AGAIN,
        hands_over("{prompt}", context="k"),
        only_the_first_time,
        says="step 2 of 2",
    ),
    unknown(
        "not_observed",
        "a second task in another context",
        keeps_tasks,
        AGAIN,
        hands_over("{prompt}"),
        says="step 2 of 2",
    ),
    unknown("not_observed", "no context", THEN, in_order(NO_CONTEXT), then=turns(1)),
    giving(
        violated(
            "too_slow",
            "a late answer with no context",
            asks(within="10ms", then=[{"prompt": "And gifts?"}]),
            in_order(NO_CONTEXT),
            then=turns(1),
        ),
        also=lambda also: [finding.reason for finding in also] == ["not_observed"],
    ),
)

ROWS = (*SUMMARIES, *EFFECTS, *CONTENT, *CONVERSATIONS, *ONLY_WHAT_IS_NEW)
