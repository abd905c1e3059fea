"""The databases that a process names. One that connects for each request seldom shows a descriptor."""

from __future__ import annotations

import ast
import os
import re

from ..procfs import Running
from ..python.imports import LiveCode
from ..python.view import View

# A path, alone or after `--option=`, `file:` or SQLAlchemy's `sqlite:///`.
_PATH = re.compile(r"(?:--[\w-]+=)?(?:sqlite[\w+]*:///|file:)?([^\0\n?]+\.(?:db|sqlite3?))(?:\?.*)?")


def databases_of(process: Running, code: LiveCode | None) -> set[str]:
    """The real paths of those that exist.

    A variable counts only if the code has its name, as units often share an environment file. A path in the code
    may be a mere default, so it counts only if the environment and the command line name no database.
    """
    written = texts(code) if code else []
    settings = [*process.argv[1:], *(value for name, value in process.environment.items() if name in written)]
    is_set = any(map(_PATH.fullmatch, [*process.argv[1:], *process.environment.values()]))
    view, home, found = View(process.root), process.environment.get("HOME", ""), set()
    for named in filter(None, map(_PATH.fullmatch, settings if is_set else written)):
        path = home + named[1][1:] if named[1].startswith("~/") else os.path.join(process.cwd, named[1])
        if os.path.isfile(process.root + path):
            found.add(view.name(path))
    return found


def texts(code: LiveCode) -> list[str]:
    nodes = (node for source in code.sources if source.tree for node in ast.walk(source.tree))
    return sorted(
        {
            n.value
            for n in nodes
            if isinstance(n, ast.Constant) and isinstance(n.value, str) and len(n.value) < 300
        }
    )
