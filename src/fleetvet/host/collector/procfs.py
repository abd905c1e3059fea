"""Processes and listening sockets."""

from __future__ import annotations

import os
import re
import socket
import time
from contextlib import suppress
from dataclasses import dataclass

from . import commands
from .facts import CannotRead, Listener, Unit, is_inside

PROC = "/proc"


@dataclass
class Running:
    """A process in full. It stays on the host, since its arguments and environment may hold secrets."""

    pid: int
    argv: list[str]
    environment: dict[str, str]
    cwd: str
    executable: str
    started: float
    root: str = ""  # /proc/PID/root, if it has mounts of its own
    is_overwritten: bool = False  # whether it has used the memory of its environment for something else

    def require_environment(self) -> None:
        if self.is_overwritten:
            raise CannotRead(
                f"process {self.pid} has overwritten its /proc/PID/environ, so its variables cannot be seen. "
                "If setproctitle did that, set SPT_NOENV=1 for it"
            )

    @property
    def is_python(self) -> bool:
        return os.path.basename(self.executable).startswith(("python", "pypy"))


def pids() -> list[int]:
    return [int(name) for name in os.listdir(PROC) if name.isdigit()]


def read(pid: int, name: str) -> str:
    with open(f"{PROC}/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read())


def _stat(pid: int) -> list[str]:
    """The fields from the third on; the second is the program's name, which may hold anything."""
    return read(pid, "stat").rpartition(")")[2].split()


def descendants(pid: int) -> list[int]:
    """With the process itself."""
    children: dict[int, list[int]] = {}
    for each in pids():
        with suppress(OSError):
            children.setdefault(int(_stat(each)[1]), []).append(each)
    found = [pid]
    for each in found:
        found += children.get(each, [])
    return found


def of_this_container() -> list[int]:
    """From inside a container: its main process, and then the descendants of that.

    Process 1 is another's if the container shares the processes of a pod or of the host. So its main process is
    taken to be the oldest that has the same mounts as this one.
    """

    def root_mount(pid: int) -> str:
        return read(pid, "mountinfo").partition("\n")[0]  # it begins with an id that no other namespace has

    own, started = root_mount(os.getpid()), {}
    for pid in set(pids()) - {os.getpid()}:
        with suppress(OSError):
            if root_mount(pid) == own:
                started[pid] = int(_stat(pid)[19])
    if not started:
        raise CannotRead("no process of the container can be seen from inside it")
    return descendants(min(started, key=lambda pid: (started[pid], pid)))


def is_stopped(pid: int) -> bool:
    """By a signal such as SIGSTOP."""
    try:
        return _stat(pid)[0] == "T"
    except OSError:
        return False


def catches(pid: int, signal: int) -> bool:
    """Whether the process has a handler for the signal, as a wrapper must if it is to pass it on."""
    found = re.search(r"^SigCgt:\s*(\w+)", read(pid, "status"), re.M)
    return bool(found and int(found[1], 16) >> (signal - 1) & 1)


def cgroup_of(pid: int) -> str:
    found = re.search(r"^0::(.*)$", read(pid, "cgroup"), re.MULTILINE)
    return found[1] if found else ""


def cgroups() -> dict[int, str]:
    found = {}
    for pid in pids():
        with suppress(OSError):
            found[pid] = cgroup_of(pid)
    return found


def process(pid: int) -> Running:
    boot = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    block = read(pid, "environ")
    variables = [entry.partition("=") for entry in block.removesuffix("\0").split("\0") if block]
    return Running(
        pid=pid,
        argv=read(pid, "cmdline").removesuffix("\0").split("\0"),
        environment={name: value for name, sign, value in variables if sign},
        cwd=os.readlink(f"{PROC}/{pid}/cwd"),
        executable=os.readlink(f"{PROC}/{pid}/exe").removesuffix(" (deleted)"),
        started=boot + int(_stat(pid)[19]) / os.sysconf("SC_CLK_TCK"),
        root=_root(pid),
        is_overwritten=not all(sign for _, sign, _ in variables),
    )


def _root(pid: int) -> str:
    is_alike = os.readlink(f"{PROC}/{pid}/ns/mnt") == os.readlink(f"{PROC}/self/ns/mnt")
    return "" if is_alike and os.path.samefile(f"{PROC}/{pid}/root", "/") else f"{PROC}/{pid}/root"


def of_unit(unit: Unit, by_pid: dict[int, str]) -> list[Running]:
    """The unit's processes. The first is the one that matters: behind a wrapper script, the oldest Python."""
    inside = {pid for pid, cgroup in by_pid.items() if is_inside(cgroup, unit.cgroup)}
    found = []
    for pid in inside | {unit.pid} - {0}:
        with suppress(FileNotFoundError, ProcessLookupError):
            found.append(process(pid))
    if not found:
        raise CannotRead(f"{unit.name} has no process")
    wrappers = ("sh", "dash", "bash", "zsh", "uv", "flock", "timeout", "tini", "dumb-init")
    main = next((p for p in found if p.pid == unit.pid), None)
    is_wrapped = not main or os.path.basename(main.executable) in wrappers
    return sorted(found, key=lambda p: (is_wrapped or p is not main, not p.is_python, p.started, p.pid))


def open_files(pid: int) -> list[str]:
    found = []
    for descriptor in os.listdir(f"{PROC}/{pid}/fd"):
        with suppress(FileNotFoundError):
            found.append(os.readlink(f"{PROC}/{pid}/fd/{descriptor}"))
    return found


def error_stream(pid: int) -> str:
    """Where its standard error leads: a path, `pipe:[N]` or `socket:[N]`."""
    return os.readlink(f"{PROC}/{pid}/fd/2")


def command_lines() -> dict[str, str]:
    """Every visible process's, by a label that is safe to report. Those that led to this one are left out."""
    own, pid = set(), os.getpid()
    with suppress(OSError):
        while pid > 1:
            own.add(pid)
            pid = int(_stat(pid)[1])
    found = {}
    for pid in set(pids()) - own:
        with suppress(OSError):
            found[f"process {pid} ({read(pid, 'comm').strip()})"] = read(pid, "cmdline").replace("\0", " ")
    return found


def listeners() -> list[Listener]:
    lines, found = commands.run("ss", "-ltnpe").splitlines(), []
    if not lines:  # it prints a heading even if nothing listens
        raise CannotRead("ss printed nothing")
    for line in lines[1:]:
        address, _, port = line.split()[3].rpartition(":")
        listener = Listener(address.partition("%")[0].strip("[]"), int(port))
        if user := re.search(r'users:\(\("(.*?)",pid=(\d+)', line):
            listener.process = f"{user[1]} (pid {user[2]})"
            with suppress(OSError):
                listener.cgroup = cgroup_of(int(user[2]))
        if cgroup := re.search(r" cgroup:(/\S*)", line):
            listener.cgroup = cgroup[1]
        found.append(listener)
    return found


def connections(port: int) -> list[tuple[str, str]]:
    """The two ends and the cgroup of each connection to a port of this machine, the lately closed included."""
    rows = commands.run(
        "ss", "-H", "-tne", "state", "connected", f"( dport = :{port} or sport = :{port} )"
    ).splitlines()
    return [(" ".join(row.split()[3:5]), "".join(re.findall(r" cgroup:(/\S*)", row))) for row in rows]


def dial(host: str, port: int) -> str:
    """Why the port does not accept a connection, or nothing if it does."""
    try:
        socket.create_connection((host, port), timeout=3).close()
    except OSError as error:
        return (error.strerror or str(error)).lower()
    return ""
