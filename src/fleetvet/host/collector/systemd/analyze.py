"""Asking `systemd-analyze` whether units can be loaded, and whether their conditions hold."""

from __future__ import annotations

import os
import re
import tempfile
from typing import Any

from .. import commands
from ..facts import CannotRead

# What `verify` says of a unit that cannot be loaded, and of one that cannot be started.
_COMPLAINTS = (
    re.compile(
        r"^(\S+): (Failed to create \S+/start: .*|Command .* is not executable.*|.*Refusing\.)$", re.M
    ),
    re.compile(r"^Unit (\S+) (has a bad unit file setting|failed to load.*)", re.M),
)
# `verify` says nothing of a sound unit. That counts only if, in the same call, it complains of each of these.
BROKEN = {
    "fleetvet-no-program.service": "[Service]\nExecStart=/fleetvet/gone\n",
    "fleetvet-no-requirement.service": "[Unit]\nRequires=fleetvet-gone.service\n[Service]\nExecStart=/bin/true\n",
    "fleetvet-bad-setting.service": "[Service]\nExecStart=/bin/true\nWorkingDirectory=relative\n",
}


def _analyze(folder: str, scope: str, *arguments: str, **variables: Any) -> tuple[int, str]:
    """It runs a manager of its own. In the real runtime folder, that of systemd 247 takes the real one's socket."""
    try:
        status, _, said = commands.execute(
            "systemd-analyze",
            f"--{scope}",
            *arguments,
            folder=folder,
            XDG_RUNTIME_DIR=folder,
            SYSTEMD_LOG_TARGET="console",
            SYSTEMD_LOG_LEVEL="info",
            SYSTEMD_LOG_COLOR="0",  # systemd 247 colours even a pipe
            SYSTEMD_LOG_TIME="0",
            SYSTEMD_LOG_LOCATION="0",
            SYSTEMD_LOG_TID="0",
            **variables,
        )
    except OSError as error:
        raise CannotRead(f"cannot run systemd-analyze: {error.strerror}") from None
    return status, said


def complaints(scope: str, folders: list[str], names: list[str]) -> dict[str, list[str]]:
    """Why systemd would refuse each of the units that it would refuse, by their files in those folders."""
    with tempfile.TemporaryDirectory(prefix="fleetvet-") as folder:
        os.mkdir(own := os.path.join(folder, "units"))
        for name, text in BROKEN.items():
            with open(os.path.join(own, name), "w") as file:
                file.write(text)
        path = ":".join([*folders, own])
        said = _analyze(folder, scope, "verify", "--man=no", "--", *names, *BROKEN, SYSTEMD_UNIT_PATH=path)[1]
    found: dict[str, list[str]] = {}
    for pattern in _COMPLAINTS:
        for name, complaint in pattern.findall(said):
            found.setdefault(name, []).append(complaint.rstrip("."))
    if not BROKEN.keys() <= found.keys():
        failure = re.search(r"^Failed to (run|initialize|start ?up|lookup|prepare).*", said, re.M)
        raise CannotRead(failure[0] if failure else "systemd-analyze found no fault in units that are broken")
    return found


def unmet(scope: str, conditions: list[str]) -> list[str]:
    """Of lines such as `ConditionPathExists=!/flag`, those that keep a unit from starting now."""
    if not conditions:
        return []
    with tempfile.TemporaryDirectory(prefix="fleetvet-") as folder:
        status, said = _analyze(folder, scope, "condition", "--", *conditions)
    if not status and re.search(r"^Conditions succeeded\.$", said, re.M):
        return []
    if not re.search(r"^(Conditions|Asserts) failed\.$", said, re.M):
        raise CannotRead(f"systemd-analyze gave no result for {', '.join(conditions)}")
    # It ends with the one that decided, or with the last of several alternatives that all failed.
    return re.findall(r"^\S+: ((?:Condition|Assert)\w+=.*) failed\.$", said, re.M)[-1:] or conditions
