"""A2A replies in the 1.0 shape, MCP results, and HTTP replies that misbehave."""

import asyncio
import json
import ssl
import zlib
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, NoReturn

import httpx

Json = dict[str, Any]
_KINDS = {
    "task": "task",
    "message": "message",
    "statusUpdate": "status-update",
    "artifactUpdate": "artifact-update",
}


def parts(*items: str | Json) -> list[Json]:
    return [{"text": item} if isinstance(item, str) else item for item in items]


def message(*items: str | Json, role: str = "ROLE_AGENT") -> Json:
    return {"messageId": "m", "contextId": "c", "role": role, "parts": parts(*items)}


def direct(*items: str | Json, role: str = "ROLE_AGENT") -> Json:
    """A reply that is a message, with no task."""
    return {"message": message(*items, role=role)}


def task(
    state: str = "COMPLETED",
    *,
    artifact: Iterable[str | Json] = (),
    status: str = "",
    history: Iterable[Json] = (),
) -> Json:
    content: Json = {
        "id": "t",
        "contextId": "c",
        "status": {"state": f"TASK_STATE_{state}", "timestamp": "2026-01-01T00:00:00Z"},
    }
    if status:
        content["status"]["message"] = message(status)
    if artifact:
        content["artifacts"] = [{"artifactId": "a", "parts": parts(*artifact)}]
    return {"task": content | ({"history": list(history)} if history else {})}


def user(prompt: str) -> Json:
    return message(prompt, role="ROLE_USER")


def chunk(text: str, append: bool = False) -> Json:
    event: Json = {"taskId": "t", "contextId": "c", "artifact": {"artifactId": "a", "parts": parts(text)}}
    return {"artifactUpdate": event | ({"append": True} if append else {})}


def update(state: str) -> Json:
    return {"statusUpdate": {"taskId": "t", "contextId": "c", "status": task(state)["task"]["status"]}}


def as_v03(value: Any, key: str = "") -> Any:
    """The 0.3 JSON-RPC spelling of a 1.0 reply."""
    if isinstance(value, list):
        return [as_v03(item, key) for item in value]
    if isinstance(value, str) and key in ("role", "state"):
        return value.removeprefix("ROLE_").removeprefix("TASK_STATE_").lower().replace("_", "-")
    if not isinstance(value, dict):
        return value
    if not key and (wrapper := next(iter(value))) in _KINDS:
        return as_v03(value[wrapper], wrapper)
    spelt = {name: as_v03(item, name) for name, item in value.items()}
    if key == "statusUpdate":
        spelt["final"] = spelt["status"]["state"] not in ("submitted", "working")
    kind = _KINDS.get(key) or {"history": "message", "parts": next(iter(value), "")}.get(key)
    return spelt | ({"kind": kind} if kind else {})


def as_v03_rest(value: Any) -> Any:
    """The 0.3 HTTP+JSON spelling of a 1.0 reply."""
    if isinstance(value, list):
        return [as_v03_rest(item) for item in value]
    if not isinstance(value, dict):
        return "TASK_STATE_CANCELLED" if value == "TASK_STATE_CANCELED" else value
    return {
        "content" if key == "parts" and "role" in value else key: as_v03_rest(item)
        for key, item in value.items()
    }


def tool_result(text: str, is_error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def rpc_result(result: Any, **changes: Any) -> Callable[[httpx.Request], httpx.Response]:
    """For a route: this result, under the request's id."""
    return lambda request: httpx.Response(
        200, json={"jsonrpc": "2.0", "id": json.loads(request.content)["id"], "result": result} | changes
    )


def rpc_error(code: int, text: str = "refused", status: int = 200) -> httpx.Response:
    return httpx.Response(
        status, json={"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": text}}
    )


def rest(status: int, body: Any) -> httpx.Response:
    return httpx.Response(status, json=body, headers={"content-type": "application/a2a+json"})


def rest_error(status: int, reason: str, text: str = "refused") -> httpx.Response:
    return rest(status, {"error": {"code": status, "message": text, "details": [{"reason": reason}]}})


def sse(events: Iterable[Any], ending: Exception | None = None, *, over: float = 0.0) -> httpx.Response:
    """The first event comes at once, and the rest `over` that many seconds. A number among them is a pause."""

    async def body() -> AsyncIterator[bytes]:
        listed = list(events)
        for n, event in enumerate(listed):
            await asyncio.sleep(event if isinstance(event, float) else over / (len(listed) - 1) if n else 0)
            if not isinstance(event, float):
                yield f"data: {json.dumps(event)}\r\n\r\n".encode()
        if ending:
            raise ending

    return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=body())


def html(_: object = None) -> httpx.Response:
    return httpx.Response(200, html="<h1>Welcome</h1>")


async def hang(_: object) -> None:
    await asyncio.sleep(3600)


def drip(_: object) -> httpx.Response:
    return httpx.Response(200, content=_endless(lambda: b" ", pause=0.5))


def flood(_: object) -> httpx.Response:
    return httpx.Response(200, content=_endless(lambda: b"x" * 65536))


def bomb(_: object) -> httpx.Response:
    packer = zlib.compressobj(wbits=31)
    body = _endless(lambda: packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_SYNC_FLUSH))
    return httpx.Response(200, headers={"content-encoding": "gzip"}, content=body)


async def _endless(piece: Callable[[], bytes], pause: float = 0.0) -> AsyncIterator[bytes]:
    while True:
        yield piece()
        await asyncio.sleep(pause)


def reset(_: object) -> NoReturn:
    raise httpx.ReadError("connection reset")


def tls_error(code: int = 0) -> Callable[[object], NoReturn]:
    """With one of OpenSSL's X509_V_ERR_* numbers, a certificate that does not verify."""

    def fail(_: object) -> NoReturn:
        error: Any = ssl.SSLCertVerificationError() if code else ssl.SSLError()
        error.verify_code, error.verify_message, error.reason = code, f"X.509 error {code}", "ALERT"
        raise error

    return fail


FAULTS: dict[str, Callable[[object], Any]] = {  # by the reason that each gives
    "timed_out": hang,
    "reply_too_large": flood,
    "connection_failed": reset,
    "certificate_expired": tls_error(10),
    "certificate_mismatch": tls_error(62),
    "certificate_untrusted": tls_error(20),
    "tls_failed": tls_error(),
}
