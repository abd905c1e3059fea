"""A target that is declared loopback-only is bound nowhere else."""

from fleetvet.common.addresses import is_loopback
from fleetvet.common.errors import NotObserved
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, violation
from fleetvet.invariants import listening
from fleetvet.registry import Endpoint

EXPOSED = violation("exposed", "Bind it to 127.0.0.1 or ::1 alone.")


async def check(fleet: Fleet, endpoint: Endpoint) -> Verdict:
    listeners = [each for each in (await fleet.snapshot()).listeners() if each.port == endpoint.port]
    if exposed := [f"{each.address} ({each.owner})" for each in listeners if not is_loopback(each.address)]:
        return EXPOSED(f"port {endpoint.port} is bound to {', '.join(exposed)}")
    if not listeners:
        await listening.require(fleet, endpoint)
        raise NotObserved(f"the target answers, but nothing on the host listens on port {endpoint.port}")
    return holds(f"port {endpoint.port} is bound only to {', '.join(each.address for each in listeners)}")


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: [endpoint for endpoint in registry.endpoints if endpoint.loopback_only],
    reasons=(EXPOSED,),
    label="local",
    how="ss",
    kind="host",
)
