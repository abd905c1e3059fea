"""What a default run checks: the five invariants, the ports, the card and credentials. Start here.

The arguments of `@invariant` only schedule and report a check. `fleetvet/engine/invariant.py` explains each.
"""

from fleetvet.registry import Registry


def is_asked_for(registry: Registry) -> bool:
    return True
