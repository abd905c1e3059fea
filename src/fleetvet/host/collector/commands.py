"""Running the host's own programs. Every command of the collector goes through `execute`."""

from __future__ import annotations

import os
import re
import subprocess

from .facts import CannotRead

# Some tools colour their output even on a pipe.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def run(*command: str) -> str:
    status, output, complaint = execute(*command)
    if status:
        raise CannotRead(f"{' '.join(command[:3])}: {' '.join(complaint.split()) or f'status {status}'}")
    return _COLOUR.sub("", output)


def execute(
    *command: str, folder: str | None = None, input: str = "", seconds: float = 100, **variables: str
) -> tuple[int, str, str]:
    # An ssh login without PAM sets no XDG_RUNTIME_DIR, and systemctl then finds no manager.
    defaults = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"}
    path = os.environ.get("PATH", "") + ":/usr/bin:/bin:/usr/sbin:/sbin"
    fixed = {"LC_ALL": "C.UTF-8", "TZ": "UTC", "SYSTEMD_COLORS": "0", "PATH": path}
    done = subprocess.run(
        command,
        env={**defaults, **os.environ, **fixed, **variables},
        cwd=folder,
        input=input,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=seconds,
        check=False,
    )
    return done.returncode, done.stdout, done.stderr
