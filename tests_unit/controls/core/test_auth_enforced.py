import base64
import json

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
from fleetvet.testing.fake_agent import Call
from fleetvet.testing.replies import direct, rpc_error
from tests_unit.controls.plants import giving, table, with_findings, world
from tests_unit.controls.turns import (
    BOTH,
    OAUTH,
    ONLY_V03,
    THREE_ENDPOINTS,
    provider,
    rest_crashes,
    turns,
    with_certificate,
)


def refuses_without_certificate(response):
    async def refuse(request):
        return response(request)

    return world(without_certificate=refuse)


def has_certificate(world):
    with_certificate()(world)
    declare(headers={})(world)


def checks(header):
    return agent(admits=lambda request: header(request.headers.get("authorization", "")))


def unguarded(route):
    """The sends need the token, and so does every other route but this one."""

    def plant(world):
        async def answer(request):
            return await world.agent.operate(route, Call(request, "1.0"))

        checks(lambda sent: sent == "Bearer right-secret")(world)
        instead(route, answer)(world)

    return plant


STRICT = checks(lambda sent: sent == "Bearer right-secret")
STRANGERS = replies.rpc_result({"tasks": [{"id": "u", "history": [replies.user("a private matter")]}]})


def told(status, text):
    return has_certificate, refuses_without_certificate(lambda _: httpx.Response(status, text=text))


def lets_in(route, response, when=lambda request: True):
    """That route answers everyone. It is the only one that does."""

    def plant(world):
        STRICT(world)
        instead(route, lambda request: response(request) if when(request) else httpx.Response(401))(world)

    return plant


def cancels(world):
    return [call.request.headers.get("authorization") for call in world.agent.routes["cancel"].calls]


def is_stranger(request):
    return "right" not in request.headers.get("authorization", "")


def records_bodies(world):
    """Also of the requests that no route takes."""
    world.bodies = []
    world.servers[9001] = lambda request: world.bodies.append(request.content) or world.agent(request)


def made_no_config(world):
    return not any(b"unused-webhook" in body for body in world.bodies)


def last_listing(world):
    return json.loads(world.agent.routes["list"].calls.last.request.content)["params"]


async def breaks_off():
    yield b"{"
    raise httpx.ReadError("reset")


PUSHES = card(capabilities={"pushNotifications": True})
WITH_PUSH_CHECK = PUSHES, declare(extra_checks=["push"])

