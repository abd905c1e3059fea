"""Looking at a running fleet for `fleetvet init` and `audit`. It reads cards and the host, and sends no message."""

import asyncio
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit

from fleetvet.common.addresses import canonical, is_loopback, netloc
from fleetvet.common.errors import NotObserved
from fleetvet.common.scrub import printable
from fleetvet.discover import containers, needs, places, units, workloads
from fleetvet.discover.drafts import Seen, Survey, draft, give_ids, port_of
from fleetvet.engine.catalog import catalog
from fleetvet.engine.connections import Connections, FleetSession
from fleetvet.engine.invariant import Case
from fleetvet.engine.judging import judge
from fleetvet.engine.targets import Agent, Fleet
from fleetvet.engine.verdict import STOPS
from fleetvet.host import Access
from fleetvet.host.collector.containers.container_facts import Engine
from fleetvet.host.collector.facts import Claim, Overview
from fleetvet.host.collector.kubernetes.cluster_facts import Namespace
from fleetvet.host.collector.references import Reference
from fleetvet.host.runtimes.kubernetes_routes import Cluster
from fleetvet.registry import Registry, RegistryError
from fleetvet.wire import GRPC, Refusal, ports
from fleetvet.wire.http.exchange import dig, objects

T = TypeVar("T")
_MAX_EXAMPLE = 300  # characters
_SECONDS = 55.0  # for the commands of one call, within the default `timeout` of a host


class Source(NamedTuple):
    """Where a fleet is looked for."""

    kind: Literal["ports", "units", "compose", "containers", "kubernetes"]
    name: str = ""  # of a Compose project or a namespace; if empty, that of this folder or of kubectl


def survey(
    urls: list[str], address: str | None, span: str | None, ssh: str | None, sources: Sequence[Source]
) -> Survey:
    """Of the `sources`, it takes the first that has an agent, or else the first that has anything."""
    if not (urls or span or sources):
        raise RegistryError(
            "give the agents' URLs, or --ports and perhaps --address, or --host, --compose or --kubernetes"
        )
    named = [Seen({"url": re.sub(r"/\.well-known/agent(-card)?\.json$", "", url)}) for url in urls]
    top: dict[str, Any] = {"watch_ports": [span] if span else []}
    top |= {"host": {"ssh": ssh} if ssh else {}} if sources else {}
    first = draft(
        {"host": {"ssh": ssh}} if ssh else {}, [each.entry for each in named] or [{"port": 1}]
    ).agents[0]
    top["address"] = address or (first.hostname if urls else _address_of(ssh) if ssh else "127.0.0.1")
    for each in named:
        if each.entry["url"].rstrip("/") == f"http://{netloc(top['address'], port_of(each))}":
            each.entry = {"port": port_of(each)}
    return asyncio.run(_survey(top, named, sources or [Source("ports")]))


def _address_of(destination: str) -> str:
    """The host behind an ssh destination, which may be an alias."""
    settings = subprocess.run(
        ["ssh", "-G", "--", destination], capture_output=True, text=True, check=False
    ).stdout
    found = re.search(r"^hostname (\S+)", settings, re.MULTILINE)
    return found[1] if found else destination.rpartition("@")[2]


async def _ask(host: Access, kind: type[T], entry: str, **arguments: Any) -> T:
    try:
        return await host.ask(kind, entry, **arguments)
    except NotObserved as error:
        raise RegistryError(f"cannot look at the host: {error}") from None


async def _survey(top: dict[str, Any], named: list[Seen], sources: Sequence[Source]) -> Survey:
    registry, surveys, tried = draft(top, [{"port": 1}]), list[Survey](), list[str]()
    async with aclosing(Connections(registry)) as network:
        for source in sources:
            look = _LOOKS[source.kind]
            try:
                surveys.append(await look(Survey(dict(top)), FleetSession(registry, network), source, named))
            except RegistryError as error:
                tried.append(str(error))
                continue
            if any(each.is_agent for each in surveys[-1].seen):
                break
            tried.append(f"no agent answers in {'this folder' if source.kind == 'compose' else 'a unit'}")
    if not surveys:
        raise RegistryError("; ".join(map(network.scrub, tried)))
    has_agent = any(each.is_agent for each in surveys[-1].seen)
    found = surveys[-1] if has_agent else surveys[0]
    found.tried = list(map(network.scrub, tried)) if len(sources) > 1 else []
    give_ids(found.seen)
    needs.link(found)
    for each in found.seen:
        each.flags = [network.scrub(flag, 300) for flag in each.flags]
    return found


