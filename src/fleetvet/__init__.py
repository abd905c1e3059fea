"""A pytest conformance suite for fleets of A2A agents."""

__version__ = "0.1.0"
