import asyncio
import json
from urllib.parse import quote_plus

import httpx

from fleetvet.testing import (
    DEAD_AGENT,
    agent,
    card,
    declare,
    healthy,
    instead,
    replies,
    says,
    unknown,
    violated,
)
from fleetvet.testing.replies import direct, message, rest_error, rpc_error, task, user
from tests_unit.controls.calls import OWN_WORK, ROOT, model, traced, was_not_waited_for
from tests_unit.controls.cards import advertises
from tests_unit.controls.plants import table, with_findings
from tests_unit.controls.turns import (
    COMPATIBLE,
    OAUTH,
    ONLY_V03,
    RATE_LIMITS,
    REST,
    allows,
    edits,
    in_turn,
    misses,
    off_by_one,
    provider,
    turns,
    was_cancelled,
)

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


def thought(text):
    return {"text": text, "metadata": {"adk_thought": True}}


def working(prompt, token):
    return task("WORKING", history=[user(prompt)])


def hangs_but_lists_its_task(world):
    sent = []

    async def send(request):
        sent.append(json.loads(request.content)["params"]["message"])
        await replies.hang(request)

    def listing(request):
        """By default it gives no history, and our task is on its second page."""
        params = json.loads(request.content)["params"]
        if not params.get("pageToken"):
            return replies.rpc_result(
                {"tasks": [{"id": "u", "history": [{"messageId": "x"}]}], "nextPageToken": "2"}
            )(request)
        return replies.rpc_result(
            {"tasks": [{"id": "t", "history": sent[: params.get("historyLength", 0)]}]}
        )(request)

    def cancel(request):
        world.cancelled = json.loads(request.content)["params"]["id"]
        return rpc_error(-32002)

    for route, answer in {"send": send, "list": listing, "cancel": cancel}.items():
        instead(route, answer)(world)


def takes_only(admits, refusal):
    def plant(world):
        async def serve(request):
            return await world.agent(request) if request.method == "GET" or admits(request) else refusal

        world.servers[9001] = serve

    return plant


def interface(**fields):
    return card(
        supportedInterfaces=[{"url": "http://127.0.0.1:9001/", "protocolBinding": "JSONRPC", **fields}]
    )


def takes_the_newest_token(world):
    world.agent.admits = lambda r: (
        r.headers.get("authorization") == f"Bearer issued-token-{len(world.provider.calls)}"
    )


def other(reply):
    return {"task": reply["task"] | {"id": "other"}}


POLLED = [says(working), agent(polls=[lambda p, t: task(artifact=[t])])]
EXTENDED = card(capabilities={"extensions": [{"uri": "urn:x", "required": True}, {"uri": "urn:y"}]})
ANSWERS_AND_WAITS = says(lambda p, t: task("INPUT_REQUIRED", status=t))


def enveloped(**changes):
    """The right answer, in a JSON-RPC reply with these changes."""
    return instead(
        "send", lambda r: replies.rpc_result(direct(r.content.decode().split("me: ")[1][:10]), **changes)(r)
    )


def is_sent_to(url, public_url, advertised, path):
    """With these in the registry and on the card, the turn goes to that path, and nothing goes outside `url`."""
    plants = declare(url=f"http://127.0.0.1:9001{url}", public_url=public_url), advertises(advertised)
    name = f"{advertised} as {public_url}, at {url or '/'}"
    if not path:
        return unknown(
            "blocked", name, *plants, says="test_card_url[a]", then=lambda w: len(w.agent.routes.calls) == 1
        )
    return healthy(
        name, *plants, then=lambda w: w.agent.routes["send"].calls.last.request.url.raw_path == path.encode()
    )


def sends(count):
    return lambda world: world.agent.routes["send"].call_count == count


def provider_says_429(retry_after, number=1):
    """To the message of that number. Reads are served, so the limit is not the server's own."""
    refusal = httpx.Response(429, headers={"retry-after": str(retry_after)})

    def plant(world):
        in_turn("send", *[None] * (number - 1), refusal)(world)
        world.sent_at = []

        async def serve(request):
            if b"SendMessage" in request.content:
                world.sent_at.append(asyncio.get_running_loop().time())
            return await world.agent(request)

        world.servers[9001] = serve

    return plant


