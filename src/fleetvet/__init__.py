"""A pytest conformance suite for fleets of A2A agents. `__all__` is the API for checks: see docs/api.md."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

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
    "drills",
    "holds",
    "inapplicable",
    "invariant",
    "quote",
    "registry",
    "services",
    "span",
    "unknown",
    "verdict_of",
    "violation",
    "wire",
    "worst",
]

if TYPE_CHECKING:
    from fleetvet.engine.api import *  # noqa: F403
else:

    def __getattr__(name):
        """The API is imported on first use, so that the command can clear old outputs before anything slow."""
        if name in ("registry", "wire"):
            return importlib.import_module(f"fleetvet.{name}")
        if name in __all__:
            return getattr(importlib.import_module("fleetvet.engine.api"), name)
        raise AttributeError(f"module 'fleetvet' has no attribute {name!r}")
