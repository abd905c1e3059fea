from urllib.parse import urlsplit

from fleetvet import Agent, Fleet, Reason, Verdict, agents, holds, invariant, quote, violation
from fleetvet.wire import GRPC, JSONRPC, REST, Interface, Place, canonical, is_loopback, is_wildcard, netloc

_PROXIED = " If the agent is known by another address, declare it as `public_url`."
WILDCARD = violation(
    "wildcard_host", "Advertise an address that clients can dial, not the one that the server binds."
)
LOOPBACK = violation("loopback_host", "Advertise an address that callers on other machines can dial.")
NEIGHBOUR = violation("neighbour_url", "Correct the card's URL: its clients reach another target.")
WRONG_HOST = violation("wrong_host", "Correct the card's host." + _PROXIED)
WRONG_SCHEME = violation("wrong_scheme", "Correct the card's scheme." + _PROXIED)
WRONG_PORT = violation("wrong_port", "Correct the card's port." + _PROXIED)
WRONG_PATH = violation(
    "wrong_path",
    "Advertise a path under the agent's URL. If only its card is there, give that path as `card_path`.",
)
WRONG_TENANT = violation(
    "wrong_tenant", "Clients send the card's tenant. Correct the card, or the registry's `tenant`."
)


@invariant(
    over=agents,
    reasons=(WILDCARD, LOOPBACK, NEIGHBOUR, WRONG_HOST, WRONG_SCHEME, WRONG_PORT, WRONG_PATH, WRONG_TENANT),
    label="url",
    how="a GET of the card",
    order=120,
)
async def test_card_url(agent: Agent, fleet: Fleet) -> Verdict:
    """The card sends clients back to this agent.

    fleetvet dials the registry's address whatever the card says, but a real client goes where the card points.
    Every advertised URL is compared as text; none is dialled or resolved.
    """
    card = await agent.parsed_card()
    exchange = await agent.card()
    urls = ", ".join(dict.fromkeys(interface.url for interface in card.interfaces))
    known = await _known_as(agent, fleet)
    for interface in card.interfaces:
        if found := _fault(fleet, agent, interface, known):
            reason, what = found
            seen = f"the card advertises {what}: {interface.url}"
            usual = known[0]
            wanted = f"URLs at {usual.scheme}://{netloc(usual.host, usual.port)}{usual.path}"
            if not agent.declared.network_name:
                wanted = f"URLs at {agent.declared.public_url or agent.declared.url}"
            return reason(seen, exchange, expected=wanted).noting({"card URLs": urls})
    tenants, own = {each.tenant: None for each in card.interfaces if each.tenant}, agent.declared.tenant
    if own and tenants and own not in tenants:
        return WRONG_TENANT(
            f"the card's tenant is {', '.join(map(quote, tenants))}",
            exchange,
            expected=f"the tenant {quote(own)}",
        )
    return holds(f"the card advertises {urls}", exchange).noting({"card URLs": urls})


async def _known_as(agent: Agent, fleet: Fleet) -> list[Place]:
    """Where its callers reach it. A runtime with a network of its own gives it more addresses than the registry's."""
    declared, own = agent.declared, Place.of(agent.declared.public_url or agent.declared.url)
    if not declared.network_name:
        return [own]
    callers = [
        each.runs_as
        for each in fleet.registry.endpoints
        if agent.id in each.needs and each.network_name and each.host == declared.host
    ]
    host = declared.hostname if declared.is_routed else ""
    addresses = await agent.runtime.known_as(declared.runs_as, declared.own_port, callers, host)
    places = [declared.place._replace(host=name, port=port) for name, port in addresses]
    is_given = declared.public_url or not declared.is_routed
    if is_given and not (callers and is_loopback(own.host)):
        places.insert(0, own)
    return places or [own._replace(host="a network that its callers are on")]


def _fault(fleet: Fleet, agent: Agent, interface: Interface, known: list[Place]) -> tuple[Reason, str] | None:
    parts = urlsplit(interface.url if "://" in interface.url else f"//{interface.url}")
    host = canonical(parts.hostname or "")
    own = min(known, key=lambda place: (place.host != host, place.port != parts.port))
    if is_wildcard(host):
        return WILDCARD, "a wildcard address"
    if is_loopback(host) and not is_loopback(own.host):
        return LOOPBACK, "loopback to a remote caller"
    if interface.binding not in (JSONRPC, REST):  # it has an address of its own, known only if declared
        declared = agent.declared
        if (
            interface.binding != GRPC
            or not declared.grpc_url
            or (declared.public_url and not declared.grpc_address)
        ):
            return None
        grpc = Place.of(declared.grpc_url)
        if host != grpc.host:
            return WRONG_HOST, "another gRPC host than the registry's `grpc_address` or `url`"
        return (WRONG_PORT, "another gRPC port") if (parts.port or 443) != grpc.port else None
    if host != own.host:
        return WRONG_HOST, "another host"
    advertised = Place.of(interface.url)
    if advertised.scheme != own.scheme:
        return WRONG_SCHEME, f"{advertised.scheme} for {own.scheme}"
    for place, id in fleet.registry.around(advertised):
        is_closer = not own.contains(advertised) or len(place.path) > len(own.path)
        if id != agent.id and is_closer:
            return NEIGHBOUR, f"the address of {id}"
    if advertised.port != own.port:
        return WRONG_PORT, "another port"
    return None if own.contains(advertised) else (WRONG_PATH, "a path outside its own")
