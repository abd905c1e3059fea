"""What live code does when a declared call fails."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from .facts import Site
from .usage import FUNCTIONS, Index, assigned, has_text, mention

# `debug` is left out because it is off in production, and a plain `print` because it sits in a buffer.
_REPORTS = {"info", "warn", "warning", "error", "exception", "critical", "fatal", "log", "syslog"}
_REPORTS |= {"print_exc", "capture_exception", "inc", "incr", "increment", "exit"}
_METRIC = re.compile(r"metric|counter|stats|_total\b|_count\b", re.IGNORECASE)
_UNRELATED = {
    "KeyboardInterrupt",
    "SystemExit",
    "CancelledError",
    "GeneratorExit",
    "StopIteration",
    "ImportError",
}
_ANYTHING = {"Exception", "BaseException"}
LOUD, SILENT, SOMETIMES, PROPAGATES = "loud", "silent", "sometimes", "propagates"


class Handlers:
    def __init__(self, index: Index, reporters: list[str]) -> None:
        self._index, self._reporters = index, reporters
        self._calls = [node for node in index.sources if isinstance(node, ast.Call)]
        self._callers: dict[str, list[ast.Call]] = {}
        for call in self._calls:  # passing a function, as to `asyncio.to_thread`, counts as calling it
            for name in {
                mention(node) for node in (call.func, *call.args) if not isinstance(node, ast.Constant)
            }:
                self._callers.setdefault(name, []).append(call)
        self._functions = {node.name: node for node in index.sources if isinstance(node, FUNCTIONS)}

    def of_call(self, name: str) -> list[Site]:
        last = name.rpartition(".")[2]
        named = (
            call
            for call in self._callers.get(last, [])
            if any(_is_named(n, name) for n in (call.func, *call.args))
        )
        return self._follow(list(named))

    def of_string(self, string: str) -> list[Site]:
        """The calls that are given the string, directly or through variables."""
        index, calls = self._index, []
        carriers = [node for node in index.sources if has_text(node, string)]
        seen = set(carriers)
        for carrier in carriers:
            for parent, _ in index.ancestors(carrier):
                if isinstance(parent, ast.Call):
                    calls.append(parent)
                if isinstance(parent, ast.stmt):
                    scope = self._function_of(parent)
                    for name in assigned(parent):
                        is_local = scope and not ast.unparse(parent).startswith("self.")
                        nodes = ast.walk(scope) if scope and is_local else index.sources
                        fresh = [
                            n for n in nodes if n not in seen and n in index.sources and _is_named(n, name)
                        ]
                        seen.update(fresh)
                        carriers += fresh
                    break
        return self._follow(calls)

    def _function_of(self, node: ast.AST) -> ast.AST | None:
        return next(
            (parent for parent, _ in self._index.ancestors(node) if isinstance(parent, FUNCTIONS)), None
        )

    def _follow(self, calls: list[ast.Call]) -> list[Site]:
        """Each handler that a failure of these calls reaches, up through their callers."""
        found: dict[ast.AST, str] = {}
        pending, seen = list(dict.fromkeys(calls)), set(calls)
        for call in pending:
            handlers = list(self._handlers(call))
            found.update((node, kind) for node, kind, _ in handlers)
            function = self._function_of(call)
            if not any(stops for _, _, stops in handlers):
                callers = self._callers.get(getattr(function, "name", None) or "?", [])
                pending += (caller for caller in callers if caller not in seen)
                seen.update(callers)
        if calls and not found:
            found[calls[0]] = PROPAGATES
        return [self._index.site(node, kind) for node, kind in found.items()]

    def _handlers(self, call: ast.AST) -> Iterator[tuple[ast.AST, str, bool]]:
        """The handlers around a call within its function: each with its kind, and whether it stops everything."""
        for parent, child in self._index.ancestors(call):
            if isinstance(parent, FUNCTIONS):
                return
            caught = []
            if child in getattr(parent, "body", ()) if isinstance(parent, ast.stmt) else False:
                for handler in getattr(parent, "handlers", []):
                    names = (
                        {mention(n) for n in getattr(handler.type, "elts", [handler.type])}
                        if handler.type
                        else _ANYTHING
                    )
                    raises = any(isinstance(node, ast.Raise) for node in ast.walk(handler))
                    if not names <= _UNRELATED:
                        caught.append(
                            (handler, self._kind(handler, parent), bool(names & _ANYTHING) and not raises)
                        )
                for manager in (item.context_expr for item in getattr(parent, "items", [])):
                    if isinstance(manager, ast.Call) and mention(manager.func) == "suppress":
                        names = set(map(mention, manager.args))
                        if not names <= _UNRELATED:
                            caught.append((parent, SILENT, bool(names & _ANYTHING)))
            yield from caught
            if any(stops for _, _, stops in caught):
                return

    def _kind(self, handler: ast.ExceptHandler, attempt: ast.AST) -> str:
        if self._always(handler.body, 0):
            return LOUD
        if any(self._reports(node, 0) for node in ast.walk(handler)):
            return SOMETIMES
        # The handler may leave a reason in a variable for a later line to report.
        left = {name for node in ast.walk(handler) for name in assigned(node)}
        returns = isinstance(handler.body[-1], ast.Return)
        for node in [] if returns else ast.walk(self._function_of(attempt) or self._index.parents[attempt]):
            is_later = getattr(node, "lineno", 0) > (handler.end_lineno or 0) and isinstance(
                node, (ast.If, ast.Expr)
            )
            if (
                is_later
                and left & set(map(mention, ast.walk(node)))
                and any(self._reports(n, 0) for n in ast.walk(node))
            ):
                return SOMETIMES
        return SILENT

    def _always(self, block: list[ast.stmt], depth: int) -> bool:
        for node in block:
            if isinstance(node, ast.If):
                if self._always(node.body, depth) and self._always(node.orelse, depth):
                    return True
                leaves = (ast.Return, ast.Continue, ast.Break)
                for branch in (node.body, node.orelse):
                    if any(isinstance(n, leaves) for s in branch for n in ast.walk(s)) and not self._always(
                        branch, depth
                    ):
                        return False
            elif isinstance(node, (ast.With, ast.AsyncWith, ast.Try)):
                if self._always(node.body, depth):
                    return True
            elif not hasattr(node, "body") and any(self._reports(child, depth) for child in ast.walk(node)):
                return True
            elif isinstance(node, (ast.Return, ast.Continue, ast.Break)):
                return False
        return False

    def _reports(self, node: ast.AST, depth: int) -> bool:
        if isinstance(node, ast.AugAssign):
            return bool(_METRIC.search(ast.unparse(node.target)))
        if not isinstance(node, ast.Call):
            return isinstance(node, ast.Raise)
        name, text = mention(node.func), ast.unparse(node.func)
        if any(_is_named(node.func, reporter) for reporter in self._reporters):
            return True
        if name in self._functions and (isinstance(node.func, ast.Name) or name not in _REPORTS):
            return depth < 3 and self._always(self._functions[name].body, depth + 1)
        if name == "print":
            return bool(re.search(r"file=(sys\.)?stderr|flush=True", ast.unparse(node)))
        if name == "log" and node.args and ast.unparse(node.args[0]).endswith("DEBUG"):
            return False
        return (
            name in _REPORTS
            or text.endswith("stderr.write")
            or (name == "add" and bool(_METRIC.search(text)))
        )


def _is_named(node: ast.AST, dotted: str) -> bool:
    is_name = not isinstance(node, (ast.Constant, ast.alias)) and mention(node) == dotted.rpartition(".")[2]
    return is_name and ("." not in dotted or f".{ast.unparse(node)}".endswith(f".{dotted}"))
