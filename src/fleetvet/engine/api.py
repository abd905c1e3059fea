"""Where each name of `fleetvet.__all__` comes from."""
# ruff: noqa: F401

from fleetvet import registry, wire
from fleetvet.common.errors import NotObserved
from fleetvet.common.text import quote, span
from fleetvet.engine import drills
from fleetvet.engine.invariant import Declared, agents, invariant, services
from fleetvet.engine.targets import Agent, Endpoint, Fleet, Service
from fleetvet.engine.verdict import (
    STOPS,
    TURN_FAILED,
    Halt,
    Kind,
    Reason,
    Status,
    Verdict,
    blocked,
    holds,
    inapplicable,
    unknown,
    verdict_of,
    violation,
    worst,
)
