"""The value of a path expression in the fleet's code, worked out without running it."""

from __future__ import annotations

import ast
import os
from pathlib import PurePosixPath
from typing import Any

from .procfs import Running


class Unfoldable(Exception):
    pass


class Folder:
    """Folds expressions in one module.

    `unsettled` holds what the program itself may have changed: a variable's name, `*` for any variable,
    `unset` for any that was unset at the start, and `.` for the working folder.
    """

    def __init__(self, file: str, process: Running, unsettled: set[str]) -> None:
        self.values: dict[str, Any] = {"__file__": file}
        self.aliases: dict[str, str] = {}  # what each imported name stands for
        self._process, self._unsettled = process, unsettled

    def dotted(self, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        return self.aliases.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def fold(self, node: ast.AST) -> Any:
        try:
            return self._fold(node)
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            raise Unfoldable from None

    def _fold(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            return self.values[node.id]
        if isinstance(node, ast.JoinedStr):
            return "".join(str(self._fold(value)) for value in node.values)
        if isinstance(node, ast.FormattedValue) and node.conversion == -1 and not node.format_spec:
            return self._fold(node.value)
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Div)):
            left, right = self._fold(node.left), self._fold(node.right)
            return left + right if isinstance(node.op, ast.Add) else left / right
        if isinstance(node, ast.Attribute) and node.attr in ("parent", "parents"):
            return getattr(self._fold(node.value), node.attr)
        if isinstance(node, ast.Subscript):
            if self.dotted(node.value) == "os.environ":
                return self._variables(key := self._fold(node.slice))[key]
            return self._fold(node.value)[self._fold(node.slice)]
        if isinstance(node, ast.Call) and not node.keywords:
            return self._call(node.func, [self._fold(argument) for argument in node.args])
        raise Unfoldable

    def _call(self, function: ast.AST, arguments: list[Any]) -> Any:
        functions: dict[str, Any] = {
            "str": str,
            "os.fspath": os.fspath,
            "os.path.join": os.path.join,
            "os.path.dirname": os.path.dirname,
            "os.path.normpath": os.path.normpath,
            "os.path.abspath": lambda path: os.path.normpath(self.absolute(path)),
            "os.path.realpath": lambda path: os.path.realpath(self.absolute(path)),
            "os.path.expanduser": self._expand,
            "os.getcwd": lambda: self.absolute(""),
            "os.getenv": self._getenv,
            "os.environ.get": self._getenv,
            "pathlib.Path": PurePosixPath,
            "pathlib.Path.home": lambda: PurePosixPath(self._expand("~")),
            "pathlib.Path.cwd": lambda: PurePosixPath(self.absolute("")),
        }
        if self.dotted(function) in functions:
            return functions[self.dotted(function)](*arguments)
        if not isinstance(function, ast.Attribute):
            raise Unfoldable
        methods = {
            "resolve": functions["os.path.realpath"],
            "absolute": self.absolute,
            "expanduser": self._expand,
            "joinpath": os.path.join,
        }
        return PurePosixPath(methods[function.attr](self._fold(function.value), *arguments))

    def absolute(self, path: Any) -> str:
        if not os.path.isabs(path) and "." in self._unsettled:
            raise Unfoldable
        return os.path.join(self._process.cwd, str(path))

    def _variables(self, name: str) -> dict[str, str]:
        if self._unsettled & {name, "*"} or (
            "unset" in self._unsettled and name not in self._process.environment
        ):
            raise Unfoldable
        return self._process.environment

    def _getenv(self, name: str, default: Any = None) -> Any:
        return self._variables(name).get(name, default)

    def _expand(self, path: Any) -> str:
        """With the process's HOME, which need not be the login user's."""
        first, slash, rest = os.fspath(path).partition("/")
        return (
            self._variables("HOME")["HOME"] + slash + rest if first == "~" else os.path.expanduser(str(path))
        )
