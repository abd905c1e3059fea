from fleetvet import Endpoint, NotObserved, Verdict, holds, invariant, violation
from fleetvet.host.programs import Socket
from fleetvet.wire import is_loopback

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
    declared, route = endpoint.declared, await endpoint.session.route(endpoint.declared)
    sockets = await endpoint.runtime.sockets(declared.runs_as)
    port = route.own_port if route else declared.port
    listeners = (
        [each for each in sockets if each.is_own and each.leads_to == port] if route else _at(sockets, port)
    )
    on_host = [each for each in listeners if not each.is_private]
    if exposed := [f"{each.address} ({each.owner})" for each in on_host if not is_loopback(each.address)]:
        hint = endpoint.runtime.hint(EXPOSED.code, declared.runs_as)
        return EXPOSED(f"port {port} is bound to {', '.join(exposed)}").hinting(hint)
    if not listeners:
        await endpoint.require("listening")
        raise NotObserved(f"the target answers, but nothing on the host listens on port {port}")
    where = ", ".join(each.address for each in on_host) or "its runtime's own network"
    return holds(f"port {port} is bound only to {where}")


def _at(sockets: list[Socket], port: int) -> list[Socket]:
    """Another unit may have the same port number at another address, and is left out if that can be seen."""
    listeners = [each for each in sockets if each.port == port and not each.is_private]
    owners = {each.holder for each in listeners if is_loopback(each.address)}
    return [each for each in listeners if not all([*owners, owners, each.holder]) or each.holder in owners]
