"""What runs a fleet's programs, behind one protocol.

A `name` is what the registry calls one such program, as `Endpoint.runs_as` gives it. Whatever a runtime cannot
see raises NotObserved, with the cause.
"""

from typing import Protocol

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector.facts import Gauges, Variable
from fleetvet.host.programs import Changes, NextStart, Route, Socket, State
from fleetvet.host.remote import Remote


class Runtime(Protocol):
    """The methods with a body are for runtimes that have networks and images of their own."""

    why_no_drills: str = ""  # unless it can restore a program even after fleetvet has died

    async def route(self, name: str, port: int, instance: str = "", host: str = "") -> Route:
        """To that port of the program, or of one instance of it. If `port` is 0, to the one that it serves.

        `host` is the one in the registry's `url`, which may say by which of its names it is meant.
        """
        raise NotObserved(f"{name} has no address but the registry's")

    async def known_as(
        self, name: str, port: int, callers: list[str], host: str = ""
    ) -> list[tuple[str, int]]:
        """The hosts and ports by which each of these programs can reach that port, the usual one first."""
        raise NotObserved(f"{name} has no address but the registry's")

    async def changes(self, name: str) -> Changes | None:
        """None if its runtime keeps no record of what it was started from."""
        return None

    def inside(self, name: str) -> Remote:
        """The collector where the program's files and processes are."""

    async def state(self, name: str) -> State: ...

    async def next_start(self, name: str) -> NextStart: ...

    async def sockets(self, name: str) -> list[Socket]:
        """Those at which a caller of this program could arrive, whoever holds them."""

    async def matching(self, pattern: str) -> dict[str, State]:
        """By full name: what fits the pattern and runs, or is down though it is meant to run."""

    async def variable(self, name: str, claim: str) -> Variable:
        """The environment variable of the claim with that id. No other value is read."""

    async def count_lines(self, name: str, text: str, since: float, wait: float) -> int:
        """How many lines of its log hold `text`, from the moment `since` of the event loop's clock.

        It waits up to `wait` seconds for the first.
        """

    async def error_lines(self, name: str, since: float) -> list[str]:
        """The last few lines of its log from that moment on that tell of an error, masked."""

    async def gauges(self, name: str, data: list[str]) -> Gauges:
        """How much it uses of each resource that has a limit. `data` names files that are known to be its own."""
        return Gauges(unread=["its descriptors, tasks, memory and disk, which this runtime does not show"])

    async def stop(self, name: str, guard: str, seconds: float) -> list[int]:
        """Stops it for a drill, and returns the ports that it held.

        First it arms a guard of that name, which restores it after `seconds` even if fleetvet has died.
        A runtime that has no such guard refuses. `restore` follows a failure only if that is a NoAnswer, so any
        other must leave it running, or say that it may be down.
        """
        raise NotObserved(self.why_no_drills)

    async def restore(self, name: str, guard: str, ports: list[int] | None, seconds: float) -> bool:
        """Starts it again within `seconds`, and disarms the guard. Returns whether it had stayed down.

        It may be called twice. `ports` is None if `stop` gave no answer, and the guard must then stay armed.
        """
        raise NotObserved(self.why_no_drills)

    def hint(self, reason: str, name: str) -> str:
        """Advice for that reason code in this runtime's own commands, or nothing if the general advice will do."""
