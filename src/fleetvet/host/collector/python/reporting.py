"""Whether code logs, counts a metric or raises."""

from __future__ import annotations

import ast
import re

from .calls import Calls, is_logger, is_named
from .usage import mention

# `debug` is left out because it is off in production, and a plain `print` because it sits in a buffer.
_LEVELS = {"info", "warn", "warning", "error", "exception", "critical", "fatal", "log"}
_REPORTS = _LEVELS | {"syslog", "print_exc", "capture_exception", "inc", "incr", "increment", "exit"}
_METRIC = re.compile(r"metric|counter|stats|_total\b|_count\b", re.IGNORECASE)
_LEAVES = (ast.Return, ast.Continue, ast.Break)


class Reporting:
    def __init__(self, calls: Calls, reporters: list[str]) -> None:
        self._calls, self._reporters = calls, reporters

    def ever(self, node: ast.AST, depth: int = 0) -> bool:
        return any(self._reports(child, depth) for child in ast.walk(node))

    def always(self, block: list[ast.stmt], depth: int = 0) -> bool:
        for node in block:
            if isinstance(node, ast.If):
                silent = [branch for branch in (node.body, node.orelse) if not self.always(branch, depth)]
                if not silent:
                    return True
                if any(isinstance(n, _LEAVES) for branch in silent for s in branch for n in ast.walk(s)):
                    return False
            elif isinstance(node, (ast.With, ast.AsyncWith, ast.Try)):
                if self.always(node.body, depth):
                    return True
            elif not hasattr(node, "body") and self.ever(node, depth):
                return True
            elif isinstance(node, _LEAVES):
                return False
        return False

    def _reports(self, node: ast.AST, depth: int) -> bool:
        if isinstance(node, ast.AugAssign):
            function = self._calls.function_of(node) or node
            shared = [name for n in ast.walk(function) if isinstance(n, ast.Global) for name in n.names]
            is_local = isinstance(node.target, ast.Name) and node.target.id not in shared
            return not is_local and bool(_METRIC.search(ast.unparse(node.target)))
        if not isinstance(node, ast.Call):
            return isinstance(node, ast.Raise)
        name, text = mention(node.func), ast.unparse(node.func)
        if any(is_named(node.func, reporter) for reporter in self._reporters):
            return True
        if (own := self._calls.targets(node.func)) and (
            isinstance(node.func, ast.Name) or name not in _REPORTS
        ):
            return depth < 3 and all(self.always(function.body, depth + 1) for function in own)
        if name == "print":
            return bool(re.search(r"file=(sys\.)?stderr|flush=True", ast.unparse(node)))
        if name == "log" and node.args and ast.unparse(node.args[0]).endswith("DEBUG"):
            return False
        if name in _LEVELS and isinstance(node.func, ast.Attribute):  # `result.error()` tells nobody
            owner = node.func.value
            return is_logger(ast.unparse(owner)) or mention(owner) in {
                *self._calls.loggers,
                "warnings",
                "console",
            }
        return (
            (name in _REPORTS and name not in self._calls.arithmetic)
            or text.endswith("stderr.write")
            or (name == "add" and bool(_METRIC.search(text)))
        )
