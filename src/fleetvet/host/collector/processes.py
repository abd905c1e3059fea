"""The addresses that processes refer to, for `fleetvet init` and `audit`."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass

from . import procfs, references
from .containers import networks
from .facts import CannotRead
from .proposals import live_code
from .python import addresses
from .references import Reference


@dataclass
class Holder:
    """The process behind a listening socket."""

    address: str
    port: int
    pid: int = 0  # 0 if it is another user's
    refers_to: list[Reference] | None = None  # None if it was not read


def holders(ports: list[int]) -> list[Holder]:
    """Each socket that listens on this machine. Only the user's own processes on these `ports` are read."""
    pid_of_socket = {}
    for pid in sorted(
        procfs.pids(), reverse=True
    ):  # a parent, which shares its socket with workers, comes last
        with suppress(OSError):
            if os.stat(f"{procfs.PROC}/{pid}").st_uid == os.getuid():
                pid_of_socket.update(dict.fromkeys(procfs.open_files(pid), pid))
    found = []
    read: dict[int, list[Reference]] = {}  # by pid, since one process may hold many ports
    for row in networks.table_of(os.getpid()).splitlines():
        for binding in networks.listening(row):
            holder = Holder(binding.address, binding.port, pid_of_socket.get(f"socket:[{row.split()[9]}]", 0))
            if holder.pid and holder.port in ports:
                with suppress(OSError):
                    if holder.pid not in read:
                        read[holder.pid] = referred_to(procfs.process(holder.pid))
                    holder.refers_to = read[holder.pid]
            found.append(holder)
    return found


def referred_to(process: procfs.Running) -> list[Reference]:
    in_command = references.in_command(process.argv)
    if process.is_python:
        with suppress(CannotRead, OSError):
            return [*addresses.of_code(live_code(process), process), *in_command]
    return [*references.in_environment(process.environment), *in_command]
