"""What a runtime says of one of a fleet's programs. An invariant judges these types, and knows no runtime."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from fleetvet.host.forwards import Forward

LOOP = 3  # so many automatic restarts make a crash loop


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
    are_restarts_hidden: bool = False  # something may restart it without that being counted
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
    doubt: str = ""  # why other machines may reach it, though it `is_private`
    program: str = ""  # the name of the program that holds it, or of its unit if that cannot be seen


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
    leads_to: str = ""  # in words, where a connection is passed on to; it may explain one that is refused
    is_on_host: bool = False  # the address leads there only from its host, so another machine needs a tunnel
    own_address: str = ""  # the program's own, if its host can reach that
    known_as: str = ""  # the host and port that its callers name
    forward: Forward | None = None  # what leads to `own_port`, if `address` cannot be reached from here
    unproven: str = ""  # why an answer by this route does not show that its callers would get one
    process: Process | None = None  # once this has ended, the address may be a stranger's

    def through(self, forwarded_port: int) -> "Route":
        """The route to the same program by a port of this machine that is forwarded to it."""
        return Route("127.0.0.1", forwarded_port, self.own_port, known_as=self.known_as)


@dataclass(frozen=True)
class Changes:
    """How a program that was started now would differ from the one that runs."""

    compared: str  # in words, for when nothing differs
    differences: tuple[str, ...] = ()
    doubt: str = ""
    not_checked: tuple[str, ...] = ()
    image: str = ""  # the name that it was started from
