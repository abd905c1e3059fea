"""Proving that a check can fail: a fake fleet on respx routes, and tables of faults to plant in it.

`__all__` is the API, and docs/checks.md describes it.
"""

from fleetvet.testing import replies
from fleetvet.testing.controls import Control, healthy, skipped, table, unknown, unreachable, violated
from fleetvet.testing.fake_agent import FakeAgent
from fleetvet.testing.fake_service import FakeService
from fleetvet.testing.plants import (
    DEAD_AGENT,
    DEAD_SERVICE,
    agent,
    card,
    dead,
    declare,
    instead,
    program,
    registry,
    says,
    service,
)
from fleetvet.testing.session import Outcome, run
from fleetvet.testing.world import World

__all__ = [
    "DEAD_AGENT",
    "DEAD_SERVICE",
    "Control",
    "FakeAgent",
    "FakeService",
    "Outcome",
    "World",
    "agent",
    "card",
    "dead",
    "declare",
    "healthy",
    "instead",
    "program",
    "registry",
    "replies",
    "run",
    "says",
    "service",
    "skipped",
    "table",
    "unknown",
    "unreachable",
    "violated",
]
