"""Why a drill must leave a unit alone. A doubt is reason enough."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress

from .. import procfs
from ..facts import CannotRead
from ..python import next_start
from . import systemctl
from .boot import Boots

DOWN = ("inactive", "failed")
PASSES_A_STOP_TO = ("RequiredBy", "RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo")


def of(scope: str, shown: dict[str, str]) -> str:
    """The first reason, or nothing."""
    return next(_reasons(scope, shown), "")


def _reasons(scope: str, shown: dict[str, str]) -> Iterator[str]:
    name = shown["Id"]
    if shown["ActiveState"] != "active":
        yield f"it is {shown['ActiveState']} already"
    if shown["LoadState"] != "loaded" or shown.get("Transient") == "yes":
        yield "it has no unit file to be started from again"
    for verb in ("Start", "Stop"):
        if shown.get(f"RefuseManual{verb}") == "yes":
            yield f"it refuses a manual {verb.lower()}"
    for key in ("SuccessAction", "FailureAction"):
        if shown.get(key, "none") != "none":
            yield f"its end could set off {key}={shown[key]}"
    related = systemctl.closure(scope, [name], PASSES_A_STOP_TO)
    if up := [other for other, each in related.items() if each["ActiveState"] not in DOWN and other != name]:
        yield f"that would stop {', '.join(up)} too"
    process = None
    with suppress(CannotRead, OSError):  # it has no process, or one that this user may not look at
        process = procfs.of_unit(systemctl.units(scope, [name])[0], procfs.cgroups())[0]
    if process and _would_outlive_the_stop(shown, process.pid):
        yield f"with KillMode={shown['KillMode']} its process {process.pid} would run on, even after a restart"
    yield from _against_a_start(scope, shown)
    if process and process.is_python:
        for why in next_start.lost_code(process, in_doubt=True) or next_start.changed_code(process):
            yield f"it would not start again as it is: {why}"


def _would_outlive_the_stop(shown: dict[str, str], pid: int) -> bool:
    """Then the next start would fail on the port that it keeps."""
    mode, main = shown.get("KillMode"), int(shown.get("MainPID") or 0)
    if mode not in ("process", "none") or shown.get("ExecStop"):
        return False
    if mode == "none" or not main:
        return True
    return pid != main and not procfs.catches(main, int(shown.get("KillSignal") or signal.SIGTERM))


def _against_a_start(scope: str, shown: dict[str, str]) -> Iterator[str]:
    name = shown["Id"]
    required = systemctl.closure(scope, [name], ("Requires", "BindsTo"))
    down = [other for other, each in required.items() if each["ActiveState"] in DOWN]
    boots = Boots(scope, [name, *down], at_boot=False)
    outlook = boots.own_outlook(name)
    obstacles = outlook.obstacles
    for other in down:  # its start would start these first
        if required[other]["ActiveState"] == "failed" or boots.own_outlook(other).obstacles:
            obstacles.append(f"it requires {other}, which is down and may not start")
    obstacles += [
        f"its Requisite={each['Id']} is down"
        for each in systemctl.show(scope, systemctl.names_in(shown, "Requisite"))
        if each["ActiveState"] != "active"
    ]
    if obstacles:
        yield f"it would not start again as it is: {'; '.join(obstacles)}"
    if boots.unasked:
        yield f"systemd could not be asked whether it would start again: {boots.unasked}"
    if outlook.unsure:
        yield f"it is not known whether {outlook.unsure[0]}"
    if shown.get("NeedDaemonReload") == "yes":
        yield "its files differ from what the manager has loaded"
    for path in boots.files.environment_files(name):
        if not os.path.isfile(path) and os.path.realpath(path) != os.devnull:
            yield f"its EnvironmentFile, {path}, is not a regular file, and may give nothing a second time"
    # The last start has shown that the other settings work, unless they are newer than it.
    started = time.time() - time.monotonic() + int(shown.get("InactiveExitTimestampMonotonic") or 0) / 1e6
    is_edited = any(os.stat(path).st_ctime > started for path in filter(None, boots.files.sources(name)))
    if is_edited and outlook.unevaluated:
        yield f"its files have changed since its start, and may refuse the next: {', '.join(outlook.unevaluated)}"
