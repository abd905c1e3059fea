"""What a run of a registry would do, worked out offline."""

from collections.abc import Iterator

from fleetvet.common.addresses import is_loopback
from fleetvet.common.scrub import Scrubber
from fleetvet.engine import catalog, cost
from fleetvet.engine.invariant import Case
from fleetvet.engine.judging import ANY_CHECK_MAY_GIVE
from fleetvet.engine.runner import FLAPPING
from fleetvet.registry import Agent, Host, Registry
from fleetvet.report import masking


def describe(registry: Registry, cases: list[Case]) -> str:
    drills = [case for case in cases if case.invariant.announce]
    usual = [case for case in cases if not case.invariant.announce]
    lines = [f"{registry.path} is valid.", "", f"Cases ({len(usual)})", *(f"  {case.name}" for case in usual)]
    if drills:
        lines += ["", f"Drills ({len(drills)}), only with --drills"]
        lines += (
            f"  {c.name} will {c.invariant.announce(registry, c.target)}"
            for c in drills
            if c.invariant.announce
        )
    lines += ["", "Addresses", *(f"  {address}" for address in _addresses(registry))]
    turns = cost.of(usual)
    more = f", and {cost.of(drills).healthy} more with --drills" if drills else ""
    lines += ["", f"Turns: {turns.healthy} on a healthy fleet{more}."]
    lines.append(f"If every model is down, at most {turns.models_down}.")
    lines.append(f"If every case has to confirm a miss or a stall, at most {turns.most}.")
    if any(case.invariant.is_plain for case in cases):
        lines.append("The turns of plain tests are counted only when they run.")
    reasons = {case.name: {reason.code for reason in case.invariant.reasons} for case in cases}
    shared = {reason.code for reason in (*ANY_CHECK_MAY_GIVE, FLAPPING)}
    for waiver in registry.waivers:
        if waiver.reason not in reasons[waiver.case] | shared:
            lines.append(f"Warning: {waiver.case} never gives the waived reason {waiver.reason}.")
    scrub = Scrubber(registry.secrets, registry.words)
    scrub.make_public(masking.public_names(registry, catalog.catalog(registry)))
    return "\n".join(map(scrub, lines))


def _addresses(registry: Registry) -> Iterator[str]:
    for endpoint in registry.servers:
        is_tunnelled = endpoint.loopback_only and _ssh(registry, registry.host_of(endpoint))
        way = f" through {endpoint.proxy}" if endpoint.proxy else " through ssh" if is_tunnelled else ""
        yield f"{endpoint.url}{way} ({endpoint.id})"
        if isinstance(endpoint, Agent) and endpoint.grpc_url:
            yield f"{endpoint.grpc_url.partition('://')[2]}, gRPC ({endpoint.id})"
        if isinstance(endpoint, Agent) and "push" in endpoint.extra_checks:
            yield f"{endpoint.push_url or 'a free port of this machine'}, where a webhook listens ({endpoint.id})"
    for user in registry.oauth_users.values():
        yield f"{user.oauth and user.oauth.token_url}, for a token ({user.id})"
    yield from (f"{registry.address}, each port of {ports}" for ports in registry.watch_ports)
    yield from (_ssh(registry, id) or "this machine, for host checks" for id in registry.all_hosts)


def _ssh(registry: Registry, id: str) -> str:
    """How that host is reached, or nothing if it is this machine."""
    host = registry.all_hosts.get(id) or Host()
    address = getattr(host, "address", registry.address)
    if host.ssh or host.local or is_loopback(address):
        return f"ssh {host.ssh}" if host.ssh else ""
    return f"ssh {address}, unless that is this machine"
