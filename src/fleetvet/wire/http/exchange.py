"""The record of one request and its reply, and the reading of untrusted JSON."""

import asyncio
import functools
import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from fleetvet.common.text import span

_RATE_LIMIT = re.compile(
    r"""
      rate.?(?:limit|exceeded) | too.?many.?(?:requests|calls) | throttl | slow.?down | retry.?after
    | resource.?exhausted | (?:request|call|usage)s?.?limit
    | quota.{0,20}(?:exceeded|exhausted|reached) | exceeded.{0,20}quota
    | (?:requests|calls)\ ?(?:per|an?|/)\ ?(?:\d+\ )?(?:sec|min|hour|day)
    | "(?:code|status)":\ ?(?:429|-32029|-32429)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)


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
    arrivals: list[float] = field(default_factory=list)  # of the events, in seconds from the start
    surplus: list[Any] = field(default_factory=list)  # the events after what should have been its last
    stayed_open: bool = False  # after the event that should have been its last
    is_utf8: bool = True
    fault: Fault | None = None
    detail: str = ""
    at: float = field(default_factory=time.time)
    started: float = field(default_factory=lambda: now())
    elapsed: float = 0.0
    was_reused: bool = False  # its connection had carried an earlier request

    @property
    def ok(self) -> bool:
        return not self.fault and 200 <= self.status < 300

    @property
    def media(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def is_lost(self) -> bool:
        """Whether a reused connection ended before any reply, as when a server closes it for being idle."""
        return self.was_reused and (self.status == 408 or (self.fault is Fault.CUT and not self.status))

    @functools.cached_property
    def is_rate_limit(self) -> bool:
        """By its status, or by the words of its error, which JSON-RPC sends under HTTP 200."""
        if self.status == 429 or (400 <= self.status < 500 and "retry-after" in self.headers):
            return True
        if self.status >= 400:  # a web page may hold any word, so only a short one counts
            return len(self.text) < 2000 and bool(_RATE_LIMIT.search(self.text))
        error = '"error"' in self.text and dig(self.first_json, "error")
        return bool(error and _RATE_LIMIT.search(self.text[:2000]))

    @functools.cached_property
    def json(self) -> Any:
        return parse_json(self.text)

    @property
    def first_json(self) -> Any:
        """The body, or the first event of a stream."""
        return self.events[0] if self.events else self.json

    @property
    def improper(self) -> str:
        """Why the body is not JSON by the standard, though Python reads it."""
        return "" if self.is_utf8 else "is not UTF-8"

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
