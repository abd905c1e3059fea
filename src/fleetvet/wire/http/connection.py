"""HTTP exchanges that are capped in time and bytes, and that record a failure instead of raising it."""

import asyncio
import email.utils
import functools
import inspect
import json
import ssl
import time
import zlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from fleetvet import __version__
from fleetvet.common.errors import causes, raise_if_exhausted
from fleetvet.common.text import span
from fleetvet.wire.http.events import EventStream
from fleetvet.wire.http.exchange import Exchange, Fault, now, parse_json

MAX_BODY = 2 * 1024 * 1024
QUICK = 10.0  # seconds allowed for a call that involves no model, unless the target's timeout is less
BUSY = (429, 503)
_KEPT_OF_A_FLOOD = 64 * 1024
_FIRST_PAUSE = 0.25
_USUAL_HEADERS = {
    "User-Agent": f"fleetvet/{__version__}",
    "Accept": "application/json",
    "Accept-Encoding": "identity",
}
_X509_EXPIRED, _X509_MISMATCH = (9, 10), (62, 64)  # OpenSSL's X509_V_ERR_* numbers

Until = Callable[[Any], bool | Awaitable[bool]]
Authorize = Callable[[], Awaitable[Mapping[str, str]]]


class Connection:
    """One kept-alive connection to one origin.

    It uses httpx's transport without its client, so there are no redirects, cookies or proxies from the
    environment. A path, wherever it came from, cannot change the origin.
    """

    def __init__(
        self,
        transport: httpx.AsyncBaseTransport,
        url: str,
        headers: Mapping[str, str],
        authorize: Authorize | None = None,
    ) -> None:
        self._transport, self._origin, self._authorize = transport, url, authorize
        self._headers = (_USUAL_HEADERS, headers)
        self.max_body = MAX_BODY
        self._socket: object = None  # that carried the last reply
        self._is_used = False
        self._stays_open = False  # whether two replies in a row came on one socket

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
        linger: float = 0.0,
        repeatable: bool = False,
        busy: tuple[int, ...] = BUSY,
    ) -> Exchange:
        """A `body` of text is sent as it is, any other as JSON.

        A stream is read `until` an event ends it, and may then `linger` for some seconds before it closes.
        Only a `repeatable` request is sent again, within `limit`: when the server is `busy` (429 stands for
        any rate limit), or when it had closed the kept-alive connection.
        Any other goes on a connection that is new, or known to stay open.
        """
        sent, own = "", {}
        if isinstance(body, str):
            sent = body
        elif body is not None:
            sent, own = json.dumps(body), {"Content-Type": "application/json"}
        added = [own, headers or {}, await self._authorize() if self._authorize else {}]
        request = self._request(method, path, query, sent, added)
        if self._is_used and not (repeatable or self._stays_open):
            await self._transport.aclose()
            self._is_used = False
        deadline, tries = now() + limit, 0
        while True:
            was_used, self._is_used = self._is_used, True
            exchange = await self._attempt(request, sent, deadline, limit, until, linger)
            exchange.was_reused = was_used
            if repeatable and exchange.is_lost:
                await self._transport.aclose()
                self._is_used = False
                continue
            is_busy = exchange.status in busy or (
                429 in busy and exchange.status < 500 and exchange.is_rate_limit
            )
            pause = pause_for(exchange, tries) if repeatable and is_busy else None
            if pause is None or now() + pause + _FIRST_PAUSE > deadline:
                return exchange
            tries += 1
            await asyncio.sleep(pause)

    def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        sent: str,
        added: list[Mapping[str, str]],
    ) -> httpx.Request:
        target = "/" + quote(path.removeprefix("/"), safe="/:@!$&'()*+,;=%?~", errors="replace")
        if query:
            target += ("&" if "?" in target else "?") + urlencode(query)
        merged: dict[str, tuple[str, str]] = {}  # a later header replaces an earlier one, in whatever case
        for headers in (*self._headers, *added):
            merged |= {name.lower(): (name, value) for name, value in headers.items()}
        if not sent:
            return _without_body(method, self._origin, target, tuple(merged.values()))
        url = _resolve(self._origin, target)
        return httpx.Request(method, url, headers=list(merged.values()), content=sent.encode())

    async def _attempt(
        self, request: httpx.Request, sent: str, deadline: float, limit: float, until: Until, linger: float
    ) -> Exchange:
        exchange, received = Exchange(f"{request.method} {request.url}", sent), bytearray()
        try:
            async with asyncio.timeout_at(deadline) as timer:  # httpx's own is per read, which a drip defeats
                await self._receive(request, exchange, received, until, timer, linger)
        except TimeoutError:
            if not exchange.stayed_open:
                exchange.fault, exchange.detail = Fault.TIMEOUT, f"no complete reply within {span(limit)}"
        except (httpx.TransportError, OSError, zlib.error) as error:
            if not exchange.stayed_open:
                exchange.fault, exchange.detail = _diagnose(error)
            exchange.stayed_open = False
        exchange.elapsed = exchange.elapsed or now() - exchange.started
        exchange.text = received.decode("utf-8-sig", "replace")
        exchange.is_utf8 = exchange.text.count("\ufffd") == received.count("\ufffd".encode())
        return exchange

    async def _receive(
        self,
        request: httpx.Request,
        exchange: Exchange,
        body: bytearray,
        until: Until,
        timer: asyncio.Timeout,
        linger: float,
    ) -> None:
        response = await self._transport.handle_async_request(request)
        try:
            socket = response.extensions.get("network_stream")
            self._stays_open = socket is not None and socket is self._socket
            self._socket = socket
            exchange.status, exchange.headers = response.status_code, dict(response.headers.items())
            is_compressed = exchange.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if is_compressed else None
            stream = EventStream() if exchange.media == "text/event-stream" else None
            size = 0
            assert isinstance(response.stream, httpx.AsyncByteStream)
            async for raw in response.stream:
                chunk = inflater.decompress(raw, self.max_body + 1) if inflater else raw
                body += chunk
                size += max(len(raw), len(chunk))
                if size > self.max_body:
                    del body[_KEPT_OF_A_FLOOD:]
                    exchange.fault = Fault.TOO_LARGE
                    exchange.detail = f"a reply of over {self.max_body} bytes"
                    return
                for data in stream.feed(chunk) if stream else ():
                    if await note_event(exchange, parse_json(data), until, timer, linger) and not linger:
                        return
            exchange.stayed_open = False
        finally:
            await response.aclose()


