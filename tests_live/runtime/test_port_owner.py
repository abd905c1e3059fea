import asyncio
import re
from contextlib import nullcontext, suppress

from fleetvet import Agent, Endpoint, NotObserved, Verdict, holds, invariant, violation, wire
from fleetvet.host.programs import Socket
from fleetvet.judges import ports, units

_PROXIED = " Behind a proxy, declare the unit's own port as `unit_port`."
WRONG_OWNER = violation("wrong_owner", "Stop what holds the port, or correct `unit`." + _PROXIED)
NOT_ON_HOST = violation("port_not_on_host", "Check that `host` is the machine that was dialled." + _PROXIED)
CONFINED = violation("bound_to_loopback", "Have it bind 0.0.0.0. Its runtime decides who else may reach it.")
# These may answer a request themselves, or from a connection that cannot be seen.
_PROXIES = re.compile(
    r"\b(nginx|caddy|haproxy|traefik|envoy|apache2|httpd|varnishd?|docker|rootless\w+|tailscaled)\b"
)
REQUESTS = 8  # sent to the dialled port in each round
ROUNDS = 3


@invariant(
    over=lambda registry: [endpoint for endpoint in units.with_units(registry) if endpoint.port],
    reasons=(WRONG_OWNER, NOT_ON_HOST, CONFINED, ports.NO_PORT),
    label="owner",
    how="the listening sockets, and what holds each",
    kind="host",
    key="unit",
    order=420,
)
async def test_port_owner(endpoint: Endpoint) -> Verdict:
    """The registered port belongs to its unit.

    A process started by hand can hold the port while the unit fails to bind it. Its wrapper scripts and workers
    count as the unit. With `unit_port`, what holds the dialled port must pass calls on.
    """
    if await ports.has_none(endpoint):
        return ports.NO_PORT("it neither has nor declares a port")
    declared, route = endpoint.declared, await endpoint.session.route(endpoint.declared)
    if not route:
        await endpoint.require("listening")
    name, everyone = (await endpoint.state()).name, await endpoint.runtime.sockets(declared.runs_as)
    host, dialled_port = await endpoint.session.address(declared)
    port, own_port = declared.unit_port or dialled_port, route.own_port if route else declared.unit_port
    own = [each for each in everyone if each.is_own]
    if any(each.is_confined and (each.leads_to == own_port or each.port == port) for each in own):
        return CONFINED(f"{name} listens only on its own loopback, which no caller can reach")
    await endpoint.require("listening")
    visible = [each for each in everyone if route or not each.is_private]
    dialled = await _reached(endpoint, host, [each for each in visible if each.port == dialled_port])
    behind = [each for each in everyone if each.port == port]
    listeners = dialled if port == dialled_port else [each for each in behind if each.is_own] or behind
    if not listeners:
        return NOT_ON_HOST(f"the target answers, but nothing on the host listens on port {port}")
    for listener in (each for each in listeners if not each.is_own):
        if not listener.holder:
            raise NotObserved(f"the owner of port {port} is not visible to this user")
        return WRONG_OWNER(
            f"port {port} belongs to {listener.owner}", expected=f"port {port} belongs to {name}"
        ).hinting(endpoint.runtime.hint(WRONG_OWNER.code, name))
    if route and route.unproven:
        raise NotObserved(route.unproven)
    strangers = [each for each in dialled if not each.is_own]
    if strangers and all(each.is_private for each in listeners):  # the host sees no connection to such a port
        return holds(f"port {port} belongs to {name}").leaving_out("whether the dialled port passes calls on")
    for front in strangers:
        if not _PROXIES.search(front.owner) and not await _passes_on(endpoint, front):
            seen = f"the dialled port {declared.port} belongs to {front.owner}, which does not pass calls on to {port}"
            return WRONG_OWNER(seen, expected=f"a proxy for {name}")
    behind_them = dict.fromkeys(f", behind {front.owner}" for front in strangers)
    return holds(f"port {port} belongs to {name}{''.join(behind_them)}")


async def _reached(endpoint: Endpoint, host: str, listeners: list[Socket]) -> list[Socket]:
    """Those that a connection to the target arrives at. If its address is not the host's own, that may be any."""
    addresses = await endpoint.session.network.resolve(host) if len(listeners) > 1 else []
    exact = [each for each in listeners if each.address.removeprefix("::ffff:") in addresses]
    families = {"*", *("::" if ":" in address else "0.0.0.0" for address in addresses)}
    return exact or [each for each in listeners if each.address in families] or listeners


async def _passes_on(endpoint: Endpoint, front: Socket) -> bool:
    """Whether it holds a connection to the unit, or each request to it leaves one while nobody else does.

    A closed connection has no owner, so it counts only if the unit is quiet for as long again afterwards.
    """
    # The samples that go with a turn would come through the same proxy.
    async with endpoint.client.exclusively() if isinstance(endpoint, Agent) else nullcontext():
        for _ in range(ROUNDS):
            before, started = await _connections(endpoint), wire.now()
            await asyncio.gather(*(_knock(endpoint) for _ in range(REQUESTS)))
            length, after = wire.now() - started, await _connections(endpoint)
            if front.holder and front.holder in after.values():
                return True
            if (
                len(after.keys() - before.keys()) < REQUESTS / 2
            ):  # a closed connection's port may be used again
                return False
            await asyncio.sleep(2 * length)
            if (await _connections(endpoint)).keys() <= after.keys():
                return True
    raise NotObserved(
        f"port {endpoint.declared.unit_port} has other callers, so it cannot be told whether {front.owner} "
        "passes calls on to it; run again when it is quiet"
    )


async def _connections(endpoint: Endpoint) -> dict[frozenset[str], str]:
    """The two ends of each connection to the unit's port, with what holds the caller's end."""
    port = endpoint.declared.unit_port
    rows = await endpoint.fleet.host(endpoint.declared).connections(port or 0)
    # Both ends may be listed. The caller's is put last, so that its holder is the one that is kept.
    rows.sort(key=lambda row: row[0].endswith(f":{port}"))
    return {frozenset(ends.split()): holder for ends, holder in rows}


async def _knock(endpoint: Endpoint) -> None:
    path = getattr(endpoint.declared, "card_location", "").removeprefix(
        wire.Place.of(endpoint.declared.url).path
    )
    with suppress(NotObserved):  # it need not speak HTTP
        await endpoint.request("GET", path)
