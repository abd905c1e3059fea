"""Where an agent's callers reach it, and how an advertised URL differs from that. Nothing is dialled or resolved."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from fleetvet.common.addresses import Place, canonical, is_loopback, netloc
from fleetvet.targets import Agent
from fleetvet.wire.a2a.card import GRPC, JSONRPC, REST, Interface


async def known_as(agent: Agent) -> list[Place]:
    """The usual place comes first. A runtime with a network of its own gives it more than the registry's."""
    declared, own = agent.declared, Place.of(agent.declared.public_url or agent.declared.url)
    if not declared.network_name:
        return [own]
    callers = [
        caller.runs_as
        for caller in agent.fleet.registry.endpoints
        if agent.id in caller.needs and caller.network_name and caller.host == declared.host
    ]
    host = declared.hostname if declared.is_routed else ""
    addresses = await agent.runtime.known_as(declared.runs_as, declared.own_port, callers, host)
    places = [declared.place._replace(host=name, port=port) for name, port in addresses]
    is_given = declared.public_url or not declared.is_routed
    if is_given and not (callers and is_loopback(own.host)):
        places.insert(0, own)
    return places or [own._replace(host="a network that its callers are on")]


def advertised_and_own(agent: Agent, interface: Interface, known: Sequence[Place]) -> tuple[Place, Place]:
    """Where the interface sends clients, and the nearest of the places that it could rightly name."""
    parts = urlsplit(interface.url if "://" in interface.url else f"//{interface.url}")
    host = canonical(parts.hostname or "")
    own = min(known, key=lambda place: (place.host != host, place.port != parts.port))
    if interface.binding in (JSONRPC, REST):
        return Place.of(interface.url)._replace(host=host), own

    # Another binding has an address of its own, which is known only if the registry declares it.
    declared, advertised = agent.declared, Place("", host, parts.port or 443, "")
    if interface.binding == GRPC and declared.grpc_url and (declared.grpc_address or not declared.public_url):
        return advertised, Place.of(declared.grpc_url)._replace(scheme="", path="")
    if is_loopback(host) and not is_loopback(own.host):
        return advertised, own
    return advertised, advertised


def neighbour_at(agent: Agent, advertised: Place, own: Place) -> str:
    """The id of another target that a client of that URL would reach, if there is one."""
    for place, id in agent.fleet.registry.around(advertised):
        if id != agent.id and (not own.contains(advertised) or len(place.path) > len(own.path)):
            return id
    return ""


def usual_url(known: Sequence[Place]) -> str:
    usual = known[0]
    return f"{usual.scheme}://{netloc(usual.host, usual.port)}{usual.path}"
