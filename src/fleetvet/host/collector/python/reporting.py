"""Whether code is known to log, count a metric or raise, and whether it is known to do none of these."""

from __future__ import annotations

import ast
import re

from .calls import LITERAL, Calls, is_named
from .detours import Detours
from .usage import Index, mention

# The ways in which a path through a block can end.
TELLS, RAISES, LEAVES, GOES_ON = "tells", "raises", "leaves", "goes on"
_JUMPS = (ast.Return, ast.Continue, ast.Break)
_MAX_DEPTH = 3  # of helpers that call helpers

_LOGGER = re.compile(r"(?i:logg(er|ing)|loguru|logfire|structlog|(?<![a-z])logs?(?![a-z]))|[a-z]Log\b")
_LEVELS = {"warn", "warning", "error", "exception", "critical", "fatal"}
_REPORTERS = re.compile(
    r"traceback\.print_exc(eption)?|sys\.stderr\.write|syslog\.syslog|sentry_sdk\.capture_(exception|message)"
)
# Each method that counts, with where its object has to come from.
_METRICS = {
    "inc": r"prometheus_client\.|\.labels$",
    "add": r"\.create_counter$",
    "incr": r"statsd",
    "increment": r"statsd",
}
_QUIET = re.compile(
    r"str|repr|int|float|bool|len|type|dict|list|tuple|set|min|max|isinstance|getattr|open|print|os\.getenv"
    r"|asyncio\.sleep|(time|math|random|copy|datetime)\.[\w.]+|json\.(loads?|dumps)|yaml\.safe_load|traceback\.format_exc"
)
_QUIET_METHOD = re.compile(r"get|copy|format|join|[lr]?strip|lower|upper|split(lines)?|replace|read(_text)?")


class Reporting:
    def __init__(self, index: Index, calls: Calls, detours: Detours, reporters: list[str]) -> None:
        self._calls, self._detours, self._reporters = calls, detours, reporters
        # Python's own logging drops `info` until it is given both a lower level and a handler.
        is_set_up = {"INFO", "DEBUG"} & index.mentioned and {
            "basicConfig",
            "dictConfig",
            "addHandler",
        } & index.mentioned
        self._shows_info = bool(is_set_up) or any(
            isinstance(node, (ast.Import, ast.ImportFrom))
            and re.search("loguru|structlog", ast.unparse(node))
            for node in index.sources
        )

    def endings(self, block: list[ast.stmt], depth: int = 0) -> set[str]:
        """How the paths through a block end. A path ends as soon as it has told anyone."""
        found: set[str] = set()
        for statement in block:
            step = self._endings_of(statement, depth)
            found |= step - {GOES_ON}
            if GOES_ON not in step:
                return found
        return found | {GOES_ON}

    def _endings_of(self, node: ast.stmt, depth: int) -> set[str]:
        if isinstance(node, ast.Raise):
            return {RAISES}
        if isinstance(node, ast.If):
            return self.endings(node.body, depth) | self.endings(node.orelse, depth)
        if isinstance(node, (ast.With, ast.AsyncWith)) and self.endings(node.body, depth) == {TELLS}:
            return {TELLS}
        if isinstance(node, ast.Try) and self.endings(node.body[:1], depth) == {TELLS}:
            return {TELLS}
        otherwise = LEAVES if any(isinstance(each, _JUMPS) for each in ast.walk(node)) else GOES_ON
        value = getattr(node, "value", None)
        call = value.value if isinstance(value, ast.Await) else value
        if not isinstance(call, ast.Call):
            return {otherwise}
        if self.tells(call):
            return {TELLS}
        found: set[str] = set()
        for helper in self._calls.helpers(call.func):
            is_run = isinstance(helper, ast.AsyncFunctionDef) == isinstance(value, ast.Await)
            is_plain = is_run and depth < _MAX_DEPTH and not self._detours.is_wrapped(helper)
            found |= self.endings(helper.body, depth + 1) if is_plain else {GOES_ON}
        return {ending if ending in (TELLS, RAISES) else otherwise for ending in found} or {otherwise}

    def tells(self, call: ast.Call) -> bool:
        """Whether the call is known to log, or to count a metric."""
        function, name = call.func, self._calls.full_name(call.func)
        if _REPORTERS.fullmatch(name) or any(is_named(function, each) for each in self._reporters):
            return True
        if name == "print":
            options = {f"{each.arg}={self._calls.full_name(each.value)}" for each in call.keywords}
            return "file=sys.stderr" in options or options == {"flush=True"}
        if isinstance(function, ast.Attribute) and function.attr in _METRICS:
            return any(
                re.search(_METRICS[function.attr], each) for each in self._calls.origins(function.value)
            )
        level = self.level(call)
        return level in _LEVELS or (level == "info" and self._shows_info)

    def level(self, call: ast.Call) -> str:
        """The level of a call on a logger, in lower case. It is empty for any other call."""
        owner = getattr(call.func, "value", None)
        if not owner or not all(map(_LOGGER.search, self._calls.origins(owner))):
            return ""
        method = mention(call.func)
        return mention(call.args[0]).lower() if method == "log" and call.args else method

    def is_log_or_metric(self, call: ast.Call) -> bool:
        """Whether it may be one, such as a gauge or a line at `info`."""
        owners = self._calls.origins(getattr(call.func, "value", call.func))
        return self.tells(call) or self.level(call) == "info" or any("prometheus" in each for each in owners)

    def touches_log_or_metric(self, node: ast.AST, depth: int = 0) -> bool:
        """On any path, and also by way of a helper."""
        for call in (each for each in ast.walk(node) if isinstance(each, ast.Call)):
            if self.is_log_or_metric(call):
                return True
            helpers = self._calls.helpers(call.func) if depth < _MAX_DEPTH else []
            if any(self.touches_log_or_metric(helper, depth + 1) for helper in helpers):
                return True
        return False

    def may_tell(self, node: ast.AST, depth: int = 0) -> bool:
        """False only if all that it calls is known to tell nobody."""
        return any(
            isinstance(each, (ast.Raise, ast.Assert, ast.Yield))
            or (isinstance(each, ast.Call) and not self.is_quiet(each, depth))
            for each in ast.walk(node)
        )

    def is_quiet(self, call: ast.Call, depth: int = 0) -> bool:
        """`debug` is off in production, and a plain `print` sits in a buffer."""
        if self.tells(call):
            return False
        if self.level(call) == "debug":
            return True
        if helpers := self._calls.helpers(call.func):
            return depth < _MAX_DEPTH and not any(
                self._detours.is_wrapped(each) or self.may_tell(each, depth + 1) for each in helpers
            )
        if mention(call.func) in self._calls.classes:  # it only holds values
            return not self._calls.defined("__post_init__")
        name = self._calls.full_name(call.func)
        if isinstance(call.func, ast.Attribute) and _QUIET_METHOD.fullmatch(call.func.attr):
            return not self._calls.targets(call.func) or self._calls.origins(call.func.value) == {LITERAL}
        return bool(_QUIET.fullmatch(name)) and not (name == "print" and call.keywords)
