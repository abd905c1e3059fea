"""What a run of a registry would do, worked out offline."""

from collections.abc import Iterator

from fleetvet.common.addresses import is_loopback, netloc
from fleetvet.common.scrub import Scrubber
from fleetvet.engine import catalog
from fleetvet.engine.invariant import Case
from fleetvet.registry import Registry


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
    more = f", and {catalog.turns(drills)} more with --drills" if drills else ""
    lines += ["", f"Turns: {catalog.turns(usual)} on a healthy fleet{more}."]
    lines.append("A stall to confirm, or a 0.3 or anonymous send that is let in, costs one more each.")
    if any(case.invariant.is_plain for case in cases):
        lines.append("The turns of plain tests are counted only when they run.")
    reasons = {case.name: {reason.code for reason in case.invariant.reasons} for case in cases}
    for waiver in registry.waivers:
        if waiver.reason not in {*reasons[waiver.case], "blocked", "not_observed", "turn_failed", "flapping"}:
            lines.append(f"Warning: {waiver.case} never gives the waived reason {waiver.reason}.")
    return "\n".join(map(Scrubber(registry.secrets), lines))


def _addresses(registry: Registry) -> Iterator[str]:
    host = registry.host
    is_local = not (host and host.ssh) and (is_loopback(registry.address) or bool(host and host.local))
    for endpoint in registry.endpoints:
        way = (
            f" through {endpoint.proxy}"
            if endpoint.proxy
            else " through ssh"
            if endpoint.loopback_only and not is_local
            else ""
        )
        yield f"{endpoint.url}{way} ({endpoint.id})"
        if grpc_port := getattr(endpoint, "grpc_port", None):
            yield f"{netloc(endpoint.hostname, grpc_port)}, gRPC ({endpoint.id})"
    yield from (f"{registry.address}, each port of {ports}" for ports in registry.watch_ports)
    if host and is_local:
        yield "this machine, for host checks"
    elif host:
        yield f"ssh {host.ssh}" if host.ssh else f"ssh {registry.address}, unless that is this machine"
