"""A2A calls, spoken on the wire. An SDK's client would repair or hide what the checks look for."""

import re
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Protocol
from urllib.parse import quote

from fleetvet.common import text
from fleetvet.common.addresses import is_under
from fleetvet.common.errors import NotObserved
from fleetvet.wire.a2a import shapes
from fleetvet.wire.a2a.budget import PATIENCE, Budget
from fleetvet.wire.a2a.card import JSONRPC, REST, Interface
from fleetvet.wire.a2a.operations import OPERATIONS, Operation
from fleetvet.wire.a2a.shapes import Flaw
from fleetvet.wire.http.connection import QUICK, Connection, Until
from fleetvet.wire.http.exchange import Exchange, Fault, dig, now, objects

OWN_MESSAGE = "f1ee77e7"  # starts the UUID of each message, so that fleetvet can tell its own tasks in a list
_A2A_JSON = "application/a2a+json"
# As the official clients do. Compression that holds a stream back, or damages a reply, shows only then.
ACCEPTS_GZIP = {"Accept-Encoding": "gzip"}


class Refusal(Enum):
    TASK_NOT_FOUND = auto()
    NOT_CANCELABLE = auto()
    UNSUPPORTED = auto()  # the operation, push notifications or the extended card
    CONTENT_TYPE = auto()
    EXTENSION = auto()
    VERSION = auto()
    NO_METHOD = auto()
    BAD_REQUEST = auto()
    AUTH = auto()
    RATE_LIMIT = auto()
    OTHER = auto()


_ERRORS = {  # JSON-RPC's code, and the reason that the other bindings give
    (-32001, "TASK_NOT_FOUND"): Refusal.TASK_NOT_FOUND,
    (-32002, "TASK_NOT_CANCELABLE"): Refusal.NOT_CANCELABLE,
    (-32003, "PUSH_NOTIFICATION_NOT_SUPPORTED"): Refusal.UNSUPPORTED,
    (-32004, "UNSUPPORTED_OPERATION"): Refusal.UNSUPPORTED,
    (-32005, "CONTENT_TYPE_NOT_SUPPORTED"): Refusal.CONTENT_TYPE,
    (-32007, "EXTENDED_AGENT_CARD_NOT_CONFIGURED"): Refusal.UNSUPPORTED,
    (-32008, "EXTENSION_SUPPORT_REQUIRED"): Refusal.EXTENSION,
    (-32009, "VERSION_NOT_SUPPORTED"): Refusal.VERSION,
}
_NAMED: dict[object, Refusal] = {name: refusal for names, refusal in _ERRORS.items() for name in names}
_RPC_CODES = _NAMED | {-32601: Refusal.NO_METHOD, -32600: Refusal.BAD_REQUEST, -32602: Refusal.BAD_REQUEST}


class GrpcChannel(Protocol):
    """Answers in the shape of HTTP+JSON, which shares its messages."""

    async def call(
        self,
        interface: Interface,
        method: str,
        params: dict[str, Any],
        limit: float,
        until: Until,
        linger: float,
        added: dict[str, str],
    ) -> Exchange: ...

    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Answer:
    """One call's outcome: a result, a refusal, or neither if the reply was not A2A or never came."""

    exchange: Exchange
    result: Any = None
    refusal: Refusal | None = None
    detail: str = ""
    flaw: Flaw | None = None  # of what is around the result

    @property
    def is_served(self) -> bool:
        """Also if it has no result, as a delete need not."""
        return self.exchange.ok and self.refusal is None

    def __str__(self) -> str:
        return self.detail or self.exchange.outcome


def protocol_headers(interface: Interface) -> dict[str, str]:
    """No version means 0.3, and some servers treat an explicit one differently. Clients send no patch number."""
    headers = {} if interface.is_v03 else {"A2A-Version": ".".join(interface.version.split(".")[:2])}
    if interface.extensions:
        headers["X-A2A-Extensions" if interface.is_v03 else "A2A-Extensions"] = ", ".join(
            interface.extensions
        )
    return headers


