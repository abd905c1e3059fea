"""Checks that disturb the fleet, and run only with --drills."""

from fleetvet.registry import Registry


def is_asked_for(registry: Registry) -> bool:
    return bool(registry.drills.outages or registry.drills.restarts or registry.drills.sequences)
