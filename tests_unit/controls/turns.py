"""The checks that send a message."""

import asyncio
import json
from urllib.parse import quote_plus

import httpx
from msgspec.structs import replace

from fixtures.fakes import clock, replies
from fixtures.fakes.replies import chunk, direct, message, rest_error, rpc_error, task, update, user
from tests_unit.controls.rows import (
    DEAD_AGENT,
    agent,
    card,
    declare,
    healthy,
    instead,
    skipped,
    table,
    unknown,
    violated,
    world,
)

REST = agent(interfaces=[("HTTP+JSON", "1.0")])
BOTH = agent(interfaces=[("JSONRPC", "1.0"), ("HTTP+JSON", "1.0")])
ONLY_V03 = agent(interfaces=[("JSONRPC", "0.3")], serves={"JSONRPC": {"0.3"}})
COMPATIBLE = agent(serves={"JSONRPC": {"1.0", "0.3"}, "HTTP+JSON": {"1.0", "0.3"}})
PROVIDER_ERRORS = (
    "Error: upstream timed out",
    "Error code: 429 - {'error': 'slow down'}",
    "litellm.RateLimitError: try again",
    "[LLM error] no route",
    "503 Server Error: Service Unavailable for url: http://backend",
    "Client error '403 Forbidden' for url 'http://backend'",
    "You exceeded your current quota.",
    '{"error": {"message": "bad model"}}',
)


def says(reply):
    return agent(reply=reply)


def off_by_one(token):
    return token[:-1] + ("0" if token[-1] != "0" else "1")


def thought(text):
    return {"text": text, "metadata": {"adk_thought": True}}


def turns(count):
    return lambda world: world.agent.turns == count


def was_cancelled(world):
    return any(call.startswith("cancel") for call in world.agent.calls)


def working(prompt, token):
    return task("WORKING", history=[user(prompt)])


def hangs_but_lists_its_task(world):
    sent = []

    async def send(request):
        sent.append(json.loads(request.content)["params"]["message"])
        await replies.hang(request)

    def listing(_):
        tasks = [{"id": "someone-else", "history": [{"messageId": "x"}]}, {"id": "t", "history": sent}]
        return httpx.Response(200, json={"result": {"tasks": tasks}})

    def cancel(request):
        world.cancelled = json.loads(request.content)["params"]["id"]
        return rpc_error(-32002)

    world.agent.instead |= {"send": send, "list": listing, "cancel": cancel}


def prober_freezes(seconds, at=0.103, in_turns=1):
    def plant(world):
        async def serve(request):
            if request.method == "POST" and world.agent.turns < in_turns:
                asyncio.get_running_loop().call_later(at, clock.freeze, seconds)
            return await world.agent(request)

        world.servers[9001] = serve

    return plant


def card_fails_after(count, status=503):
    def plant(world):
        answers = iter([httpx.Response(200, json=world.agent.card()) for _ in range(count)])
        world.agent.instead["card"] = lambda _: next(answers, httpx.Response(status))

    return plant


def second_turn_fails(world):
    world.agent.reply = lambda prompt, token: task("FAILED") if world.agent.turns > 1 else direct(token)


def remembers(shared=False, names_context=True):
    def plant(world):
        notes = {}

        def reply(prompt, token):
            context = world.agent.context or f"c{world.agent.turns}"
            said = notes.setdefault("all" if shared else context, [])
            said.append(prompt)
            return {"message": message(" ".join(said)) | {"contextId": context if names_context else None}}

        world.agent.reply = reply

    return plant


def refuses_without_certificate(response):
    async def refuse(request):
        return response(request)

    return world(without_certificate=refuse)


def has_certificate(world):
    """Declared past the loader, which would want real files."""
    load = world.registry
    world.declared["agents"][0].pop("headers")

    def registry():
        loaded = load()
        return replace(loaded, agents=(replace(loaded.agents[0], client_cert="client.pem"),))

    world.registry = registry


def checks(header):
    return agent(admits=lambda request: header(request.headers.get("authorization", "")))


def streams(events):
    return agent(events=lambda token: [task("SUBMITTED"), *events(token)])


def done(*chunks):
    return [*(chunk(text, append=n > 0) for n, text in enumerate(chunks)), update("COMPLETED")]


def rpc(*events):
    return [{"jsonrpc": "2.0", "id": "1", "result": event} for event in events]


