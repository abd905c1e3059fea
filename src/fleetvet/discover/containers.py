"""Which containers make up the fleet, and which of their ports are worth registering."""

from collections import defaultdict
from typing import Any

from fleetvet.common.addresses import is_loopback
from fleetvet.discover.drafts import Seen, Survey
from fleetvet.host.collector.containers.container_facts import Container, Engine
from fleetvet.host.collector.facts import Claim
from fleetvet.host.collector.references import Reference

_EPHEMERAL = 32768
_UP = ("running", "restarting", "paused")


def candidates(engine: Engine, referred: dict[str, list[Reference]], found: Survey) -> list[Seen]:
    """One for each port of each service, or one with no port. A job that has finished is left out."""
    services, seen = defaultdict[str, list[Container]](list), list[Seen]()
    for container in sorted(engine.containers, key=lambda each: each.status != "running"):
        services[container.runs_as].append(container)
    for name, (first, *_) in sorted(services.items()):
        if first.status not in _UP and first.policy in ("no", "on-failure") and _is_job(first):
            found.dormant.append(name)
            continue
        calls = [each for each in referred[first.id] if not _is_own_loopback(each, first)]
        for port in _ports(first) or [0]:
            entry: dict[str, Any] = {"container": name} | ({"port": port} if port else {})
            published = [each for each in first.published if each.leads_to == port]
            if published and all(is_loopback(each.address) for each in published):
                entry["loopback_only"] = True
            names = {name.rpartition("/")[2], *(n for each in first.attachments for n in each.names)}
            known_as = [(each, port) for each in sorted(names)]
            known_as += [("localhost", port)] if first.is_on_host_network else []
            known_as += [("host.docker.internal", each.port) for each in published]
            networks = {each.network for each in first.attachments}
            seen.append(Seen(entry, refers_to=calls, known_as=known_as, networks=networks))
    return seen


def _is_job(container: Container) -> bool:
    return container.exit_code == 0 and not container.published and not container.exposed


def _is_own_loopback(reference: Reference, container: Container) -> bool:
    return not container.is_on_host_network and (not reference.host or is_loopback(reference.host))


def _ports(container: Container) -> list[int]:
    """Those that callers can reach. If there are none, those that it was meant to serve."""
    published = {each.leads_to for each in container.published}
    listening = {each.port for each in container.listeners}
    reachable = {each.port for each in container.listeners if not is_loopback(each.address)}
    served = listening if container.is_on_host_network else reachable | (listening & published)
    ports = sorted(served or listening or published or container.exposed)
    return [port for port in ports if port < _EPHEMERAL or port in published] or ports


def settle(found: Survey, is_named: bool) -> None:
    """Keeps what belongs to the fleet, and adds the claims. Unless a project `is_named`, that takes an agent."""
    if not is_named:
        agents = [each for each in found.seen if each.is_agent]
        projects = {_project(each) for each in agents} - {""}
        networks = {name for each in agents for name in each.networks} - {"bridge", "podman", "host"}
        kept = [e for e in found.seen if e.is_agent or _project(e) in projects or e.networks & networks]
        found.left_out = sorted({e.runs_as for e in found.seen} - {e.runs_as for e in kept})
        found.seen = kept
    found.seen = _without_spare_ports(found.seen)
    for name in dict.fromkeys(each.runs_as for each in found.seen):
        found.claims.append(Claim("code", name.rpartition("/")[2], {"units": [name]}))
    patterns = [f"{project}/*" for project in sorted({_project(each) for each in found.seen} - {""})]
    found.top["host"] = found.top["host"] | ({"unit_patterns": patterns} if patterns else {})
    if not all(map(_project, found.seen)):
        found.top["host"]["watch_agents"] = True


def _project(seen: Seen) -> str:
    return seen.runs_as.rpartition("/")[0]


def _without_spare_ports(targets: list[Seen]) -> list[Seen]:
    """Of a container's ports, those of agents and MCP servers and those that are called, or else its first."""
    called = {(each.host.lower(), each.port) for target in targets for each in target.refers_to}
    by_container = defaultdict[str, list[Seen]](list)
    for target in targets:
        by_container[target.runs_as].append(target)
    kept = []
    for ports in by_container.values():
        kept += [e for e in ports if e.is_agent or "mcp" in e.entry or called & {*e.known_as}] or ports[:1]
    return kept
