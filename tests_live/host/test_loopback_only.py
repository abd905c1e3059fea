from fleetvet import Endpoint, NotObserved, Verdict, holds, invariant, violation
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
    sockets = await endpoint.runtime.sockets(endpoint.declared.runs_as)
    listeners = [each for each in sockets if each.port == endpoint.declared.port]
    # Another unit may have the same port number at another address.
    owners = {each.holder for each in listeners if is_loopback(each.address)}
    listeners = [
        each for each in listeners if not all([*owners, owners, each.holder]) or each.holder in owners
    ]
    if exposed := [f"{each.address} ({each.owner})" for each in listeners if not is_loopback(each.address)]:
        return EXPOSED(f"port {endpoint.declared.port} is bound to {', '.join(exposed)}")
    if not listeners:
        await endpoint.require("listening")
        raise NotObserved(
            f"the target answers, but nothing on the host listens on port {endpoint.declared.port}"
        )
    return holds(
        f"port {endpoint.declared.port} is bound only to {', '.join(each.address for each in listeners)}"
    )
