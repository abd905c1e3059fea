"""Which of a host's units make up the fleet."""

import itertools
import re
from typing import Any

from fleetvet.common.addresses import Place, canonical, is_loopback, is_wildcard, netloc
from fleetvet.discover.drafts import Seen, Survey, ask, draft, port_of
from fleetvet.host.access import Access
from fleetvet.host.collector import discover
from fleetvet.host.collector.facts import Listener, Overview, Sighting
from fleetvet.host.collector.references import Reference
from fleetvet.host.collector.systemd import callers
from fleetvet.routes.connections import FleetSession
from fleetvet.wire import ports as wire_ports

_EPHEMERAL = 32768


async def candidates(session: FleetSession, named: list[Seen], overview: Overview | None) -> list[Seen]:
    """The named URLs, the open ports of the range, and the ports that the user's own units hold."""
    address, found = session.registry.address, dict[int, Seen]()
    for span in session.registry.watch_ports:
        dials = await wire_ports.sweep(session, list(range(span.low, span.high + 1)))
        found |= {port: Seen({"port": port}) for port, dial in dials.items() if dial.accepted}
        for listener in overview.listeners if overview else ():
            if listener.port in span and is_loopback(listener.address):
                found.setdefault(listener.port, Seen(entry_of([listener], address)))
    if overview:
        for each in [*named, *found.values()]:
            unit, problem = owner(overview, port_of(each))
            each.entry |= {"unit": unit} if unit else {}
            each.flags += filter(None, [problem])
        for sighting in overview.sightings:
            for each in of_sighting(sighting, address):
                found.setdefault(port_of(each), each)
    taken = {port_of(each) for each in named}
    return [*named, *(found[port] for port in sorted(found) if port not in taken)]


async def add_host(found: Survey, host: Access, overview: Overview) -> None:
    """Keeps the units that belong to the fleet, adds those that have no port, and proposes the claims."""
    agent_units = [each.runs_as for each in found.agents if each.runs_as]
    names = sorted({*(each.unit for each in overview.sightings), *(f"{u}.service" for u in agent_units)})
    referred = await ask(host, callers.referred_to, names)
    fleet, traits = members(overview, set(agent_units), referred)
    _keep(found, overview, fleet)
    others = [each.runs_as for each in found.seen if each.runs_as]
    ports = [*filter(None, map(port_of, found.seen)), *(port for each in fleet for port in each.named_ports)]
    add_addresses(found, overview, referred)
    _watch(found, overview, agent_units)
    found.claims = await ask(
        host,
        discover.claims,
        agents=[f"{unit}.service" for unit in dict.fromkeys(agent_units)],
        others=[f"{unit}.service" for unit in others],
        ports=ports,
        traits=sorted(traits),
    )


def _keep(found: Survey, overview: Overview, fleet: list[Sighting]) -> None:
    rest = [each for each in overview.sightings if each not in fleet]
    unrelated = [short(each.unit) for each in rest if not each.is_dormant]
    watched = draft(found.top, [{"port": 1}]).watch_ports
    found.seen = [
        each
        for each in found.seen
        if each.runs_as not in unrelated or any(port_of(each) in span for span in watched)
    ]
    listed = {each.runs_as for each in found.seen}
    found.left_out = [unit for unit in unrelated if unit not in listed]
    found.dormant = [short(each.unit) for each in rest if each.is_dormant]
    for member in (each for each in fleet if short(each.unit) not in listed):
        found.seen.append(seen := Seen({"unit": short(member.unit)}))
        if not member.is_running:
            seen.leave_unidentified("it is not running, so its port is not known")
        elif member.is_fresh:
            seen.leave_unidentified()


def _watch(found: Survey, overview: Overview, agent_units: list[str]) -> None:
    """Has each run look for what is new: by the units' names, by their cards, and among the agents' ports."""
    if prefix := pattern(agent_units, found.left_out):
        found.top["host"] = found.top["host"] | {"unit_patterns": [prefix]}
    if any(each.runs_as for each in found.seen):
        found.top["host"] = found.top["host"] | {"watch_agents": True}
    if not found.top["watch_ports"]:
        # A target with a `url` may be at another address, where the range would not know it.
        taken = {each.port for each in overview.listeners} - {each.entry.get("port") for each in found.seen}
        agent_ports = {each.entry["port"] for each in found.agents if "port" in each.entry}
        found.top["watch_ports"] = blocks(agent_ports, taken)


