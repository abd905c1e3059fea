"""The value of a path expression in the fleet's code, worked out without running it."""

from __future__ import annotations

import ast
import operator
import os
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from ..procfs import Running
from .view import View

_CONSTANTS = {
    "os.sep": "/",
    "os.path.sep": "/",
    "os.pathsep": ":",
    "os.pardir": "..",
    "os.path.pardir": "..",
    "os.curdir": ".",
}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Div: operator.truediv,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, among: item in among,
    ast.NotIn: lambda item, among: item not in among,
}
_PURE_METHODS = {"split", "strip", "rstrip", "replace", "as_posix", "with_name", "joinpath", "copy"}
_MAX_LENGTH = 10_000


class Unfoldable(Exception):
    pass


class Folder:
    """Folds expressions in one module.

    `path` is the module search path as it stands. `unsettled` holds what the program itself may have changed: a
    variable's name, `*` for any variable, `unset` for any that was unset at the start, and `.` for the working folder.
    """

    def __init__(self, file: str, process: Running, view: View, path: list[str], unsettled: set[str]) -> None:
        self.values: dict[str, Any] = {"__file__": file}
        self.aliases: dict[str, str] = {}  # what each imported name stands for
        self._process, self._view, self._path, self._unsettled = process, view, path, unsettled

    def dotted(self, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        return self.aliases.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def fold(self, node: ast.AST) -> Any:
        try:
            value = self._fold(node)
        except (LookupError, TypeError, ValueError, AttributeError, OSError):
            raise Unfoldable from None
        if isinstance(value, (str, list)) and len(value) > _MAX_LENGTH:
            raise Unfoldable
        return value

    def _fold(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if (name := self.dotted(node)) in _CONSTANTS or name == "sys.path":
            return _CONSTANTS.get(name) or list(self._path)
        if isinstance(node, ast.Name):
            return self.values[node.id]
        if isinstance(node, (ast.List, ast.Tuple)):
            return [
                item
                for e in node.elts
                for item in (self.fold(e.value) if isinstance(e, ast.Starred) else [self.fold(e)])
            ]
        if isinstance(node, ast.JoinedStr):
            return "".join(str(self.fold(value)) for value in node.values)
        if (
            isinstance(node, ast.FormattedValue)
            and node.conversion in (-1, ord("s"))
            and not node.format_spec
        ):
            return self.fold(node.value)
        if isinstance(node, ast.Attribute) and node.attr in ("parent", "parents"):
            return getattr(self.fold(node.value), node.attr)
        if isinstance(node, ast.Slice):
            return slice(*(part and self.fold(part) for part in (node.lower, node.upper, node.step)))
        if isinstance(node, ast.Subscript):
            if self.dotted(node.value) == "os.environ":
                return self._variables(key := self.fold(node.slice))[key]
            return self.fold(node.value)[self.fold(node.slice)]
        if isinstance(node, ast.Call):
            keywords = {str(keyword.arg): self.fold(keyword.value) for keyword in node.keywords}
            return self._function(node.func)(*map(self.fold, node.args), **keywords)
        return self._operation(node)

    def _operation(self, node: ast.AST) -> Any:
        if isinstance(node, ast.BinOp):
            left, right = self.fold(node.left), self.fold(node.right)
            if isinstance(node.op, ast.Mod) and not re.search(r"%[^s]", left):
                return left % (tuple(right) if isinstance(right, list) else right)
            return _OPERATORS[type(node.op)](left, right)
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            left, other = self.fold(node.left), node.comparators[0]
            right = self._variables(left) if self.dotted(other) == "os.environ" else self.fold(other)
            return _OPERATORS[type(node.ops[0])](left, right)
        if isinstance(node, ast.BoolOp):
            for operand in node.values:
                if bool(value := self.fold(operand)) == isinstance(node.op, ast.Or):
                    break
            return value
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, (ast.Not, ast.USub)):
            return not self.fold(node.operand) if isinstance(node.op, ast.Not) else -self.fold(node.operand)
        if isinstance(node, ast.IfExp):
            return self.fold(node.body if self.fold(node.test) else node.orelse)
        raise Unfoldable

    def _function(self, function: ast.AST) -> Callable[..., Any]:
        view = self._view
        functions: dict[str, Callable[..., Any]] = {
            "str": str,
            "list": list,
            "reversed": lambda items: items[::-1],
            "os.fspath": os.fspath,
            **{
                f"os.path.{name}": getattr(os.path, name) for name in ("join", "dirname", "normpath", "split")
            },
            "os.path.abspath": lambda path: os.path.normpath(self.absolute(path)),
            "os.path.realpath": lambda path: view.real(self.absolute(path)),
            "os.path.isdir": lambda path: view.is_folder(self.absolute(path)),
            "os.path.exists": lambda path: os.path.exists(view.outside(self.absolute(path))),
            "os.path.expanduser": self._expand,
            "os.path.expandvars": lambda text: re.sub(
                r"\$(\w+)|\$\{(\w+)\}", lambda m: self._getenv(m[1] or m[2], m[0]), text
            ),
            "os.getcwd": lambda: self.absolute(""),
            "os.getenv": self._getenv,
            "os.environ.get": self._getenv,
            "pathlib.Path": PurePosixPath,
            "pathlib.Path.home": lambda: PurePosixPath(self._expand("~")),
            "pathlib.Path.cwd": lambda: PurePosixPath(self.absolute("")),
        }
        if self.dotted(function) in functions:
            return functions[self.dotted(function)]
        if not isinstance(function, ast.Attribute):
            raise Unfoldable
        owner, name = self.fold(function.value), function.attr
        if name in _PURE_METHODS or (name == "format" and not re.search(r"\{[^}]*[:.\[]", owner)):
            return getattr(owner, name)  # type: ignore[no-any-return]
        if name in ("exists", "is_dir"):
            return lambda: functions[f"os.path.{name.replace('_', '')}"](owner)
        methods = {
            "resolve": functions["os.path.realpath"],
            "absolute": self.absolute,
            "expanduser": self._expand,
        }
        return lambda: PurePosixPath(methods[name](owner))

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

    def _getenv(self, key: str, default: Any = None) -> Any:
        return self._variables(key).get(key, default)

    def _expand(self, path: Any) -> str:
        """With the process's HOME, which need not be the login user's."""
        first, slash, rest = os.fspath(path).partition("/")
        return (
            self._variables("HOME")["HOME"] + slash + rest if first == "~" else os.path.expanduser(str(path))
        )
