"""An A2A agent on respx routes. It answers as the Python SDK does, until a control changes it."""

import asyncio
import functools
import json
import re
from collections.abc import Callable
from typing import Any

import httpx
import respx
from respx.models import AllMockedAssertionError
from respx.patterns import Match, Pattern

from fleetvet.testing import replies
from fleetvet.testing.replies import Json, chunk, rest_error, rpc_error, task, update, user
from fleetvet.wire.http.exchange import dig, parse_json

# Each route's name, with its JSON-RPC method, and its HTTP+JSON verb and path.
_ROUTES = {
    "send": ("SendMessage", "POST", "/message:send"),
    "stream": ("SendStreamingMessage", "POST", "/message:stream"),
    "get": ("GetTask", "GET", "/tasks/[^/:]+"),
    "cancel": ("CancelTask", "POST", "/tasks/[^/]+:cancel"),
    "list": ("ListTasks", "GET", "/tasks"),
    "subscribe": ("SubscribeToTask", "POST", "/tasks/[^/]+:subscribe"),
    "push configs": ("ListTaskPushNotificationConfigs", "GET", "/tasks/[^/]+/pushNotificationConfigs"),
    "create config": ("CreateTaskPushNotificationConfig", "POST", "/tasks/[^/]+/pushNotificationConfigs"),
    "get config": ("GetTaskPushNotificationConfig", "GET", "/tasks/[^/]+/pushNotificationConfigs/[^/]+"),
    "delete config": (
        "DeleteTaskPushNotificationConfig",
        "DELETE",
        "/tasks/[^/]+/pushNotificationConfigs/[^/]+",
    ),
    "extended card": ("GetExtendedAgentCard", "GET", "/extendedAgentCard"),
    "send 0.3": ("message/send", "POST", "/v1/message:send"),
    "stream 0.3": ("message/stream", "POST", "/v1/message:stream"),
    "get 0.3": ("tasks/get", "GET", "/v1/tasks/[^/:]+"),
    "cancel 0.3": ("tasks/cancel", "POST", "/v1/tasks/[^/]+:cancel"),
    "subscribe 0.3": ("tasks/resubscribe", "GET", "/v1/tasks/[^/]+:subscribe"),
    "push configs 0.3": (
        "tasks/pushNotificationConfig/list",
        "GET",
        "/v1/tasks/[^/]+/pushNotificationConfigs",
    ),
    "extended card 0.3": ("agent/getAuthenticatedExtendedCard", "GET", "/v1/card"),
}


class _Operation(Pattern):
    """Matches the requests of one of those routes. respx takes ten times as long to add a route that joins patterns."""

    def match(self, request: httpx.Request) -> Match:
        method, verb, path = _ROUTES[self.value]
        is_rpc = request.method == "POST" and dig(_body(request.content), "method") == method
        return Match(
            is_rpc or (request.method == verb and bool(re.search(f"/rest{path}$", request.url.path)))
        )


@functools.lru_cache(1)  # each route asks in turn
def _body(content: bytes) -> Any:
    return parse_json(content.decode(errors="replace"))


class Call:
    """One request, and how to answer it in its binding and version."""

    def __init__(self, request: httpx.Request, version: str) -> None:
        self.request = request
        self.version, self.is_rest = version, "/rest/" in request.url.path
        self._body = json.loads(request.content or "{}")
        named = request.url.path.partition("/tasks/")[2].partition("/")[0].partition(":")[0]
        self.params = (
            {**self._body, **request.url.params, "id": named} if self.is_rest else self._body["params"]
        )

    def wrap(self, result: Json, kind: str = "") -> Json:
        if self.is_rest:
            return replies.as_v03_rest(result) if self.version == "0.3" else result
        spelt = replies.as_v03(result, kind) if self.version == "0.3" else result
        return {"jsonrpc": "2.0", "id": self._body["id"], "result": spelt}

    def answer(self, result: Json, kind: str = "") -> httpx.Response:
        body = self.wrap(result, kind)
        return replies.rest(200, body) if self.is_rest else httpx.Response(200, json=body)

    def refuse(self, code: int, status: int, reason: str, text: str = "refused") -> httpx.Response:
        return rest_error(status, reason, text) if self.is_rest else rpc_error(code, text)

    def no_task(self) -> httpx.Response:
        return self.refuse(-32001, 404, "TASK_NOT_FOUND", "Task not found")


