"""Rules that span more than one entry of a registry."""

import re
import ssl
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import msgspec

from fleetvet.common.addresses import canonical, is_loopback
from fleetvet.common.tls import context
from fleetvet.registry.base import Section
from fleetvet.registry.document import Where
from fleetvet.registry.model import Agent, Endpoint, Registry, Service

Problems = Iterator[tuple[Where, str]]


def problems(registry: Registry) -> Problems:
    if not registry.endpoints:
        yield ("agents",), "the fleet is empty: declare at least one agent or service"
    endpoints: list[tuple[Where, Endpoint]] = [
        ((group, n), endpoint)
        for group in ("agents", "services")
        for n, endpoint in enumerate(getattr(registry, group))
    ]
    yield from _repeats("id", (((*where, "id"), e.id.lower(), e.id) for where, e in endpoints))
    yield from _repeats("address", ((where, _address(e), e.id) for where, e in endpoints))
    pinned = ((where, e) for where, e in endpoints if isinstance(e, Agent))
    yield from _repeats("card name", ((w, e.card_name.casefold(), e.id) for w, e in pinned if e.card_name))
    yield from _repeats("waiver", ((("waivers", n), w.case, w.case) for n, w in enumerate(registry.waivers)))
    yield from _sections(registry, ())
    for where, endpoint in endpoints:
        yield from ((where, problem) for problem in _endpoint(registry, endpoint))
    yield from _drills(registry)


def _address(endpoint: Endpoint) -> Hashable:
    """Agents may share a port if a path, a tenant or a Host header tells them apart."""
    apart = [value for name, value in endpoint.headers.items() if name.lower() == "host"]
    if isinstance(endpoint, Agent):
        card = endpoint.card_location.removesuffix("/.well-known/agent-card.json")
        return *endpoint.place[1:3], card, endpoint.tenant, *apart
    return *endpoint.place[1:], None, *apart


def _repeats(what: str, entries: Iterable[tuple[Where, Hashable, str]]) -> Problems:
    first: dict[Hashable, str] = {}
    for where, key, label in entries:
        if key in first:
            yield where, f"repeated {what}: `{label}` has the same one as the earlier `{first[key]}`"
        first[key] = label


def _sections(value: Any, where: Where) -> Problems:
    """Rules that hold wherever their key appears."""
    if isinstance(value, tuple):
        named = ((n, item) for n, item in enumerate(value) if hasattr(item, "id"))
        yield from _repeats("id", (((*where, n), item.id.lower(), item.id) for n, item in named))
        for n, item in enumerate(value):
            yield from _sections(item, (*where, n))
    elif isinstance(value, Section):
        for name, item in msgspec.structs.asdict(value).items():
            yield from _sections(item, (*where, name))
        if getattr(value, "units", None) == ():
            yield where, "give `units`, or give the agents a `unit`"
        headers = getattr(value, "headers", None) or {}
        yield from _repeats("header", (((*where, "headers", h), h.lower(), h) for h in headers))
        for name, text in headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", text):
                yield (*where, "headers", name), "a header's name and value must be printable ASCII"
            if name.lower() in ("content-length", "transfer-encoding"):
                yield (*where, "headers", name), "fleetvet sets this header itself"


def _endpoint(registry: Registry, endpoint: Endpoint) -> Iterator[str]:
    host = endpoint.place.host
    if endpoint.loopback_only and (endpoint.proxy or not is_loopback(host)):
        yield "a `loopback_only` target needs `port`, or a loopback `url`, and no `proxy`"
    if isinstance(endpoint, Service) and not registry.agents:
        yield from (
            f"`{r.id}` is `for_each_agent`, but there are no agents"
            for r in endpoint.requests
            if r.for_each_agent
        )
    if endpoint.client_key and not endpoint.client_cert:
        yield "`client_key` needs `client_cert`"
    if endpoint.ca_file or endpoint.client_cert:
        try:
            context(endpoint.ca_file, endpoint.client_cert, endpoint.client_key)
        except (OSError, ssl.SSLError) as error:
            yield f"cannot load `ca_file`, `client_cert` or `client_key` (unencrypted PEM): {error}"
    is_unplaced = registry.host and not (registry.host.ssh or registry.host.local)
    is_elsewhere = host != canonical(registry.address) and not is_loopback(host)
    if is_unplaced and is_elsewhere and is_loopback(registry.address):
        yield (
            f"`{endpoint.id}` is at {host}, but host checks would inspect this machine: "
            "set `address` or `host.ssh`, or `host.local: true` if the fleet does run here"
        )


def _drills(registry: Registry) -> Problems:
    agents = {agent.id: agent for agent in registry.agents}
    services = {service.id: service for service in registry.services}
    for n, outage in enumerate(registry.drills.outages):
        where = ("drills", "outages", n)
        if not registry.host:
            yield where, "an outage needs `host`"
        if outage.agent not in agents:
            yield (*where, "agent"), "names no agent"
        elif outage.journal and not agents[outage.agent].unit:
            yield (*where, "journal"), "the agent has no `unit` whose journal could be read"
        if outage.metric and outage.metric.service and outage.metric.service not in services:
            yield (*where, "metric", "service"), "names no service"
    databases = {database.id for database in registry.host.databases} if registry.host else set()
    for n, sequence in enumerate(registry.drills.sequences):
        where = ("drills", "sequences", n)
        if sequence.service not in services:
            yield (*where, "service"), "names no service"
        elif any(step.call for step in sequence.steps) and not services[sequence.service].mcp:
            yield (*where, "service"), "a `call` step needs a service with `mcp`"
        if sequence.database and sequence.database not in databases:
            yield (*where, "database"), "names no entry of `host.databases`"
