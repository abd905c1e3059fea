"""Rules that span more than one entry of a registry."""

import difflib
import os
import re
import ssl
from collections.abc import Hashable, Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

import msgspec

from fleetvet.common import jwks
from fleetvet.common.addresses import canonical, is_loopback
from fleetvet.common.tls import context
from fleetvet.registry import via
from fleetvet.registry.base import Section
from fleetvet.registry.document import Where
from fleetvet.registry.host import Code
from fleetvet.registry.model import Agent, Endpoint, Registry, Service
from fleetvet.registry.turns import MAX_FILE, Echo, Effect, Question
from fleetvet.registry.values import CONTAINER, is_unit

Problems = Iterator[tuple[Where, str]]
_NEEDS_TRACES = "needs `traces` at the top of the registry, to say where traces are read"


def problems(registry: Registry) -> Problems:
    if not registry.endpoints:
        yield ("agents",), "the fleet is empty: declare at least one agent or service"
    endpoints: list[tuple[Where, Endpoint]] = [
        ((group, n), endpoint)
        for group in ("agents", "services")
        for n, endpoint in enumerate(getattr(registry, group))
    ]
    yield from _repeats("id", (((*where, "id"), e.id.lower(), e.id) for where, e in endpoints))
    yield from _repeats("address", ((where, _address(e), e.id) for where, e in endpoints if e.port))
    pinned = ((where, e) for where, e in endpoints if isinstance(e, Agent))
    yield from _repeats("card name", ((w, e.card_name.casefold(), e.id) for w, e in pinned if e.card_name))
    yield from _repeats(
        "waiver", ((("waivers", n), (w.case, w.reason), w.case) for n, w in enumerate(registry.waivers))
    )
    yield from _sections(registry, ())
    ids = {str(endpoint.id) for endpoint in registry.endpoints}
    for where, endpoint in endpoints:
        yield from ((where, problem) for problem in _endpoint(registry, endpoint))
        yield from _needs(endpoint, ids, where)
        yield from _via(registry, endpoint, where)
        if isinstance(endpoint, Agent):
            yield from _turns(registry, endpoint, where)
    if registry.traces and registry.traces.service not in {
        each.id for each in registry.services if each.port
    }:
        yield ("traces", "service"), "names no service with a port"
    yield from _drills(registry)


def _address(endpoint: Endpoint) -> Hashable:
    """Agents may share a port if a path, a tenant or a Host header tells them apart."""
    apart = [value for name, value in endpoint.headers.items() if name.lower() == "host"]
    apart += [f"on {endpoint.host}"] if endpoint.host and endpoint.loopback_only else []
    apart += [f"{endpoint.runs_as} on {endpoint.host}"] if endpoint.is_routed else []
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
            if item and isinstance(item, tuple | Section):
                yield from _sections(item, (*where, name))
        if getattr(value, "units", None) == ():
            yield where, "give `units`, or give the agents a `unit`"
        yield from _programs(value, where)
        for key in ("headers", "second_caller"):
            yield from _headers(getattr(value, key, None) or {}, (*where, key))


def _headers(headers: dict[str, str], where: Where) -> Problems:
    yield from _repeats("header", (((*where, name), name.lower(), name) for name in headers))
    for name, text in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", text):
            yield (*where, name), "a header's name and value must be printable ASCII"
        if name.lower() in ("content-length", "transfer-encoding"):
            yield (*where, name), "fleetvet sets this header itself"


def _programs(section: Section, where: Where) -> Problems:
    names = [*getattr(section, "units", ()), *getattr(section, "unit_patterns", ())]
    names += [section.unit or ""] if isinstance(section, Effect) else [getattr(section, "stop", "")]
    for name in filter(None, names):
        if is_unit(name) and "/" in name.removeprefix("system/"):
            yield (
                where,
                f"`{name.removesuffix('.service')}` is no unit, and no target's `container` or `workload`",
            )
        elif isinstance(section, Code) and not section.module and not name.startswith(CONTAINER):
            yield where, f"missing `module` and `path`, which {name} needs"


