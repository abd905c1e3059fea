"""The addresses that a process's own code names, worked out with its environment and without running it."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .. import references
from ..facts import CannotRead
from ..procfs import Running
from ..references import Reference
from .folding import Folder, Unfoldable
from .imports import LiveCode

_GETTERS = ("os.getenv", "os.environ.get", "os.environ.setdefault")
_TEXTS = (ast.Constant, ast.JoinedStr, ast.BinOp, ast.BoolOp, ast.IfExp, ast.Call)
_DOTENV = re.compile(r"""^[ \t]*(?:export +)?(\w+) *= *(?:"([^"\n]*)"|'([^'\n]*)'|(\S*))""", re.M)
_SERVES = re.compile(r".*(Server|\.bind|\.run|\.Config|run_app|serve|start_server|create_server)")


def of_code(code: LiveCode, process: Running) -> list[Reference]:
    """Those in the code, and those in the environment, each marked with whether the code reads it."""
    trees = _used_trees(code)
    loaded = {k: v for k, v in _dotenv(code, process).items() if k not in process.environment}
    process = replace(process, environment=process.environment | loaded)
    modules = [_Module(name, tree, process, code) for name, tree in trees.items()]
    found = [reference for module in modules for reference in module.references()]
    words = {word for module in modules for word in module.words()}
    # A name that the code puts together, as from a prefix of settings or in f"{peer}_URL", may be any that fits.
    starts, ends = (tuple(w for w in words if len(w) > 2 and w[at] == "_") for at in (-1, 0))
    for reference in references.in_environment(process.environment):
        name = reference.variable.upper()
        is_read = name in words or any(
            name[len(start) :] in words for start in starts if name.startswith(start)
        )
        is_unsure = code.gaps or name.startswith(starts) or name.endswith(ends)
        reference.is_read = reference.is_read or is_read or (None if is_unsure else False)
        reference.pins = {k: v for k, v in reference.pins.items() if k not in loaded}
        found.append(reference)
    return found


def _used_trees(code: LiveCode) -> dict[str, ast.Module]:
    """Agents often share a module of settings. Of its constants, only those that this one's code uses count."""
    used = set()
    for node in _nodes(code):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            used.add(node.id)
        elif isinstance(node, (ast.Attribute, ast.alias)):
            used.add(node.attr if isinstance(node, ast.Attribute) else node.name)
    trees = {}
    for name, source in code.modules.items():
        if source.tree:
            body = source.tree.body
            kept = [each for each in body if not _assigned(each).isupper() or _assigned(each) in used]
            trees[source.name] = ast.Module(body if name in code.main else kept, [])
    return trees


def _nodes(code: LiveCode) -> Iterator[ast.AST]:
    return (node for source in code.sources if source.tree for node in ast.walk(source.tree))


def _dotenv(code: LiveCode, process: Running) -> dict[str, str]:
    """The variables of a `.env` file, if the code loads one. They are not in the environment that /proc shows."""
    names = (getattr(node, key, None) for node in _nodes(code) for key in ("module", "name", "value"))
    if not any(name in ("dotenv", ".env") for name in names):
        return {}
    for folder in (os.path.dirname(code.sources[0].name), process.cwd):
        with suppress(CannotRead, OSError):
            text = code.view.read(os.path.join(folder, ".env")).decode("utf-8-sig", "replace")
            return {name: "".join(value) for name, *value in _DOTENV.findall(text)}
    return {}


