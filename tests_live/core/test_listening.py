from fleetvet import Kind, Verdict, holds, invariant, violation
from fleetvet.common.addresses import netloc
from fleetvet.engine.result import Role
from fleetvet.judges import ports
from fleetvet.targets import Endpoint
from fleetvet.wire.ports import dial

NOT_LISTENING = violation(
    "not_listening", "Start it, check what address it binds, or correct the registry.", Kind.UNREACHABLE
)


@invariant(
    over=lambda registry: registry.servers,
    reasons=(NOT_LISTENING, ports.NO_PORT),
    label="port",
    how="a TCP connection",
    order=100,
    role=Role.SERVES,
    shows_if_up=lambda target: True,
)
async def test_listening(endpoint: Endpoint) -> Verdict:
    """The registered port accepts connections.

    A target that does not listen is one failure, and blocks the cases that need to talk to it.
    """
    if await ports.has_none(endpoint):
        return ports.NO_PORT("it neither has nor declares a port")
    declared, route = endpoint.declared, await endpoint.session.route(endpoint.declared)
    dialled = await dial(endpoint.session, declared)
    address = (route.known_as or declared.hostname) if route else netloc(declared.hostname, declared.port)
    if not dialled.accepted:
        verdict = NOT_LISTENING(f"{address}: {dialled.detail}", expected=f"{address} accepts connections")
        return verdict.hinting(endpoint.runtime.hint(verdict.reason, declared.runs_as)) if route else verdict
    verdict = holds(f"{address} {dialled.detail}")
    return verdict.leaving_out("whether its callers can connect too") if route and route.unproven else verdict
