"""What a running Python unit's next start would find in place of the code that it runs."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from ..facts import CannotRead
from ..procfs import Running
from ..systemd.settings import is_gone
from ..systemd.unit_files import UnitFiles
from .imports import LiveCode
from .search_path import SearchPath


def lost_code(process: Running, *, in_doubt: bool = False) -> list[str]:
    """The script or module that it was started with, if that is gone. A wrapper may have named it.

    With `in_doubt`, a module counts as gone even if something may have put it on the search path unseen.
    """
    with suppress(CannotRead, OSError):
        path = SearchPath(process, [])
        if path.start.script and is_gone(path.view.outside(path.start.script)):
            return [f"its script, {path.start.script}, does not exist"]
        code = LiveCode(process, set())
        for names in ([path.start.module] if path.start.module else [], code.served):
            if names and (in_doubt or not code.gaps) and not any(name in code.modules for name in names):
                return [f"its module, {names[0]}, cannot be found"]
    return []


def changed_code(process: Running) -> list[str]:
    with suppress(CannotRead, OSError):
        return [f"{path} has changed since its start" for path in LiveCode(process, set()).changed()[0][:3]]
    return []


def would_start_alike(process: Running, files: UnitFiles, name: str) -> bool:
    """Whether the unit's files are those that started it, and it is still in the folder that they gave it."""
    if any(os.stat(path).st_ctime > process.started + 0.05 for path in filter(None, files.sources(name))):
        return False
    entered = re.findall(r"\bcd +([^\s;&'\"]+)", files.last(name, "ExecStart"))
    usual = files.last(name, "WorkingDirectory").lstrip("-") or ("~" if files.scope == "user" else "/")
    return process.cwd == os.path.realpath(os.path.expanduser(entered[-1] if entered else usual))