async def _look_at_ports(found: Survey, session: FleetSession, source: Source, named: list[Seen]) -> Survey:
    """With `units` as the source, the ports of the user's units join those that were named."""
    overview = await _ask(session.host(), Overview, "discover.overview") if source.kind == "units" else None
    candidates = await _candidates(session, named, overview)
    await _ask_for_cards(found, session.network, candidates, len(named), overview.names if overview else [])
    if overview:
        await _add_host(found, session.host(), overview)
    if not found.seen:
        watched = session.registry.watch_ports
        where = f"on {session.registry.address} in {watched[0]}" if watched else "in any unit of this user"
        raise RegistryError(f"nothing listens {where}")
    return found


async def _look_at_containers(
    found: Survey, session: FleetSession, source: Source, named: list[Seen]
) -> Survey:
    project = source.name if source.kind == "compose" else None
    how = {"project": project, "folder": os.getcwd(), "seconds": _SECONDS}
    try:
        engine, referred = await session.host().ask(
            tuple[Engine, dict[str, list[Reference]]], "projects.overview", **how
        )
    except NotObserved as error:
        raise RegistryError(str(error)) from None
    candidates = [*named, *containers.candidates(engine, referred, found)]
    await _ask_for_cards(found, session.network, candidates, len(named), [])
    containers.settle(found, is_named=project is not None)
    if not found.seen:
        raise RegistryError(f"no agent answers in any container of {engine.program}")
    return found


async def _look_at_cluster(found: Survey, session: FleetSession, source: Source, named: list[Seen]) -> Survey:
    host, how = session.host(), {"context": None, "namespace": source.name or None, "seconds": _SECONDS}
    context, name = await _ask(host, tuple[str, str], "cluster.whereabouts", **how)
    where = f"the context {context}" if context else "this pod's own cluster"
    print(printable(f"Using {where}, and the namespace {name}."), file=sys.stderr, flush=True)
    namespace, referred = await _ask(
        host, tuple[Namespace, dict[str, list[Reference]]], "cluster.overview", **how
    )
    if namespace.unread.keys() - {"endpointslices"}:
        raise RegistryError("; ".join(namespace.unread.values()))
    chosen = {"context": context} if context else {}
    found.top["host"] = found.top["host"] | chosen | {"namespace": name}
    candidates = [*named, *workloads.candidates(Cluster(namespace), referred)]
    await _ask_for_cards(found, session.network, candidates, len(named), [])
    if not found.seen:
        raise RegistryError(f"the namespace {name} has no Deployment, StatefulSet or bare pod")
    found.top["host"]["unit_patterns"] = ["*/*"]
    return found


_LOOKS = {
    "ports": _look_at_ports,
    "units": _look_at_ports,
    "compose": _look_at_containers,
    "containers": _look_at_containers,
    "kubernetes": _look_at_cluster,
}


async def _ask_for_cards(
    found: Survey, network: Connections, candidates: list[Seen], named: int, own_names: list[str]
) -> None:
    """Fills `found.seen`. The first `named` candidates were given as agents."""
    if not candidates:
        return
    session = FleetSession(draft(found.top, [each.entry for each in candidates]), network)
    pairs = enumerate(zip(session.registry.agents, candidates, strict=True))
    identified = await asyncio.gather(*(_identify(session, *pair, n < named) for n, pair in pairs))
    found.seen = [each for group in identified for each in group]
    if agents := [each for each in found.seen if each.is_agent]:
        await _describe(found.top, network, agents, own_names)


