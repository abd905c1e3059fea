"""Reading a unit's journal."""

from __future__ import annotations

import json
import re
import time
from contextlib import suppress
from typing import Any

from .. import commands, procfs, secrets
from ..facts import CannotRead
from . import systemctl
from .boot import Boots
from .unit_files import UnitFiles

_COMMANDS = ("ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost", "ExecStop", "ExecStopPost")


def _entries(unit: str, *options: str) -> list[tuple[float, str]]:
    scope, name = systemctl.split(unit)
    command = [
        "journalctl",
        f"--{scope}",
        "--quiet",
        "--all",
        "--output=json",
        *[f"--unit={name}"] * bool(name),
    ]
    entries = map(json.loads, filter(None, commands.run(*command, *options).split("\n")))
    return [(int(entry["__REALTIME_TIMESTAMP"]) / 1e6, _message(entry.get("MESSAGE"))) for entry in entries]


def _message(value: Any) -> str:
    """A line with control characters, such as colour codes, comes as a list of bytes."""
    is_bytes = isinstance(value, list) and all(isinstance(each, int) for each in value)
    return bytes(value).decode("utf-8", "replace") if is_bytes else str(value)


def last_lines(unit: str, files: UnitFiles) -> list[str]:
    with suppress(CannotRead, OSError):
        lines = [line for _, line in _entries(unit, f"--lines={3 * secrets.LAST_LINES}")]
        return _masked(unit, files, lines)
    return []


def errors(unit: str, seconds: float) -> list[str]:
    """The last of the unit's lines of the last `seconds` that tell of an error."""
    entries = _entries(unit, f"--since=@{time.time() - seconds - 1:.6f}")
    scope, name = systemctl.split(unit)
    return _masked(
        unit, Boots(scope, [name]).current, [line for _, line in entries if secrets.ERROR.search(line)]
    )


def _masked(unit: str, files: UnitFiles, lines: list[str]) -> list[str]:
    """The last few that are not systemd's own, without the unit's secrets."""
    name = systemctl.split(unit)[1]
    known = secrets.of(files.environment(name), files.commands(name, *_COMMANDS))
    return [secrets.mask(line, known) for line in lines if not line.startswith(f"{name}: ")][
        -secrets.LAST_LINES :
    ]


def sightings(unit: str, text: str, seconds: float, wait: float) -> list[float]:
    """How long ago each of the unit's lines with `text` was written, of those of the last `seconds`.

    It waits a little for the first that is newer than `seconds`. No line leaves the host.
    """
    started = time.time()
    _require_readable(unit)
    while True:  # the margin covers the time that it took to get here
        found = [at for at, line in _entries(unit, f"--since=@{started - seconds - 30:.6f}") if text in line]
        if any(at >= started - seconds for at in found):
            break
        if time.time() >= started + wait:
            _require_connected(unit)
            break
        time.sleep(0.1)
    return [time.time() - at for at in found[-1000:]]


def _require_connected(unit: str) -> None:
    """A wrapper may have redirected the errors. A pipe counts only if the unit's output has reached the journal."""
    scope, name = systemctl.split(unit)
    [shown] = systemctl.units(scope, [name])
    try:
        stream = procfs.error_stream(procfs.of_unit(shown, procfs.cgroups())[0].pid)
    except (CannotRead, OSError):  # it has no process, or one that this user may not look at
        return
    since = f"--since=@{time.time() - shown.uptime - 1:.6f}"
    is_passed_on = stream.startswith("pipe:") and _entries(unit, "--lines=1", "_TRANSPORT=stdout", since)
    if not stream.startswith("socket:") and not is_passed_on:
        raise CannotRead(f"the errors of {unit} go to {stream}, and not to the journal")


def _require_readable(unit: str) -> None:
    """journalctl succeeds and prints nothing for a unit that does not exist, and for a journal that it may not read."""
    scope, name = systemctl.split(unit)
    [shown] = systemctl.show(scope, [name])
    if shown["LoadState"] == "not-found" and shown["ActiveState"] == "inactive":
        raise CannotRead(f"there is no {unit}, so its journal says nothing")
    output, errors = shown.get("StandardOutput", "journal"), shown.get("StandardError", "inherit")
    if shown.get("LogNamespace") or not re.match(
        "journal|syslog|kmsg", output if errors == "inherit" else errors
    ):
        raise CannotRead(f"the errors of {unit} do not go to the journal")
    if not _entries(f"{scope}/", "--lines=1"):
        raise CannotRead(f"the {scope} journal is empty, or this user may not read it")
