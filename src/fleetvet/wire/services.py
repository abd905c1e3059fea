"""Declared HTTP requests and MCP calls."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from fleetvet import __version__
from fleetvet.registry import Service
from fleetvet.registry.contracts import Request, ToolCall
from fleetvet.wire.http import Connection, Exchange, dig, objects, parse_json
from fleetvet.wire.session import Session

T = TypeVar("T")
_MCP_VERSION = "2025-11-25"
_MCP_PAGES = 50


def fill(value: T, placeholder: str, text: str) -> T:
    """`value` with the placeholder replaced in every string of a request or call, selectors included."""
    filled: Any = value
    if isinstance(value, Request | ToolCall):
        keys = ("path", "query", "headers", "body", "arguments", "json")
        changes = {key: fill(getattr(value, key), placeholder, text) for key in keys if hasattr(value, key)}
        once = {"for_each_agent": False} if isinstance(value, Request) else {}
        filled = msgspec.structs.replace(value, **changes, **once)
    elif isinstance(value, dict):
        filled = {fill(key, placeholder, text): fill(item, placeholder, text) for key, item in value.items()}
    elif isinstance(value, list):
        filled = [fill(item, placeholder, text) for item in value]
    elif isinstance(value, str):
        filled = value.replace(placeholder, text)
    return filled  # type: ignore[no-any-return]


def latency(session: Session, exchange: Exchange) -> float:
    return exchange.elapsed - session.sampler.heartbeat.lost(
        exchange.started, exchange.started + exchange.elapsed
    )


async def send_request(session: Session, service: Service, declared: Request) -> Exchange:
    """Requests to one service wait for each other, so that none is timed behind another."""
    async with session.one_at_a_time[service.id], await session.connect(service) as connection:
        return await connection.send(
            declared.method,
            service.place.path + declared.path,
            limit=max(service.timeout, declared.within or 0),
            headers=declared.headers,
            query=declared.query,
            body=declared.body,
        )


@dataclass(frozen=True)
class Rpc:
    exchange: Exchange
    result: dict[str, Any] | None
    error: Any

    def __str__(self) -> str:
        if self.error is not None:
            return f"{self.exchange.outcome}, JSON-RPC error {json.dumps(self.error, ensure_ascii=False)}"
        return self.exchange.outcome + (
            " with no MCP result under the request's id" if self.exchange.ok else ""
        )


class McpSession:
    """MCP over streamable HTTP. `opening` is the reply that ended the handshake, well or badly."""

    opening: Rpc
    tools: list[str] | None = None  # None unless the handshake and the listing both worked
    server = ""

    def __init__(self, connection: Connection, service: Service) -> None:
        assert service.mcp
        self._connection = connection
        self._limit: float = service.timeout
        self._path = service.place.path + service.mcp.path
        self._headers = {"Accept": "application/json, text/event-stream"}
        self._calls = 0

    async def open(self) -> None:
        client = {"name": "fleetvet", "version": __version__}
        self.opening = await self._rpc(
            "initialize", {"protocolVersion": _MCP_VERSION, "capabilities": {}, "clientInfo": client}
        )
        version = dig(self.opening.result, "protocolVersion")
        if not isinstance(version, str):
            return
        self.server = f"{dig(self.opening.result, 'serverInfo', 'name')} (MCP {version})"
        session = self.opening.exchange.headers.get("mcp-session-id", "")
        offered = {"MCP-Protocol-Version": version, "Mcp-Session-Id": session}
        self._headers |= {key: value for key, value in offered.items() if value and value.isascii()}
        await self._send("POST", {"jsonrpc": "2.0", "method": "notifications/initialized"})
        tools: list[str] = []
        params: dict[str, Any] = {}
        for _ in range(_MCP_PAGES):
            self.opening = await self._rpc("tools/list", params)
            if not isinstance(page := dig(self.opening.result, "tools"), list):
                return
            tools += (str(tool.get("name")) for tool in objects(page))
            if not (cursor := dig(self.opening.result, "nextCursor")):
                self.tools = tools
                return
            params = {"cursor": cursor}

    async def call(self, declared: ToolCall) -> Rpc:
        return await self._rpc("tools/call", {"name": declared.tool, "arguments": declared.arguments})

    async def close(self) -> None:
        if "Mcp-Session-Id" in self._headers:
            self._limit = min(self._limit, 2)
            await self._send("DELETE", None)

    async def _rpc(self, method: str, params: dict[str, Any]) -> Rpc:
        self._calls += 1
        exchange = await self._send(
            "POST", {"jsonrpc": "2.0", "id": self._calls, "method": method, "params": params}
        )
        body = next(filter(self._is_response, exchange.events), exchange.json)
        result, error = dig(body, "result"), dig(body, "error")
        is_result = exchange.ok and self._is_response(body) and error is None and isinstance(result, dict)
        return Rpc(exchange, result if is_result else None, error)

    def _is_response(self, event: Any) -> bool:
        return dig(event, "id") == self._calls and "method" not in event

    async def _send(self, verb: str, body: Any) -> Exchange:
        return await self._connection.send(
            verb, self._path, limit=self._limit, headers=self._headers, body=body, until=self._is_response
        )


@asynccontextmanager
async def open_mcp(session: Session, service: Service) -> AsyncIterator[McpSession]:
    async with session.one_at_a_time[service.id], await session.connect(service) as connection:
        server = McpSession(connection, service)
        try:
            await server.open()
            yield server
        finally:
            await server.close()


def tool_output(result: dict[str, Any]) -> dict[str, Any]:
    """What selectors see: the result, with `structuredContent` read from its text if only that is JSON."""
    values = [parse_json(str(part.get("text"))) for part in objects(result.get("content"))]
    stand_in = values[0] if len(values) == 1 else values if values and None not in values else None
    return {"structuredContent": stand_in} | {
        key: value for key, value in result.items() if value is not None
    }
