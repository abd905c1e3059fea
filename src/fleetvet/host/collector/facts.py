"""What the collector reports. Both ends of the ssh call use these definitions."""

from __future__ import annotations

import sqlite3
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


class CannotRead(Exception):
    """Something could not be looked at. The message says why."""


def attempt(look: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """One fact, or why there is none. No failure stops the others."""
    try:
        return {"value": look(*arguments)}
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

    @property
    def is_running(self) -> bool:
        return self.active in ("active", "reloading") and self.sub != "exited"


@dataclass
class Boot:
    chain: list[str]  # from default.target to the unit, by links that outlast a reboot; empty if none
    runtime_chain: list[str]  # the same, with those that do not
    is_masked: bool
    has_file: bool
    lacks_linger: bool


@dataclass
class Listener:
    address: str
    port: int
    cgroup: str = ""
    process: str = ""

    @property
    def owner(self) -> str:
        return ", ".join(filter(None, [self.process, self.cgroup.rpartition("/")[2]])) or "owner not visible"


@dataclass
class Usage:
    """Which database a unit uses."""

    opened: list[str]  # its open files that have the declared one's name, or else its tables
    inferred: str  # the real path under its own HOME, if one is declared


@dataclass
class Timer:
    unit: Unit
    job: Unit
    next: float  # 0 if it is not due again
    job_ended: float  # 0 if it has not run since the manager started
    fired: float  # 0 if it never has; a persistent timer remembers this across a reboot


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
    relation: str = ""  # of a copy to the declared database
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
class Sighting:
    """What runs behind a port, for `fleetvet init`."""

    unit: str = ""
    entry: str = ""
    module: str = ""  # the first of its own modules that the entry point imports, and its real path
    path: str = ""
    databases: list[str] = field(default_factory=list)
    problem: str = ""
