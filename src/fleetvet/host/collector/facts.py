"""What the collector reports. Both ends of the ssh call use these definitions."""

from __future__ import annotations

import sqlite3
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


class CannotRead(Exception):
    """Something could not be looked at. The message says why."""


def attempt(look: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> dict[str, Any]:
    """One fact, or why there is none. No failure stops the others."""
    try:
        return {"value": look(*arguments, **keywords)}
    except (CannotRead, OSError, sqlite3.Error, subprocess.SubprocessError) as error:
        return {"error": str(error)}
    except Exception as error:
        return {"error": f"the collector failed: {error!r}"}


def is_inside(cgroup: str, own: str) -> bool:
    """Whether `cgroup` is a unit's `own`, or lies under it. A unit that is not running has none."""
    return bool(own) and f"{cgroup}/".startswith(f"{own}/")


@dataclass
class Unit:
    name: str
    load: str
    active: str
    sub: str
    result: str = ""
    file_state: str = ""
    restarts: int = 0
    uptime: float = 0.0
    pid: int = 0
    cgroup: str = ""
    socket_ports: list[int] = field(default_factory=list)  # held for it by a socket unit
    ending: str = ""  # of its last command that failed, such as `status 3` or `signal 9`
    last_lines: list[str] = field(default_factory=list)  # of its journal, if it is down or was restarted
    paused: int = 0  # the process of it that a signal has stopped, though systemd calls it running
    runs_on: bool = False  # its command has exited, and left a process behind in its cgroup

    @property
    def is_running(self) -> bool:
        return self.active in ("active", "reloading") and (self.sub != "exited" or self.runs_on)


@dataclass
class Boot:
    chain: list[str]  # from default.target to the unit, by links that outlast a reboot; empty if none
    runtime_chain: list[str]  # the same, with those that do not
    is_masked: bool
    has_file: bool
    lacks_linger: bool
    obstacles: list[str] = field(default_factory=list)  # why its next start would fail
    unasked: str = ""  # why systemd could not be asked to load its files
    not_checked: list[str] = field(default_factory=list)  # what else can refuse a start


@dataclass
class Variable:
    value: str | None  # in the running process
    is_changing: bool = False  # whether the unit's files have changed since, so that a restart gives `next`
    next: str | None = None


@dataclass
class Listener:
    address: str
    port: int
    cgroup: str = ""
    process: str = ""

    @property
    def program(self) -> str:
        """The name of its process, or if that cannot be seen, of its unit."""
        return self.process.partition(" (pid ")[0] or self.cgroup.rpartition("/")[2].removesuffix(".service")

    @property
    def owner(self) -> str:
        return ", ".join(filter(None, [self.process, self.cgroup.rpartition("/")[2]])) or "owner not visible"


@dataclass
class Usage:
    """Which database a unit uses."""

    opened: list[str]  # its open files that have the declared one's name, or else its tables
    inferred: str  # the real path under its own HOME, if one is declared
    named: list[str] = field(
        default_factory=list
    )  # failing both, the databases that its settings or code name


@dataclass
class Timer:
    unit: Unit
    job: Unit
    next: float  # 0 if it is not due again
    job_ended: float  # 0 if it has not run since the manager started
    fired: float  # 0 if it never has; a persistent timer remembers this across a reboot
    boot: Boot | None = None
    job_obstacles: list[str] = field(default_factory=list)  # why the job's next start would fail


@dataclass
class Module:
    """Where a running unit got a module from."""

    entry: str
    path: str  # real; empty if no import of it was found
    declared: str  # real; empty if there is no such file
    doubt: str = ""  # why static resolution cannot be sure
    changed: list[str] = field(default_factory=list)  # live files and links that changed after the start


@dataclass
class Site:
    where: str  # file:line
    kind: str
    doubt: str = ""  # why this file may not be live


@dataclass
class Search:
    """What was found in a unit's live code."""

    files: int
    sites: list[Site]
    doubts: list[str] = field(default_factory=list)  # why a site may have been missed
    changed: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)  # of the first of those files


@dataclass
class Found:
    paths: list[str]
    unread: list[str] = field(default_factory=list)  # what could not be searched, and why
    notes: list[str] = field(default_factory=list)
    searched: str = ""


@dataclass
class Database:
    path: str  # real; empty if there is no such file
    rows: dict[str, int] = field(default_factory=dict)  # of the tables that exist
    unread: dict[str, str] = field(default_factory=dict)  # tables that cannot be counted, and why
    forked_in: str = ""  # of a copy: a table with a row that the declared database lacks
    uncompared: str = ""  # of a copy: why not all of its rows were looked up there
    error: str = ""


@dataclass
class Copies:
    copies: list[Database]
    unread: list[str]


@dataclass
class Stamp:
    exists: bool
    date: str = ""
    line: int = 0


@dataclass
class Gauge:
    resource: str  # descriptors, tasks, memory, disk or inodes; memory and disk are in bytes
    used: int
    limit: int
    where: str  # what the limit applies to, such as a process or a mount point


@dataclass
class Gauges:
    """One resource may have several, since each process, cgroup and disk has a limit of its own."""

    found: list[Gauge] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # what could not be measured, and why


@dataclass
class Settled:
    """The units whose state a drill changed."""

    restarted: list[str] = field(default_factory=list)  # went down, and were started again
    stopped: list[str] = field(default_factory=list)  # were pulled in, and were stopped again
    left: list[str] = field(default_factory=list)  # could not be put back
    ended: list[str] = field(default_factory=list)  # jobs that finished meanwhile, and must not be run again


@dataclass
class Sighting:
    """One of the user's own services, for `fleetvet init` and `audit`."""

    unit: str
    is_running: bool = False
    is_of_fleet: bool = False  # by its own settings; being like one that serves an agent counts too
    traits: list[str] = field(default_factory=list)  # that related units share, such as an environment file
    listeners: list[Listener] = field(default_factory=list)
    named_ports: list[int] = field(default_factory=list)  # numbers in its command that may be its port
    is_dormant: bool = False  # it is neither running nor started at boot
    is_fresh: bool = False  # it started so lately that it may be yet to open its port


@dataclass
class Claim:
    """An entry for one of the lists of `host:`."""

    section: str
    name: str
    fields: dict[str, Any]
    doubt: str = ""  # why it is offered only as a comment
    note: str = ""  # what a person should check


@dataclass
class Overview:
    sightings: list[Sighting]
    listeners: list[Listener]
    names: list[str]  # the host's own name and addresses
    user: int
