"""Where `fleetvet init` and `audit` look for a running fleet. They read cards and the host, and send no message."""

import asyncio
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any, Literal, NamedTuple

from fleetvet.common.addresses import netloc
from fleetvet.common.errors import NotObserved
from fleetvet.common.scrub import printable
from fleetvet.discover import advice, agents, containers, needs, processes, trial, units, workloads
from fleetvet.discover.drafts import Seen, Survey, ask, draft, give_ids, port_of
from fleetvet.host.collector import discover
from fleetvet.host.collector.containers import projects
from fleetvet.host.collector.kubernetes import cluster
from fleetvet.host.runtimes.kubernetes_routes import Cluster
from fleetvet.registry import RegistryError
from fleetvet.routes.connections import Connections, FleetSession

_SECONDS = 55.0  # for the commands of one call, within the default `timeout` of a host
_PLACES = {
    "ports": "the range of ports",
    "units": "the units of systemd",
    "compose": "the Compose project",
    "containers": "the containers",
    "kubernetes": "the namespace",
}


class Source(NamedTuple):
    """Where a fleet is looked for."""

    kind: Literal["ports", "units", "compose", "containers", "kubernetes"]
    name: str = ""  # of a Compose project or a namespace; if empty, that of this folder or of kubectl


def survey(
    urls: list[str], address: str | None, spans: list[str], ssh: str | None, sources: Sequence[Source]
) -> Survey:
    """Of the `sources`, it takes the first that has an agent, or else one that may have.

    If there is a choice of sources and none may have an agent, the error says what was tried.
    """
    if not (urls or spans or sources):
        raise RegistryError(
            "give the agents' URLs, or --ports and perhaps --address, or --host, --compose or --kubernetes"
        )
    named = [Seen({"url": re.sub(r"/\.well-known/agent(-card)?\.json$", "", url)}) for url in urls]
    top: dict[str, Any] = {"watch_ports": list(dict.fromkeys(spans))}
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


async def _survey(top: dict[str, Any], named: list[Seen], sources: Sequence[Source]) -> Survey:
    async with aclosing(Connections(draft(top, [{"port": 1}]))) as network:
        found = await _choose(top, network, named, sources)
        give_ids(found.seen)
        needs.link(found)
        await trial.set_aside_unsure_claims(found, network)
    for each in found.seen:
        each.flags = [network.scrub(flag, 300) for flag in each.flags]
    return found


async def _choose(
    top: dict[str, Any], network: Connections, named: list[Seen], sources: Sequence[Source]
) -> Survey:
    surveys, tried = list[Survey](), list[str]()
    for source in sources:
        own = {key: value for key, value in top.items() if key != "host" or source.kind != "ports"}
        session = FleetSession(draft(own, [{"port": 1}]), network)
        try:
            found = await _LOOKS[source.kind](Survey(own, tried=tried), session, source, named)
        except RegistryError as error:
            why = str(error)
        else:
            # Where no agent is a unit, the ports alone say as much, and ask no questions about units.
            is_plain = source.kind == "units" and not any(each.runs_as for each in found.agents)
            if len(sources) == 1 or (found.agents and not (is_plain and Source("ports") in sources)):
                if source.kind == "ports":  # the user asked for nothing else
                    tried.clear()
                return found
            surveys.append(found)
            why = "no agent answers"
        tried.append(network.scrub(f"{_PLACES[source.kind]}: {why}" if sources[1:] else why))
    for found in surveys:
        if any(each.flags and "unidentified" in each.entry for each in found.seen):
            return found
    raise advice.nothing_found(sorted(tried, key=lambda why: not why.startswith(_PLACES["ports"])))


async def _look_at_ports(found: Survey, session: FleetSession, source: Source, named: list[Seen]) -> Survey:
    """With `units` as the source, the ports of the user's units join those that were named."""
    overview = await ask(session.host(), discover.overview) if source.kind == "units" else None
    candidates = await units.candidates(session, named, overview)
    await agents.ask_for_cards(
        found, session.network, candidates, len(named), overview.names if overview else []
    )
    if overview:
        await units.add_host(found, session.host(), overview)
    await processes.add_addresses(found, session)
    if not found.seen:
        watched = session.registry.watch_ports
        where = (
            f"on {session.registry.address} in {', '.join(map(str, watched))}"
            if watched
            else "in any unit of this user"
        )
        raise RegistryError(f"nothing listens {where}")
    return found


async def _look_at_containers(
    found: Survey, session: FleetSession, source: Source, named: list[Seen]
) -> Survey:
    project = source.name if source.kind == "compose" else None
    try:
        engine, referred = await session.host().ask(projects.overview, project, os.getcwd(), _SECONDS)
    except NotObserved as error:
        raise RegistryError(str(error)) from None
    candidates = [*named, *containers.candidates(engine, referred, found)]
    await agents.ask_for_cards(found, session.network, candidates, len(named), [])
    containers.settle(found, is_named=project is not None)
    if not found.seen:
        raise RegistryError(f"no agent answers in any container of {engine.program}")
    return found


async def _look_at_cluster(found: Survey, session: FleetSession, source: Source, named: list[Seen]) -> Survey:
    host, asked = session.host(), source.name or None
    context, name = await ask(host, cluster.whereabouts, None, asked, _SECONDS)
    where = f"the context {context}" if context else "this pod's own cluster"
    print(printable(f"Using {where}, and the namespace {name}."), file=sys.stderr, flush=True)
    namespace, referred = await ask(host, cluster.overview, None, asked, _SECONDS)
    if namespace.unread.keys() - {"endpointslices"}:
        raise RegistryError("; ".join(namespace.unread.values()))
    chosen = {"context": context} if context else {}
    found.top["host"] = found.top["host"] | chosen | {"namespace": name}
    candidates = [*named, *workloads.candidates(Cluster(namespace), referred)]
    await agents.ask_for_cards(found, session.network, candidates, len(named), [])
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