async def _identify(session: FleetSession, endpoint: Any, seen: Seen, is_named: bool) -> list[Seen]:
    try:
        if (route := await session.route(endpoint)) and route.refusal:
            state = await session.host().runtime(endpoint.runs_as).state(endpoint.runs_as)
            if state.has_process and not route.own_port:  # a worker
                return [seen]
            raise NotObserved(f"it could not be asked for a card, so it may be an agent: {route.refusal}")
        return await places.identify(session, endpoint, seen, is_named)
    except NotObserved as error:
        return [replace(seen, is_agent=is_named, flags=[*seen.flags, str(error)])]


async def _candidates(session: FleetSession, named: list[Seen], overview: Overview | None) -> list[Seen]:
    """The named URLs, the open ports of the range, and the ports that the user's own units hold."""
    address, found = session.registry.address, dict[int, Seen]()
    for span in session.registry.watch_ports:
        dials = await ports.sweep(session, list(range(span.low, span.high + 1)))
        found |= {port: Seen({"port": port}) for port, dial in dials.items() if dial.accepted}
        for listener in overview.listeners if overview else ():
            if listener.port in span and is_loopback(listener.address):
                found.setdefault(listener.port, Seen(units.entry_of([listener], address)))
    for each in [*named, *found.values()] if overview else ():
        assert overview
        unit, problem = units.owner(overview, port_of(each))
        each.entry |= {"unit": unit} if unit else {}
        each.flags += filter(None, [problem])
    for sighting in overview.sightings if overview else ():
        for each in units.of_sighting(sighting, address):
            found.setdefault(port_of(each), each)
    taken = {port_of(each) for each in named}
    return [*named, *(found[port] for port in sorted(found) if port not in taken)]


async def _describe(
    top: dict[str, Any], network: Connections, agents: list[Seen], own_names: list[str]
) -> None:
    async with Fleet(FleetSession(draft(top, [each.entry for each in agents]), network), catalog()) as fleet:
        await asyncio.gather(
            *(describe(*pair, own_names) for pair in zip(fleet.agents.values(), agents, strict=True))
        )


async def describe(agent: Agent, seen: Seen, own_names: list[str]) -> None:
    """Fills in what the card says, and flags what looks wrong. `own_names` are other names of the agent's host."""
    named, linked = [
        await judge(Case(catalog()[name], agent.declared), agent.fleet) for name in ("card_name", "card_url")
    ]
    name, scrub = named.facts.get("card name", "").strip(), agent.session.network.scrub
    if scrub(name, 200) != name:
        seen.flags.append(f"its name is not fit to pin: {scrub(name, 200)}")
    elif named.reason in ("", "card_invalid"):
        seen.name = name
    with suppress(*STOPS):
        card, own = await agent.parsed_card(), agent.declared.place
        for each in card.interfaces:
            parts = urlsplit(each.url if "://" in each.url else f"//{each.url}")
            is_here = canonical(parts.hostname or "") in (own.host, *own_names)
            if each.binding == GRPC and parts.port and canonical(parts.hostname or "") == own.host:
                key = "grpc_address" if agent.declared.is_routed else f"grpc_port: {parts.port}"
                seen.flags.append(f"it also advertises gRPC; `{key}` has that checked")
            elif is_here and linked.reason == "wrong_host" and is_loopback(own.host):
                seen.entry["public_url"] = (
                    f"{own.scheme}://{netloc(parts.hostname or '', own.port)}{own.path}"
                )
        seen.example = scrub(_example((await agent.card()).json), _MAX_EXAMPLE)
        await _versions_and_checks(agent, seen)
    verdicts = [named] if "public_url" in seen.entry else [named, linked]
    seen.flags += [f"{v.reason}: {v.seen}" for v in verdicts if v.reason and not v.cause]
    seen.flags += [named.seen.partition(": ")[2]] if named.cause else []


def _example(card: Any) -> str:
    """The first request that a card's skills give as an example, on one line."""
    lists = (skill.get("examples") for skill in objects(dig(card, "skills")))
    texts = (each for listed in lists if isinstance(listed, list) for each in listed if isinstance(each, str))
    return next((" ".join(text.split()) for text in texts if text.strip() and len(text) <= _MAX_EXAMPLE), "")


