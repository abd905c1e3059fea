"""Who calls whom in live code, matched by name, and which calls a string is given to."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Union

from .usage import FUNCTIONS, Index, assigned, has_text, mention

Function = Union[ast.FunctionDef, ast.AsyncFunctionDef]
Stack = tuple[ast.Call, ...]  # the calls that passed a value down into a function, outermost first
_MAX_DEPTH = 4
# These, and classes, make something of a string without yet using it.
_BUILDERS = {"format", "join", "urljoin", "replace", "strip", "rstrip", "str", "getenv", "build_request"}
# These run a function in a thread and raise what it raises. Each is given with the place of that argument.
_IN_THREAD = {"to_thread": 0, "run_sync": 0, "run_in_threadpool": 0, "run_in_executor": 1}
OWN_CLASS, LITERAL = "<class>", "<literal>"


class Calls:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._functions: dict[str, list[Function]] = {}
        self._mentions: dict[str, list[ast.AST]] = {}
        self._libraries = set()
        self._imported: dict[tuple[str, str], str] = {}  # by file and local name
        self._values: dict[str, list[ast.expr]] = {}  # what each variable or attribute is given
        self.classes: set[str] = set()
        aliases = {}
        for node, source in index.sources.items():
            if isinstance(node, FUNCTIONS):
                self._functions.setdefault(self._called_as(node), []).append(node)
            elif isinstance(node, ast.ClassDef):
                self.classes.add(node.name)
            elif isinstance(node, ast.alias):
                aliases[node.asname] = node.name
                module = getattr(index.parents[node], "module", None)
                self._imported[source.name, node.asname or node.name] = ".".join(
                    filter(None, (module, node.name))
                )
                if isinstance(index.parents[node], ast.Import) and node.name not in index.modules:
                    self._libraries.add(node.asname or node.name)
            elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
                for name in assigned(node):
                    self._values.setdefault(name, []).append(node.value)
        self._aliases = aliases
        for node in index.sources:
            if isinstance(node, (ast.Name, ast.Attribute)):
                self._mentions.setdefault(self._name(node), []).append(node)

    def _name(self, node: ast.AST) -> str:
        return (
            self._aliases.get(mention(node), mention(node)) if isinstance(node, ast.Name) else mention(node)
        )

    def full_name(self, node: ast.AST) -> str:
        """The expression's text, with its first name spelt as it was imported."""
        first, dot, rest = ast.unparse(node).partition(".")
        source = self._index.sources.get(node)
        return self._imported.get((source.name if source else "", first), first) + dot + rest

    def origins(self, node: ast.expr) -> set[str]:
        """What made the object that an expression stands for. Failing that, the expression's own full name."""
        values = [each for each in self._values.get(self._name(node), []) if ast.unparse(each) != "None"]
        makers = (getattr(value, "func", value) for value in values or [node])
        return {
            LITERAL
            if isinstance(maker, (ast.Constant, ast.JoinedStr, ast.Dict))
            else OWN_CLASS
            if self._name(maker) in self.classes
            else self.full_name(maker)
            for maker in makers
        }

    def defined(self, *names: str) -> list[Function]:
        return [function for name in names for function in self._functions.get(name, [])]

    def helpers(self, node: ast.expr) -> list[Function]:
        """The same as `targets`, but none for a method of an object that may be a library's."""
        if isinstance(node, ast.Attribute):
            modules = {name.rpartition(".")[2] for name in self._index.modules}
            owners = {origin.rpartition(".")[2] for origin in self.origins(node.value)}
            if not owners <= {"self", "cls", OWN_CLASS, *modules}:
                return []
        return self.targets(node)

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

    def _calls_of(self, names: Iterable[ast.AST]) -> list[ast.Call]:
        """Passing a function to a call counts as calling it."""
        return [call for call in map(self._index.parents.get, names) if isinstance(call, ast.Call)]

    def _mentions_of(self, function: Function) -> list[ast.AST]:
        return [n for n in self._mentions.get(self._called_as(function), []) if function in self.targets(n)]

    def callers(self, function: Function) -> list[ast.Call]:
        return self._calls_of(self._mentions_of(function))

    def is_passed(self, function: Function) -> bool:
        return function.name != "__init__" and not all(map(self.is_called, self._mentions_of(function)))

    def is_called(self, name: ast.AST) -> bool:
        parent = self._index.parents[name]
        return isinstance(parent, ast.Call) and callee(parent) is name

    def named(self, dotted: str) -> list[ast.AST]:
        named = self._mentions.get(dotted.rpartition(".")[2], [])
        return [node for node in named if "." not in dotted or is_named(node, dotted)]

    def reads_after(self, place: ast.AST) -> list[ast.AST]:
        """Where its function later reads the variables that `place` sets."""
        stores = [n for n in ast.walk(place) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        end = (getattr(place, "end_lineno", 0), getattr(place, "end_col_offset", 0))
        reads = (read for store in stores for read in self.reads(store.id, self.function_of(place)))
        return [read for read in reads if isinstance(read, ast.Name) and (read.lineno, read.col_offset) > end]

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
                    reads = self.reads(parameter(function, parent, child), function)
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
                yield from ((node, stack, False) for node in self.reads(_defaulted(parent, child), scope))
            elif isinstance(parent, ast.withitem):
                name = getattr(parent.optional_vars, "id", "")
                yield from ((node, stack, False) for node in self.reads(name, scope))
            is_shared = not scope or (assigned(parent) and ast.unparse(parent).startswith("self."))
            for name in assigned(parent):
                reads = self.reads(name, None if is_shared else scope)
                yield from ((node, () if is_shared else stack, False) for node in reads)
            if isinstance(parent, ast.stmt):
                return

    def reads(self, name: str, scope: Function | None) -> list[ast.AST]:
        reads = self._mentions.get(name, []) if name else []
        return [n for n in reads if not scope or any(scope is above for above, _ in self._index.ancestors(n))]


def callee(call: ast.Call) -> ast.expr:
    """The function that a call runs, also by way of a thread."""
    place = _IN_THREAD.get(mention(call.func))
    return call.func if place is None or place >= len(call.args) else call.args[place]


def parameter(function: Function, call: ast.Call, argument: ast.AST) -> str:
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