class _Module(Folder):
    def __init__(self, name: str, tree: ast.Module, process: Running, code: LiveCode) -> None:
        super().__init__(name, process, code.view, [], set())
        self._tree, self._set = tree, {name.upper() for name in process.environment}
        self._flags = {word.partition("=")[0] for word in process.argv}

    def words(self) -> Iterator[str]:
        """What may be the name of a variable: a text, or a field of a class of settings."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
                yield node.value.upper()
            elif isinstance(node, ast.ClassDef):
                yield from (name.upper() for each in node.body if (name := _assigned(each)))

    def references(self) -> Iterator[Reference]:
        pending: list[ast.AST] = [self._tree]
        while pending:
            node = pending.pop()
            self._remember(node)
            value = self._value(node) if isinstance(node, _TEXTS) else None
            if isinstance(value, str) and not self._is_variable(node):
                if not re.search(r"\s", value.strip()) or "port=" in value:  # prose calls nothing
                    yield from references.in_text(value)
            elif not isinstance(value, str):
                yield from self._numbers(node)
                pending += reversed(self._used_parts(node))

    def _remember(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            self.aliases.update((each.asname, each.name) for each in node.names if each.asname)
        elif isinstance(node, ast.ImportFrom):
            self.aliases.update(
                (each.asname or each.name, f"{node.module}.{each.name}") for each in node.names
            )
        elif name := _assigned(node):
            self.values.pop(name, None)
            if (value := self._value(getattr(node, "value", None))) is not None:
                self.values[name] = value

    def _used_parts(self, node: ast.AST) -> list[ast.AST]:
        """Without documentation, and without the defaults that this process overrides."""
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return []
        name = _assigned(node) or (node.arg if isinstance(node, ast.keyword) else "")
        if name and references.NOT_CALLED.search(name):
            return []
        if isinstance(node, ast.Call) and any(self._value(each) in [*self._flags] for each in node.args[:2]):
            return (
                []
                if self.dotted(node.func).endswith(("add_argument", "option"))
                else [*node.args, *node.keywords]
            )
        if isinstance(node, ast.ClassDef):
            return [each for each in node.body if _assigned(each).upper() not in self._set]
        return list(ast.iter_child_nodes(node))

    def _is_variable(self, node: ast.AST) -> bool:
        """Whether its value is just that of an environment variable, which is reported as such."""
        return isinstance(node, ast.Call) and self._value(node) in self._process.environment.values()

    def _numbers(self, node: ast.AST) -> Iterator[Reference]:
        """A port as a number: `BILLING_PORT = 9001`, `(HOST, 9001)`, or a call with a host and a port."""
        name = _assigned(node)
        if name.upper().endswith("_PORT") and (port := references.port_number(str(self.values.get(name)))):
            host = self.values.get(name[:-4] + "HOST") or self.values.get(name[:-4] + "host")
            yield Reference(host if isinstance(host, str) else "", port)
        if isinstance(node, ast.Call) and not _SERVES.fullmatch(self.dotted(node.func)):
            named = {each.arg: each.value for each in node.keywords}
            pair = node.args[0].elts if node.args and isinstance(node.args[0], ast.Tuple) else node.args
            host, number = (*map(self._value, pair[:2]), None, None)[:2]
            if "port" in named:
                host, number = (
                    self._value(named.get("host")) or host or "localhost",
                    self._value(named["port"]),
                )
            is_host = isinstance(host, str) and re.fullmatch(r"localhost|::1|[\w-]+(\.[\w-]+)+", host)
            if is_host and (port := references.port_number(str(number))):
                yield Reference(str(host), port)

    def _value(self, node: ast.AST | None) -> Any:
        with suppress(Unfoldable, RecursionError):
            return node and self.fold(node)
        return None

    def _fold(self, node: ast.AST) -> Any:
        if isinstance(
            node, ast.FormattedValue
        ):  # what is not known, as in f"{BASE}/orders/{id}", spoils no more
            value = self._value(node.value)
            return value if isinstance(value, (str, int)) else "_"
        if isinstance(node, ast.Dict):
            return {self.fold(key): self._value(value) for key, value in zip(node.keys, node.values) if key}
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            left, right = self.fold(node.left), self.fold(node.right)
            if isinstance(left, str) and not re.search(r"%[^sd]", left):
                return left % (tuple(right) if isinstance(right, list) else right)
            raise Unfoldable
        return super()._fold(node)

    def _function(self, function: ast.AST) -> Callable[..., Any]:
        name = self.dotted(function)
        return int if name == "int" else self._getenv if name in _GETTERS else super()._function(function)


def _assigned(node: ast.AST) -> str:
    """The plain name that a statement assigns to, if it does."""
    target = node.targets[0] if isinstance(node, ast.Assign) else None
    target = node.target if isinstance(node, ast.AnnAssign) else target
    return target.id if isinstance(target, ast.Name) else ""