NEVER_SENT_AGAIN = {
    "deadline_exceeded": replies.hang,
    "connection_failed": replies.reset,
    "malformed_reply": replies.html,
    "rpc_error": rpc_error(-32601),
}
TRIES = (
    healthy("one miss in five", misses(1), says="missed 1 of 5", shows='"text":"Hello"', then=turns(5)),
    *(
        violated(
            "token_missing", f"a second miss in try {n}", misses(1, n), says=f"missed 2 of {n}", then=turns(n)
        )
        for n in (2, 3, 4, 5)
    ),
    healthy("a second miss that would come too late", misses(1, 6), then=turns(5)),
    healthy(
        "a failed task, once", misses(1, reply=lambda p, t: task("FAILED")), shows="missed:   task_failed"
    ),
    healthy("a provider's error, once", in_turn("send", rpc_error(-32603)), says="missed 1 of 5"),
    *(
        violated(reason, "once is enough", in_turn("send", reply))
        for reason, reply in NEVER_SENT_AGAIN.items()
    ),
    *(
        violated(
            "http_error",
            f"one HTTP {status} is enough",
            in_turn("send", httpx.Response(status)),
            then=sends(1),
        )
        for status in (401, 403, 404, 499, 502, 504)
    ),
    violated(
        "rpc_error",
        "a task that may still run",
        says(working),
        instead("get", rpc_error(-32603)),
        then=sends(1),
    ),
    violated(
        "malformed_reply", "after a miss", in_turn("send", rpc_error(-32603), replies.html), then=sends(2)
    ),
    healthy("a 429 is waited out", provider_says_429(1.5), then=lambda w: w.sent_at[1] - w.sent_at[0] >= 1.5),
    violated("http_error", "but not beyond the timeout", provider_says_429(3), then=sends(1)),
    healthy(
        "a 429 after a turn that held",
        declare(echo={"tries": 4, "pass_rate": "75%"}),
        provider_says_429(1, number=2),
        says="missed 1 of 4",
    ),
    violated("token_missing", "one try", declare(echo={"tries": 1}), misses(1), then=turns(1)),
    healthy(
        "all of three",
        declare(echo={"tries": 3}),
        says="missed 0 of 3, a pass rate of 100%; median",
        then=turns(3),
    ),
    violated(
        "token_missing",
        "the last of three",
        declare(echo={"tries": 3}),
        misses(3),
        says="a pass rate of 66.7%",
    ),
    healthy("settled early", declare(echo={"tries": 10, "pass_rate": "80%"}), then=turns(8)),
    healthy("just the rate", declare(echo={"tries": 10, "pass_rate": "80%"}), misses(2, 9), then=turns(10)),
    violated(
        "token_missing",
        "just under the rate, by the commonest reason",
        declare(echo={"tries": 10, "pass_rate": "80%"}),
        misses(1, 2),
        misses(4, reply=lambda p, t: task("FAILED")),
        says="most often by token_missing",
        then=turns(4),
    ),
)


def sent(world):
    return json.loads(world.agent.routes["send"].calls.last.request.content)["params"]["message"]


