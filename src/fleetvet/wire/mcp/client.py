"""MCP over streamable HTTP, in the revision that the official client would choose."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from fleetvet import __version__
from fleetvet.common.errors import NotObserved
from fleetvet.common.text import span
from fleetvet.registry import Service
from fleetvet.registry.contracts import ToolCall
from fleetvet.wire.http.connection import Connection
from fleetvet.wire.http.events import EventStream
from fleetvet.wire.http.exchange import Exchange, Fault, dig, now, objects, parse_json
from fleetvet.wire.mcp import headers as routing
from fleetvet.wire.mcp import shapes
from fleetvet.wire.session import Session

_STATELESS = "2026-07-28"  # has no handshake, and no session
_WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_META = "io.modelcontextprotocol/"
_CLIENT = {"name": "fleetvet", "version": __version__}
_PAGES = 50
_USUAL_PAUSE, _LEAST_PAUSE = 1.0, 0.1  # seconds before a stream is resumed
_FAILED_RESUMPTIONS = 2  # in a row, after which the official client gives up too


@dataclass(frozen=True)
class Rpc:
    exchange: Exchange
    result: dict[str, Any] | None  # None unless it has the shape that its method must give
    error: Any
    flaw: str = ""

    def __str__(self) -> str:
        if self.error is not None:
            return f"{self.exchange.outcome}, JSON-RPC error {json.dumps(self.error, ensure_ascii=False)}"
        if self.flaw:
            return f"{self.flaw}, which breaks the mcp client"
        return self.exchange.outcome + (
            " with no MCP result under the request's id" if self.exchange.ok else ""
        )


class McpSession:
    """`opening` is the reply that ended the handshake and the listing, well or badly."""

    opening: Rpc
    tools: dict[str, dict[str, Any]] | None = None  # by name; None unless both worked
    server = ""

    def __init__(self, session: Session, connection: Connection, service: Service) -> None:
        assert service.mcp
        self._session, self._connection, self._service = session, connection, service
        self._limit: float = service.timeout
        self._path = service.place.path + service.mcp.path
        self._headers = {"Accept": "application/json, text/event-stream"}
        self._calls, self._is_stateless = 0, True
        self.dropped: dict[str, str] = {}  # the listed tools that a client must not use, each with the reason

    async def open(self) -> None:
        self.opening = await self._rpc("server/discover", {})
        if self.opening.result and _STATELESS in self.opening.result["supportedVersions"]:
            name = dig(self.opening.result, "_meta", f"{_META}serverInfo", "name") or "the server"
            self.server = f"{name} (MCP {_STATELESS})"
        elif (discovery := self.opening).exchange.fault or not await self._initialize():
            self.opening = discovery if discovery.flaw else self.opening
            return
        tools: dict[str, dict[str, Any]] = {}
        params: dict[str, Any] = {}
        for _ in range(_PAGES):
            self.opening = await self._rpc("tools/list", params)
            if not (page := self.opening.result):
                return
            for tool in page["tools"]:
                if self._is_stateless and (flaw := routing.flaw(tool["inputSchema"])):
                    self.dropped[tool["name"]] = flaw
                else:
                    tools[tool["name"]] = tool
            if page.get("nextCursor") is None or not (page["nextCursor"] or self._is_stateless):
                self.tools = tools
                return
            params = {"cursor": page["nextCursor"]}

    async def _initialize(self) -> bool:
        self._is_stateless = False
        offer = {"protocolVersion": _WITH_HANDSHAKE[0], "capabilities": {}, "clientInfo": _CLIENT}
        self.opening = await self._rpc("initialize", offer)
        if session := self.opening.exchange.headers.get("mcp-session-id", ""):
            self._headers |= {"Mcp-Session-Id": session} if session.isascii() else {}
        if not (result := self.opening.result):
            return False
        if (version := result["protocolVersion"]) not in _WITH_HANDSHAKE:
            self.opening = Rpc(self.opening.exchange, None, None, f"it chose the unknown revision {version}")
            return False
        self.server = f"{result['serverInfo']['name']} (MCP {version})"
        self._headers["MCP-Protocol-Version"] = version
        await self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return True

    async def call(self, declared: ToolCall) -> Rpc:
        schema = dig(self.tools, declared.tool, "inputSchema") if self._is_stateless else None
        headers = routing.of_call(declared.tool, schema, declared.arguments)
        return await self._rpc(
            "tools/call", {"name": declared.tool, "arguments": declared.arguments}, headers
        )

    async def close(self) -> None:
        if "Mcp-Session-Id" in self._headers:
            with suppress(NotObserved):
                await self._connection.send(
                    "DELETE", self._path, limit=min(self._limit, 2), headers=self._headers
                )

    async def _rpc(self, method: str, params: dict[str, Any], routed: dict[str, str] | None = None) -> Rpc:
        self._calls += 1
        headers = {}
        if self._is_stateless:
            meta = {"protocolVersion": _STATELESS, "clientCapabilities": {}, "clientInfo": _CLIENT}
            params = params | {"_meta": {_META + key: value for key, value in meta.items()}}
            headers = {"MCP-Protocol-Version": _STATELESS, "Mcp-Method": method, **(routed or {})}
        exchange = await self._send(
            {"jsonrpc": "2.0", "id": self._calls, "method": method, "params": params}, headers
        )
        exchange = await self._resumed(exchange)
        body = next(filter(self._is_response, exchange.events), exchange.json)
        result, error = dig(body, "result"), dig(body, "error")
        if not (exchange.ok and self._is_response(body) and error is None and isinstance(result, dict)):
            return Rpc(exchange, None, error)
        if result.get("resultType") == "input_required":
            raise NotObserved(f"{method} asks for more input, which the registry cannot give")
        flaw = shapes.flaw(method, body, is_stateless=self._is_stateless)
        return Rpc(exchange, None if flaw else result, None, flaw)

    async def _resumed(self, first: Exchange) -> Exchange:
        """A server may close a stream whose events have ids, and give the rest to a GET. Nothing is sent twice."""
        exchange, deadline, failures = first, first.started + self._limit, 0
        last_id, pause = "", _USUAL_PAUSE
        while exchange.fault in (None, Fault.CUT, Fault.CONNECT) and not any(
            map(self._is_response, exchange.events)
        ):
            if 200 <= exchange.status < 300 and exchange.media == "text/event-stream":
                read, failures = EventStream.of(exchange.text), 0
                last_id = read.last_id or last_id
                pause = pause if read.retry is None else max(read.retry, _LEAST_PAUSE)
            else:
                failures += 1
            if (
                not (last_id.isascii() and last_id.isprintable() and last_id)
                or failures == _FAILED_RESUMPTIONS
            ):
                break
            if now() + pause >= deadline:
                exchange.fault, exchange.detail = Fault.TIMEOUT, f"no result within {span(self._limit)}"
                break
            await asyncio.sleep(pause)
            headers = self._headers | {"Last-Event-ID": last_id}
            exchange = await self._connection.send(
                "GET",
                self._path,
                limit=deadline - now(),
                headers=headers,
                until=self._is_last,
                repeatable=True,
            )
            exchange.elapsed = now() - first.started
        return exchange

    def _is_response(self, event: Any) -> bool:
        return dig(event, "id") in (self._calls, str(self._calls)) and "method" not in event

    async def _is_last(self, event: Any) -> bool:
        """A server may ask something of its own during a call, and wait for the answer."""
        if dig(event, "method") and dig(event, "id") is not None:
            refusal = {"error": {"code": -32601, "message": "Method not found"}}
            body = {"jsonrpc": "2.0", "id": event["id"]} | (
                {"result": {}} if event["method"] == "ping" else refusal
            )
            async with await self._session.connect(self._service) as other:
                await other.send("POST", self._path, limit=self._limit, headers=self._headers, body=body)
        return self._is_response(event)

    async def _send(self, body: dict[str, Any], headers: dict[str, str] | None = None) -> Exchange:
        return await self._connection.send(
            "POST",
            self._path,
            limit=self._limit,
            headers=self._headers | (headers or {}),
            body=body,
            until=self._is_last,
            repeatable=body["method"] != "tools/call",
        )


@asynccontextmanager
async def open_mcp(session: Session, service: Service) -> AsyncIterator[McpSession]:
    async with session.one_at_a_time[service.id], await session.connect(service) as connection:
        server = McpSession(session, connection, service)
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
