"""Looking at a running fleet for `fleetvet init`. It reads cards and the host, and sends no message."""

import asyncio
import json
import re
from dataclasses import dataclass, field
from typing import Any

from fleetvet import registry as registries
from fleetvet.common.addresses import is_loopback
from fleetvet.common.errors import NotObserved
from fleetvet.common.scrub import Scrubber
from fleetvet.engine.catalog import catalog
from fleetvet.engine.invariant import Case
from fleetvet.engine.judging import judge
from fleetvet.engine.targets import Fleet
from fleetvet.host import snapshot as host
from fleetvet.host.collector.facts import Listener, Sighting
from fleetvet.registry import Agent, Endpoint, Registry, RegistryError
from fleetvet.wire import ports
from fleetvet.wire.http import dig
from fleetvet.wire.network import Network
from fleetvet.wire.session import Session


@dataclass
class Seen:
    endpoint: Endpoint
    is_agent: bool = False
    name: str = ""  # empty unless it is fit to pin
    flags: list[str] = field(default_factory=list)  # what looks wrong
    on_host: Sighting = field(default_factory=Sighting)


@dataclass
class Survey:
    registry: Registry
    seen: list[Seen]


def survey(
    urls: list[str], address: str | None, span: str | None, with_host: bool, ssh: str | None
) -> Survey:
    if not urls and not span:
        raise RegistryError("give the agents' URLs, or --ports and perhaps --address")
    return asyncio.run(_survey(urls, address, span, with_host, ssh))


def survey_registry(registry: Registry) -> Survey:
    return asyncio.run(_look(registry))


async def _survey(
    urls: list[str], address: str | None, span: str | None, with_host: bool, ssh: str | None
) -> Survey:
    """The arguments become a registry of their own, so that they are validated and dialled as one."""
    targets: list[dict[str, Any]] = [
        {"url": re.sub(r"/\.well-known/agent-card\.json$", "", url)} for url in urls
    ]
    given: dict[str, Any] = {"watch_ports": [span] if span else [], "defaults": {"timeout": "5s"}}
    if not address and urls:
        address = _draft(given, targets).agents[0].hostname
    given["address"] = address or "127.0.0.1"
    if with_host or ssh:
        given["host"] = {"ssh": ssh} if ssh else {}
    if span:
        found = await _listening(_draft(given, [{"port": 1}]))
        named = {agent.port for agent in _draft(given, targets).agents} if targets else set()
        targets += (target for target in found if target["port"] not in named)
    if not targets:
        raise RegistryError(f"nothing listens on {given['address']} in {span}")
    looked = await _look(_draft(given, targets))
    for seen in looked.seen[: len(urls)]:  # these were named as agents, whatever they answer now
        seen.is_agent = True
    return looked


def _draft(given: dict[str, Any], targets: list[dict[str, Any]]) -> Registry:
    agents = [{"id": f"target-{n}", **target} for n, target in enumerate(targets, 1)]
    return registries.parse(json.dumps(given | {"agents": agents}).encode(), "the arguments", {})


async def _listening(registry: Registry) -> list[dict[str, Any]]:
    [span], network = registry.watch_ports, Network(registry)
    dials = await ports.sweep(Session(registry, network), list(range(span.low, span.high + 1)))
    found: dict[int, dict[str, Any]] = {port: {"port": port} for port, dial in dials.items() if dial.accepted}
    if registry.host:
        for listener in await _ask(network, list[Listener], "discover.listeners"):
            if listener.port in span and is_loopback(listener.address):
                found.setdefault(listener.port, {"port": listener.port, "loopback_only": True})
    return [found[port] for port in sorted(found)]


async def _ask(network: Network, kind: Any, entry: str, **arguments: Any) -> Any:
    try:
        return await host.ask(network, kind, entry, **arguments)
    except NotObserved as error:
        raise RegistryError(f"cannot look at the host: {error}") from None


async def _look(registry: Registry) -> Survey:
    network, scrub = Network(registry), Scrubber(registry.secrets)
    try:
        async with Fleet(Session(registry, network), catalog()) as fleet:
            seen = [*await asyncio.gather(*(_agent(fleet, agent) for agent in registry.agents))]
        seen += map(Seen, registry.services)
        if registry.host:
            wanted = [each.endpoint.unit_port or each.endpoint.port for each in seen]
            for each, sighting in zip(
                seen, await _ask(network, list[Sighting], "discover.sight", ports=wanted), strict=True
            ):
                each.on_host = sighting
                each.flags += filter(None, [sighting.problem])
    finally:
        await network.close()
    for each in seen:
        each.flags = [scrub(flag, 300) for flag in each.flags]
        if scrub(each.name, 200) != each.name:
            each.name, each.flags = "", [*each.flags, f"its name is not fit to pin: {scrub(each.name, 200)}"]
    return Survey(registry, seen)


async def _agent(fleet: Fleet, agent: Agent) -> Seen:
    named, linked = [await judge(Case(catalog()[name], agent), fleet) for name in ("card_name", "card_url")]
    flags = [f"{v.reason}: {v.seen}" for v in (named, linked) if v.reason and not v.cause]
    if named.cause:
        return Seen(agent, is_agent=True, flags=[named.seen.partition(": ")[2]])
    exchange = await fleet.agents[agent.id].client.card()
    is_agent = (
        bool(dig(exchange.json, "name") and dig(exchange.json, "skills"))
        or "card name" in named.facts
        or exchange.status in (401, 403, 500, 502, 503)
    )
    is_fit = named.reason in ("", "card_invalid")
    return Seen(agent, is_agent, named.facts.get("card name", "").strip() if is_fit else "", flags)
