"""A service on respx routes, which answers HTTP requests, and MCP at /mcp."""

import asyncio
import functools
import json
from collections.abc import Callable

import httpx
import respx

from fleetvet.testing.replies import Json, sse, tool_result


class FakeService:
    """`routes` is a respx router. Its routes are named after MCP's methods, and `http` takes every other path."""

    def __init__(self) -> None:
        self.latency, self.streams = 0.002, True
        self.tools: dict[str, Callable[[Json], Json]] = {
            "recall": lambda arguments: tool_result('{"found": 1}') | {"structuredContent": {"found": 1}}
        }
        self.described: Json = {}  # more fields for each tool in the listing

    @functools.cached_property
    def routes(self) -> respx.Router:
        router = respx.Router(assert_all_called=False)
        for method in ("server/discover", "initialize", "tools/list", "tools/call"):
            router.post(path="/mcp", content__contains=f'"method": "{method}"', name=method).mock(
                side_effect=self._mcp
            )
        router.route(path="/mcp", name="other mcp").respond(202)
        router.route(path__regex=".*", name="http").respond(
            json={"ok": True, "count": 1, "items": [{"tier": "free"}], "none": []}
        )
        return router

    async def __call__(self, request: httpx.Request) -> httpx.Response:
        await asyncio.sleep(self.latency)
        return await self.routes.async_handler(request)

    def _mcp(self, request: httpx.Request) -> httpx.Response:
        body = json.loads(request.content)
        result: Json
        if body["method"] == "initialize":
            server = {"name": "fake", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server}
        elif request.headers.get("mcp-session-id") != "s":
            return httpx.Response(400)
        elif body["method"] == "tools/list":  # one to a page
            names, page = list(self.tools), int(body["params"].get("cursor", 0))
            result = {
                "tools": [
                    {"name": n, "inputSchema": {"type": "object"}} | self.described
                    for n in names[page : page + 1]
                ]
            }
            result |= {"nextCursor": str(page + 1)} if names[page + 1 :] else {}
        else:
            result = self.tools[body["params"]["name"]](body["params"]["arguments"])
        reply = {"jsonrpc": "2.0", "id": body["id"], "result": result}
        progress = {"jsonrpc": "2.0", "method": "notifications/progress"}
        response = sse([progress, reply]) if self.streams else httpx.Response(200, json=reply)
        response.headers["mcp-session-id"] = "s"
        return response
