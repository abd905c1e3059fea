"""The addresses that units refer to, for `fleetvet init` and `audit`."""

from __future__ import annotations

import functools
from contextlib import suppress
from dataclasses import replace

from .. import processes, procfs, references
from ..facts import CannotRead
from ..references import Reference
from . import systemctl
from .boot import Boots
from .unit_files import UnitFiles


def referred_to(units: list[str]) -> dict[str, list[Reference]]:
    """By unit. One that has no process, or one that this user may not read, is known by its files."""
    cgroups, found = procfs.cgroups(), {}
    files = functools.cache(lambda scope: Boots(scope).current)
    for unit in units:
        scope, name = systemctl.split(unit)
        try:
            [shown] = systemctl.units(scope, [name])
            found[unit] = processes.referred_to(procfs.of_unit(shown, cgroups)[0])
        except (CannotRead, OSError):
            found[unit] = _of_files(files(scope), name)
    return found


def _of_files(files: UnitFiles, name: str) -> list[Reference]:
    """Nothing of these is pinned, since no process was seen to have it."""
    found = references.in_command(next(files.commands(name, "ExecStart"), []))
    with suppress(OSError):
        found += (replace(each, pins={}) for each in references.in_environment(files.environment(name)))
    return found
