from fleetvet import Endpoint, Verdict, holds, invariant, violation, wire
from fleetvet.wire import netloc

NOT_LISTENING = violation("not_listening", "Start it, check what address it binds, or correct the registry.")


@invariant(
    over=lambda registry: registry.servers,
    reasons=(NOT_LISTENING,),
    label="port",
    how="a TCP connection",
    order=100,
)
async def test_listening(endpoint: Endpoint) -> Verdict:
    """The registered port accepts connections.

    A target that does not listen is one failure, and blocks the cases that need to talk to it.
    """
    dial = await wire.dial(endpoint.session, endpoint.declared)
    address = netloc(endpoint.declared.hostname, endpoint.declared.port)
    if not dial.accepted:
        return NOT_LISTENING(f"{address}: {dial.detail}", expected=f"{address} accepts connections")
    return holds(f"{address} {dial.detail}")