test_controls = table(
    "auth_enforced",
    healthy(
        "both refused, for no further turn",
        BOTH,
        checks(lambda sent: sent == "Bearer right-secret"),
        then=turns(1),
    ),
    unknown(
        "auth_unclear",
        "a stranger's task asks for credentials",
        instead(
            "send",
            lambda r: replies.rpc_result(replies.task("AUTH_REQUIRED") if is_stranger(r) else direct("Hi"))(
                r
            ),
        ),
    ),
    *(
        healthy(f"no push config is made {where}", STRICT, *plants, records_bodies, then=made_no_config)
        for where, plants in {
            "on a card that offers none": [declare(extra_checks=["protocol"])],
            "without a task": [*WITH_PUSH_CHECK, says(lambda p, t: direct(t))],
            "in 0.3": [*WITH_PUSH_CHECK, ONLY_V03],
        }.items()
    ),
    healthy(
        "basic",
        declare(headers={"Authorization": "Basic dTpw"}),
        checks(lambda sent: sent == "Basic dTpw"),
    ),
    healthy(
        "no certificate, no handshake", has_certificate, refuses_without_certificate(replies.tls_error())
    ),
    healthy(
        "OAuth", declare(headers={}), OAUTH, provider(), checks(lambda sent: sent == "Bearer issued-token-1")
    ),
    healthy("0.3, which has no listing", ONLY_V03, STRICT),
    healthy(
        "a direct message with no context, for which a listing names one that does not exist",
        STRICT,
        says(lambda p, t: {"message": direct(t)["message"] | {"contextId": ""}}),
        then=lambda world: last_listing(world).get("contextId"),
    ),
    giving(
        healthy(
            "tasks that are kept by their caller",
            STRICT,
            instead("get", rpc_error(-32001)),
            instead("list", replies.rpc_result({"tasks": []})),
        ),
        not_checked=(),
    ),
    healthy(
        "a second binding that hangs is sent no message",
        BOTH,
        STRICT,
        instead("get", lambda r: replies.hang(r) if r.method == "GET" else httpx.Response(401)),
        then=lambda world: (
            not any("rest" in call.request.url.path for call in world.agent.routes["send"].calls)
        ),
    ),
    violated("tasks_exposed", "GetTask", unguarded("get"), says="GetTask"),
    violated("tasks_exposed", "CancelTask", unguarded("cancel"), says="CancelTask"),
    violated(
        "tasks_exposed",
        "ListTasks",
        STRICT,
        instead("list", STRANGERS),
        then=lambda w: all("private" not in f.read_text() for f in w.folder.glob("*.xml")),
    ),
    violated(
        "wrong_credentials_accepted",
        "any token, under OAuth",
        declare(headers={}),
        OAUTH,
        provider(),
        checks(bool),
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
    healthy(
        "a dead second binding",
        BOTH,
        agent(serves={"JSONRPC": {"1.0"}, "HTTP+JSON": set()}),
        agent(admits=lambda r: "rest" in r.url.path or "right" in r.headers.get("authorization", "")),
    ),
    unknown(
        "auth_unclear",
        "a second binding with no GetTask, which crashes",
        BOTH,
        checks(lambda sent: sent == "Bearer right-secret"),
        rest_crashes,
    ),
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
                replies.rpc_result(direct("x"))(r)
                if "right" in r.headers.get("authorization", "")
                else httpx.Response(500)
            ),
        ),
    ),
    violated("anonymous_accepted", "though its model fails", says(lambda p, t: replies.task("FAILED"))),
    healthy(
        "a send that may be let in does not wait for the model",
        STRICT,
        then=lambda world: b"returnImmediately" in world.agent.routes["send"].calls.last.request.content,
    ),
    healthy(
        "a listing asks for little, and only of the echo's context",
        STRICT,
        then=lambda world: last_listing(world) == {"contextId": "c", "pageSize": 1, "historyLength": 0},
    ),
    *(
        healthy(f"no certificate, and HTTP {code}", *told(code, "No required certificate"))
        for code in (400, 496)
    ),
    unknown("auth_unclear", "no certificate, and another bad request", *told(400, "Bad Request")),
    unknown("auth_unclear", "no certificate, and a crash", *told(500, "KeyError: certificate")),
    unknown(
        "auth_unclear", "no certificate, and a hang", has_certificate, world(without_certificate=replies.hang)
    ),
    unknown(
        "auth_unclear",
        "a reset without the header",
        agent(admits=lambda r: "right" in r.headers.get("authorization", "") or replies.reset(r)),
    ),
    violated(
        "anonymous_accepted",
        "an open endpoint after one that hangs",
        *THREE_ENDPOINTS,
        agent(admits=lambda r: r.url.path == "/third" or "right" in r.headers.get("authorization", "")),
    ),
    violated(
        "wrong_credentials_accepted",
        "a JWT whose signature need only have its length",
        declare(headers={"Authorization": "Bearer eyJhead.eyJclaims." + "s" * 44}),
        checks(lambda sent: len(sent.rpartition(".")[2]) == 44),
    ),
    violated(
        "wrong_credentials_accepted",
        "any user and password",
        declare(headers={"Authorization": "Basic dTpw"}),
        checks(lambda sent: sent.startswith("Basic ") and b":" in base64.b64decode(sent[6:], validate=True)),
    ),
    healthy(
        "a listing that fails for everyone",
        STRICT,
        instead("list", httpx.Response(500)),
        shows="untried:  ListTasks without credentials",
    ),
    violated("anonymous_accepted", "only the stream is open", unguarded("stream"), says="a stream without"),
    violated(
        "wrong_credentials_accepted",
        "the stream takes any token, and its task is cancelled by the owner",
        lets_in(
            "stream", replies.rpc_result(replies.task("WORKING")), lambda r: "authorization" in r.headers
        ),
        then=lambda world: [n for n, by in enumerate(cancels(world)) if by == "Bearer right-secret"] == [1],
    ),
    healthy("no streaming for anyone", STRICT, instead("stream", rpc_error(-32004))),
    healthy(
        "a stream that crashes", STRICT, instead("stream", httpx.Response(500)), shows="a stream without"
    ),
    violated(
        "tasks_exposed",
        "a listing without a filter",
        lets_in("list", STRANGERS, lambda request: b"contextId" not in request.content),
    ),
    healthy(
        "a default run creates no config",
        STRICT,
        PUSHES,
        then=lambda w: not w.agent.routes["create config"].called,
    ),
    healthy(
        "the owner deletes nothing after a handshake that failed",
        has_certificate,
        refuses_without_certificate(replies.tls_error()),
        *WITH_PUSH_CHECK,
        then=lambda world: not world.agent.routes["delete config"].called,
    ),
    healthy(
        "guarded push configs",
        STRICT,
        *WITH_PUSH_CHECK,
        then=lambda w: (
            w.agent.routes["create config"].called
            and all(is_stranger(call.request) for call in w.agent.routes["create config"].calls)
        ),
    ),
    violated(
        "tasks_exposed",
        "anyone may add a webhook, which the owner then deletes",
        *WITH_PUSH_CHECK,
        lets_in("create config", replies.rpc_result({"id": "n"})),
        says="CreateTaskPush",
        then=lambda world: not is_stranger(world.agent.routes["delete config"].calls[1].request),
    ),
    violated(
        "tasks_exposed",
        "a webhook that a stranger could delete again is not deleted twice",
        *WITH_PUSH_CHECK,
        lets_in("create config", replies.rpc_result({"id": "n"})),
        lets_in("delete config", replies.rpc_result({})),
        then=lambda world: all(
            is_stranger(call.request) for call in world.agent.routes["delete config"].calls[:2]
        ),
    ),
    unknown(
        "auth_unclear",
        "no certificate, and a reply that breaks off",
        has_certificate,
        refuses_without_certificate(lambda _: httpx.Response(200, content=breaks_off())),
    ),
    violated(
        "anonymous_accepted",
        "behind a gateway whose own token is no credential of the agent's",
        declare(
            headers={"Authorization": "Bearer gateway", "X-Key": "right-secret"}, credential_headers=["X-Key"]
        ),
        checks(lambda sent: sent == "Bearer gateway"),
    ),
    violated("anonymous_accepted", "on an interface whose GetTask hangs", instead("get", replies.hang)),
    violated(
        "wrong_credentials_accepted",
        "any token will do, and none makes it crash",
        instead(
            "send",
            lambda r: (
                replies.rpc_result(direct("x"))(r) if "authorization" in r.headers else httpx.Response(500)
            ),
        ),
    ),
    with_findings(
        "anonymous_accepted tasks_exposed",
        "it checks nothing, which costs one turn",
        BOTH,
        checks(lambda sent: True),
        shows="any further send",
        then=turns(2),
    ),
    common=[declare(headers={"Authorization": "Bearer right-secret", "X-Team": "blue"})],
)
