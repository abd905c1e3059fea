"""What listens, seen from outside."""

import asyncio

from fleetvet.common.addresses import canonical, netloc
from fleetvet.common.errors import NotObserved
from fleetvet.registry import Agent, Endpoint
from fleetvet.registry.values import Id, PortRange, Url
from fleetvet.wire.client import CARD_HEADERS
from fleetvet.wire.http import QUICK, Exchange, Fault
from fleetvet.wire.network import Dial
from fleetvet.wire.session import Session

SWEEP = 2.0  # seconds allowed for each port of a range, and for a stranger's card
_SWEEPERS = 128


async def dial(session: Session, endpoint: Endpoint) -> Dial:
    async def observe() -> Dial:
        limit = min(QUICK, endpoint.timeout)
        if endpoint.loopback_only and await session.network.is_remote():
            refusal = (await session.snapshot()).dial(endpoint.id)
            return Dial(not refusal, f"{refusal or 'accepts connections'}, on the host itself")
        async with session.connection_slots:
            if endpoint.proxy:
                return await _dial_through_proxy(session, endpoint, limit)
            return await session.network.dial(endpoint.hostname, endpoint.port, limit)

    return await session.once(("dial", endpoint.id), observe)


async def _dial_through_proxy(session: Session, endpoint: Endpoint, limit: float) -> Dial:
    path = endpoint.card_location if isinstance(endpoint, Agent) else endpoint.place.path
    async with await session.connect(endpoint) as connection:
        exchange = await connection.send("HEAD", path, limit=limit)
    if exchange.status in (502, 503, 504) or (exchange.fault is Fault.PROXY and " 50" in exchange.detail):
        return Dial(False, f"{exchange.outcome}, from the proxy")
    if exchange.status == 407 or exchange.fault in (Fault.CONNECT, Fault.PROXY, Fault.TIMEOUT, Fault.CUT):
        raise NotObserved(f"the proxy did not get through: {exchange.outcome}")
    return Dial(True, "answers through the proxy")


async def registered(session: Session, ports: PortRange) -> set[int]:
    """The ports of the range that the registry accounts for at `address`."""
    address, network = session.registry.address, session.network
    found = set()
    for endpoint in session.registry.endpoints:
        if endpoint.unit_port:
            found.add(endpoint.unit_port)
        own = {
            port for port in (endpoint.port, getattr(endpoint, "grpc_port", None)) if port and port in ports
        }
        is_here = endpoint.loopback_only or endpoint.place.host == canonical(address)
        if own and (
            is_here or {*await network.resolve(endpoint.hostname)} & {*await network.resolve(address)}
        ):
            found |= own
    return found


async def sweep(session: Session, ports: list[int]) -> dict[int, Dial]:
    pending, dials = iter(ports), {}

    async def sweeper() -> None:
        for port in pending:
            dials[port] = await session.network.dial(session.registry.address, port, SWEEP)

    await asyncio.gather(*(sweeper() for _ in range(min(_SWEEPERS, len(ports)))))
    return dials


async def stranger_card(session: Session, port: int) -> Exchange:
    """A stranger is sent no credentials."""
    stranger = Agent(
        id=Id("stranger"), url=Url(f"http://{netloc(session.registry.address, port)}"), port=port
    )
    async with session.connection_slots, await session.connect(stranger) as connection:
        return await connection.send("GET", stranger.card_location, limit=SWEEP, headers=CARD_HEADERS)