def _is_card_address(url: str, card_path: str) -> bool:
    path = urlsplit(url).path.lower()
    is_usual = re.search(r"/\.well-known(/|$)|/(agent|card|agent[-_]?card)\.json$", path)
    return bool(is_usual) or (not card_path.startswith("/") and path.endswith(f"/{card_path.lower()}"))


def _endpoint(registry: Registry, endpoint: Endpoint) -> Iterator[str]:
    has_host = registry.host_of(endpoint) in registry.all_hosts
    if not endpoint.port:
        if not has_host or "*" in str(endpoint.unit):
            yield "a service with no `port` or `url` needs a `host`, and a `unit` with no `*`"
        if (
            endpoint.loopback_only
            or endpoint.unit_port
            or endpoint.oauth
            or getattr(endpoint, "mcp", None)
            or getattr(endpoint, "requests", None)
        ):
            yield "give `port` or `url`: a service with neither can only have its `unit` checked"
        return
    host = endpoint.place.host
    for key in ("url", "public_url"):
        if isinstance(endpoint, Agent) and _is_card_address(getattr(endpoint, key) or "", endpoint.card_path):
            yield f"`{key}` is the card's own address: leave out the card's path, or move it to `card_path`"
    if sum(map(bool, (endpoint.unit, endpoint.container, endpoint.workload))) > 1:
        yield "give only one of `unit`, `container` and `workload`"
    if endpoint.is_routed and (endpoint.proxy or endpoint.unit_port or getattr(endpoint, "grpc_port", None)):
        yield "its runtime says where it is dialled: for `proxy`, `unit_port` or `grpc_port`, give a `url` of your own"
    if endpoint.unit and registry.hosts and not has_host:
        yield "give `host`, to say which of `hosts` its `unit` is on"
    if endpoint.oauth and "authorization" in map(str.lower, endpoint.headers):
        yield "give `oauth` or an Authorization header, not both"
    if keys := getattr(endpoint, "card_keys", None):
        try:
            jwks.load(keys)
        except (OSError, ValueError) as error:
            yield f"cannot load `card_keys`: {error}"
    if endpoint.loopback_only and (endpoint.proxy or not (is_loopback(host) or endpoint.is_routed)):
        yield "a `loopback_only` target needs `port`, or a loopback `url`, and no `proxy`"
    if isinstance(endpoint, Service) and not registry.agents:
        yield from (
            f"`{r.id}` is `for_each_agent`, but there are no agents"
            for r in endpoint.requests
            if r.for_each_agent
        )
    if endpoint.client_key and not endpoint.client_cert:
        yield "`client_key` needs `client_cert`"
    trusted = endpoint.oauth and endpoint.oauth.ca_file
    if endpoint.ca_file or endpoint.client_cert or trusted:
        try:
            context(endpoint.ca_file, endpoint.client_cert, endpoint.client_key)
            context(trusted or endpoint.ca_file, None, None)
        except (OSError, ssl.SSLError) as error:
            yield f"cannot load `ca_file`, `client_cert` or `client_key` (unencrypted PEM): {error}"
    is_unplaced = registry.host and not (registry.host.ssh or registry.host.local)
    is_elsewhere = host != canonical(registry.address) and not is_loopback(host)
    is_misplaced = not endpoint.host and is_unplaced and is_elsewhere and is_loopback(registry.address)
    if (
        is_misplaced
        and not endpoint.network_name
        and (endpoint.unit or not any(is_loopback(e.place.host) for e in registry.servers))
    ):
        yield (
            f"`{endpoint.id}` is at {host}, but host checks would inspect this machine: name its machine "
            "in `hosts`, set `address` or `host.ssh`, or `host.local: true` if the fleet does run here"
        )


def _needs(endpoint: Endpoint, ids: set[str], where: Where) -> Problems:
    for n, needed in enumerate(endpoint.needs):
        if needed not in ids:
            close = difflib.get_close_matches(needed.lower(), ids, 1)
            advice = f"; did you mean `{close[0]}`?" if close else ""
            yield (*where, "needs", n), f"names no agent or service{advice}"