CONTROLS = [
    *table(
        "sentinel_echo",
        [],
        healthy("an artifact", then=turns(1)),
        healthy("HTTP+JSON", REST),
        healthy("0.3", ONLY_V03),
        healthy("0.3 over HTTP+JSON", COMPATIBLE, agent(interfaces=[("HTTP+JSON", "0.3")])),
        healthy("a direct message", says(lambda p, t: direct(t))),
        healthy("a status message", says(lambda p, t: task(status=t))),
        healthy("the agent's history", says(lambda p, t: task(history=[user(p), message(t)]))),
        healthy("a data part", says(lambda p, t: task(artifact=[{"data": {"codes": [t], "error": None}}]))),
        healthy("split chunks", says(lambda p, t: task(artifact=[t[:3], t[3:]]))),
        healthy("a chatty answer", says(lambda p, t: direct(f"Sure, no error at all! It is **{t}**."))),
        healthy("a quotation, and then the token", says(lambda p, t: direct(f'You said "{p}". So: {t}'))),
        healthy(
            "a retry on the way",
            says(lambda p, t: task(artifact=[t], history=[message("Error: rate limit reached")])),
        ),
        healthy(
            "a polled task",
            says(working),
            agent(polls=[working, lambda p, t: task(artifact=[t])]),
            then=turns(1),
        ),
        healthy("a polled 0.3 task", ONLY_V03, says(working), agent(polls=[lambda p, t: task(artifact=[t])])),
        healthy("a plain echo that opted out", declare(allow_prompt_echo=True), says(lambda p, t: direct(p))),
        healthy(
            "a prompt of its own",
            declare(prompt="Say {token}"),
            says(lambda p, t: direct(t if p == f"Say {t}" else "")),
        ),
        healthy(
            "a card that names another host",
            card(
                supportedInterfaces=[
                    {
                        "url": "http://elsewhere.example:9002/",
                        "protocolBinding": "JSONRPC",
                        "protocolVersion": "1.0",
                    }
                ]
            ),
            then=turns(1),
        ),
        healthy("history, and a closing word", says(lambda p, t: task(status="Done.", history=[message(t)]))),
        healthy("an empty list of errors", says(lambda p, t: direct(f'{{"code": "{t}", "error": []}}'))),
        healthy("the token, then reasoning", says(lambda p, t: direct(f"{t} <think>done</think>"))),
        DEAD_AGENT,
        violated(
            "token_missing",
            "the token in a progress note, and a last word of failure",
            says(
                lambda p, t: task(
                    artifact=["Agent stopped: iteration limit."], history=[message(f"Search {t}")]
                )
            ),
        ),
        violated(
            "token_only_in_quote", "URL-encoded", says(lambda p, t: direct(f"/search?q={quote_plus(p)}"))
        ),
        violated(
            "token_only_in_thought", "a closing tag alone", says(lambda p, t: direct(f"Say {t}.</think>"))
        ),
        violated(
            "token_only_in_thought",
            "a raw tool call",
            says(lambda p, t: direct(f"<tool_call>{t}</tool_call>")),
        ),
        violated("http_error", "a rate limit on turns alone", instead("send", httpx.Response(429))),
        unknown("not_observed", "gRPC alone, with no declared port", agent(interfaces=[("GRPC", "1.0")])),
        violated(
            "token_missing", "one character off", says(lambda p, t: direct(off_by_one(t))), then=turns(1)
        ),
        violated("token_missing", "one character short", says(lambda p, t: direct(t[:-1]))),
        violated(
            "token_missing",
            "the token in metadata",
            says(lambda p, t: direct({"text": "Hi", "metadata": {"in": t}})),
        ),
        violated(
            "token_missing",
            "a greeting, over the user's history",
            says(lambda p, t: task(artifact=["Hi"], history=[user(p)])),
        ),
        violated("no_answer", "a completed task with nothing", says(lambda p, t: task())),
        violated("no_answer", "a blank artifact", says(lambda p, t: task(artifact=[" "]))),
        violated(
            "token_only_in_user_message", "the user's history", says(lambda p, t: task(history=[user(p)]))
        ),
        violated(
            "token_only_in_user_message",
            "the request sent back",
            says(lambda p, t: direct(t, role="ROLE_USER")),
        ),
        violated(
            "token_only_in_thought", "a thought part", says(lambda p, t: task(artifact=[thought(t), "Done"]))
        ),
        violated(
            "token_only_in_thought", "think tags", says(lambda p, t: direct(f"<think>say {t}</think>Hello"))
        ),
        violated("token_only_in_quote", "the prompt, quoted", says(lambda p, t: direct(f"You said: {p}"))),
        violated(
            "token_only_in_quote",
            "the prompt, re-spaced",
            says(lambda p, t: direct(p.replace(" ", "\n ").replace(p[0], p[0].lower(), 1))),
        ),
        violated(
            "token_only_in_quote", "the prompt, in chunks", says(lambda p, t: task(artifact=[p[:9], p[9:]]))
        ),
        violated(
            "token_only_in_quote",
            "the prompt, escaped",
            declare(prompt='Répète "ceci":\n{token}'),
            says(lambda p, t: direct(json.dumps(p))),
        ),
        *(
            violated("provider_error", text[:24], says(lambda p, t, text=text: task(artifact=[text])))
            for text in PROVIDER_ERRORS
        ),
        violated(
            "provider_error",
            "an error that quotes the token",
            says(lambda p, t: direct(f"Error: cannot answer {t}")),
        ),
        violated(
            "provider_error",
            "an error in a data part",
            says(lambda p, t: direct({"data": {"error": "quota", "input": t}})),
        ),
        violated(
            "provider_error",
            "an error after a receipt",
            says(lambda p, t: task(artifact=["Error: 500"], history=[message(t)])),
        ),
        violated("task_failed", "with the token in its status", says(lambda p, t: task("FAILED", status=t))),
        violated("task_failed", "after polling", says(working), agent(polls=[lambda p, t: task("FAILED")])),
        violated("task_rejected", "rejected", says(lambda p, t: task("REJECTED", artifact=[t]))),
        violated("task_canceled", "canceled", says(lambda p, t: task("CANCELED", artifact=[t]))),
        violated(
            "input_required",
            "and is cancelled",
            says(lambda p, t: task("INPUT_REQUIRED", status=t)),
            then=was_cancelled,
        ),
        violated("auth_required", "on 0.3", ONLY_V03, says(lambda p, t: task("AUTH_REQUIRED", status=t))),
        violated(
            "rpc_error",
            "an exception's text",
            instead("send", lambda r: rpc_error(-32603, r.content.decode())),
        ),
        violated("rpc_error", "a task that is lost when polled", says(working)),
        violated("http_error", "500", instead("send", httpx.Response(500))),
        violated(
            "http_error", "a redirect", instead("send", httpx.Response(307, headers={"location": "/b"}))
        ),
        violated("http_error", "on HTTP+JSON", REST, instead("send", rest_error(500, "INTERNAL"))),
        violated(
            "malformed_reply",
            "the request, reflected",
            instead("send", lambda r: httpx.Response(200, content=r.content)),
        ),
        violated("malformed_reply", "a web page", instead("send", replies.html)),
        violated("malformed_reply", "an unknown state", says(lambda p, t: task("DONE", artifact=[t]))),
        violated("malformed_reply", "a 0.3 reply on 1.0", says(lambda p, t: replies.as_v03(direct(t)))),
        violated("deadline_exceeded", "an answer just too late", agent(seconds=2.05)),
        violated(
            "deadline_exceeded",
            "working for ever, with the token",
            says(working),
            agent(polls=[lambda p, t: task("WORKING", artifact=[t])]),
            then=was_cancelled,
        ),
        violated(
            "deadline_exceeded",
            "a hang, whose own task is cancelled",
            hangs_but_lists_its_task,
            then=lambda world: world.cancelled == "t",
        ),
        violated("connection_failed", "a reset", instead("send", replies.reset)),
        violated("reply_too_large", "a flood", instead("send", replies.flood)),
    ),
    *table(
        "v03_rejection",
        [],
        violated(
            "v03_served",
            "behind a version header in the registry",
            COMPATIBLE,
            declare(headers={"A2A-Version": "1.0"}),
            agent(
                admits=lambda request: (
                    b"message/send" not in request.content or "a2a-version" not in request.headers
                )
            ),
        ),
        healthy("method not found, for no turn", BOTH, then=turns(0)),
        healthy("version not supported", instead("send 0.3", rpc_error(-32009))),
        healthy(
            "version not supported, on HTTP+JSON",
            REST,
            instead("send 0.3", rest_error(400, "VERSION_NOT_SUPPORTED")),
        ),
        healthy(
            "no GetTask, so the echo turn is the proof", instead("get", rpc_error(-32601)), then=turns(1)
        ),
        healthy("a dead second binding", BOTH, agent(serves={"JSONRPC": {"1.0"}, "HTTP+JSON": set()})),
        healthy("served, as declared", COMPATIBLE, declare(v03="accept")),
        healthy("0.3 alone, as declared", ONLY_V03, declare(v03="accept"), then=turns(1)),
        DEAD_AGENT,
        unknown("blocked", "a server that refuses everything", agent(serves={"JSONRPC": set()})),
        unknown("blocked", "404 for every path", REST, agent(serves={"HTTP+JSON": set()})),
        violated("v03_served", "compatibility on, but not on the card", COMPATIBLE),
        violated(
            "v03_served",
            "on the second binding only",
            BOTH,
            agent(serves={"JSONRPC": {"1.0"}, "HTTP+JSON": {"1.0", "0.3"}}),
        ),
        violated("v03_served", "with a failed task", COMPATIBLE, says(lambda p, t: task("FAILED"))),
        violated("v03_served", "0.3 alone", ONLY_V03),
        violated("v03_refused", "refused, against the registry", declare(v03="accept")),
        *(
            unknown("v03_unclear", f"code {code}", instead("send 0.3", rpc_error(code)))
            for code in (-32600, -32602, -32603)
        ),
        *(
            unknown("v03_unclear", f"HTTP {code}", instead("send 0.3", httpx.Response(code)))
            for code in (307, 401, 403, 404, 500)
        ),
        unknown(
            "v03_unclear", "the right code under HTTP 500", instead("send 0.3", rpc_error(-32601, status=500))
        ),
        unknown(
            "v03_unclear",
            "bad parameters on HTTP+JSON",
            REST,
            instead("send 0.3", rest_error(400, "INVALID_PARAMS")),
        ),
        unknown("v03_unclear", "a hang", instead("send 0.3", replies.hang)),
    ),
    *table(
        "event_loop",
        [],
        healthy("an awaited model", then=turns(1)),
        healthy("a stall just under the limit", agent(blocks=[0.22, 0.22]), then=turns(1)),
        healthy(
            "a long stall under a raised limit", agent(seconds=1.2, blocks=[0.6]), declare(stall_limit="1s")
        ),
        healthy("a distant server", agent(latency=0.3)),
        healthy(
            "a stall that the prober's own blurred, measured again",
            agent(blocks=[0.2, 0.2], seconds=0.6),
            prober_freezes(0.15, at=0.2),
            then=turns(2),
        ),
        DEAD_AGENT,
        unknown("blocked", "a failed turn", says(lambda p, t: task("FAILED")), says="test_sentinel_echo[a]"),
        violated("loop_blocked", "blocked all through", agent(blocks=[0.4, 0.4]), then=turns(2)),
        violated("loop_blocked", "a stall just over the limit", agent(seconds=0.6, blocks=[0.29, 0.29])),
        violated("loop_blocked", "on a distant server", agent(latency=0.1, seconds=0.8, blocks=[0.5, 0.5])),
        unknown("stall_not_repeated", "one pause", agent(blocks=[0.4])),
        unknown("stall_not_repeated", "the second turn fails", agent(blocks=[0.4]), second_turn_fails),
        unknown("stall_not_repeated", "only the second turn", agent(blocks=[0, 0.4]), prober_freezes(0.5)),
        violated(
            "loop_blocked",
            "behind the prober's own",
            agent(seconds=1, blocks=[0.9, 0.9]),
            prober_freezes(0.5),
        ),
        healthy("the prober itself stalls once", prober_freezes(0.5), then=turns(2)),
        unknown(
            "not_sampled", "the prober itself keeps stalling", prober_freezes(0.5, in_turns=9), then=turns(2)
        ),
        unknown("not_sampled", "the card stops being served", card_fails_after(12), then=turns(1)),
        unknown("not_sampled", "a rate limit on the card", card_fails_after(12, 429)),
        unknown(
            "not_observed",
            "a rate limit that the samples use up",
            card_fails_after(4, 429),
            instead("send", httpx.Response(429)),
        ),
        unknown("not_sampled", "the card cannot be warmed", card_fails_after(2), then=turns(1)),
        unknown("not_sampled", "a server that is slow at rest", agent(latency=0.6)),
        skipped("turn_too_short", "a turn just under the limit", agent(seconds=0.24)),
    ),
    *table(
        "auth_enforced",
        [declare(headers={"Authorization": "Bearer right-secret", "X-Team": "blue"})],
        healthy(
            "both refused, for no further turn",
            BOTH,
            checks(lambda sent: sent == "Bearer right-secret"),
            then=turns(1),
        ),
        healthy(
            "basic",
            declare(headers={"Authorization": "Basic dTpw"}),
            checks(lambda sent: sent == "Basic dTpw"),
        ),
        healthy(
            "no certificate, no handshake", has_certificate, refuses_without_certificate(replies.tls_error())
        ),
        DEAD_AGENT,
        unknown("blocked", "a server that refuses everyone", checks(lambda sent: False)),
        violated("anonymous_accepted", "nothing is enforced"),
        violated(
            "anonymous_accepted",
            "only a header that is sent is checked",
            checks(lambda sent: sent in ("", "Bearer right-secret")),
        ),
        violated(
            "anonymous_accepted",
            "the second binding is open",
            BOTH,
            agent(admits=lambda r: "rest" in r.url.path or "right" in r.headers.get("authorization", "")),
        ),
        violated("anonymous_accepted", "the certificate is optional", has_certificate),
        violated(
            "wrong_credentials_accepted",
            "a JWT whose signature is not checked",
            declare(headers={"Authorization": "Bearer eyJhead.eyJclaims.signature"}),
            checks(lambda sent: ".eyJclaims." in sent),
        ),
        violated(
            "wrong_credentials_accepted",
            "any bearer will do",
            checks(lambda sent: sent.startswith("Bearer ")),
        ),
        unknown(
            "auth_unclear",
            "a crash without the header",
            instead(
                "send",
                lambda r: (
                    httpx.Response(200, json={"result": direct("x")})
                    if "right" in r.headers.get("authorization", "")
                    else httpx.Response(500)
                ),
            ),
        ),
    ),
    *table(
        "streaming",
        [declare(extra_checks=["streaming"])],
        healthy("appended chunks", then=turns(1)),
        healthy("HTTP+JSON", REST),
        healthy("0.3", ONLY_V03),
        healthy("one message", agent(events=lambda t: [direct(t)])),
        healthy(
            "a growing text that replaces itself",
            streams(lambda t: [chunk(t[:4]), chunk(t), update("COMPLETED")]),
        ),
        healthy("a model that says the token twice", streams(lambda t: done(f"It is {t}.", f" Again: {t}"))),
        healthy("the token on two lines", streams(lambda t: done(t[:4], t[4:], "\n", t[:4], t[4:]))),
        healthy("a letter at a time", streams(lambda t: done(*f"aa {t}"))),
        DEAD_AGENT,
        skipped("streaming_not_declared", "not on the card", card(capabilities={}), then=turns(0)),
        violated("stream_refused", "declared, but unsupported", instead("stream", rpc_error(-32004))),
        violated("stream_empty", "an empty 200", agent(events=lambda t: [])),
        violated(
            "stream_empty",
            "a plain reply",
            instead("stream", httpx.Response(200, json={"result": direct("x")})),
        ),
        violated("stream_cut", "no final state", streams(lambda t: [chunk(t)]), then=was_cancelled),
        violated(
            "stream_cut",
            "a cut connection",
            instead("stream", lambda _: replies.sse(rpc(task("WORKING")), httpx.ReadError("reset"))),
        ),
        violated(
            "stream_cut",
            "an error event",
            instead("stream", lambda _: replies.sse([*rpc(task("WORKING")), {"error": {"code": -32603}}])),
        ),
        violated("stream_answer_wrong", "one character off", streams(lambda t: done(off_by_one(t)))),
        violated(
            "stream_answer_wrong",
            "chunks that replace each other",
            streams(lambda t: [chunk(t[:4]), chunk(t[4:]), update("COMPLETED")]),
        ),
        violated("stream_answer_wrong", "a failed task", streams(lambda t: [chunk(t), update("FAILED")])),
        violated(
            "answer_doubled",
            "the whole text appended at the end",
            streams(lambda t: done("It is ", t[:4], t[4:], f"It is {t}")),
        ),
        violated(
            "answer_doubled",
            "after a preamble",
            streams(lambda t: done("Hm.", "It is ", t[:4], t[4:], f"It is {t}")),
        ),
        violated(
            "answer_doubled", "growing text, appended", streams(lambda t: done("It", "It is", f"It is {t}"))
        ),
        violated(
            "answer_doubled", "every chunk sent again", streams(lambda t: done(t[:4], t[4:], t[:4], t[4:]))
        ),
    ),
    *table(
        "context_isolation",
        [declare(extra_checks=["context_isolation"])],
        healthy("memory by context", remembers(), then=turns(3)),
        healthy("a server that names no context", remembers(names_context=False)),
        DEAD_AGENT,
        violated("context_leak", "one shared history", remembers(shared=True)),
        unknown("no_recall", "no memory at all", says(lambda p, t: direct("I do not know."))),
        unknown("turn_failed", "the first turn fails", instead("send", rpc_error(-32603))),
        unknown("turn_failed", "the new conversation fails", second_turn_fails),
    ),
]
