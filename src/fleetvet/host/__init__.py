"""The fleet's host, to plain observations. `__all__` is what a check may use."""

from fleetvet.host.collector import facts
from fleetvet.host.snapshot import Access, Snapshot

__all__ = ["Access", "Snapshot", "facts"]
