"""Who calls whom in live code, matched by name, and which calls a string is given to."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Union

from .usage import FUNCTIONS, Index, assigned, has_text, mention

Function = Union[ast.FunctionDef, ast.AsyncFunctionDef]
Stack = tuple[ast.Call, ...]  # the calls that passed a value down into a function, outermost first
_MAX_DEPTH = 4
# These, and classes, make something of a string without yet using it.
_BUILDERS = {"format", "join", "urljoin", "replace", "strip", "rstrip", "str", "getenv", "build_request"}


class Calls:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._functions: dict[str, list[Function]] = {}
        self._mentions: dict[str, list[ast.AST]] = {}
        self._libraries = set()
        self.loggers: set[str] = set()  # names that are given a logger, as in `out = logging.getLogger()`
        self.arithmetic: set[str] = set()  # names such as `log`, that come from a library of mathematics
        aliases = {}
        for node in index.sources:
            if isinstance(node, FUNCTIONS):
                self._functions.setdefault(self._called_as(node), []).append(node)
            elif isinstance(node, ast.alias):
                aliases[node.asname] = node.name
                if isinstance(index.parents[node], ast.Import) and node.name not in index.modules:
                    self._libraries.add(node.asname or node.name)
            elif isinstance(node, (ast.Assign, ast.AnnAssign)) and isinstance(node.value, ast.Call):
                self.loggers.update(assigned(node) if is_logger(ast.unparse(node.value.func)) else ())
            elif isinstance(node, ast.ImportFrom) and node.module in ("math", "cmath", "numpy"):
                self.arithmetic.update(alias.name for alias in node.names)
        self._aliases = aliases
        for node in index.sources:
            if isinstance(node, (ast.Name, ast.Attribute)):
                self._mentions.setdefault(self._name(node), []).append(node)

    def _name(self, node: ast.AST) -> str:
        return (
            self._aliases.get(mention(node), mention(node)) if isinstance(node, ast.Name) else mention(node)
        )

    def _called_as(self, function: Function) -> str:
        owner = self._index.parents[function]
        return (
            owner.name if function.name == "__init__" and isinstance(owner, ast.ClassDef) else function.name
        )

    def function_of(self, node: ast.AST) -> Function | None:
        return next(
            (parent for parent, _ in self._index.ancestors(node) if isinstance(parent, FUNCTIONS)), None
        )

    def targets(self, node: ast.AST) -> list[Function]:
        """The live functions that a name may stand for."""
        if isinstance(node, ast.Attribute) and ast.unparse(node).partition(".")[0] in self._libraries:
            return []
        return (
            self._functions.get(self._name(node), []) if isinstance(node, (ast.Name, ast.Attribute)) else []
        )

    def _calls_of(self, names: Iterator[ast.AST]) -> list[ast.Call]:
        """Passing a function, as to `asyncio.to_thread`, counts as calling it."""
        return [call for call in map(self._index.parents.get, names) if isinstance(call, ast.Call)]

    def callers(self, function: Function) -> list[ast.Call]:
        named = self._mentions.get(self._called_as(function), [])
        return self._calls_of(node for node in named if function in self.targets(node))

    def named(self, dotted: str) -> list[ast.Call]:
        named = self._mentions.get(dotted.rpartition(".")[2], [])
        return self._calls_of(node for node in named if "." not in dotted or is_named(node, dotted))

    def given(self, string: str) -> list[tuple[ast.Call, Stack]]:
        """The calls that use the string: directly, or through variables, parameters and returned values."""
        pending: list[tuple[ast.AST, Stack]] = [(n, ()) for n in self._index.sources if has_text(n, string)]
        seen, uses = set(pending), []
        for carrier, stack in pending:
            for node, inner, is_use in self._onwards(carrier, stack):
                if is_use and isinstance(node, ast.Call):
                    uses.append((node, inner))
                elif (node, inner) not in seen and len(inner) <= _MAX_DEPTH:
                    seen.add((node, inner))
                    pending.append((node, inner))
        return list(dict.fromkeys(uses))

    def _onwards(self, carrier: ast.AST, stack: Stack) -> Iterator[tuple[ast.AST, Stack, bool]]:
        """Where the value goes next: to further carriers, or into a call that uses it."""
        scope = self.function_of(carrier)
        for parent, child in self._index.ancestors(carrier):
            if isinstance(parent, ast.Call):
                name, targets = mention(parent.func), self.targets(parent.func)
                for function in targets:
                    reads = self._reads(_parameter(function, parent, child), function)
                    yield from ((node, (*stack, parent), False) for node in reads)
                is_default = name == "get" and (
                    child in parent.args[1:] or "environ" in ast.unparse(parent.func)
                )
                if not (name in _BUILDERS or name[:1].isupper() or is_default):
                    is_own = targets and ast.unparse(parent.func) in (name, f"self.{name}")
                    yield from [] if is_own else [(parent, stack, True)]
                    return
            elif isinstance(parent, ast.Return) and scope:
                yield from ((call, stack[:-1], False) for call in stack[-1:] or self.callers(scope))
            elif isinstance(parent, ast.arguments):
                yield from ((node, stack, False) for node in self._reads(_defaulted(parent, child), scope))
            elif isinstance(parent, ast.withitem):
                name = getattr(parent.optional_vars, "id", "")
                yield from ((node, stack, False) for node in self._reads(name, scope))
            is_shared = not scope or (assigned(parent) and ast.unparse(parent).startswith("self."))
            for name in assigned(parent):
                reads = self._reads(name, None if is_shared else scope)
                yield from ((node, () if is_shared else stack, False) for node in reads)
            if isinstance(parent, ast.stmt):
                return

    def _reads(self, name: str, scope: Function | None) -> list[ast.AST]:
        reads = self._mentions.get(name, []) if name else []
        return [n for n in reads if not scope or any(scope is above for above, _ in self._index.ancestors(n))]


def is_logger(text: str) -> bool:
    """Whether an expression's own words say that it is a logger."""
    return bool(
        re.search(
            r"(?i:logg(er|ing)|loguru|logfire|(struct|sys)log|(?<![a-z])logs?(?![a-z]))|[a-z]Log\b", text
        )
    )


def _parameter(function: Function, call: ast.Call, argument: ast.AST) -> str:
    spec = function.args
    names = [each.arg for each in (*spec.posonlyargs, *spec.args) if each.arg not in ("self", "cls")]
    if isinstance(argument, ast.keyword):
        is_own = argument.arg in (*names, *(each.arg for each in spec.kwonlyargs))
        return str(argument.arg) if is_own else getattr(spec.kwarg, "arg", "")
    if argument not in call.args:
        return ""
    return next(iter(names[call.args.index(argument) :]), getattr(spec.vararg, "arg", ""))


def _defaulted(spec: ast.arguments, default: ast.AST) -> str:
    positional = zip(reversed([*spec.posonlyargs, *spec.args]), reversed(spec.defaults))
    pairs = (*positional, *zip(spec.kwonlyargs, spec.kw_defaults))
    return next((parameter.arg for parameter, value in pairs if value is default), "")


def is_named(node: ast.AST, dotted: str) -> bool:
    return isinstance(node, (ast.Name, ast.Attribute)) and f".{ast.unparse(node)}".endswith(f".{dotted}")
