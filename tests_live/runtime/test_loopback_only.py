from fleetvet import NotObserved, Verdict, holds, invariant, violation
from fleetvet.common.addresses import is_loopback
from fleetvet.host.programs import Socket
from fleetvet.targets import Endpoint

EXPOSED = violation("exposed", "Bind it to 127.0.0.1 or ::1 alone.")


@invariant(
    over=lambda registry: [endpoint for endpoint in registry.endpoints if endpoint.loopback_only],
    reasons=(EXPOSED,),
    label="local",
    how="the listening sockets",
    kind="host",
    key="loopback_only",
    order=430,
)
async def test_loopback_only(endpoint: Endpoint) -> Verdict:
    """A target that is declared loopback-only is bound nowhere else."""
    declared = endpoint.declared
    route = await endpoint.session.route(declared)
    sockets = await endpoint.runtime.sockets(declared.runs_as)
    if route:
        port = route.own_port
        listeners = [socket for socket in sockets if socket.is_own and socket.leads_to == port]
    else:
        port = declared.port
        listeners = _at(sockets, port)
    on_host = [socket for socket in listeners if not socket.is_private]
    exposed = [f"{socket.address} ({socket.owner})" for socket in on_host if not is_loopback(socket.address)]
    if exposed:
        hint = endpoint.runtime.hint(EXPOSED.code, declared.runs_as)
        return EXPOSED(f"port {port} is bound to {', '.join(exposed)}").hinting(hint)
    if not listeners:
        await endpoint.require("listening")
        raise NotObserved(f"the target answers, but nothing on the host listens on port {port}")
    for socket in listeners:
        if socket.doubt:
            raise NotObserved(f"other machines may reach port {port}, since {socket.doubt}")
    where = ", ".join(socket.address for socket in on_host) or "its runtime's own network"
    return holds(f"port {port} is bound only to {where}")


def _at(sockets: list[Socket], port: int) -> list[Socket]:
    """Another unit may have the same port number at another address, and is left out if that can be seen."""
    listeners = [socket for socket in sockets if socket.port == port and not socket.is_private]
    holders = {socket.holder for socket in listeners if is_loopback(socket.address)}
    if not holders or "" in holders:
        return listeners
    return [socket for socket in listeners if not socket.holder or socket.holder in holders]