async def _versions_and_checks(agent: Agent, seen: Seen) -> None:
    card, chosen = await agent.parsed_card(), await agent.interface()
    if any(each.is_v03 for each in card.interfaces):
        seen.entry["v03"] = "accept"
        seen.flags.append(
            f"its card offers {'only' if chosen.is_v03 else 'also'} A2A 0.3, so `v03` accepts that"
        )
    elif (
        await agent.client.get_unknown_task(replace(chosen, version="0.3"))
    ).refusal is Refusal.TASK_NOT_FOUND:
        seen.flags.append(
            "it serves A2A 0.3, which its card does not offer. Turn that off, or add `v03: accept`"
        )
    if (await agent.client.get_unknown_task(chosen)).refusal is Refusal.TASK_NOT_FOUND:
        seen.entry["extra_checks"] = ["task_readback"]
    needs = {"streaming": card.streams, "disconnect": card.streams, "push": card.pushes}
    offered = (name for name, is_met in needs.items() if is_met)
    seen.offers = ["protocol", *offered, "background", "overlap", "context_isolation"]


async def _add_host(found: Survey, host: Access, overview: Overview) -> None:
    agent_units = [each.entry["unit"] for each in found.seen if each.is_agent and "unit" in each.entry]
    names = sorted({*(each.unit for each in overview.sightings), *(f"{u}.service" for u in agent_units)})
    referred = await _ask(host, dict[str, list[Reference]], "callers.referred_to", units=names)
    members, traits = units.members(overview, set(agent_units), referred)
    rest = [each for each in overview.sightings if each not in members]
    found.left_out = [units.short(each.unit) for each in rest if not each.is_dormant]
    found.dormant = [units.short(each.unit) for each in rest if each.is_dormant]
    watched = draft(found.top, [{"port": 1}]).watch_ports
    kept = [
        s
        for s in found.seen
        if s.entry.get("unit") not in found.left_out or any(port_of(s) in span for span in watched)
    ]
    listed = {each.entry.get("unit") for each in kept}
    found.left_out = [unit for unit in found.left_out if unit not in listed]
    for member in (each for each in members if units.short(each.unit) not in listed):
        flags = [] if member.is_running else ["it is not running, so its port is not known"]
        kept.append(Seen({"unit": units.short(member.unit)}, flags=flags))
    found.seen = kept
    units.add_addresses(found, overview, referred)
    if pattern := units.pattern(agent_units, found.left_out):
        found.top["host"] = found.top["host"] | {"unit_patterns": [pattern]}
    others = [each.entry["unit"] for each in kept if "unit" in each.entry]
    found.claims = await _ask(
        host,
        list[Claim],
        "discover.claims",
        agents=[f"{unit}.service" for unit in dict.fromkeys(agent_units)],
        others=[f"{unit}.service" for unit in others],
        ports=[*filter(None, map(port_of, kept)), *(port for each in members for port in each.named_ports)],
        traits=sorted(traits),
    )


def unpinned(registry: Registry) -> dict[str, Seen]:
    """By id: the names and units that a registry leaves open, as the fleet has them now."""

    async def look() -> dict[str, Seen]:
        found = {str(endpoint.id): Seen({}) for endpoint in registry.servers}
        network = Connections(registry)
        async with aclosing(network), Fleet(FleetSession(registry, network), catalog()) as fleet:
            described = {id: Seen({}) for id in fleet.agents}
            await asyncio.gather(*(describe(fleet.agents[id], seen, []) for id, seen in described.items()))
            for id, seen in described.items():
                found[id] = Seen(
                    {}, name="" if fleet.agents[id].declared.card_name else seen.name, flags=seen.flags
                )
            for id in registry.all_hosts:
                here = [
                    each
                    for each in registry.servers
                    if registry.host_of(each) == id and "*" in (each.runs_as or "*")
                ]
                if not here:
                    continue
                overview = await _ask(fleet.host(here[0]), Overview, "discover.overview")
                for endpoint in here:
                    unit, problem = units.owner(overview, endpoint.unit_port or endpoint.port)
                    found[endpoint.id].entry |= {"unit": unit} if unit else {}
                    found[endpoint.id].flags += filter(None, [problem])
        return {
            id: replace(seen, flags=[network.scrub(flag, 300) for flag in seen.flags])
            for id, seen in found.items()
        }

    return asyncio.run(look())
