"""Plants that the checks which send a message share."""

import asyncio
import inspect
import json
from collections import Counter

import httpx
import respx
import trustme

from fleetvet.testing import agent, declare
from fleetvet.testing.replies import direct, hang, rest_error, rpc_error, sse, task
from tests_unit.controls.cards import advertises

REST = agent(interfaces=[("HTTP+JSON", "1.0")])
BOTH = agent(interfaces=[("JSONRPC", "1.0"), ("HTTP+JSON", "1.0")])
ONLY_V03 = agent(interfaces=[("JSONRPC", "0.3")], serves={"JSONRPC": {"0.3"}})
COMPATIBLE = agent(serves={"JSONRPC": {"1.0", "0.3"}, "HTTP+JSON": {"1.0", "0.3"}})


CERTIFICATE = trustme.CA().issue_cert("client.example")


def with_certificate(index=0):
    """The registry gives that agent a client certificate."""

    def plant(world):
        CERTIFICATE.private_key_and_cert_chain_pem.write_to_path(world.folder / "client.pem")
        declare(index=index, client_cert="client.pem")(world)

    return plant


def off_by_one(token):
    return token[:-1] + ("0" if token[-1] != "0" else "1")


def turns(count):
    return lambda world: world.agent.turns == count


def was_cancelled(world):
    return world.agent.routes["cancel"].called


def rest_crashes(world):
    """HTTP+JSON has no GetTask and no guard, and crashes on any real message."""

    async def serve(request):
        if "rest" not in request.url.path:
            return await world.agent(request)
        if request.method == "GET":
            return httpx.Response(501)
        return httpx.Response(500) if b"messageId" in request.content else rest_error(400, "INVALID_PARAMS")

    world.servers[9001] = serve


def second_endpoint_hangs(world):
    world.servers[9001] = lambda request: (hang if request.url.path == "/second" else world.agent)(request)


THREE_ENDPOINTS = (
    advertises(*(f"http://127.0.0.1:9001/{path}" for path in ("first", "second", "third"))),
    second_endpoint_hangs,
)


def second_turn_fails(world):
    world.agent.reply = lambda prompt, token: task("FAILED") if world.agent.turns > 1 else direct(token)


OAUTH = declare(
    oauth={"token_url": "http://127.0.0.1:9300/token", "client_id": "c", "client_secret": "client-secret"}
)


def provider(answer=None, expires_in=3600):
    """The identity provider. Its tokens are numbered."""

    def issue(request, route):
        token = f"issued-token-{route.call_count + 1}"
        return httpx.Response(
            200, json={"access_token": token, "token_type": "Bearer", "expires_in": expires_in}
        )

    def plant(world):
        world.provider = respx.Router()
        world.provider.post(path="/token").mock(side_effect=answer or issue)
        world.servers[9300] = world.provider.async_handler

    return plant


def in_turn(route, *responses):
    """The route gives these, and then does as it usually does. None stands for that too."""

    def plant(world):
        pending, usual = list(responses), world.agent.routes[route].side_effect

        async def answer(request):
            response = (pending.pop(0) if pending else None) or usual
            response = response(request) if callable(response) else response
            return await response if inspect.isawaitable(response) else response

        world.agent.routes[route].side_effect = answer

    return plant


def edits(change):
    """Changes the task of an answer that is otherwise right."""

    def reply(prompt, token):
        answer = task(artifact=[token], status="Done.")
        change(answer["task"])
        return answer

    return agent(reply=reply)


def wakes(seconds, is_asleep=lambda request: True):
    """A host that has scaled to zero. `is_asleep` tells the requests that need it, if a gateway serves others."""

    def plant(world):
        pending = [seconds]

        async def serve(request):
            if pending and is_asleep(request):
                await asyncio.sleep(pending[0])
                pending.clear()
            return await world.agent(request)

        world.servers[9001] = serve
        declare(timeout="20s")(world)

    return plant


def allows(count, refusal):
    """That many calls in each minute. The card is exempt."""

    def plant(world):
        served = Counter()

        async def serve(request):
            minute = asyncio.get_running_loop().time() // 60
            if request.url.path.endswith(".json"):
                return await world.agent(request)
            served[minute] += 1
            return refusal() if served[minute] > count else await world.agent(request)

        world.servers[9001] = serve

    return plant


RATE_LIMITS = {
    "429": lambda: httpx.Response(429),
    "a JSON-RPC error": lambda: rpc_error(-32000, "Rate limit exceeded: 30 per 1 minute"),
    "under the code of an unknown task": lambda: rpc_error(-32001, "Too many requests"),
    "a code alone": lambda: rpc_error(429),
    "an event": lambda: sse([rpc_error(-32603, "RATE_LIMITED").json()]),
    "403": lambda: httpx.Response(403, json={"message": "Quota exceeded"}),
    "400": lambda: httpx.Response(400, json={"__type": "ThrottlingException"}),
    "a header alone": lambda: httpx.Response(420, headers={"retry-after": "30"}),
    "500": lambda: httpx.Response(500, text="only 30 calls a minute"),
}


def misses(*numbers, reply=lambda p, t: direct("Hello")):
    """The turns of these numbers, counted from 1, get that reply."""

    def plant(world):
        usual = world.agent.reply
        world.agent.reply = lambda p, t: (reply if world.agent.turns in numbers else usual)(p, t)

    return plant


def messages(world, route="send"):
    return [json.loads(call.request.content)["params"]["message"] for call in world.agent.routes[route].calls]
