"""A pytest conformance suite for fleets of A2A agents. `__all__` is the API for checks: see docs/checks.md."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"

__all__ = [
    "STOPS",
    "TURN_FAILED",
    "Agent",
    "Declared",
    "Endpoint",
    "Fleet",
    "Halt",
    "Kind",
    "NotObserved",
    "Reason",
    "Service",
    "Status",
    "Verdict",
    "agents",
    "blocked",
    "holds",
    "inapplicable",
    "invariant",
    "quote",
    "services",
    "span",
    "unknown",
    "verdict_of",
    "violation",
    "worst",
]

_HOMES = (
    "engine.verdict",
    "common.text",
    "engine.invariant",
)  # of all but the classes that a check is handed

if TYPE_CHECKING:
    from fleetvet.common.errors import NotObserved
    from fleetvet.common.text import quote, span
    from fleetvet.engine.invariant import Declared, agents, invariant, services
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
    from fleetvet.team import Agent, Endpoint, Fleet, Service
else:

    def __getattr__(name):
        """The API is imported on first use, so that the command can clear old outputs before anything slow."""
        if name not in __all__:
            raise AttributeError(f"module 'fleetvet' has no attribute {name!r}")
        homes = ["team"] if name in ("Agent", "Endpoint", "Fleet", "Service") else _HOMES
        modules = (importlib.import_module(f"fleetvet.{home}") for home in homes)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