AS_JSON = declare(echo={"parts": [{"data": {"id": "{token}"}}], "metadata": {"user": "probe-{token}"}})
SENT_BACK = says(lambda p, t: direct({"data": json.loads(p)}))
ONLY_JSON = (
    violated(
        "rpc_error",
        "it takes no text",
        instead("send", rpc_error(-32005)),
        shows="`echo: {parts:",
        then=sends(1),
    ),
    healthy(
        "parts in place of the prompt",
        AS_JSON,
        says(lambda p, t: direct({"data": {"unknown": json.loads(p)["id"]}})),
        then=lambda w: (
            sent(w)["parts"] == [{"data": {"id": sent(w)["metadata"]["user"].removeprefix("probe-")}}]
        ),
    ),
    violated("token_only_in_quote", "the parts, sent back", AS_JSON, SENT_BACK),
    violated(
        "token_only_in_quote", "the parts, quoted", AS_JSON, says(lambda p, t: direct(f"Cannot take {p}"))
    ),
    violated(
        "token_only_in_quote",
        "the parts, as Python prints them",
        AS_JSON,
        says(lambda p, t: direct(f"Cannot take {json.loads(p)}")),
    ),
    healthy(
        "a part that is the token alone",
        declare(echo={"parts": [{"data": "{token}"}]}),
        says(lambda p, t: direct(f"It is {p}")),
    ),
    violated(
        "token_missing",
        "the token of a part, with spaces in it",
        AS_JSON,
        says(lambda p, t: direct(" ".join(json.loads(p)["id"]))),
    ),
    healthy("its own JSON around the token", AS_JSON, says(lambda p, t: direct(p[:-1] + ', "found": 0}'))),
    healthy("the parts sent back by a plain echo agent", AS_JSON, SENT_BACK, declare(allow_prompt_echo=True)),
    violated(
        "token_missing",
        "it keeps to its topic",
        says("I only do taxes."),
        says="did not repeat",
        shows="`echo:",
    ),
)
ON_BIG_MODEL = declare(echo={"trace": {"models": ["big-1"]}})
test_controls = table(
    "sentinel_echo",
    healthy("an artifact", then=turns(1)),
    healthy(
        "a recorded value",
        declare(echo={"record": {"model": "metadata.model"}}),
        says(lambda p, t: {"task": task(artifact=[t])["task"] | {"metadata": {"model": "m-1"}}}),
        says="recorded model: m-1",
    ),
    healthy(
        "one of a direct message",
        declare(echo={"record": {"model": "metadata.model"}}),
        says(lambda p, t: {"message": direct(t)["message"] | {"metadata": {"model": "m-1"}}}),
        says="recorded model: m-1",
    ),
    violated("nothing_selected", "nothing to record", declare(echo={"record": {"model": "metadata.model"}})),
    *TRIES,
    *ONLY_JSON,
    violated(
        "provider_error",
        "the token, and an error in passing",
        says(lambda p, t: direct(f"{t} got rate limited")),
    ),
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
    healthy("a card that says 1.0.0", interface(protocolVersion="1.0.0")),
    healthy(
        "1.0, with no version on the card",
        interface(),
        card(url="http://127.0.0.1:9001/", protocolVersion="0.3"),
    ),
    healthy("0.3, with no version on the card", ONLY_V03, interface()),
    healthy("a binding in lower case", interface(protocolVersion="1.0", protocolBinding="jsonrpc")),
    healthy("0.2", ONLY_V03, takes_only(lambda r: b"acceptedOutputModes" in r.content, rpc_error(-32602))),
    healthy(
        "only application/a2a+json",
        REST,
        takes_only(lambda r: "a2a+json" in r.headers["content-type"], httpx.Response(415)),
        then=turns(1),
    ),
    healthy(
        "a required extension",
        EXTENDED,
        takes_only(lambda r: r.headers.get("a2a-extensions") == "urn:x", rpc_error(-32008)),
    ),
    unknown(
        "not_observed",
        "an extension that wants more",
        EXTENDED,
        instead("send", rpc_error(-32602)),
        says="urn:x",
    ),
    healthy(
        "a busy moment on a poll", *POLLED, in_turn("get", httpx.Response(503, headers={"retry-after": "1"}))
    ),
    healthy("a rate limit on two polls", *POLLED, in_turn("get", httpx.Response(429), httpx.Response(429))),
    healthy("a gateway's error on a poll", *POLLED, in_turn("get", httpx.Response(502))),
    healthy("a closed connection on a poll", *POLLED, in_turn("get", replies.reset)),
    unknown(
        "not_observed",
        "a rate limit on every poll",
        *POLLED,
        instead("get", httpx.Response(429)),
        then=was_cancelled,
    ),
    violated(
        "http_error",
        "a busy moment on the send",
        in_turn("send", httpx.Response(503, headers={"retry-after": "0"})),
        then=turns(0),
    ),
    healthy(
        "a token that expires during the turn",
        OAUTH,
        provider(expires_in=1),
        takes_the_newest_token,
        says(working),
        agent(polls=[working, working, lambda p, t: task(artifact=[t])]),
        then=lambda world: len(world.provider.calls) == 2,
    ),
    unknown(
        "blocked",
        "no token",
        OAUTH,
        provider(lambda _: httpx.Response(401)),
        says="test_oauth[a]: token_refused",
    ),
    healthy("no model", declare(echo={"text": {"contains": "entries"}}), says("12 entries")),
    healthy(
        "it answers, and then waits",
        declare(echo={"state": "input_required"}),
        ANSWERS_AND_WAITS,
        then=was_cancelled,
    ),
    healthy(
        "data with no text in it",
        declare(echo={"json": {"length(items)": 0}}),
        says(lambda p, t: direct({"data": {"items": []}})),
    ),
    healthy(
        "an error that is the declared text",
        declare(echo={"text": {"equals": "Error: no order"}}),
        says("Error: no order"),
    ),
    healthy(
        "an error that is the declared data",
        declare(echo={"json": {"error": "quota"}}),
        says(lambda p, t: direct({"data": {"error": "quota"}})),
    ),
    violated(
        "provider_error",
        "an error that ends the history",
        says(lambda p, t: task(history=[message("Error: 500")])),
    ),
    healthy("just in time", declare(echo={"within": "410ms"})),
    violated("too_slow", "just too late", declare(echo={"within": "390ms"})),
    violated(
        "wrong_text",
        "the token, for the declared text",
        declare(echo={"text": {"contains": "entries"}}),
        says="wrong_text: the text does not meet",
    ),
    healthy(
        "the declared text, after a quotation of the prompt",
        declare(echo={"text": {"contains": "entries"}}),
        says(lambda p, t: direct(f"{p}? 12 entries")),
    ),
    healthy(
        "the declared text in the prompt, from a plain echo agent",
        declare(echo={"text": {"contains": "Repeat"}}, allow_prompt_echo=True),
        says(lambda p, t: direct(p)),
    ),
    violated(
        "wrong_value",
        "a wrong count",
        declare(echo={"json": {"n": 1}}),
        says(lambda p, t: direct({"data": {"n": 2}})),
    ),
    violated("nothing_selected", "no data", declare(echo={"json": {"n": 1}})),
    violated("wrong_state", "it finished", declare(echo={"state": "input_required"})),
    violated(
        "token_missing",
        "it waits, and says nothing of the token",
        declare(echo={"state": "input_required"}),
        says(lambda p, t: task("INPUT_REQUIRED", status="Hi")),
        shows="`echo:",
    ),
    *(
        violated(
            "token_only_in_thought",
            str(marks),
            says(lambda p, t, marks=marks: direct({"data": {"a": t}, "metadata": marks}, "Hi")),
        )
        for marks in (
            {"kagent_thought": True},
            {"kagent_type": "function_call"},
            {"kagent.dev/a2a/part-type": "function_response"},
        )
    ),
    healthy(
        "marked as no thought",
        says(lambda p, t: direct({"text": t, "metadata": {"adk_thought": False, "afterthought": 1}})),
    ),
    violated(
        "malformed_reply",
        "the state as 0.3 spells it",
        edits(lambda task: task["status"].update(state="completed")),
    ),
    violated(
        "malformed_reply",
        "no messageId",
        edits(lambda task: task["status"]["message"].pop("messageId")),
        says="messageId` is missing",
    ),
    violated(
        "malformed_reply",
        "a time with no zone",
        edits(lambda task: task["status"].update(timestamp="2026-01-01T00:00:00")),
        says="timestamp` is not a time with its zone, such as 2026-01-31T12:00:00Z, which breaks a2a-sdk 1.x",
    ),
    violated("malformed_reply", "no wrapper", says(lambda p, t: task(artifact=[t])["task"]), says="wrapper"),
    violated(
        "task_failed",
        "with no reason",
        says(lambda p, t: task("FAILED")),
        says="gave no reason",
        shows="provider",
    ),
    is_sent_to("/team/a", "http://planner:8000", "http://planner:8000", "/team/a/"),
    is_sent_to("/team/a/", "http://planner:8000/", "http://planner:8000/rpc?v=1", "/team/a/rpc?v=1"),
    is_sent_to("/team/a", "http://planner:8000", "http://planner:8000/team/a", "/team/a/team/a"),
    is_sent_to("/team/a", "http://planner:8000", "http://127.0.0.1:9001/team/a/rpc", "/team/a/rpc"),
    is_sent_to("/team/a", "https://p.example/x", "https://p.example/x?v=1", "/team/a?v=1"),
    is_sent_to("", "https://p.example/x", "https://p.example/x", "/"),
    is_sent_to("/team/a", "https://p.example/x", "https://p.example/xy", None),
    is_sent_to("/team/a", None, "http://127.0.0.1:9001/", None),
    unknown(
        "not_observed",
        "a path that only leaves the gateway's prefix",
        declare(url="http://127.0.0.1:9001/team/a", public_url="http://planner:8000"),
        advertises("http://planner:8000/../b"),
        then=lambda world: len(world.agent.routes.calls) == 1,
    ),
    is_sent_to("/team/a", None, "http://127.0.0.1:9001/team/ab", None),
    *(
        is_sent_to("/team/a", "http://planner:8000/p", f"http://planner:8000/p/{step}b", None)
        for step in ("../", "x/../../", "%2E%2e/", "..%2f", "..;/", "..\\")
    ),
    violated(
        "malformed_reply",
        "null data after the text",
        says(lambda p, t: task(artifact=[{"text": t, "data": None}])),
        says="leave `data` out, which breaks a2a-sdk 1.x",
    ),
    violated("malformed_reply", "null data before it", says(lambda p, t: direct({"data": None, "text": t}))),
    healthy("other null fields", says(lambda p, t: direct({"text": t, "url": None}, {"data": None}))),
    healthy("null data in 0.3", ONLY_V03, says(lambda p, t: direct({"text": t, "data": None}))),
    *(
        violated(
            "http_error", f"a gateway's {status}", instead("send", httpx.Response(status)), shows="gateway"
        )
        for status in (502, 503, 504)
    ),
    violated(
        "http_error", "the agent's own 503", instead("send", rpc_error(-32603, status=503)), shows="provider"
    ),
    violated(
        "http_error", "no credentials", instead("send", httpx.Response(401)), shows="working credentials"
    ),
    violated("rpc_error", "no such method", instead("send", rpc_error(-32601)), shows="The call itself"),
    violated(
        "rpc_error",
        "a task that only its session's machine knows",
        instead(
            "send",
            lambda r: httpx.Response(
                200, json=replies.rpc_result(task("WORKING"))(r).json(), headers={"X-Session-Id": "s"}
            ),
        ),
        shows="give x-session-id a value",
    ),
    violated(
        "rpc_error",
        "a provider's rate limit is not waited out",
        instead("send", rpc_error(-32603, "rate limit reached")),
        shows="quota",
        then=lambda world: world.agent.routes["send"].call_count == 2,
    ),
    violated(
        "rpc_error",
        "nor when a read meets a limit in other words",
        instead("send", rpc_error(-32603, "rate limit reached")),
        instead("get", rpc_error(-32000, "rate limit reached")),
        then=lambda world: world.agent.routes["send"].call_count == 2,
    ),
    healthy(
        "the agent's own rate limit is",
        in_turn("send", *[rpc_error(-32000, "Rate limit: wait 9 s")] * 8),
        in_turn("get", rpc_error(-32000, "Rate limit: wait 8 s")),
        declare(echo={"within": "1s"}),
        then=turns(1),
    ),
    unknown("not_observed", "unless it never lifts", allows(0, RATE_LIMITS["429"])),
    DEAD_AGENT,
    violated(
        "token_missing",
        "the token in a progress note, and a last word of failure",
        says(
            lambda p, t: task(artifact=["Agent stopped: iteration limit."], history=[message(f"Search {t}")])
        ),
    ),
    violated("token_only_in_quote", "URL-encoded", says(lambda p, t: direct(f"/search?q={quote_plus(p)}"))),
    violated("token_only_in_thought", "a closing tag alone", says(lambda p, t: direct(f"Say {t}.</think>"))),
    violated(
        "token_only_in_thought",
        "a raw tool call",
        says(lambda p, t: direct(f"<tool_call>{t}</tool_call>")),
    ),
    violated("http_error", "a rate limit on turns alone", instead("send", httpx.Response(429))),
    unknown("not_observed", "gRPC alone, with no declared port", agent(interfaces=[("GRPC", "1.0")])),
    violated("token_missing", "one character off", says(lambda p, t: direct(off_by_one(t))), then=turns(2)),
    violated("token_missing", "a fallback with no token", says("I could not answer."), says="did not repeat"),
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
    violated("token_only_in_user_message", "the user's history", says(lambda p, t: task(history=[user(p)]))),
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
    violated(
        "malformed_reply",
        "a poll is answered with another task, which is left alone",
        says(working),
        agent(polls=[lambda p, t: other(task("WORKING")), lambda p, t: other(task(artifact=[t]))]),
        says="another",
        then=lambda w: not any(b'"other"' in call.request.content for call in w.agent.routes["get"].calls),
    ),
    violated("rpc_error", "a task that is lost when polled", says(working)),
    violated(
        "http_error",
        "500",
        instead("send", httpx.Response(500, text="bad key")),
        says="bad key",
        shows="provider",
    ),
    violated("http_error", "a redirect", instead("send", httpx.Response(307, headers={"location": "/b"}))),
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
    violated(
        "malformed_reply",
        "another request's id",
        enveloped(id="x"),
        says="not the request's, which breaks @a2a-js/sdk",
    ),
    violated("malformed_reply", "JSON-RPC 1.0", enveloped(jsonrpc="1.0"), says="`jsonrpc`"),
    healthy(
        "an error that it recovered from",
        says(lambda p, t: task(history=[message("Error: busy"), message(t)])),
    ),
    violated("malformed_reply", "a split character", says(lambda p, t: direct(f"\ufffd {t}")), says="U+FFFD"),
    healthy("its trace", ON_BIG_MODEL, traced(*OWN_WORK), says='models is ["big-1"]'),
    violated(
        "token_missing",
        "the trace of a wrong answer is not read",
        ON_BIG_MODEL,
        says("No."),
        traced(*OWN_WORK),
        then=lambda world: not any(route.called for route in world.service.routes.routes),
    ),
    healthy("no trace, and no claim on it", traced(), shows="trace was not read", then=was_not_waited_for),
    violated("wrong_value", "a smaller model", ON_BIG_MODEL, traced(ROOT, model(2, 1, name="small-1"))),
    unknown("not_observed", "a claim on a trace that is absent", ON_BIG_MODEL, traced()),
    with_findings(
        "wrong_text too_slow nothing_selected",
        "wrong, late, and without the value to record",
        declare(echo={"text": "entries", "within": "390ms", "record": {"n": "count"}}),
    ),
    *(
        violated(
            "token_missing",
            f"a fallback that names the token: {words}",
            says(lambda p, t, words=words: direct(words.format(t))),
            says="it failed",
        )
        for words in (
            "Could not get an answer for {}: Connection refused",
            "Sorry, I couldn\u2019t process your request {}.",
            "I am unable to answer {} right now.",
            "Got {}. The model timed out.",
            "Got {}, but failed to reach the model.",
        )
    ),
    healthy(
        "an apology beside the token",
        says(lambda p, t: direct(f"Sorry, I can't say why you ask, but here it is: {t}")),
    ),
)
