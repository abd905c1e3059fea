"""A2A calls, spoken on the wire. An SDK's client would repair or hide what the checks look for."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol
from urllib.parse import quote

from fleetvet.wire.card import JSONRPC, REST, Interface
from fleetvet.wire.http import Connection, Exchange, Until, dig, objects


class Refusal(Enum):
    TASK_NOT_FOUND = auto()
    VERSION = auto()
    NO_METHOD = auto()
    BAD_REQUEST = auto()
    AUTH = auto()
    OTHER = auto()


_RPC_CODES = {
    -32001: Refusal.TASK_NOT_FOUND,
    -32009: Refusal.VERSION,
    -32601: Refusal.NO_METHOD,
    -32600: Refusal.BAD_REQUEST,
    -32602: Refusal.BAD_REQUEST,
}
# operation: (1.0 method, 0.3 method, HTTP verb, HTTP+JSON path)
_OPERATIONS = {
    "send": ("SendMessage", "message/send", "POST", "/message:send"),
    "stream": ("SendStreamingMessage", "message/stream", "POST", "/message:stream"),
    "get": ("GetTask", "tasks/get", "GET", "/tasks/{id}"),
    "cancel": ("CancelTask", "tasks/cancel", "POST", "/tasks/{id}:cancel"),
    "list": ("ListTasks", "tasks/list", "GET", "/tasks"),
}


class GrpcChannel(Protocol):
    """Answers in the shape of HTTP+JSON, which shares its messages."""

    async def call(
        self, interface: Interface, method: str, params: dict[str, Any], limit: float, until: Until
    ) -> Exchange: ...

    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Answer:
    """One call's outcome: a result, a refusal, or neither if the reply was not A2A or never came."""

    exchange: Exchange
    result: Any = None
    refusal: Refusal | None = None
    detail: str = ""

    def __str__(self) -> str:
        return self.detail or self.exchange.outcome


class Caller:
    """Calls one interface of one agent."""

    def __init__(self, channel: Connection | GrpcChannel, interface: Interface) -> None:
        self.interface = interface
        self._channel = channel

    @property
    def tagged(self) -> bool:
        return self.interface.is_v03 and self.interface.binding == JSONRPC

    def message(self, text: str, context_id: str = "", *, wait: bool = True) -> dict[str, Any]:
        """The parameters of a send."""
        message: dict[str, Any] = {"messageId": str(uuid.uuid4())}
        if context_id:
            message["contextId"] = context_id
        if self.tagged:
            message |= {"kind": "message", "role": "user", "parts": [{"kind": "text", "text": text}]}
        else:
            message |= {
                "role": "ROLE_USER",
                "content" if self.interface.is_v03 else "parts": [{"text": text}],
            }
        if self.interface.is_v03:
            return {"message": message, "configuration": {"blocking": wait}}
        return {"message": message} | ({} if wait else {"configuration": {"returnImmediately": True}})

    async def call(
        self, operation: str, params: dict[str, Any], limit: float, until: Until = lambda event: False
    ) -> Answer:
        interface = self.interface
        method, old_method, verb, route = _OPERATIONS[operation]
        tenant = "" if interface.is_v03 else interface.tenant
        tenanted = params | ({"tenant": tenant} if tenant else {})
        if not isinstance(self._channel, Connection):
            return self.read(await self._channel.call(interface, method, tenanted, limit, until))
        # No header means 0.3, and some servers treat an explicit one differently.
        headers = {} if interface.is_v03 else {"A2A-Version": interface.version}
        if operation == "stream":
            headers["Accept"] = "text/event-stream"
        if interface.binding != REST:
            name = old_method if interface.is_v03 else method
            body = {"jsonrpc": "2.0", "id": uuid.uuid4().hex[:8], "method": name, "params": tenanted}
            send = self._channel.send(
                "POST", interface.path, limit=limit, headers=headers, body=body, until=until
            )
            return self.read(await send)
        rest = {key: value for key, value in params.items() if key != "id"}
        content: Mapping[str, Any] = {"query": rest} if verb == "GET" else {"body": rest}
        route = route.format(id=quote(str(params.get("id")), safe="", errors="replace"))
        base = interface.path.partition("?")[0].rstrip("/")
        prefix = (
            "/v1" if interface.is_v03 else "/" + quote(tenant, safe="", errors="replace") if tenant else ""
        )
        # The specification puts the tenant after the base path, and the Python SDK before it. A 404 ran nothing.
        paths = dict.fromkeys([base + prefix + route, *([prefix + base + route] if tenant else [])])
        for path in paths:
            answer = self.read(
                await self._channel.send(verb, path, limit=limit, headers=headers, until=until, **content)
            )
            if answer.refusal is not Refusal.NO_METHOD:
                break
        return answer

    def read(self, exchange: Exchange) -> Answer:
        if exchange.fault:
            return Answer(exchange)
        if exchange.status in (401, 403):
            return Answer(exchange, refusal=Refusal.AUTH)
        return self.read_event(exchange, exchange.json)

    def read_event(self, exchange: Exchange, body: Any) -> Answer:
        error = dig(body, "error")
        if self.interface.binding == JSONRPC:
            if error is not None:
                code = dig(error, "code")
                is_protocol = exchange.status in (200, 400, 404) and isinstance(code, int)
                refusal = _RPC_CODES.get(code, Refusal.OTHER) if is_protocol else Refusal.OTHER
                status = "" if exchange.ok else f"HTTP {exchange.status}, "
                what = f"JSON-RPC error {code}: {dig(error, 'message')}" if code else f"error: {error}"
                return Answer(exchange, None, refusal, status + what)
            return (
                Answer(exchange, dig(body, "result"))
                if exchange.ok
                else Answer(exchange, None, Refusal.OTHER)
            )
        if exchange.ok and error is None:
            return Answer(exchange, body)
        message = dig(error, "message") or dig(body, "message")
        detail = exchange.outcome + (f": {message}" if message else "")
        return Answer(exchange, None, _rest_refusal(exchange.status, body, str(message)), detail)

    async def get_unknown_task(self, limit: float) -> Answer:
        """Asks for a task that does not exist. A working endpoint says so, and runs no model."""
        return await self.call("get", {"id": str(uuid.uuid4())}, limit)


def _rest_refusal(status: int, body: Any, message: str) -> Refusal:
    reasons = [detail.get("reason") for detail in objects(dig(body, "error", "details"))]
    if dig(body, "jsonrpc"):  # the other binding's complaint
        return Refusal.OTHER
    if status == 400:
        is_version = "VERSION_NOT_SUPPORTED" in reasons or dig(body, "code") == -32009
        return Refusal.VERSION if is_version else Refusal.BAD_REQUEST
    if status == 404:  # 0.3 has no machine-readable reason
        is_task = "TASK_NOT_FOUND" in reasons or ("task" in message.lower() and "/" not in message)
        return Refusal.TASK_NOT_FOUND if is_task else Refusal.NO_METHOD
    return Refusal.OTHER
