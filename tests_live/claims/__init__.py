"""Claims about a host: its live code, databases, folders and documents."""

from fleetvet.registry import Registry


def is_asked_for(registry: Registry) -> bool:
    return bool(registry.all_hosts)
