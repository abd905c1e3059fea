"""Reading an agent card of A2A 1.0, 0.3 or 0.2."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from fleetvet.common.addresses import Place, is_under
from fleetvet.common.text import quote
from fleetvet.registry import Agent
from fleetvet.wire.a2a import shapes
from fleetvet.wire.a2a.operations import OPERATIONS
from fleetvet.wire.http.exchange import dig, objects

JSONRPC, REST, GRPC = "JSONRPC", "HTTP+JSON", "GRPC"
MAX_INTERFACES = 32
MAX_TRIED = 6  # interfaces that are sent a message: each binding in two versions
_VERSION = re.compile(r"\d{1,4}\.\d{1,4}(\.\d{1,4})?", re.ASCII)
_SPELLINGS = {
    "JSONRPC": JSONRPC,
    "JSONRPC20": JSONRPC,
    "HTTPJSON": REST,
    "REST": REST,
    "HTTP": REST,
    "GRPC": GRPC,
}
_LEFT_OUT = re.compile(r"`(skills|skills\[\d+\]\.tags|default\w+Modes)` is missing")


@dataclass(frozen=True)
class Interface:
    url: str
    binding: str
    version: str
    tenant: str = ""
    extensions: tuple[str, ...] = ()  # that the card marks as required
    is_guessed: bool = False  # the card gives no version, so clients take it for the current one

    @property
    def is_tagged(self) -> bool:
        """Whether its objects say what they are in `kind`. The others wrap them in a key, as protobuf does."""
        return self.is_v03 and self.binding == JSONRPC

    @property
    def is_v03(self) -> bool:
        """0.2 has the same methods as 0.3."""
        return self.version.startswith("0.")

    def method(self, operation: str) -> str:
        """The operation's name in this interface's version."""
        return OPERATIONS[operation].old_method if self.is_v03 else OPERATIONS[operation].method

    @property
    def path(self) -> str:
        """All that is taken from the URL when dialling."""
        if self.binding == GRPC:
            return ""
        parts = urlsplit(self.url)
        return (parts.path or "/") + (f"?{parts.query}" if parts.query else "")

    def dialled_path(self, agent: Agent) -> str | None:
        """Its path at the agent's `url`. None if that would lead outside `url`, where no credentials may go.

        `public_url` is another name of `url`, so a path under the one is dialled under the other.
        """
        if self.binding == GRPC:
            return ""
        own, public = agent.place, Place.of(agent.public_url or agent.url)
        advertised, (path, mark, query) = Place.of(self.url), self.path.partition("?")
        if is_under(public.path, path) and (public.contains(advertised) or not own.contains(advertised)):
            path = own.path + path.removeprefix(public.path)
        return (path or "/") + mark + query if is_under(own.path, path) else None

    def __str__(self) -> str:
        return f"{self.binding} {self.version} at {self.url}"


@dataclass(frozen=True)
class Card:
    name: str
    version: str
    interfaces: tuple[Interface, ...]
    streams: bool
    problems: tuple[str, ...]  # why it is not valid for its protocol version
    pushes: bool = False
    has_extended: bool = False
    credentials: tuple[str, ...] = ()  # the headers that carry them, if it lets nobody in without

    def reachable(self, agent: Agent) -> list[Interface]:
        """The interfaces that can be dialled, best first: 1.0 before 0.3, then HTTP, then the card's order."""
        bindings = (JSONRPC, REST, GRPC) if agent.grpc_url else (JSONRPC, REST)
        known = [interface for interface in self.interfaces if interface.binding in bindings]

        def rank(interface: Interface) -> tuple[bool, ...]:
            is_other_binding = interface.binding != (agent.binding or "").upper()
            is_other_tenant = bool(agent.tenant) and interface.tenant != agent.tenant
            return is_other_binding, interface.is_v03, interface.binding == GRPC, is_other_tenant

        return sorted(
            (interface for interface in known if interface.dialled_path(agent) is not None), key=rank
        )

    def chosen(self, agent: Agent) -> Interface | None:
        """The interface that turns are sent to."""
        best = next(iter(self.reachable(agent)), None)
        return best if best and best.binding == (agent.binding or best.binding).upper() else None


def read(data: dict[str, Any]) -> Card:
    is_old = not data.get("supportedInterfaces")
    flaw = shapes.flaw("card", data, is_old=is_old, is_protobuf=not is_old)
    problems = [str(flaw)] if flaw else []
    if problems and _LEFT_OUT.fullmatch(problems[0]):
        problems[0] += " or empty (the SDKs leave an empty list out): give it an entry"
    if isinstance(data.get("name"), str) and not data["name"].strip():
        problems.append("`name` is blank")
    interfaces = _interfaces(data, problems)
    # A hybrid card lists its 0.3 interfaces twice, as 0.3 and as 0.3.0.
    unique: dict[tuple[str, ...], Interface] = {}
    for interface in interfaces:
        major_and_minor = interface.version.split(".")[:2]
        unique.setdefault((interface.url, interface.binding, *major_and_minor, interface.tenant), interface)
    if len(unique) > MAX_INTERFACES:
        problems.append(f"it lists {len(unique)} interfaces; fleetvet's limit is {MAX_INTERFACES}")
    kept = tuple(unique.values())[:MAX_INTERFACES]
    offers = {
        key: dig(data, "capabilities", key) is True
        for key in ("streaming", "pushNotifications", "extendedAgentCard")
    }
    return Card(
        _text(data.get("name")),
        _text(data.get("version")),
        kept,
        offers["streaming"],
        tuple(problems),
        pushes=offers["pushNotifications"],
        has_extended=offers["extendedAgentCard"] or data.get("supportsAuthenticatedExtendedCard") is True,
        credentials=_credentials(data),
    )


