"""What live code does when a declared call fails."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..facts import Site
from .calls import Calls, Stack
from .reporting import Reporting
from .usage import FUNCTIONS, Index, assigned, mention

_ANYTHING = {"Exception", "BaseException"}
_UNRELATED = {
    "KeyboardInterrupt",
    "SystemExit",
    "CancelledError",
    "GeneratorExit",
    "StopIteration",
    "ImportError",
}
# Away from the call itself, a handler of only these is about some other statement.
_OF_DATA = {"ValueError", "TypeError", "KeyError", "IndexError", "AttributeError"}
# These hand a failure over as a value, or to nobody.
_DETACHES = re.compile(r"\b(create_task|ensure_future|submit|Thread|subprocess)\b|return_exceptions=True")
LOUD, SILENT, SOMETIMES, PROPAGATES, LOST = "loud", "silent", "sometimes", "propagates", "lost"


class Handlers:
    def __init__(self, index: Index, reporters: list[str]) -> None:
        self._index, self._calls = index, Calls(index)
        self._reporting = Reporting(self._calls, reporters)

    def of_call(self, name: str) -> list[Site]:
        return self._follow([(call, ()) for call in self._calls.named(name)])

    def of_string(self, string: str) -> list[Site]:
        return self._follow(self._calls.given(string))

    def _follow(self, uses: list[tuple[ast.Call, Stack]]) -> list[Site]:
        """Each handler that a failure of these calls reaches, up through their callers."""
        found: dict[ast.AST, str] = {}
        pending = [(call, stack, False) for call, stack in uses]
        seen = set(pending)
        for call, stack, was_handled in pending:
            handlers = list(
                self._handlers(call, _UNRELATED if (call, stack) in uses else _UNRELATED | _OF_DATA)
            )
            found.update((node, kind) for node, kind, _ in handlers)
            is_handled = was_handled or any(not _raises(node) for node, _, _ in handlers)
            if not is_handled and self._is_lost(call):
                found[call] = LOST
            if (function := self._calls.function_of(call)) and not any(stops for _, _, stops in handlers):
                onwards = {
                    (c, stack[:-1], is_handled): None for c in stack[-1:] or self._calls.callers(function)
                }
                pending += (step for step in onwards if step not in seen)
                seen.update(onwards)
        if uses and not found:
            found[uses[0][0]] = PROPAGATES
        return [self._index.site(node, kind) for node, kind in found.items()]

    def _is_lost(self, call: ast.Call) -> bool:
        """Whether a failure goes where it cannot be followed: a task, a wrapper, a decorator or a property."""
        around = [call, *(node for node, _ in self._index.ancestors(call) if isinstance(node, ast.Call))]
        if any(
            _DETACHES.search(ast.unparse(part)) for each in around for part in (each.func, *each.keywords)
        ):
            return True
        is_wrapped = self._calls.targets(call.func) and any(map(self._calls.targets, call.args))
        decorators = getattr(self._calls.function_of(call), "decorator_list", [])
        names = (getattr(decorator, "func", decorator) for decorator in decorators)
        return bool(is_wrapped) or any(self._calls.targets(n) or "property" in mention(n) for n in names)

    def _handlers(self, call: ast.AST, unrelated: set[str]) -> Iterator[tuple[ast.AST, str, bool]]:
        """The handlers around a call within its function: each with its kind, and whether it stops everything."""
        for parent, child in self._index.ancestors(call):
            if isinstance(parent, FUNCTIONS):
                return
            if not isinstance(parent, ast.stmt) or child not in getattr(parent, "body", ()):
                continue
            caught = []
            for handler in getattr(parent, "handlers", []):
                names = (
                    set(map(mention, getattr(handler.type, "elts", [handler.type])))
                    if handler.type
                    else _ANYTHING
                )
                if not names <= unrelated:
                    caught.append(
                        (
                            handler,
                            self._kind(handler, parent),
                            bool(names & _ANYTHING) and not _raises(handler),
                        )
                    )
            for manager in (item.context_expr for item in getattr(parent, "items", [])):
                is_suppress = isinstance(manager, ast.Call) and mention(manager.func) == "suppress"
                if is_suppress and not (names := set(map(mention, manager.args))) <= unrelated:
                    caught.append((parent, SILENT, bool(names & _ANYTHING)))
            yield from caught
            if any(stops for _, _, stops in caught):
                return

    def _kind(self, handler: ast.ExceptHandler, attempt: ast.AST) -> str:
        reporting, returns = self._reporting, isinstance(handler.body[-1], ast.Return)
        if reporting.always(handler.body) or (not returns and reporting.always(self._after_retries(attempt))):
            return LOUD
        if reporting.ever(handler):
            return SOMETIMES
        # The handler may leave a reason in a variable, or return one, for a later line to report.
        function = self._calls.function_of(attempt)
        if returns and function:
            callers = (self._statement_of(call) for call in self._calls.callers(function))
            is_told = any(self._is_reported_after(each, set(assigned(each)), (ast.If,)) for each in callers)
        else:
            left = {name for node in ast.walk(handler) for name in assigned(node)}
            is_told = self._is_reported_after(handler, left, (ast.If, ast.Expr))
        return SOMETIMES if is_told else SILENT

    def _after_retries(self, attempt: ast.AST) -> list[ast.stmt]:
        """What runs once a loop of attempts has failed every time, and only then."""
        loop = self._index.parents[attempt]
        if not isinstance(loop, (ast.For, ast.While)):
            return []
        exits = {type(node) for node in ast.walk(loop)} & {ast.Return, ast.Break}
        block = getattr(self._index.parents[loop], "body", [])
        after = block[block.index(loop) + 1 :] if exits == {ast.Return} and loop in block else []
        return [*loop.orelse, *after] if exits else []

    def _statement_of(self, node: ast.AST) -> ast.stmt:
        return next(parent for parent, _ in self._index.ancestors(node) if isinstance(parent, ast.stmt))

    def _is_reported_after(
        self, place: ast.stmt | ast.ExceptHandler, names: set[str], kinds: tuple[type, ...]
    ) -> bool:
        scope = self._calls.function_of(place) or self._index.sources[place].tree or place
        later = (
            n
            for n in ast.walk(scope)
            if isinstance(n, kinds) and getattr(n, "lineno", 0) > (place.end_lineno or 0)
        )
        return any(names & set(map(mention, ast.walk(node))) and self._reporting.ever(node) for node in later)


def _raises(handler: ast.AST) -> bool:
    return isinstance(handler, ast.ExceptHandler) and any(isinstance(n, ast.Raise) for n in ast.walk(handler))