def _databases(registry: Registry) -> set[str]:
    return {database.id for host in registry.all_hosts.values() for database in host.databases}


def _effects(registry: Registry, agent: Agent, effects: Iterable[Effect], where: Where) -> Problems:
    for n, effect in enumerate(effects):
        at = (*where, "effects", n)
        if effect.journal and not (
            registry.host_of(agent) in registry.all_hosts and (effect.unit or agent.runs_as)
        ):
            yield at, "`journal` needs a `host`, and a `unit` of the effect or of the agent"
        if effect.service and effect.service not in {each.id for each in registry.services if each.port}:
            yield (*at, "service"), "names no service with a port"
        if effect.database and effect.database not in _databases(registry):
            yield (*at, "database"), "names no entry of `host.databases`"


def _turns(registry: Registry, agent: Agent, where: Where) -> Problems:
    yield from _effects(registry, agent, agent.effects, where)
    yield from _files(agent.echo, (*where, "echo"))
    if agent.echo.trace and not registry.traces:
        yield (*where, "echo", "trace"), _NEEDS_TRACES
    for n, ask in enumerate(agent.asks):
        yield from _question(registry, agent, ask, (*where, "asks", n))
        for step, question in enumerate(ask.then):
            yield from _question(registry, agent, question, (*where, "asks", n, "then", step))


def _question(registry: Registry, agent: Agent, question: Question, where: Where) -> Problems:
    yield from _effects(registry, agent, question.effects, where)
    if question.trace and not registry.traces:
        yield (*where, "trace"), _NEEDS_TRACES
    yield from _files(question, where)


def _files(question: Echo, where: Where) -> Problems:
    for n, part in enumerate(question.parts):
        if part.file and not (os.path.isfile(part.file) and os.access(part.file, os.R_OK)):
            yield (*where, "parts", n, "file"), f"{part.file} is no file that can be read"
        elif part.file and os.path.getsize(part.file) > MAX_FILE:
            yield (*where, "parts", n, "file"), f"{part.file} is larger than the limit of {MAX_FILE} bytes"


def _via(registry: Registry, endpoint: Endpoint, where: Where) -> Problems:
    declared = endpoint.asks if isinstance(endpoint, Agent) else getattr(endpoint, "requests", ())
    for n, what in enumerate(declared):
        at = (*where, "asks" if isinstance(endpoint, Agent) else "requests", n)
        for number, step in enumerate(via.steps(what)):
            key = (*at, "then", number - 1, "via") if number else (*at, "via")
            for name in getattr(step, "via", ()):
                yield from ((key, problem) for problem in via.problems(registry, endpoint, what, name))


def _drills(registry: Registry) -> Problems:
    agents = {agent.id: agent for agent in registry.agents}
    services = {service.id: service for service in registry.services if service.port}
    for n, restart in enumerate(registry.drills.restarts):
        agent = agents.get(restart.agent)
        if not agent or not agent.runs_as or registry.host_of(agent) not in registry.all_hosts:
            yield ("drills", "restarts", n, "agent"), "names no agent with a `unit` on a `host`"
    for n, outage in enumerate(registry.drills.outages):
        where = ("drills", "outages", n)
        if registry.host_of(outage) not in registry.all_hosts:
            yield where, "an outage needs `host`"
        if outage.agent not in agents:
            yield (*where, "agent"), "names no agent"
        elif outage.journal and not agents[outage.agent].runs_as:
            yield (*where, "journal"), "the agent has no `unit` whose journal could be read"
        if outage.metric and outage.metric.service and outage.metric.service not in services:
            yield (*where, "metric", "service"), "names no service"
    for n, sequence in enumerate(registry.drills.sequences):
        where = ("drills", "sequences", n)
        if sequence.service not in services:
            yield (*where, "service"), "names no service"
        elif any(step.call for step in sequence.steps) and not services[sequence.service].mcp:
            yield (*where, "service"), "a `call` step needs a service with `mcp`"
        if sequence.database and sequence.database not in _databases(registry):
            yield (*where, "database"), "names no entry of `host.databases`"
