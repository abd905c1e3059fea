"""What a default run checks: the five invariants, the port, the card and credentials. Start here."""

from fleetvet.registry import Registry


def is_asked_for(registry: Registry) -> bool:
    return True
