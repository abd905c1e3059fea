"""The registered port belongs to its unit.

A process started by hand can hold the port while the unit fails to bind it. Sockets are matched by cgroup,
which also covers wrapper scripts and workers.
"""

from fleetvet.common.errors import NotObserved
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, violation
from fleetvet.host.collector.facts import is_inside
from fleetvet.invariants import listening, unit_running
from fleetvet.registry import Endpoint

_PROXIED = " Behind a proxy, declare the unit's own port as `unit_port`."
WRONG_OWNER = violation("wrong_owner", "Stop what holds the port, or correct `unit`." + _PROXIED)
NOT_ON_HOST = violation("port_not_on_host", "Check that `host` is the machine that was dialled." + _PROXIED)


async def check(fleet: Fleet, endpoint: Endpoint) -> Verdict:
    await listening.require(fleet, endpoint)
    snapshot, port = await fleet.snapshot(), endpoint.unit_port or endpoint.port
    unit = snapshot.unit(str(endpoint.unit))
    listeners = [listener for listener in snapshot.listeners() if listener.port == port]
    if not listeners:
        return NOT_ON_HOST(f"the target answers, but nothing on the host listens on port {port}")
    for listener in listeners:
        if is_inside(listener.cgroup, unit.cgroup) or port in unit.socket_ports:
            continue
        if not listener.cgroup:
            raise NotObserved(f"the owner of port {port} is not visible to this user")
        return WRONG_OWNER(
            f"port {port} belongs to {listener.owner}", expected=f"port {port} belongs to {unit.name}"
        )
    return holds(f"port {port} belongs to {unit.name}")


INVARIANT = Invariant(
    check=check,
    targets=unit_running.with_units,
    reasons=(WRONG_OWNER, NOT_ON_HOST),
    label="owner",
    how="ss, matched to the unit's cgroup",
    kind="host",
)
