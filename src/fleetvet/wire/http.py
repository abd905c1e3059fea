"""HTTP exchanges that are capped in time and bytes, and that record a failure instead of raising it."""

import asyncio
import errno
import functools
import json
import ssl
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from fleetvet import __version__
from fleetvet.common.errors import NotObserved
from fleetvet.common.text import span

MAX_BODY = 2 * 1024 * 1024
QUICK = 10.0  # seconds allowed for a call that involves no model, unless the target's timeout is less
OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_KEPT_OF_A_FLOOD = 64 * 1024
_X509_EXPIRED, _X509_MISMATCH = (9, 10), (62, 64)  # OpenSSL's X509_V_ERR_* numbers


class Fault(Enum):
    TIMEOUT = auto()
    CONNECT = auto()
    PROXY = auto()
    CUT = auto()
    TOO_LARGE = auto()
    CERTIFICATE_EXPIRED = auto()
    CERTIFICATE_MISMATCH = auto()
    CERTIFICATE_UNTRUSTED = auto()
    TLS = auto()


@dataclass
class Exchange:
    request: str
    sent: str = ""
    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    text: str = ""
    events: list[Any] = field(default_factory=list)  # each server-sent event's JSON; None if it is not JSON
    fault: Fault | None = None
    detail: str = ""
    at: float = field(default_factory=time.time)
    started: float = field(default_factory=lambda: now())
    elapsed: float = 0.0

    @property
    def ok(self) -> bool:
        return not self.fault and 200 <= self.status < 300

    @property
    def media(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @functools.cached_property
    def json(self) -> Any:
        return parse_json(self.text)

    @property
    def outcome(self) -> str:
        return self.detail if self.fault else f"HTTP {self.status}"

    def lines(self) -> list[str]:
        moved = f" to {self.headers['location']}" if "location" in self.headers else ""
        lines = [f"> {self.request} {self.sent}".rstrip()]
        if self.status:
            lines.append(f"< {self.status}{moved} {self.media} ({span(self.elapsed)}) {self.text}".rstrip())
        return [*lines, f"! {self.detail}"] if self.fault else lines


def now() -> float:
    return asyncio.get_running_loop().time()


def parse_json(text: str) -> Any:
    """None unless `text` is JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def dig(value: Any, *keys: str) -> Any:
    """The value under `keys` in untrusted JSON, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


Until = Callable[[Any], bool]


class Connection:
    """One kept-alive connection to one origin.

    It uses httpx's transport without its client, so there are no redirects, cookies or proxies from the
    environment. A path, wherever it came from, cannot change the origin.
    """

    def __init__(self, transport: httpx.AsyncBaseTransport, url: str, headers: Mapping[str, str]) -> None:
        self._transport = transport
        self._origin = url
        self._headers = httpx.Headers({"User-Agent": f"fleetvet/{__version__}", "Accept": "application/json"})
        self._headers.update({"Accept-Encoding": "identity", **headers})

    async def __aenter__(self) -> "Connection":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.aclose()

    async def send(
        self,
        method: str,
        path: str,
        *,
        limit: float,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        until: Until = lambda event: False,
    ) -> Exchange:
        """A `body` of text is sent as it is, any other as JSON. A stream is read `until` an event ends it."""
        target = "/" + quote(path.removeprefix("/"), safe="/:@!$&'()*+,;=%?~", errors="replace")
        if query:
            target += ("&" if "?" in target else "?") + urlencode(query)
        sent = "" if body is None else body if isinstance(body, str) else json.dumps(body)
        merged = self._headers.copy()
        if body is not None and not isinstance(body, str):
            merged["Content-Type"] = "application/json"
        merged.update(headers)
        url = _resolve(self._origin, target)
        request = httpx.Request(method, url, headers=merged, content=sent.encode() or None)
        exchange, received = Exchange(f"{method} {url}", sent), bytearray()
        try:
            async with asyncio.timeout(limit):  # httpx's own timeout is per read, which a drip defeats
                await self._receive(request, exchange, received, until)
        except TimeoutError:
            exchange.fault, exchange.detail = Fault.TIMEOUT, f"no complete reply within {span(limit)}"
        except (httpx.TransportError, OSError, zlib.error) as error:
            exchange.fault, exchange.detail = _diagnose(error)
        exchange.elapsed = now() - exchange.started
        exchange.text = received.decode("utf-8-sig", "replace")
        return exchange

    async def _receive(
        self, request: httpx.Request, exchange: Exchange, body: bytearray, until: Until
    ) -> None:
        response = await self._transport.handle_async_request(request)
        try:
            exchange.status, exchange.headers = response.status_code, response.headers
            is_compressed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if is_compressed else None
            stream = _EventStream() if exchange.media == "text/event-stream" else None
            size = 0
            assert isinstance(response.stream, httpx.AsyncByteStream)
            async for raw in response.stream:
                chunk = inflater.decompress(raw, MAX_BODY + 1) if inflater else raw
                body += chunk
                size += max(len(raw), len(chunk))
                if size > MAX_BODY:
                    del body[_KEPT_OF_A_FLOOD:]
                    exchange.fault, exchange.detail = Fault.TOO_LARGE, f"a reply of over {MAX_BODY} bytes"
                    return
                for event in stream.feed(chunk) if stream else ():
                    exchange.events.append(event)
                    if until(event):
                        return
        finally:
            await response.aclose()


@functools.lru_cache(1024)
def _resolve(origin: str, target: str) -> httpx.URL:
    return httpx.URL(origin).copy_with(raw_path=target.encode())


class _EventStream:
    """Server-sent events, from chunks that may end anywhere."""

    def __init__(self) -> None:
        self._partial = bytearray()
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[Any]:
        self._partial += chunk
        if b"\n" not in chunk:
            return
        *lines, self._partial = self._partial.split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(bytes(line[5:]))
            elif not line.strip():
                data, self._data = b"\n".join(self._data), []
                if data.strip():
                    yield parse_json(data.decode("utf-8", "replace"))


def _diagnose(error: BaseException) -> tuple[Fault, str]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    for cause in chain:
        if isinstance(cause, ssl.SSLCertVerificationError):
            if cause.verify_code in _X509_EXPIRED:
                return Fault.CERTIFICATE_EXPIRED, cause.verify_message
            if cause.verify_code in _X509_MISMATCH:
                return Fault.CERTIFICATE_MISMATCH, cause.verify_message
            return Fault.CERTIFICATE_UNTRUSTED, cause.verify_message
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLWantReadError | ssl.SSLEOFError):
            return Fault.TLS, f"TLS failed: {cause.reason}"
        if isinstance(cause, OSError) and cause.errno in OUT_OF_RESOURCES:
            raise NotObserved(f"this machine could not open a connection: {cause.strerror}")
    detail = next((str(cause) for cause in chain if str(cause)), type(error).__name__)
    if isinstance(error, httpx.ProxyError):
        return Fault.PROXY, f"the proxy answered {detail}"
    if isinstance(error, httpx.ConnectError):
        return Fault.CONNECT, f"cannot connect: {detail}"
    return Fault.CUT, f"the exchange broke off: {detail}"
