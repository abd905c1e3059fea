"""Whether other code may report what a quiet handler leaves behind, such as the reason for its fallback."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .calls import Calls, parameter
from .reporting import Reporting
from .usage import Index, mention

# An expression that holds the value, with the indexes, keys or fields of it that hold no reason.
Carrier = tuple[ast.AST, frozenset[object]]
_WHOLE: frozenset[object] = frozenset()
_CHOOSERS = {
    "IfExp",
    "BoolOp",
    "While",
    "For",
    "With",
    "Match",
}  # by name, since older Pythons have no `match`


class Reasons:
    def __init__(self, index: Index, calls: Calls, reporting: Reporting) -> None:
        self._index, self._calls, self._reporting = index, calls, reporting

    def may_be_reported(self, attempt: ast.stmt, handler: list[ast.stmt]) -> bool:
        """Follows the variables that the attempt sets, and what its function returns.

        Where a reason stands beside the fallback's value, only the reason is followed: every turn uses the value.
        """
        function = self._calls.function_of(attempt)
        reasons = _reason_names(function or attempt)
        stored = {name for statement in handler for name, _ in _assignments(statement)}
        values = stored - reasons if stored & reasons else set()
        returns = [node for node in ast.walk(function or attempt) if isinstance(node, ast.Return)]
        later = [node for node in returns if node.lineno >= (handler or [attempt])[0].lineno]
        parts = [_other_parts(node.value, reasons) for node in later]
        others = frozenset.intersection(*parts) if parts else _WHOLE
        carriers: dict[ast.AST, frozenset[object]] = {
            read: _WHOLE for read in self._calls.reads_after(attempt) if mention(read) not in values
        }
        carriers.update((call, others) for call in (self._calls.callers(function) if function else []))
        pending = list(carriers)
        for node in pending:
            if self._is_reported(node, carriers[node]):
                return True
            for onward, its_others in self._onwards(node, carriers[node]):
                if onward not in carriers:
                    carriers[onward] = its_others
                    pending.append(onward)
        return False

    def _way_up(self, node: ast.AST, others: frozenset[object]) -> Iterator[tuple[ast.AST, ast.AST]]:
        """What holds the value, up to its statement or to a call of live code, which is followed instead."""
        for parent, child in self._index.ancestors(node):
            if _key_read_by(parent) in others:
                return
            yield parent, child
            if isinstance(parent, ast.stmt) or self._takers(parent, child):
                return

    def _takers(self, call: ast.AST, argument: ast.AST) -> list[ast.AST]:
        """Where live code reads the parameter that is given this argument."""
        if not isinstance(call, ast.Call):
            return []
        helpers = self._calls.helpers(call.func)
        return [read for each in helpers for read in self._calls.reads(parameter(each, call, argument), each)]

    def _is_reported(self, node: ast.AST, others: frozenset[object]) -> bool:
        reporting = self._reporting
        for parent, child in self._way_up(node, others):
            if isinstance(parent, ast.If):
                return any(map(reporting.may_tell, parent.body + parent.orelse))
            if isinstance(parent, ast.Call):
                is_method = child is parent.func
                if reporting.is_log_or_metric(parent) or (
                    is_method and reporting.touches_log_or_metric(parent)
                ):
                    return True
            elif type(parent).__name__ in _CHOOSERS and reporting.touches_log_or_metric(parent):
                return True
        return False

    def _onwards(self, node: ast.AST, others: frozenset[object]) -> Iterator[Carrier]:
        function = self._calls.function_of(node)
        for parent, child in self._way_up(node, others):
            yield from ((read, others) for read in self._takers(parent, child))
            if not isinstance(parent, (ast.Await, ast.stmt)):
                others = _WHOLE
            if isinstance(parent, ast.Return) and function:
                yield from ((call, others) for call in self._calls.callers(function))
            elif isinstance(parent, (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr)):
                target = parent.targets[0] if isinstance(parent, ast.Assign) else parent.target
                if isinstance(target, ast.Tuple):
                    kept = [item for n, item in enumerate(target.elts) if n not in others]
                    yield from ((read, _WHOLE) for item in kept for read in self._reads(item))
                else:
                    yield from ((read, others) for read in self._reads(target))

    def _reads(self, target: ast.AST) -> list[ast.AST]:
        """An attribute or a table may be read anywhere."""
        if isinstance(target, ast.Name):
            return self._calls.reads_after(target)
        table = mention(target.value) if isinstance(target, ast.Subscript) else ""
        return self._calls.reads(getattr(target, "attr", table), None)


def _assignments(place: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    for node in (node for node in ast.walk(place) if isinstance(node, ast.Assign)):
        target, value = node.targets[0], node.value
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            yield from zip(map(ast.unparse, target.elts), value.elts)
        else:
            yield ast.unparse(target), value


def _reason_names(scope: ast.AST) -> set[str]:
    names = {node.name for node in ast.walk(scope) if isinstance(node, ast.ExceptHandler) and node.name}
    return names | {name for name, value in _assignments(scope) if _is_reason(value, names)}


def _is_reason(value: ast.expr, names: set[str]) -> bool:
    """A reason is written out, or is made from the exception."""
    return isinstance(value, (ast.Constant, ast.JoinedStr)) or any(
        isinstance(node, ast.Name) and node.id in names for node in ast.walk(value)
    )


def _other_parts(value: ast.expr | None, reasons: set[str]) -> frozenset[object]:
    """Of a tuple, a dict or a record that holds a reason: the indexes, keys or fields that hold none."""
    parts: dict[object, ast.expr] = {}
    if isinstance(value, ast.Tuple):
        parts = dict(enumerate(value.elts))
    elif isinstance(value, ast.Dict):
        parts = {getattr(key, "value", key): item for key, item in zip(value.keys, value.values)}
    elif isinstance(value, ast.Call):
        parts = {keyword.arg: keyword.value for keyword in value.keywords}
    others = frozenset(key for key, item in parts.items() if not _is_reason(item, reasons))
    return others if len(others) < len(parts) else _WHOLE


def _key_read_by(node: ast.AST) -> object:
    if isinstance(node, ast.Subscript):
        return getattr(node.slice, "value", node)
    return getattr(node, "attr", node)
