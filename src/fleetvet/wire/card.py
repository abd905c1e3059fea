"""Reading an agent card of A2A 1.0, 0.3 or 0.2."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from fleetvet.common.text import quote
from fleetvet.registry import Agent
from fleetvet.wire.http import dig, objects

JSONRPC, REST, GRPC = "JSONRPC", "HTTP+JSON", "GRPC"
MAX_INTERFACES = 32
_VERSION = re.compile(r"\d{1,4}\.\d{1,4}(\.\d{1,4})?", re.ASCII)
_REQUIRED: dict[str, type] = {
    "name": str,
    "description": str,
    "version": str,
    "capabilities": dict,
    "defaultInputModes": list,
    "defaultOutputModes": list,
    "skills": list,
}
_TYPE_NAMES: dict[type, str] = {str: "text", dict: "an object", list: "a list"}


@dataclass(frozen=True)
class Interface:
    url: str
    binding: str
    version: str
    tenant: str = ""

    @property
    def is_v03(self) -> bool:
        """0.2 has the same methods as 0.3."""
        return self.version.startswith("0.")

    @property
    def path(self) -> str:
        """All that is taken from the URL when dialling."""
        if self.binding == GRPC:
            return ""
        parts = urlsplit(self.url)
        return (parts.path or "/") + (f"?{parts.query}" if parts.query else "")

    def __str__(self) -> str:
        return f"{self.binding} {self.version} at {self.url}"


@dataclass(frozen=True)
class Card:
    name: str
    version: str
    interfaces: tuple[Interface, ...]
    streams: bool
    problems: tuple[str, ...]  # why it is not valid for its protocol version

    def reachable(self, agent: Agent) -> list[Interface]:
        """The interfaces that can be dialled, best first: 1.0 before 0.3, then HTTP, then the card's order."""
        bindings = (JSONRPC, REST, GRPC) if agent.grpc_port else (JSONRPC, REST)
        known = (interface for interface in self.interfaces if interface.binding in bindings)
        wanted = (agent.binding or "").upper()
        return sorted(known, key=lambda i: (i.binding != wanted, i.is_v03, i.binding == GRPC))

    def chosen(self, agent: Agent) -> Interface | None:
        """The interface that turns are sent to."""
        best = next(iter(self.reachable(agent)), None)
        return best if best and best.binding == (agent.binding or best.binding).upper() else None


def read(data: dict[str, Any]) -> Card:
    problems = list(_missing(data, _REQUIRED, ""))
    if isinstance(data.get("name"), str) and not data["name"].strip():
        problems.append("`name` is blank")
    for n, skill in enumerate(data["skills"] if isinstance(data.get("skills"), list) else []):
        problems += _missing(skill, {"id": str, "name": str, "description": str}, f"skills[{n}].")
    interfaces = []
    for where, url, binding, version, tenant in _advertised(data, problems):
        if not isinstance(binding, str) or not binding:
            problems.append(f"{where} names no protocol binding")
        elif not isinstance(version, str) or not _VERSION.fullmatch(version):
            problems.append(f"{where} has no protocol version such as 1.0, but {quote(version)}")
        elif not isinstance(url, str) or not _is_url(url, binding.upper()):
            problems.append(f"{where} has no absolute URL, but {quote(url)}")
        else:
            interfaces.append(Interface(url, binding.upper(), version, _text(tenant)))
    # A hybrid card lists its 0.3 interfaces twice, as 0.3 and as 0.3.0.
    unique: dict[tuple[str, ...], Interface] = {}
    for i in interfaces:
        unique.setdefault((i.url, i.binding, *i.version.split(".")[:2], i.tenant), i)
    if len(unique) > MAX_INTERFACES:
        problems.append(f"it lists {len(unique)} interfaces; fleetvet's limit is {MAX_INTERFACES}")
    kept = tuple(unique.values())[:MAX_INTERFACES]
    streams = dig(data, "capabilities", "streaming") is True
    return Card(_text(data.get("name")), _text(data.get("version")), kept, streams, tuple(problems))


def _advertised(data: dict[str, Any], problems: list[str]) -> Iterator[tuple[str, Any, Any, Any, Any]]:
    """Each interface's place in the card, URL, binding, version and tenant."""
    declared = data.get("protocolVersion")
    old = declared if _text(declared).startswith("0.") else None
    listed = [
        (e.get("url"), e.get("protocolBinding"), e.get("protocolVersion") or old, e.get("tenant"))
        for e in objects(data.get("supportedInterfaces"))
    ]
    yield from ((f"supportedInterfaces[{n}]", *entry) for n, entry in enumerate(listed))
    if "url" not in data:
        if not listed:
            problems.append("it has neither `supportedInterfaces` (1.0) nor `url` (0.3)")
    elif listed and not old:  # a 1.0 card that keeps `url` for old clients promises no other version by it
        yield "`url`", data["url"], *listed[0][1:]
    elif declared and not old:
        problems.append(f"it claims protocol {quote(declared)}, but has no `supportedInterfaces`")
    else:
        version = old or "0.2"  # the field first appeared within 0.2
        yield "`url`", data["url"], data.get("preferredTransport") or JSONRPC, version, None
        for n, entry in enumerate(objects(data.get("additionalInterfaces"))):
            yield f"additionalInterfaces[{n}]", entry.get("url"), entry.get("transport"), version, None


def _missing(data: Any, required: dict[str, type], prefix: str) -> Iterator[str]:
    for key, kind in required.items():
        if dig(data, key) is None:
            yield f"`{prefix}{key}` is missing"
        elif not isinstance(data[key], kind):
            yield f"`{prefix}{key}` is not {_TYPE_NAMES[kind]}"


def _is_url(url: str, binding: str) -> bool:
    try:
        parts = urlsplit(url if "://" in url or binding != GRPC else f"//{url}")
        is_http = parts.scheme in ("http", "https") or binding not in (JSONRPC, REST)
        return bool(parts.hostname) and parts.port != 0 and is_http and len(url) <= 2048
    except ValueError:
        return False


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
