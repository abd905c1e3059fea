"""What runs behind some ports."""

from __future__ import annotations

import os
from typing import Any

from . import databases, procfs, systemd
from .facts import CannotRead, Listener, Sighting, attempt
from .imports import LiveCode


def listeners() -> dict[str, Any]:
    return attempt(procfs.listeners)


def sight(ports: list[int]) -> dict[str, Any]:
    def look() -> list[Sighting]:
        by_port, cgroups = {listener.port: listener for listener in procfs.listeners()}, procfs.cgroups()
        return [_sight(by_port.get(port), cgroups) for port in ports]

    return attempt(look)


def _sight(listener: Listener | None, cgroups: dict[int, str]) -> Sighting:
    if not listener:
        return Sighting(problem="nothing on the host listens on its port")
    folders = listener.cgroup.split("/")
    name = next((f for f in reversed(folders) if f.endswith(".service") and not f.startswith("user@")), "")
    if not name:
        return Sighting(problem=f"its port belongs to no service unit: {listener.owner}")
    scope = "user" if f"user@{os.getuid()}.service" in folders else "system"
    sighting = Sighting(unit=systemd.qualify(scope, name.removesuffix(".service")))
    try:
        [unit] = systemd.units(scope, [name])
        if not unit.is_running:
            return Sighting(problem=f"its port belongs to another user's {name}")
        processes = procfs.of_unit(unit, cgroups)
        opened = {path for process in processes for path in procfs.open_files(process.pid)}
        sighting.databases = sorted(filter(databases.is_database, opened))
        code = LiveCode(processes[0], set()) if processes[0].is_python else None
    except (CannotRead, OSError) as error:
        sighting.problem = f"its process cannot be read: {error}"
        return sighting
    if code:
        sighting.entry = code.entry
        own = [(n, s) for n, s in code.modules.items() if s.tree and not s.doubt and not s.folders]
        for module, source in sorted(own, key=lambda pair: pair[0] == "__main__")[:1]:
            sighting.module, sighting.path = module, os.path.realpath(source.path)
    return sighting
