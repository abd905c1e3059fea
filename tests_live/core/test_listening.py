from fleetvet import Endpoint, Verdict, holds, invariant, violation, wire
from fleetvet.judges import ports
from fleetvet.wire import netloc

NOT_LISTENING = violation("not_listening", "Start it, check what address it binds, or correct the registry.")


@invariant(
    over=lambda registry: registry.servers,
    reasons=(NOT_LISTENING, ports.NO_PORT),
    label="port",
    how="a TCP connection",
    order=100,
)
async def test_listening(endpoint: Endpoint) -> Verdict:
    """The registered port accepts connections.

    A target that does not listen is one failure, and blocks the cases that need to talk to it.
    """
    if await ports.has_none(endpoint):
        return ports.NO_PORT("it neither has nor declares a port")
    declared, route = endpoint.declared, await endpoint.session.route(endpoint.declared)
    dial = await wire.dial(endpoint.session, declared)
    address = (route.known_as or declared.hostname) if route else netloc(declared.hostname, declared.port)
    if not dial.accepted:
        verdict = NOT_LISTENING(f"{address}: {dial.detail}", expected=f"{address} accepts connections")
        return verdict.hinting(endpoint.runtime.hint(verdict.reason, declared.runs_as)) if route else verdict
    verdict = holds(f"{address} {dial.detail}")
    return verdict.leaving_out("whether its callers can connect too") if route and route.unproven else verdict
