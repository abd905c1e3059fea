"""What live code does when a declared call fails. Whatever is not plain to see is a doubt, and is not guessed."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..facts import Site
from .calls import Calls, Function, Stack, callee
from .detours import Detours
from .reasons import Reasons
from .reporting import RAISES, TELLS, Reporting
from .usage import FUNCTIONS, Index, mention

# The kinds of site. The first three are settled.
LOUD, RAISED, SILENT = SETTLED = ("loud", "raised", "silent")
UNCLEAR, LOST, UNHANDLED, STATUS, UNSENT = "unclear", "lost", "unhandled", "status", "unsent"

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
_OF_DATA = {"ValueError", "TypeError", "KeyError", "IndexError", "AttributeError", "JSONDecodeError"}
# A client that finds its service down raises none of these.
_NARROW = re.compile(r"Timeout|Status|(?<!httpx\.)HTTPError|^(Connection|File)\w*Error")
_SENDS = re.compile(r"get|post|put|patch|delete|head|request|stream|urlopen|fetch|(send|call)(_\w+)?")
_NO_USE = {"print", "len", "close", "aclose"}
_STATUSES = {"status", "status_code", "code", "getcode", "ok", "is_success", "is_error"}
_IS_SUCCESS = re.compile(r"[\w.]+(\.ok|\.is_success| == 200| < [34]00)")
_IS_FAILURE = re.compile(r"not [\w.]+\.(ok|is_success)|[\w.]+(\.is_error| != 200| >= [345]00| == [45]\d\d)")


class Handlers:
    def __init__(self, index: Index, reporters: list[str]) -> None:
        self._index, self._calls = index, Calls(index)
        self._detours = Detours(index, self._calls)
        self._reporting = Reporting(index, self._calls, self._detours, reporters)
        self._reasons = Reasons(index, self._calls, self._reporting)

    def of_call(self, name: str) -> list[Site]:
        named = self._calls.named(name)
        uses = [call for call in map(self._index.parents.get, named) if isinstance(call, ast.Call)]
        passed = [(node, LOST) for node in named if uses and not self._calls.is_called(node)]
        return self._sites([*passed, *self._follow([(call, ()) for call in uses])])

    def of_string(self, string: str) -> list[Site]:
        reporting = self._reporting
        uses = [
            (call, stack)
            for call, stack in self._calls.given(string)
            if not (reporting.level(call) or reporting.tells(call) or mention(call.func) in _NO_USE)
        ]
        unsent = [(call, UNSENT) for call, _ in uses if not self._is_request(call)]
        return self._sites([*unsent, *self._follow(uses)])

    def _is_request(self, call: ast.Call) -> bool:
        """A function of the live code may do anything with the string."""
        function = callee(call)
        is_own = function is not call.func and self._calls.targets(function)
        return bool(_SENDS.fullmatch(mention(function))) and not is_own

    def _sites(self, found: list[tuple[ast.AST, str]]) -> list[Site]:
        return [self._index.site(node, kind) for node, kind in dict.fromkeys(found)]

    def _follow(self, uses: list[tuple[ast.Call, Stack]]) -> Iterator[tuple[ast.AST, str]]:
        """Each place that a failure of these calls reaches, up through their callers.

        Its state is UNHANDLED, RAISED by a handler, or LOUD once only other types of exception are left.
        """
        for use in uses:
            pending = [(*use, UNHANDLED)]
            for call, stack, before in pending:
                is_near = call is use[0] or mention(call.func) == "raise_for_status"
                found, state = self._climb(call, before, is_near)
                yield from found
                onwards = []
                for user in self._users_of_result(call):
                    if mention(user) == "raise_for_status" and isinstance(
                        check := self._index.parents[user], ast.Call
                    ):
                        onwards.append((check, stack, UNHANDLED))
                    elif self._reads_status(user, call) and not self._is_status_told(user):
                        yield user, STATUS
                function = self._calls.function_of(call)
                callers = stack[-1:] or (self._calls.callers(function) if function else [])
                if state not in ("", LOUD) and function and self._detours.has_unseen_caller(function):
                    yield function, LOST
                elif state == UNHANDLED and not callers:
                    yield use[0], UNHANDLED
                onwards += [(caller, stack[:-1], state) for caller in callers if state]
                pending += [step for step in onwards if step not in pending]

    def _climb(self, call: ast.Call, state: str, is_near: bool) -> tuple[list[tuple[ast.AST, str]], str]:
        """What a failure meets within the call's function, and its state after that: empty if it has stopped."""
        if state != LOUD and self._detours.may_fail_later(call):
            return [(call, LOST)], ""
        found: list[tuple[ast.AST, str]] = []
        for parent, child in self._index.ancestors(call):
            if isinstance(parent, FUNCTIONS):
                break
            ignored = _UNRELATED if is_near or state == RAISED else _UNRELATED | _OF_DATA
            outcomes = set()
            for place, types, kind in self._catchers(parent, child):
                names = set(map(mention, types)) or _ANYTHING
                if names <= ignored:
                    continue
                is_other_type = state == LOUD or (not is_near and names <= _OF_DATA)
                found.append((place, UNCLEAR if kind == SILENT and is_other_type else kind))
                if kind == RAISED and state != UNHANDLED:
                    outcomes.add(RAISED)
                if not types or any(map(self._covers_outage, types)):
                    outcomes.add(RAISED if kind == RAISED else LOUD)
                if names & _ANYTHING:
                    if not any(its == RAISED for _, its in found):
                        return found, ""
                    outcomes.add(RAISED)
                    break
            state = RAISED if RAISED in outcomes else LOUD if outcomes else state
            if state != LOUD and self._detours.may_divert(parent, child):
                return [*found, (parent, LOST)], ""
        return found, state

    def _covers_outage(self, caught: ast.expr) -> bool:
        return mention(caught) not in _UNRELATED | _OF_DATA and not _NARROW.search(
            self._calls.full_name(caught)
        )

    def _catchers(self, parent: ast.AST, child: ast.AST) -> Iterator[tuple[ast.AST, list[ast.expr], str]]:
        """The statement's handlers for its child: each with the types that it catches, and its kind."""
        if not isinstance(parent, ast.stmt) or child not in getattr(parent, "body", ()):
            return
        for handler in getattr(parent, "handlers", []):
            types = getattr(handler.type, "elts", [handler.type]) if handler.type else []
            yield handler, types, self._kind(parent, handler.body)
        for manager in (item.context_expr for item in getattr(parent, "items", [])):
            if isinstance(manager, ast.Call) and mention(manager.func) == "suppress":
                yield parent, manager.args, self._kind(parent, [])

    def _kind(self, attempt: ast.stmt, handler: list[ast.stmt]) -> str:
        after = self._only_after_failure(attempt, handler)
        is_retried = after and handler and isinstance(handler[-1], ast.Continue)
        path = [*(handler[:-1] if is_retried else handler), *after]
        endings = self._reporting.endings(path)
        if endings <= {TELLS, RAISES}:
            return RAISED if RAISES in endings else LOUD
        may_tell = any(map(self._reporting.may_tell, path)) or self._may_be_told_later(attempt, handler)
        return UNCLEAR if may_tell else SILENT

    def _only_after_failure(self, attempt: ast.stmt, handler: list[ast.stmt]) -> list[ast.stmt]:
        """What follows an attempt that returns when it succeeds, or a loop of such attempts."""
        last, loop = _last_on_success(attempt), self._index.parents[attempt]
        if not isinstance(loop, ast.For) or not ast.unparse(loop.iter).startswith("range("):
            goes_on = not (handler and isinstance(handler[-1], ast.Continue))
            return self._after(attempt) if goes_on and isinstance(last, ast.Return) else []
        if isinstance(last, ast.Return):
            return [*loop.orelse, *self._after(loop)]
        return loop.orelse if isinstance(last, ast.Break) else []

    def _after(self, statement: ast.AST) -> list[ast.stmt]:
        block = getattr(self._index.parents[statement], "body", [])
        return block[block.index(statement) + 1 :] if statement in block else []

    def _may_be_told_later(self, attempt: ast.stmt, handler: list[ast.stmt]) -> bool:
        """Whether other code may report what the attempt leaves in a variable, or what its function returns."""
        function = self._calls.function_of(attempt)
        for name in _shared_stores(handler, function):
            if any(self._calls.function_of(read) is not function for read in self._calls.reads(name, None)):
                return True
        reporting = self._reporting
        if any(map(reporting.touches_log_or_metric, getattr(attempt, "finalbody", []))):
            return True
        loop = self._index.parents[attempt]
        is_retried = isinstance(loop, (ast.For, ast.While)) and isinstance(
            _last_on_success(attempt), ast.Return
        )
        if is_retried and any(map(reporting.may_tell, self._after(loop))):
            return True
        return self._reasons.may_be_reported(attempt, handler)

    def _statement_of(self, node: ast.AST) -> ast.stmt:
        return next(parent for parent, _ in self._index.ancestors(node) if isinstance(parent, ast.stmt))

    def _users_of_result(self, call: ast.Call) -> list[ast.AST]:
        """The expressions and statements that take what a call returns."""
        result = parent if isinstance(parent := self._index.parents[call], ast.Await) else call
        holder = self._index.parents[result]
        names = [result, *self._calls.reads_after(holder)]
        if isinstance(holder, ast.NamedExpr):
            names.append(holder)
        return [self._index.parents[name] for name in names]

    def _reads_status(self, user: ast.AST, call: ast.Call) -> bool:
        """A reply of `requests` is false if its status is bad."""
        if isinstance(user, (ast.If, ast.IfExp, ast.BoolOp, ast.UnaryOp)):
            return not self._calls.helpers(call.func)
        helpers = self._calls.helpers(user.func) if isinstance(user, ast.Call) else []
        return any(
            mention(node) in _STATUSES for node in (user, *(n for each in helpers for n in ast.walk(each)))
        )

    def _is_status_told(self, read: ast.AST) -> bool:
        """Whether a reply's status is read only to be reported, or to choose a branch that reports."""
        statement, path = read if isinstance(read, ast.stmt) else self._statement_of(read), []
        if not isinstance(statement, ast.If):
            value = getattr(statement, "value", None)
            is_log_line = isinstance(value, ast.Call) and self._reporting.level(value)
            return bool(is_log_line) or self._reporting.endings([statement]) <= {TELLS, RAISES}
        if _IS_FAILURE.fullmatch(ast.unparse(statement.test)):
            path = statement.body
        elif _IS_SUCCESS.fullmatch(ast.unparse(statement.test)):
            path = statement.orelse + (
                self._after(statement) if isinstance(statement.body[-1], ast.Return) else []
            )
        return self._reporting.endings(path) <= {TELLS, RAISES}


def _last_on_success(attempt: ast.stmt) -> ast.AST:
    block: list[ast.stmt] = getattr(attempt, "orelse", []) or getattr(attempt, "body", [])
    return block[-1]


def _shared_stores(handler: list[ast.stmt], function: Function | None) -> Iterator[str]:
    """The attributes, tables and global variables that a handler writes to."""
    declared = (node for node in ast.walk(function) if isinstance(node, ast.Global)) if function else ()
    shared = {name for node in declared for name in node.names}
    for node in (each for statement in handler for each in ast.walk(statement)):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            yield mention(node.value)
        elif (
            isinstance(node, ast.Name)
            and isinstance(node.ctx, ast.Store)
            and (node.id in shared or not function)
        ):
            yield node.id
