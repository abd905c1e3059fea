"""Plants that the checks which send a message share."""

import httpx

from fleetvet.testing import agent
from fleetvet.testing.replies import direct, rest_error, task

REST = agent(interfaces=[("HTTP+JSON", "1.0")])
BOTH = agent(interfaces=[("JSONRPC", "1.0"), ("HTTP+JSON", "1.0")])
ONLY_V03 = agent(interfaces=[("JSONRPC", "0.3")], serves={"JSONRPC": {"0.3"}})
COMPATIBLE = agent(serves={"JSONRPC": {"1.0", "0.3"}, "HTTP+JSON": {"1.0", "0.3"}})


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


def second_turn_fails(world):
    world.agent.reply = lambda prompt, token: task("FAILED") if world.agent.turns > 1 else direct(token)
