"""What listens, seen from outside."""

import asyncio

from fleetvet.common.addresses import Place, canonical, netloc
from fleetvet.common.errors import NotObserved
from fleetvet.registry import Agent, Endpoint
from fleetvet.registry.values import Id, PortRange, Url
from fleetvet.wire.a2a.client import CARD_HEADERS
from fleetvet.wire.http import proxies
from fleetvet.wire.http.connection import QUICK, Connection
from fleetvet.wire.http.exchange import Exchange
from fleetvet.wire.network import Dial
from fleetvet.wire.session import SWEEPERS, Session

SWEEP = 2.0  # seconds allowed for each port of a range, and for a stranger's card
_UNREACHED = (502, 503, 504)
# What a live target may say to a bare HEAD. A proxy that refuses a request says 403, or 407.
_OF_TARGETS = (301, 302, 307, 308, 401, 404, 405)


async def dial(session: Session, endpoint: Endpoint) -> Dial:
    async def observe() -> Dial:
        if not endpoint.proxy:
            return await session.dial(endpoint, min(QUICK, endpoint.timeout))
        async with session.connection_slots:  # this is its first request, which may have to wake its host
            return await _dial_through_proxy(session, endpoint, endpoint.timeout)

    return await session.once(("dial", endpoint.id), observe)


async def _dial_through_proxy(session: Session, endpoint: Endpoint, limit: float) -> Dial:
    """Only the target's own answer counts, or a tunnel that the proxy opened to it."""
    path = endpoint.card_location if isinstance(endpoint, Agent) else endpoint.place.path
    async with Connection(
        await session.network.transport(endpoint), endpoint.url, endpoint.headers
    ) as connection:
        exchange = await connection.send("HEAD", path, limit=limit)
    status, is_own = exchange.status, proxies.is_own_reply(exchange.status, exchange.headers)
    if status and (endpoint.place.scheme == "https" or (status < 300 and not is_own)):
        return Dial(True, "answers through the proxy")
    tunnel, phrase = await session.network.ask_for_tunnel(endpoint, limit)
    if 200 <= tunnel < 300:
        return Dial(True, "accepts connections through the proxy")
    if tunnel in _UNREACHED or phrase == "Unable to connect":  # tinyproxy's 500
        return Dial(False, f"HTTP {tunnel} {phrase}, from the proxy")
    if status in _UNREACHED:
        return Dial(False, f"{exchange.outcome}, from the proxy")
    # A status that the proxy also gives to CONNECT is its own, whatever headers it adds.
    is_relayed = status in _OF_TARGETS and status != tunnel and (status == 401 or "via" in exchange.headers)
    if is_relayed and not is_own:
        return Dial(True, f"answers HTTP {status} through the proxy")
    told = f"HTTP {tunnel}" if tunnel else "no answer"
    doubt = "may be the proxy's own" if status and not is_own else "is not the target's answer"
    raise NotObserved(f"the proxy did not get through: {exchange.outcome} {doubt}, and CONNECT got {told}")


async def registered(session: Session, ports: PortRange) -> set[int]:
    """The ports of the range that the registry accounts for at `address`."""
    address, network = session.registry.address, session.network
    found = set()
    for endpoint in session.registry.servers:
        if endpoint.is_routed:
            found |= set() if endpoint.host else await session.published_ports(endpoint)
            continue
        if endpoint.unit_port and not endpoint.host:
            found.add(endpoint.unit_port)
        grpc = isinstance(endpoint, Agent) and endpoint.grpc_url and Place.of(endpoint.grpc_url)
        if grpc and grpc.host == canonical(address):
            found.add(grpc.port)
        own = {
            port for port in (endpoint.port, getattr(endpoint, "grpc_port", None)) if port and port in ports
        }
        is_here = (endpoint.loopback_only and not endpoint.host) or endpoint.place.host == canonical(address)
        if own and (
            is_here or {*await network.resolve(endpoint.hostname)} & {*await network.resolve(address)}
        ):
            found |= own
    return found


async def sweep(session: Session, ports: list[int]) -> dict[int, Dial]:
    pending, dials = iter(ports), {}

    async def sweeper() -> None:
        for port in pending:
            async with session.sweep_slots:
                dials[port] = await session.network.dial(session.registry.address, port, SWEEP)

    await asyncio.gather(*(sweeper() for _ in range(min(SWEEPERS, len(ports)))))
    return dials


async def stranger_card(session: Session, port: int) -> Exchange:
    """A stranger is sent no credentials."""
    stranger = Agent(
        id=Id("stranger"), url=Url(f"http://{netloc(session.registry.address, port)}"), port=port
    )
    async with session.connection_slots, await session.connect(stranger) as connection:
        return await connection.send("GET", stranger.card_location, limit=SWEEP, headers=CARD_HEADERS)