class FakeAgent:
    """`routes` is a respx router. Its routes are named `card`, `send`, `get`, `send 0.3` and so on."""

    def __init__(self, name: str, url: str) -> None:
        self.name, self.url = name, url
        self.interfaces = [("JSONRPC", "1.0")]
        self.card_changes: Json = {}  # None removes a field
        self.serves = {"JSONRPC": {"1.0"}, "HTTP+JSON": {"1.0"}}
        self.seconds, self.latency = 0.4, 0.002
        self.blocks: list[float] = []  # how long each turn holds the loop
        self.reply: Callable[[str, str], Json] = lambda prompt, token: task(
            artifact=[f"Here it is: {token}"], history=[user(prompt)]
        )
        self.events: Callable[[str], list[Json]] = lambda token: [
            task("SUBMITTED"),
            chunk(token[:4]),
            chunk(token[4:], append=True),
            update("COMPLETED"),
        ]
        self.polls: list[Callable[[str, str], Json]] = []  # what `get` gives in turn, the last one for ever
        self.admits: Callable[[httpx.Request], object] = lambda request: True
        self.call_webhook: Callable[[str, dict[str, str], bytes], object] = lambda path, headers, body: None
        self.turns, self.context = 0, ""
        self._loop, self._last = asyncio.Lock(), ("", "")
        self._finished: Json = {}

    @functools.cached_property
    def routes(self) -> respx.Router:
        router = respx.Router(assert_all_called=False)
        router.route(path__regex=r"\.json$", name="card").mock(
            side_effect=lambda _: httpx.Response(200, json=self.card())
        )
        for name in _ROUTES:
            router.route(_Operation(name), name=name).mock(side_effect=functools.partial(self.handle, name))
        return router

    def card(self) -> Json:
        listed = [
            {
                "url": self.url + ("/" if binding == "JSONRPC" else "/rest"),
                "protocolBinding": binding,
                "protocolVersion": version,
            }
            for binding, version in self.interfaces
        ]
        card = {
            "name": self.name,
            "description": "A fake.",
            "supportedInterfaces": listed,
            "version": "1.0.0",
            "capabilities": {"streaming": True},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [{"id": "repeat", "name": "Repeat", "description": "Repeats.", "tags": ["fake"]}],
        }
        return {key: value for key, value in (card | self.card_changes).items() if value is not None}

    async def __call__(self, request: httpx.Request) -> httpx.Response:
        async with self._loop:
            pass
        await asyncio.sleep(self.latency)
        try:
            return await self.routes.async_handler(request)
        except AllMockedAssertionError:
            return httpx.Response(404, text="Not Found")

    async def handle(self, name: str, request: httpx.Request) -> httpx.Response:
        """What the route of that name does unless it is mocked."""
        call = Call(request, "0.3" if name.endswith("0.3") else "1.0")
        if not self.admits(request):
            return httpx.Response(401)
        if call.version not in self.serves["HTTP+JSON" if call.is_rest else "JSONRPC"]:
            return (
                httpx.Response(404, text="Not Found")
                if call.is_rest
                else rpc_error(-32601, "Method not found")
            )
        if call.version == "1.0" and request.headers.get("A2A-Version") != "1.0":
            return call.refuse(-32009, 400, "VERSION_NOT_SUPPORTED")
        return await self.operate(name.removesuffix(" 0.3"), call)

    async def operate(self, operation: str, call: Call) -> httpx.Response:
        if operation in ("send", "stream"):
            return await self._send(operation, call)
        if operation == "get" and call.params["id"] == "t" and (self.polls or self._finished):
            polled = (
                (self.polls.pop(0) if self.polls[1:] else self.polls[0])(*self._last)
                if self.polls
                else self._finished
            )
            return call.answer(polled["task"], "task")
        if operation == "cancel" and call.params["id"] == "t" and self._finished:
            return call.refuse(-32002, 400, "TASK_NOT_CANCELABLE")
        if operation == "list":
            tasks = [self._finished["task"]] if self._finished else []
            return call.answer({"tasks": tasks, "nextPageToken": "", "pageSize": 50, "totalSize": len(tasks)})
        if operation == "extended card":
            return call.refuse(-32004, 400, "UNSUPPORTED_OPERATION")
        if "config" in operation:
            return call.refuse(-32003, 400, "PUSH_NOTIFICATION_NOT_SUPPORTED")
        return call.no_task()

    async def _send(self, operation: str, call: Call) -> httpx.Response:
        if "message" not in call.params:
            return call.refuse(-32602, 400, "INVALID_PARAMS")
        message: Any = call.params["message"]
        self.turns += 1
        first = (message.get("parts") or message["content"])[0]
        prompt = first["text"] if "text" in first else json.dumps(first.get("data"))
        said = self._last = prompt, prompt.split()[-1]
        self.context = message.get("contextId", "")
        if operation == "stream":
            return replies.sse(map(call.wrap, self.events(said[1])), over=self.seconds)
        held = self.blocks.pop(0) if self.blocks else 0
        await asyncio.sleep(0.03)
        async with self._loop:
            await asyncio.sleep(held)
        await asyncio.sleep(max(0, self.seconds - held - 0.03))
        reply = self.reply(*said)
        if reply.get("task", {}).get("status", {}).get("state") == "TASK_STATE_COMPLETED":
            self._finished = reply
        return call.answer(reply)
