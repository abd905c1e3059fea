"""Where a failure can leave the plain chain of calls, so that reading the code cannot follow it."""

from __future__ import annotations

import ast
import re

from .calls import Calls, Function
from .usage import Index, mention

# These hand a failure over as a value, or to nobody.
_DETACHES = re.compile(r"\b(create_task|ensure_future|submit|Thread|subprocess)\b|return_exceptions=True")
# Clients, locks, files and spans let an exception through. Any other context manager may swallow it.
_PLAIN_MANAGER = re.compile(
    r"(client|session|lock|semaphore|open|closing|timeout|span|stream|get|post|request|suppress)$",
    re.IGNORECASE,
)
_RUNNERS = {"run", "run_until_complete", "wait_for", "gather"}  # of coroutines
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "cache", "lru_cache", "override", "get", "post", "route"}


class Detours:
    def __init__(self, index: Index, calls: Calls) -> None:
        self._index, self._calls = index, calls
        # The names of objects are not enough to tell whose `__exit__` a `with` runs.
        self._has_swallowing_exit = any(
            isinstance(node, ast.Return) and node.value and getattr(node.value, "value", True)
            for function in calls.defined("__exit__", "__aexit__")
            for node in ast.walk(function)
        )

    def may_divert(self, parent: ast.AST, child: ast.AST) -> bool:
        """Whether a failure in `child` may get no further than `parent`, though that has no handler for it."""
        if isinstance(parent, ast.Call):
            return _detaches(parent)
        if isinstance(parent, (ast.With, ast.AsyncWith)) and child in parent.body:
            return not all(self._is_plain_manager(item.context_expr) for item in parent.items)
        last = (node for statement in getattr(parent, "finalbody", []) for node in ast.walk(statement))
        return isinstance(parent, (ast.Lambda, ast.GeneratorExp)) or any(
            isinstance(node, (ast.Return, ast.Break, ast.Continue)) for node in last
        )

    def _is_plain_manager(self, manager: ast.expr) -> bool:
        name = getattr(manager, "func", manager)
        is_own = any(function.decorator_list for function in self._calls.targets(name))
        return bool(_PLAIN_MANAGER.search(mention(name))) and not is_own and not self._has_swallowing_exit

    def may_fail_later(self, call: ast.Call) -> bool:
        """Whether the call may only make something that is awaited elsewhere, and fails there."""
        if _detaches(call):
            return True
        function, parent = self._calls.function_of(call), self._index.parents[call]
        if (
            isinstance(parent, (ast.Await, ast.withitem))
            or mention(getattr(parent, "func", parent)) in _RUNNERS
        ):
            return False
        if any(isinstance(each, ast.AsyncFunctionDef) for each in self._calls.targets(call.func)):
            return True
        return any(
            (isinstance(node, ast.Await) and isinstance(node.value, ast.Name))
            or (isinstance(node, ast.keyword) and node.arg == "return_exceptions")
            for node in ast.walk(function or call)
        )

    def has_unseen_caller(self, function: Function) -> bool:
        """Whether the function is wrapped, or is passed around as a value."""
        is_special = function.name.endswith("__") and function.name != "__init__"
        return is_special or self.is_wrapped(function) or self._calls.is_passed(function)

    def is_wrapped(self, function: Function) -> bool:
        """Whether calling the function is not simply running its body."""
        decorators = [getattr(each, "func", each) for each in function.decorator_list]
        return any(
            self._calls.targets(each) or mention(each) not in _PLAIN_DECORATORS for each in decorators
        ) or any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in ast.walk(function))


def _detaches(call: ast.Call) -> bool:
    return any(_DETACHES.search(ast.unparse(part)) for part in (call.func, *call.keywords))
