"""A process's module search path, as its own code changes it, and what an import then finds."""

from __future__ import annotations

import ast
import os
from contextlib import suppress

from ..procfs import Running
from .folding import Folder, Unfoldable
from .interpreter import add_site, start_of
from .view import View

_SEARCH_PATH = ("sys.path", "sys.meta_path", "sys.path_hooks", "site.addsitedir", "__path__")
_READS = ("copy", "index", "count")
_EDITS = ("insert", "append", "extend", "remove", "pop")


class SearchPath:
    """`stated` are folders that the registry says come first. They settle what reading the code cannot."""

    def __init__(self, process: Running, stated: list[str]) -> None:
        self.view = View(process.root)
        self.start = start_of(process, self.view)
        self.entries, self._stated, self._process = self.start.path, stated, process
        self.unsettled: set[str] = set()

    @property
    def doubt(self) -> str:
        return "" if self._stated else self.start.doubt

    def suspect(self, why: str) -> None:
        self.start.doubt = self.start.doubt or f"{why}; `import_paths` can state the result"

    def folder(self, file: str) -> Folder:
        return Folder(file, self._process, self.view, self.entries, self.unsettled)

    def find(self, name: str, folders: list[str] | None = None) -> tuple[str, list[str]] | None:
        """A module's file, and the folders of its submodules.

        As the import system does it: a folder without `__init__.py` loses to any module later on the path.
        """
        portions = []
        for folder in [*self._stated, *self.entries] if folders is None else folders:
            stem = os.path.join(folder, name)
            is_archive = not self.view.is_folder(folder) and self.view.note_archive(folder)
            for base, inside in ((f"{stem}/__init__", [stem]), (stem, [])):
                compiled = [] if is_archive else self._compiled(base)
                if file := next(filter(self.view.is_file, [*compiled, f"{base}.py", f"{base}.pyc"]), None):
                    return file, inside
            if self.view.is_folder(stem):
                portions.append(stem)
        return ("", portions) if portions else None

    def _compiled(self, base: str) -> list[str]:
        version = "".join(filter(str.isdigit, os.path.basename(self._process.executable)))
        return [
            f"{base}.cpython-{version}-{os.uname().machine}-linux-gnu.so",
            f"{base}.abi3.so",
            f"{base}.so",
        ]

    def apply(self, node: ast.stmt, folder: Folder) -> bool:
        """Carries the statement out, if it is an edit of the path that can be worked out."""
        with suppress(Unfoldable, LookupError, TypeError, ValueError, OSError):
            if (edited := self._edited(node, folder)) is not None:
                # The import system ignores an entry that is not a string.
                self.entries[:] = [folder.absolute(entry) for entry in edited if isinstance(entry, str)]
                return True
        return False

    def _edited(self, node: ast.stmt, folder: Folder) -> list[object] | None:
        path: list[object] = list(self.entries)
        if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call) and not call.keywords:
            owner, _, method = folder.dotted(call.func).rpartition(".")
            if (owner, method) == ("site", "addsitedir"):
                add_site(folder.absolute(folder.fold(call.args[0])), self.start, self.view)
                return list(self.entries)
            if owner == "sys.path" and method in _EDITS:
                getattr(path, method)(*map(folder.fold, call.args))
                return path
        elif isinstance(node, ast.AugAssign) and folder.dotted(node.target) == "sys.path":
            return [*path, *folder.fold(node.value)]
        elif isinstance(node, ast.Assign) and len(node.targets) == 1:
            if folder.dotted(target := node.targets[0]) == "sys.path":
                return list(folder.fold(node.value))
            if isinstance(target, ast.Subscript) and folder.dotted(target.value) == "sys.path":
                path[folder.fold(target.slice)] = folder.fold(node.value)
                return path
        return None

    def note_effects(self, node: ast.AST, folder: Folder, how: str) -> None:
        """Notes what the code may do to the search path, the environment or the working folder."""
        for child in ast.walk(node):
            target, key = _target(child, folder)
            method = target.rpartition(".")[2]
            if _is_edit(target):
                where = f"{folder.values.get('__file__')}:{getattr(child, 'lineno', 0)}"
                self.suspect(f"{where} changes the search path in a way that {how}")
            elif target in ("os.environ", "os.environ.setdefault", "os.environ.pop", "os.environ.update"):
                self.unsettled.add(str(key.value) if isinstance(key, ast.Constant) else "*")
            elif method == "load_dotenv":
                overrides = getattr(child, "keywords", None) or len(getattr(child, "args", [])) > 1
                self.unsettled.add("*" if overrides else "unset")
            elif target == "os.chdir":
                self.unsettled.add(".")


def edits_path(node: ast.AST, folder: Folder) -> bool:
    return any(_is_edit(_target(child, folder)[0]) for child in ast.walk(node))


def _is_edit(target: str) -> bool:
    owner, _, method = target.rpartition(".")
    return target in _SEARCH_PATH or (owner in _SEARCH_PATH and method not in _READS)


def _target(node: ast.AST, folder: Folder) -> tuple[str, ast.AST | None]:
    """What a node calls or assigns to, and its first argument or its key."""
    if isinstance(node, ast.Call):
        return folder.dotted(node.func), next(iter(node.args), None)
    if isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)):
        return folder.dotted(node.value if isinstance(node, ast.Subscript) else node), getattr(
            node, "slice", None
        )
    return "", None