def blocks(agent_ports: set[int], taken: set[int]) -> list[str]:
    """Where agents have neighbouring ports, the range from the first of them to the end of that ten.

    It ends before a port that is `taken` by something else. One agent alone shows no plan for the ports beside it.
    """
    spans = []
    for ten, group in itertools.groupby(sorted(agent_ports), lambda port: port // 10):
        first, *more = group
        last = min({ten * 10 + 10, *(port for port in taken if port > first)}) - 1
        if more and more[0] <= last < _EPHEMERAL:
            spans.append(f"{first}-{last}")
    return spans


def short(unit: str) -> str:
    return unit.removesuffix(".service")


def entry_of(listeners: list[Listener], address: str) -> dict[str, Any]:
    """How the port that these sockets share is dialled."""
    port, bound = listeners[0].port, [canonical(each.address) for each in listeners]
    if all(map(is_loopback, bound)):
        is_usual = any(each.address.endswith("127.0.0.1") for each in listeners)
        return ({"port": port} if is_usual else {"url": f"http://{netloc(listeners[0].address, port)}"}) | {
            "loopback_only": True
        }
    if any(map(is_wildcard, bound)) or canonical(address) in bound:
        return {"port": port}
    return {"url": f"http://{netloc(next(each for each in bound if not is_loopback(each)), port)}"}


def of_sighting(sighting: Sighting, address: str) -> list[Seen]:
    """One for each port. Beside a fixed port, one from the kernel's own range would differ at the next start."""
    ports = sorted({each.port for each in sighting.listeners})
    return [
        Seen(
            entry_of([each for each in sighting.listeners if each.port == port], address)
            | {"unit": short(sighting.unit)}
        )
        for port in [port for port in ports if port < _EPHEMERAL] or ports
    ]


def owner(overview: Overview, port: int) -> tuple[str, str]:
    """The unit that holds a port, or else why there is none."""
    listener = next((each for each in overview.listeners if each.port == port), None)
    if not listener:
        return "", "nothing on the host listens on its port"
    folders = listener.cgroup.split("/")
    name = next(
        (each for each in reversed(folders) if each.endswith(".service") and not each.startswith("user@")), ""
    )
    if not name:
        return "", f"its port belongs to no service unit: {listener.owner}"
    if not any(each.startswith("user@") for each in folders):
        return f"system/{short(name)}", ""
    return (
        (short(name), "")
        if f"user@{overview.user}.service" in folders
        else ("", f"its port belongs to another user's {name}")
    )


def members(
    overview: Overview, agent_units: set[str], referred: dict[str, list[Reference]]
) -> tuple[list[Sighting], set[str]]:
    """The fleet's units, and the traits that they share.

    They serve an agent, are called by one (directly or not), are like one, or run the user's own code from boot on.
    """
    agents = [each for each in overview.sightings if short(each.unit) in agent_units]
    traits = {trait for each in agents for trait in each.traits}
    called: set[int] = set()
    callers = agents
    while more := {r.port for c in callers for r in referred[c.unit] if _is_here(r, overview)} - called:
        called |= more
        callers = [each for each in overview.sightings if more & {held.port for held in each.listeners}]
    unserved = called - {each.port for each in overview.listeners}
    found = [
        each
        for each in overview.sightings
        if each in agents
        or called & {listener.port for listener in each.listeners}
        or (unserved & {*each.named_ports} and each.is_dormant)
        or (not each.is_dormant and (each.is_of_fleet or traits & {*each.traits}))
    ]
    return found, {trait for each in found for trait in each.traits}


def _is_here(reference: Reference, overview: Overview) -> bool:
    host = reference.host
    return not host or is_loopback(host) or is_wildcard(host) or canonical(host) in _names(overview)


def _names(overview: Overview) -> set[str]:
    """What the programs on a host may call it."""
    return {"localhost", *map(canonical, overview.names)}


def add_addresses(found: Survey, overview: Overview, referred: dict[str, list[Reference]]) -> None:
    """Notes what each target refers to and is known as. A server that one calls, such as a database, is added."""
    for seen in found.seen:
        seen.refers_to = referred.get(f"{seen.runs_as}.service", [])
    called = {
        each.port for seen in found.seen for each in seen.refers_to if each.host and _is_here(each, overview)
    }
    for port in sorted(called - {port_of(seen) for seen in found.seen}):
        if label := owner(overview, port)[0].removeprefix("system/"):
            listeners = [each for each in overview.listeners if each.port == port]
            found.seen.append(Seen(entry_of(listeners, found.top["address"]), label=label))
    served = {each.port for each in overview.listeners}
    named = {short(each.unit): each.named_ports for each in overview.sightings}
    for seen in found.seen:
        hosts = {*_names(overview), found.top["address"]}
        if "url" in seen.entry:
            hosts = {Place.of(seen.entry["url"]).host, *(hosts if seen.runs_as else ())}
        # A unit that is not running is known by the numbers in its settings, less those that it calls.
        idle = {*named.get(seen.runs_as, [])} - served - {r.port for r in seen.refers_to if r.host}
        seen.known_as = [
            (host, port) for host in hosts for port in ([port_of(seen)] if port_of(seen) else idle)
        ]


def pattern(agent_units: list[str], left_out: list[str]) -> str:
    """A pattern that fits all the agents' units, so that one more would be noticed."""
    shared = "".join(
        letters[0]
        for letters in itertools.takewhile(lambda each: len(set(each)) == 1, zip(*agent_units, strict=False))
    )
    prefix = re.match(r".*[-_@]", shared) if len(set(agent_units)) > 1 else None
    return f"{prefix[0]}*" if prefix and not any(unit.startswith(prefix[0]) for unit in left_out) else ""
