"""What runs the fleet: its units, containers and workloads, their ports and their limits."""

from fleetvet.registry import Registry


def is_asked_for(registry: Registry) -> bool:
    return bool(registry.all_hosts) or any(target.headroom for target in registry.endpoints)
