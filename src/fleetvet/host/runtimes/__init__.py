"""What runs a fleet's programs, behind one protocol. An invariant judges these types, and knows no runtime.

A `name` is what the registry calls one such program, as `Endpoint.runs_as` gives it. Whatever a runtime cannot
see raises NotObserved, with the cause.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector.facts import Gauges, Variable
from fleetvet.host.forwards import Forward

if TYPE_CHECKING:
    from fleetvet.host.snapshot import Access


class Phase(StrEnum):
    RUNNING = "running"
    RESTARTING = "restarting"  # it has crashed, and its runtime is about to start it again
    CHANGING = "changing"  # it is being started or replaced, and is not ready yet
    STUCK = "stuck"  # its replacement has been given up on, though the old version may still serve
    UNFIT = "unfit"  # it has a process that cannot serve, such as a paused one
    STOPPED = "stopped"
    MISSING = "missing"


@dataclass(frozen=True)
class Instance:
    """One running copy, such as a unit's main process or one replica."""

    name: str
    image: str = ""


@dataclass(frozen=True)
class State:
    name: str  # in full, as its runtime writes it
    phase: Phase
    summary: str  # in its runtime's own words, such as `a.service is failed (failed)`
    ending: str = ""  # how it last failed, such as `status 3`
    restarts: int = 0  # automatic ones
    uptime: float = 0.0  # seconds since its last start
    last_lines: tuple[str, ...] = ()  # of its log, masked, if it is down or was restarted
    instances: tuple[Instance, ...] = ()
    hint: str = ""  # what to do about this phase
    not_checked: tuple[str, ...] = ()

    @property
    def has_process(self) -> bool:
        return self.phase in (Phase.RUNNING, Phase.CHANGING, Phase.STUCK, Phase.UNFIT)


def gravest(states: Iterable[State], stable_after: float) -> State:
    """Of several replicas, the one that says most about what is wrong."""
    order = [Phase.RESTARTING, Phase.STOPPED, Phase.UNFIT, Phase.CHANGING, Phase.RUNNING]
    return min(
        states, key=lambda each: (order.index(each.phase), each.uptime >= stable_after, -each.restarts)
    )


@dataclass(frozen=True)
class NextStart:
    """What would start it after a reboot, and whether that would work."""

    starters: tuple[
        str, ...
    ]  # each starts the next, and the last is the program itself; empty if nothing would
    why_unwanted: str = ""  # if there are no starters
    temporary_starters: tuple[str, ...] = ()  # the same as `starters`, by settings that a reboot discards
    is_masked: bool = False
    is_defined: bool = True  # whether its definition outlasts a reboot
    obstacles: tuple[str, ...] = ()  # why the start would fail
    needs_login: bool = False
    not_checked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Socket:
    """A listening socket."""

    address: str
    port: int
    owner: str  # in words
    holder: str  # the same for all the sockets of one program; empty if that cannot be seen
    is_own: bool  # whether it belongs to the program that was asked about
    leads_to: int = 0  # of one of its own, the port of the process behind it, if that may differ
    is_private: bool = False  # it is on the program's own network, and not on the host's
    is_confined: bool = False  # the process behind it listens only on a loopback that no caller shares


@dataclass(frozen=True)
class Process:
    """The main process of a container, on its host."""

    pid: int
    cgroup: str  # a part of that group's name, which tells it from a later process with the same pid
    of: str  # in words


@dataclass(frozen=True)
class Route:
    """Where a program's port is dialled."""

    address: str
    port: int
    own_port: int  # the port that its process listens on, or 0 if it has none
    refusal: str = ""  # why no connection can arrive, though something in between may accept one
    is_on_host: bool = False  # the address leads there only from its host, so another machine needs a tunnel
    own_address: str = ""  # the program's own, if its host can reach that
    known_as: str = ""  # the host and port that its callers name
    forward: Forward | None = None  # what leads to `own_port`, if `address` cannot be reached from here
    unproven: str = ""  # why an answer by this route does not show that its callers would get one
    process: Process | None = None  # once this has ended, the address may be a stranger's


@dataclass(frozen=True)
class Changes:
    """How a program that was started now would differ from the one that runs."""

    compared: str  # in words, for when nothing differs
    differences: tuple[str, ...] = ()
    doubt: str = ""
    not_checked: tuple[str, ...] = ()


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

    def inside(self, name: str) -> "Access":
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
