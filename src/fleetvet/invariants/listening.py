"""The registered port accepts connections.

A target that does not listen is one failure, and blocks the cases that need to talk to it.
"""

from fleetvet.common.addresses import netloc
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Halt, Verdict, blocked, holds, violation
from fleetvet.registry import Endpoint
from fleetvet.wire import ports

NOT_LISTENING = violation("not_listening", "Start it, check what address it binds, or correct the registry.")


async def check(fleet: Fleet, endpoint: Endpoint) -> Verdict:
    dial = await ports.dial(fleet, endpoint)
    address = netloc(endpoint.hostname, endpoint.port)
    if not dial.accepted:
        return NOT_LISTENING(f"{address}: {dial.detail}", expected=f"{address} accepts connections")
    return holds(f"{address} {dial.detail}")


async def require(fleet: Fleet, endpoint: Endpoint) -> None:
    verdict = await check(fleet, endpoint)
    if not verdict.holds:
        raise Halt(blocked(f"test_listening[{endpoint.id}]", verdict))


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: registry.endpoints,
    reasons=(NOT_LISTENING,),
    label="port",
    how="a TCP connection",
)