class Caller:
    """Calls one interface of one agent."""

    def __init__(self, channel: Connection | GrpcChannel, interface: Interface, budget: Budget) -> None:
        self.interface = interface
        self.headers: dict[str, str] = {}  # added to those of the registry
        self._channel, self.budget, self._id = channel, budget, ""

    @property
    def tagged(self) -> bool:
        return self.interface.is_tagged

    def flaw(self, kind: str, content: Any) -> Flaw | None:
        return shapes.flaw(kind, content, is_old=self.interface.is_v03, is_protobuf=not self.tagged)

    def message(
        self, text: str, context_id: str = "", *, wait: bool = True, push: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """The parameters of a send."""
        is_old = self.interface.is_v03
        message: dict[str, Any] = {"messageId": OWN_MESSAGE + str(uuid.uuid4())[len(OWN_MESSAGE) :]}
        if context_id:
            message["contextId"] = context_id
        if self.tagged:
            message |= {"kind": "message", "role": "user", "parts": [{"kind": "text", "text": text}]}
        else:
            message |= {"role": "ROLE_USER", "content" if is_old else "parts": [{"text": text}]}
        configuration: dict[str, Any] = {} if wait else {"returnImmediately": True}
        if is_old:  # 0.2 requires the list, and an empty one accepts anything
            configuration = {"acceptedOutputModes": [], "blocking": wait}
        if push:
            old_key = "pushNotificationConfig" if self.tagged else "pushNotification"
            configuration[old_key if is_old else "taskPushNotificationConfig"] = push
        return {"message": message, "configuration": configuration} if configuration else {"message": message}

    async def call(
        self,
        operation: str,
        params: dict[str, Any],
        limit: float,
        until: Until = lambda event: False,
        linger: float = 0.0,
        patience: float = PATIENCE,
    ) -> Answer:
        """In `params`, `id` names a task and `config` one of its push configs.

        A rate limit is waited out for `patience` seconds. No message that may have run is sent again.
        """

        async def attempt() -> Answer:
            self.budget.note_call()
            return await self._call(operation, params, limit, until, linger)

        since, answer = now(), await attempt()
        if "message" in params:
            answer = await self._past_rate_limit(answer, attempt, limit)
            self.budget.has_taken_message |= answer.result is not None
        else:
            while answer.refusal is Refusal.RATE_LIMIT:
                if not await self.budget.wait_out(answer.exchange, since, patience):
                    break
                answer = await attempt()
        if answer.exchange.fault is Fault.TIMEOUT and operation not in ("list", "cancel"):
            self.budget.timeouts += 1
        return answer

    async def read_unknown_task(self, limit: float) -> Answer:
        """One request, which runs no model. It is not repeated if the server is busy, so that it can be timed."""
        return await self._call("get", {"id": str(uuid.uuid4())}, limit, lambda event: True, 0.0, busy=())

    async def _past_rate_limit(
        self, answer: Answer, send_again: Callable[[], Awaitable[Answer]], limit: float
    ) -> Answer:
        """Tells the agent's own rate limit from its model provider's, which the agent may pass on.

        Only the agent's own refuses a read in the same words. The message has then run nothing.
        """
        if answer.refusal is not Refusal.RATE_LIMIT:
            return answer
        since = now()
        read = await self._call("get", {"id": str(uuid.uuid4())}, min(QUICK, limit), lambda event: True, 0.0)
        while answer.refusal is Refusal.RATE_LIMIT and _wording(answer) == _wording(read):
            if not await self.budget.wait_out(answer.exchange, since):
                return answer
            answer = await send_again()
        # An agent that has taken no message at all serves nobody, whoever's limit that is.
        if answer.refusal is Refusal.RATE_LIMIT and not self.budget.has_taken_message:
            return replace(answer, refusal=Refusal.OTHER)
        return answer

    async def _call(
        self,
        operation: str,
        params: dict[str, Any],
        limit: float,
        until: Until,
        linger: float,
        busy: tuple[int, ...] = (503,),
    ) -> Answer:
        interface, named = self.interface, OPERATIONS[operation]
        sent = dict(params) | (
            {"tenant": interface.tenant} if interface.tenant and not interface.is_v03 else {}
        )
        if "PushNotificationConfig" in named.method and not interface.is_v03:
            sent["taskId"] = sent.pop("id")
            if "config" in sent:
                sent["id"] = sent.pop("config")
        if not isinstance(self._channel, Connection):
            exchange = await self._channel.call(
                interface, named.method, sent, limit, until, linger, self.headers
            )
            return self.read(exchange)
        headers = protocol_headers(interface) | ACCEPTS_GZIP | self.headers
        if operation in ("stream", "subscribe"):
            headers["Accept"] = "text/event-stream"
        how: dict[str, Any] = {
            "limit": limit,
            "until": until,
            "linger": linger,
            "repeatable": "message" not in params,
            "busy": busy,
        }
        if interface.binding == REST:
            return await self._call_rest(self._channel, named, params, headers, how)
        self._id = uuid.uuid4().hex[:8]
        body = {"jsonrpc": "2.0", "id": self._id, "method": interface.method(operation), "params": sent}
        return self.read(await self._channel.send("POST", interface.path, headers=headers, body=body, **how))

    async def _call_rest(
        self,
        connection: Connection,
        named: Operation,
        params: dict[str, Any],
        headers: dict[str, str],
        how: dict[str, Any],
    ) -> Answer:
        """A request that is refused for its media type ran nothing, so the other spelling is tried."""
        interface, rest = self.interface, dict(params)
        in_path = {key: quote(str(rest.pop(key, "")), safe="", errors="replace") for key in ("id", "config")}
        verb, route = ((interface.is_v03 and named.old_route) or named.route).split()
        route = route.format(**in_path)
        query = {key: str(value).lower() if isinstance(value, bool) else value for key, value in rest.items()}
        if "message" in rest and interface.tenant and not interface.is_v03:
            rest["tenant"] = interface.tenant  # clients send it in the body as well as in the path
        content: Mapping[str, Any] = {"body": rest} if verb == "POST" else {"query": query}
        base, tenant = (
            interface.path.partition("?")[0].rstrip("/"),
            quote(interface.tenant, safe="", errors="replace"),
        )
        prefix = "/v1" if interface.is_v03 else tenant and f"/{tenant}"
        headers = {"Accept": f"application/json, {_A2A_JSON}"} | headers
        path = base + prefix + route
        if not is_under(base, path):
            raise NotObserved(
                f"the agent's tenant or task id leads out of its path, so {path} was not called"
            )
        exchange = await connection.send(verb, path, headers=headers, **how, **content)
        if exchange.status in (406, 415) or (exchange.status == 400 and _A2A_JSON in exchange.text):
            strict = {"Content-Type": _A2A_JSON} | (
                {} if "event" in headers["Accept"] else {"Accept": _A2A_JSON}
            )
            exchange = await connection.send(verb, path, headers=headers | strict, **how, **content)
        return self.read(exchange)

    def read(self, exchange: Exchange) -> Answer:
        """Of a stream, this is the answer that its first event gives."""
        if exchange.fault:
            return Answer(exchange)
        answer = self.read_event(exchange, exchange.first_json)
        if exchange.is_rate_limit:
            return replace(answer, refusal=Refusal.RATE_LIMIT)
        if exchange.status in (401, 403):
            return Answer(exchange, refusal=Refusal.AUTH)
        if answer.result is not None and exchange.improper:
            return replace(answer, flaw=shapes.improper_json("the reply", exchange.improper))
        return answer

    def read_event(self, exchange: Exchange, body: Any) -> Answer:
        if self.interface.binding != JSONRPC:
            return _read_rest(exchange, body)
        if (error := dig(body, "error")) is not None:
            return replace(_read_rpc_error(exchange, error), flaw=self._envelope_flaw(body))
        if not exchange.ok:
            return Answer(exchange, refusal=Refusal.OTHER)
        return Answer(exchange, dig(body, "result"), flaw=self._envelope_flaw(body))

    def _envelope_flaw(self, body: Any) -> Flaw | None:
        if dig(body, "id") != self._id:
            return Flaw(
                f"its `id` is {text.quote(dig(body, 'id'))}, and not the request's", shapes.JAVASCRIPT
            )
        if body.get("jsonrpc") == "2.0":
            return None
        broken_client = shapes.JAVASCRIPT
        if self.tagged:  # the Python client of 0.3 supplies a missing one, but takes no wrong one
            broken_client = shapes.PYTHON_03 if "jsonrpc" in body else ""
        return Flaw('its `jsonrpc` is not "2.0"', broken_client)


def _read_rpc_error(exchange: Exchange, error: Any) -> Answer:
    code = dig(error, "code")
    is_protocol = exchange.status in (200, 400, 404) and isinstance(code, int)
    refusal = _RPC_CODES.get(code, Refusal.OTHER) if is_protocol else Refusal.OTHER
    detail = f"JSON-RPC error {code}: {dig(error, 'message')}" if code else f"error: {error}"
    if not exchange.ok:
        detail = f"HTTP {exchange.status}, {detail}"
    return Answer(exchange, refusal=refusal, detail=detail)


def _read_rest(exchange: Exchange, body: Any) -> Answer:
    """Replies over gRPC come in this shape too."""
    if exchange.ok and dig(body, "error") is None:
        return Answer(exchange, body)
    message = dig(body, "error", "message") or dig(body, "message")
    detail = f"{exchange.outcome}: {message}" if message else exchange.outcome
    return Answer(exchange, refusal=_rest_refusal(exchange.status, body, str(message)), detail=detail)


def _wording(answer: Answer) -> tuple[object, ...]:
    """A refusal without its counts, times and ids, which differ from call to call."""
    words = re.sub(r"\w*\d\w*", "", answer.detail[:200])
    return answer.exchange.status, dig(answer.exchange.json, "error", "code"), words


def _rest_refusal(status: int, body: Any, message: str) -> Refusal:
    if dig(body, "jsonrpc"):  # the other binding's complaint
        return Refusal.OTHER
    names = [*(detail.get("reason") for detail in objects(dig(body, "error", "details"))), dig(body, "code")]
    named = next((_NAMED[name] for name in names if isinstance(name, str | int) and name in _NAMED), None)
    if named and (status < 500 or named is Refusal.UNSUPPORTED):
        return named
    if status == 404:  # 0.3 has no machine-readable reason
        return (
            Refusal.TASK_NOT_FOUND if "task" in message.lower() and "/" not in message else Refusal.NO_METHOD
        )
    return {400: Refusal.BAD_REQUEST, 409: Refusal.NOT_CANCELABLE, 501: Refusal.UNSUPPORTED}.get(
        status, Refusal.OTHER
    )
