"""Finding and reading files, within limits. Whatever is passed over is named."""

from __future__ import annotations

import errno
import fnmatch
import os
import re
import stat
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import BinaryIO

from .facts import CannotRead, Found, Stamp

MAX_FILE = 16 * 1024 * 1024
WALK_SECONDS = 20
_NEVER_ENTERED = {".git", "__pycache__", "node_modules"}


def open_regular(path: str) -> BinaryIO:
    """The only way in which the collector opens one of the fleet's files.

    Merely opening a named pipe wakes its writer, whose secret is then lost to the unit. A device may act on it too.
    """
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise CannotRead(f"{path} is not a regular file")
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")  # in case it has become a pipe since


def read(path: str, limit: int = MAX_FILE) -> bytes:
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise CannotRead(f"{path} is larger than the limit of {limit} bytes")
        return file.read(limit)


def real(path: str) -> str:
    """The real path of a file that exists, or nothing."""
    try:
        os.stat(os.path.expanduser(path))
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return os.path.realpath(os.path.expanduser(path))


def _regex(glob: str) -> str:
    pieces = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    return "".join(pieces.get(piece) or re.escape(piece) for piece in re.findall(r"\*\*/?|.", glob))


def excluder(globs: list[str]) -> Callable[[str], bool]:
    """A glob that starts with `/` or `~` is a whole path; any other fits at any depth."""
    expanded = (os.path.expanduser(glob).removesuffix("/**").rstrip("/") for glob in globs)
    either = "|".join(("" if glob.startswith("/") else ".*/") + _regex(glob) for glob in expanded)
    pattern = re.compile(f"(?:{either})(?:/.*)?" if globs else "(?!)", re.DOTALL)
    return lambda path: bool(pattern.fullmatch(path))


def walk(root: str, wanted: Callable[[str], bool], exclude: list[str]) -> Found:
    """The wanted files under `root`. Links are followed, and no folder is entered twice."""
    is_excluded, found, seen = excluder(exclude), Found([]), set()
    deadline = time.monotonic() + WALK_SECONDS
    pending = deque([root := root.rstrip("/") or "/"])
    while pending:
        folder = pending.popleft()
        if time.monotonic() > deadline:
            found.unread.append(f"{root} was not searched to the end within {WALK_SECONDS} s")
            break
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError as error:
            if error.errno != errno.ENOENT or folder == root:
                found.unread.append(f"{folder}: {error.strerror}")
            continue
        for entry in entries:
            try:
                is_folder = entry.is_dir()
            except OSError as error:
                is_folder = False
                if not wanted(entry.path):
                    found.notes.append(f"{entry.path}: {error.strerror}")
            if not is_folder:
                if wanted(entry.path) and not is_excluded(entry.path):
                    found.paths.append(entry.path)
            elif entry.name not in _NEVER_ENTERED and not is_excluded(entry.path):
                # A folder is entered by its own name before it is entered by a link's.
                (pending.append if entry.is_symlink() else pending.appendleft)(entry.path)
    found.paths.sort()
    return found


def root_of(glob: str) -> str:
    """The part of a glob before its first wildcard."""
    return re.sub(r"/[^/]*[*?].*", "", os.path.expanduser(glob).rstrip("/"), flags=re.DOTALL)


def matching(glob: str, exclude: list[str]) -> Found:
    """The files that a glob stands for. A folder stands for everything in it."""
    glob = os.path.expanduser(glob).rstrip("/")
    root = root_of(glob)
    if root == glob and not os.path.isdir(glob):
        return Found([glob] if os.path.lexists(glob) else [])
    if not os.path.lexists(root or "/"):
        return Found([])
    pattern = re.compile(_regex(glob) + "(?:/.*)?", re.DOTALL)
    return walk(root, lambda path: bool(pattern.fullmatch(path)), exclude)


class Finder:
    """Finds files by name. However many claims search a folder, it is walked once."""

    def __init__(self, names: set[str]) -> None:
        self._names, self._lock = tuple(f"/{name}" for name in names), threading.Lock()
        self._walks: dict[tuple[str, ...], Found] = {}

    def under(self, root: str, exclude: list[str]) -> Found:
        folders = [glob for glob in exclude if not glob.endswith(self._names)]
        with self._lock:
            if (key := (root, *folders)) not in self._walks:
                self._walks[key] = walk(
                    os.path.expanduser(root), lambda path: path.endswith(self._names), folders
                )
        found, is_excluded = self._walks[key], excluder(exclude)
        return Found([path for path in found.paths if not is_excluded(path)], found.unread, found.notes)


def endings_of(module: str) -> tuple[str, str]:
    return f"{module.replace('.', '/')}.py", f"{module.replace('.', '/')}/__init__.py"


def copies(
    finder: Finder, original: str, endings: tuple[str, ...], roots: list[str], exclude: list[str]
) -> Found:
    """The files under `roots` that end as the original does, but are other files."""
    own = real(original)
    found = Found([], unread=[] if own else [f"there is no {original}"])
    for root in roots:
        under = finder.under(root, exclude)
        found.unread += under.unread
        found.notes += under.notes
        for path in (path for path in under.paths if path.endswith(tuple(f"/{each}" for each in endings))):
            try:
                if real(path) and not (own and os.path.samefile(path, own)):
                    found.paths.append(real(path))
            except OSError as error:
                found.unread.append(f"{path}: {error.strerror}")
    found.paths = sorted(set(found.paths))
    return found


def entries(path: str, match: str) -> list[str] | None:
    """As in a shell, `*` passes over hidden names. A link that leads nowhere is no entry."""
    if not real(path):
        return None
    names = fnmatch.filter(os.listdir(real(path)), match)
    shown = (name for name in names if match.startswith(".") or not name.startswith("."))
    return sorted(name for name in shown if real(os.path.join(real(path), name)))


def stamp(path: str, word: str) -> Stamp:
    if not real(path):
        return Stamp(exists=False)
    text = read(real(path)).decode("utf-8", "replace")
    affirmed = r"(?<![^\W_])(?<!not )(?<!yet )(?<!never )(?<!to be )"
    between = r"[\W_]{0,9}(?:by [A-Za-z .]{1,40}[ ,(]+)?(?:(?:on|at)\W{1,4})?"
    dated = rf"{affirmed}{re.escape(word)}{between}(\d{{4}}-\d\d-\d\d)"
    found = re.search(dated, text, re.IGNORECASE | re.ASCII)
    return Stamp(True, found[1], text.count("\n", 0, found.start()) + 1) if found else Stamp(exists=True)
