from fleetvet import Endpoint, Fleet, NotObserved, Verdict, holds, invariant, violation
from fleetvet.host import facts

from . import test_unit_running

_PROXIED = " Behind a proxy, declare the unit's own port as `unit_port`."
WRONG_OWNER = violation("wrong_owner", "Stop what holds the port, or correct `unit`." + _PROXIED)
NOT_ON_HOST = violation("port_not_on_host", "Check that `host` is the machine that was dialled." + _PROXIED)


@invariant(
    over=test_unit_running.with_units,
    reasons=(WRONG_OWNER, NOT_ON_HOST),
    label="owner",
    how="ss, matched to the unit's cgroup",
    kind="host",
    key="unit",
    order=420,
)
async def test_port_owner(endpoint: Endpoint, fleet: Fleet) -> Verdict:
    """The registered port belongs to its unit.

    A process started by hand can hold the port while the unit fails to bind it. Sockets are matched by cgroup,
    which also covers wrapper scripts and workers.
    """
    await endpoint.require("listening")
    snapshot, port = await fleet.snapshot(), endpoint.declared.unit_port or endpoint.declared.port
    unit = snapshot.unit(str(endpoint.declared.unit))
    listeners = [listener for listener in snapshot.listeners() if listener.port == port]
    if not listeners:
        return NOT_ON_HOST(f"the target answers, but nothing on the host listens on port {port}")
    for listener in listeners:
        if facts.is_inside(listener.cgroup, unit.cgroup) or port in unit.socket_ports:
            continue
        if not listener.cgroup:
            raise NotObserved(f"the owner of port {port} is not visible to this user")
        return WRONG_OWNER(
            f"port {port} belongs to {listener.owner}", expected=f"port {port} belongs to {unit.name}"
        )
    return holds(f"port {port} belongs to {unit.name}")