def _required_extensions(data: dict[str, Any]) -> tuple[str, ...]:
    """Only those whose URI can stand in a header's list: printable ASCII, with no comma."""
    extensions = objects(dig(data, "capabilities", "extensions"))
    uris = [_text(extension.get("uri")) for extension in extensions if extension.get("required") is True]
    return tuple(uri for uri in uris if re.fullmatch(r"[!-+\--~]{1,500}", uri))[:MAX_INTERFACES]


def _interfaces(data: dict[str, Any], problems: list[str]) -> list[Interface]:
    extensions = _required_extensions(data)
    advertised, interfaces = list(_advertised(data, problems)), []
    client = shapes.PYTHON if data.get("supportedInterfaces") else shapes.PYTHON_03
    has_standard = any(binding in (JSONRPC, REST, GRPC) for _, _, binding, _, _ in advertised)
    for where, url, binding, version, tenant in advertised:
        name = _text(binding).upper()
        # Beside a standard name, another is a custom binding. Alone, it is a slip that leaves clients with none.
        meant = name if has_standard else _SPELLINGS.get(re.sub(r"[\W_]", "", name), name)
        if not has_standard and meant in (JSONRPC, REST, GRPC):
            problems.append(
                f"{where} names the binding {quote(binding)}, which breaks {client}: write {quote(meant)}"
            )
        if not version:
            problems.append(f"{where} has no `protocolVersion`, such as 1.0")
        if not name:
            problems.append(f"{where} names no protocol binding")
        elif version and not _VERSION.fullmatch(_text(version)):
            problems.append(f"{where} has no protocol version such as 1.0, but {quote(version)}")
        elif not isinstance(url, str) or not _is_url(url, meant):
            problems.append(f"{where} has no absolute URL, but {quote(url)}")
        else:
            interfaces.append(Interface(url, meant, version or "1.0", _text(tenant), extensions, not version))
    return interfaces


def _credentials(data: dict[str, Any]) -> tuple[str, ...]:
    """The alternatives of `security` each name schemes. An empty one lets anyone in."""
    alternatives = [dig(entry, "schemes") for entry in objects(data.get("securityRequirements"))]
    alternatives = alternatives or objects(data.get("security"))
    if not all(names and isinstance(names, dict) for names in alternatives):
        return ()
    headers = []
    for scheme in (dig(data, "securitySchemes", name) for names in alternatives for name in names):
        key = dig(scheme, "apiKeySecurityScheme") or dig(scheme, "scheme", "value") or scheme
        is_cookie = "cookie" in (dig(key, "in"), dig(key, "location"))
        headers.append("cookie" if is_cookie else _text(dig(key, "name")).lower() or "authorization")
    return tuple(dict.fromkeys(headers))


def _advertised(data: dict[str, Any], problems: list[str]) -> Iterator[tuple[str, Any, Any, Any, Any]]:
    """Each interface's place in the card, URL, binding, version and tenant."""
    declared = data.get("protocolVersion")
    old = declared if _text(declared).startswith("0.") else None
    listed = [
        (e.get("url"), e.get("protocolBinding"), e.get("protocolVersion"), e.get("tenant"))
        for e in objects(data.get("supportedInterfaces"))
    ]
    yield from ((f"supportedInterfaces[{n}]", *entry) for n, entry in enumerate(listed))
    if "url" not in data:
        if not listed:
            problems.append("it has neither `supportedInterfaces` (1.0) nor `url` (0.3)")
    elif listed and not (old and listed[0][2]):
        # Unless the card is a hybrid of both versions, `url` is kept for old clients and promises no other version.
        if all(data["url"] != entry[0] for entry in listed):
            yield "`url`", data["url"], *listed[0][1:]
    elif declared and not old:
        problems.append(f"it claims protocol {quote(declared)}, but has no `supportedInterfaces`")
    else:
        version = old or "0.2"  # the field first appeared within 0.2
        yield "`url`", data["url"], data.get("preferredTransport") or JSONRPC, version, None
        for n, entry in enumerate(objects(data.get("additionalInterfaces"))):
            yield f"additionalInterfaces[{n}]", entry.get("url"), entry.get("transport"), version, None


def _is_url(url: str, binding: str) -> bool:
    try:
        parts = urlsplit(url if "://" in url or binding != GRPC else f"//{url}")
        is_http = parts.scheme in ("http", "https") or binding not in (JSONRPC, REST)
        return bool(parts.hostname) and parts.port != 0 and is_http and len(url) <= 2048
    except ValueError:
        return False


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
