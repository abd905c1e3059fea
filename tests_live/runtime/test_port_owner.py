import asyncio
from contextlib import nullcontext, suppress

from fleetvet import Kind, NotObserved, Verdict, holds, invariant, violation
from fleetvet.host.programs import Socket
from fleetvet.judges import ports, units
from fleetvet.targets import Agent, Endpoint
from fleetvet.wire.http.exchange import now

_PROXIED = " Behind a proxy, declare the unit's own port as `unit_port`."
WRONG_OWNER = violation("wrong_owner", "Stop what holds the port, or correct `unit`." + _PROXIED)
NOT_ON_HOST = violation("port_not_on_host", "Check that `host` is the machine that was dialled." + _PROXIED)
CONFINED = violation(
    "bound_to_loopback", "Have it bind 0.0.0.0. Its runtime decides who else may reach it.", Kind.STOPPED
)
# These may answer a request themselves, or pass it on by a connection that cannot be seen.
_PROXIES = {
    *(
        "nginx",
        "caddy",
        "haproxy",
        "traefik",
        "envoy",
        "apache2",
        "httpd",
        "varnish",
        "varnishd",
        "tailscaled",
    ),
    *("docker", "docker-proxy", "rootlesskit", "rootlessport"),
}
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
    declared = endpoint.declared
    route = await endpoint.session.route(declared)
    if not route:
        await endpoint.require("listening")
    name = (await endpoint.state()).name
    sockets = await endpoint.runtime.sockets(declared.runs_as)
    host, dialled_port = await endpoint.session.address(declared)
    port = declared.unit_port or dialled_port
    inner_port = route.own_port if route else declared.unit_port
    for socket in sockets:
        if socket.is_own and socket.is_confined and (socket.leads_to == inner_port or socket.port == port):
            return CONFINED(f"{name} listens only on its own loopback, which no caller can reach")
    await endpoint.require("listening")

    visible = [socket for socket in sockets if route or not socket.is_private]
    dialled = await _reached(endpoint, host, [socket for socket in visible if socket.port == dialled_port])
    listeners = dialled if port == dialled_port else _behind_a_proxy(sockets, port)
    if not listeners:
        return NOT_ON_HOST(f"the target answers, but nothing on the host listens on port {port}")
    stranger = next((socket for socket in listeners if not socket.is_own), None)
    if stranger and not stranger.holder:
        raise NotObserved(f"the owner of port {port} is not visible to this user")
    owned = f"port {port} belongs to {name}"
    if stranger:
        hint = endpoint.runtime.hint(WRONG_OWNER.code, name)
        return WRONG_OWNER(f"port {port} belongs to {stranger.owner}", expected=owned).hinting(hint)
    if route and route.unproven:
        raise NotObserved(route.unproven)

    fronts = {socket.owner: socket for socket in dialled if not socket.is_own}
    verdict = holds(owned + "".join(f", behind {owner}" for owner in fronts))
    is_private = any(socket.is_private for socket in listeners)  # the host sees no connection to such a port
    for front in fronts.values():
        is_passed_on = None if is_private else await _passes_on(endpoint, front)
        if is_passed_on:
            continue
        if is_private or front.program in _PROXIES:
            verdict = verdict.leaving_out("whether the dialled port passes calls on")
        elif is_passed_on is None:
            raise NotObserved(
                f"port {port} has other callers, so it cannot be told whether {front.owner} "
                "passes calls on to it; run again when it is quiet"
            )
        else:
            seen = f"the dialled port {declared.port} belongs to {front.owner}, which does not pass calls on to {port}"
            return WRONG_OWNER(seen, expected=f"a proxy for {name}")
    return verdict


def _behind_a_proxy(sockets: list[Socket], port: int) -> list[Socket]:
    """Which address the proxy dials is not known, so any socket of the unit's own on that port will do."""
    at_port = [socket for socket in sockets if socket.port == port]
    return [socket for socket in at_port if socket.is_own] or at_port


async def _reached(endpoint: Endpoint, host: str, listeners: list[Socket]) -> list[Socket]:
    """Those that a connection to the target arrives at. If its address is not the host's own, that may be any."""
    if len(listeners) <= 1:
        return listeners
    addresses = await endpoint.session.network.resolve(host)
    exact = [socket for socket in listeners if socket.address.removeprefix("::ffff:") in addresses]
    wildcards = {"*", *("::" if ":" in address else "0.0.0.0" for address in addresses)}
    return exact or [socket for socket in listeners if socket.address in wildcards] or listeners


async def _passes_on(endpoint: Endpoint, front: Socket) -> bool | None:
    """Whether it holds a connection to the unit, or each request to it leaves one while nobody else does.

    A closed connection has no owner, so it counts only if the unit is quiet for as long again afterwards.
    None if the unit is never that quiet.
    """
    # The samples that go with a turn would come through the same proxy.
    async with endpoint.client.exclusively() if isinstance(endpoint, Agent) else nullcontext():
        for _ in range(ROUNDS):
            before = await _connections(endpoint)
            started = now()
            await asyncio.gather(*(_request(endpoint) for _ in range(REQUESTS)))
            length = now() - started
            after = await _connections(endpoint)
            if front.holder and front.holder in after.values():
                return True
            # Half is enough, since the port of a closed connection may be used again.
            if len(after.keys() - before.keys()) < REQUESTS / 2:
                return False
            await asyncio.sleep(2 * length)
            if (await _connections(endpoint)).keys() <= after.keys():
                return True
    return None


async def _connections(endpoint: Endpoint) -> dict[frozenset[str], str]:
    """The two ends of each connection to the unit's port, with what holds the caller's end."""
    port = endpoint.declared.unit_port or 0
    rows = await endpoint.fleet.host(endpoint.declared).connections(port)
    # Both ends may be listed. The caller's is put last, so that its holder is the one that is kept.
    rows.sort(key=lambda row: row[0].endswith(f":{port}"))
    return {frozenset(ends.split()): holder for ends, holder in rows}


async def _request(endpoint: Endpoint) -> None:
    """For an agent's card, or for the `url` of a service."""
    path = ""
    if isinstance(endpoint, Agent):
        path = endpoint.declared.card_location.removeprefix(endpoint.declared.place.path)
    with suppress(NotObserved):  # it need not speak HTTP
        await endpoint.request("GET", path)