async def note_event(
    exchange: Exchange, event: Any, until: Until, timer: asyncio.Timeout, linger: float
) -> bool:
    """Records an event, and tells whether it is the last. The stream then has `linger` seconds left."""
    if exchange.stayed_open:
        exchange.surplus.append(event)
        return False
    exchange.events.append(event)
    exchange.arrivals.append(now() - exchange.started)
    told = until(event)
    is_last = bool(await told if inspect.isawaitable(told) else told)
    if is_last:
        exchange.elapsed = exchange.arrivals[-1]
    if is_last and linger:
        exchange.stayed_open = True  # until the stream is seen to end
        timer.reschedule(now() + linger)
    return is_last


def pause_for(exchange: Exchange, tries: int) -> float | None:
    """How long to wait for a busy server. A 503 that names no time is most likely a proxy with nothing behind it."""
    asked, least = exchange.headers.get("retry-after", "").strip(), _FIRST_PAUSE * 2 ** min(tries, 3)
    with suppress(ValueError, OverflowError):
        if asked[:1].isdigit():
            seconds = float(asked)
        else:
            seconds = email.utils.parsedate_to_datetime(asked).timestamp() - time.time()
        return max(seconds, float(least))
    return least if exchange.is_rate_limit or tries < 2 else None


@functools.lru_cache(256)  # a turn's samples repeat one request on several connections
def _without_body(
    method: str, origin: str, target: str, headers: tuple[tuple[str, str], ...]
) -> httpx.Request:
    return httpx.Request(method, _resolve(origin, target), headers=headers)


@functools.lru_cache(1024)
def _resolve(origin: str, target: str) -> httpx.URL:
    return httpx.URL(origin).copy_with(raw_path=target.encode())


def _diagnose(error: BaseException) -> tuple[Fault, str]:
    raise_if_exhausted(error)
    chain = causes(error)
    for cause in chain:
        if isinstance(cause, ssl.SSLCertVerificationError):
            if cause.verify_code in _X509_EXPIRED:
                return Fault.CERTIFICATE_EXPIRED, cause.verify_message
            if cause.verify_code in _X509_MISMATCH:
                return Fault.CERTIFICATE_MISMATCH, cause.verify_message
            return Fault.CERTIFICATE_UNTRUSTED, cause.verify_message
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLWantReadError | ssl.SSLEOFError):
            return Fault.TLS, f"TLS failed: {cause.reason}"
    detail = next((str(cause) for cause in chain if str(cause)), type(error).__name__)
    if isinstance(error, httpx.ProxyError):
        return Fault.PROXY, f"the proxy answered {detail}"
    if isinstance(error, httpx.ConnectError):
        return Fault.CONNECT, f"cannot connect: {detail}"
    return Fault.CUT, f"the exchange broke off: {detail}"
