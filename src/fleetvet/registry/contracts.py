"""Declared requests, tool calls and drills, with what they expect."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec

from fleetvet.registry.base import Named, Section, Words
from fleetvet.registry.values import Duration, Id, StatusRange, UnitName

OPERATORS = frozenset({"equals", "one_of", "present", "min", "max", "contains"})
Path = Annotated[str, msgspec.Meta(pattern=r"^/[^\s#]*$")]


def conditions(expected: Any) -> dict[str, Any]:
    """A mapping of operators stands for itself; any other value means `equals`."""
    if isinstance(expected, dict) and expected and expected.keys() <= OPERATORS:
        return expected
    return {"equals": expected}


def _vet(selector: str, expected: Any) -> None:
    import jmespath

    try:
        with suppress(jmespath.exceptions.JMESPathTypeError, TypeError):
            jmespath.search(selector, {})  # unlike compiling, this also finds an unknown function
    except (ValueError, RecursionError):
        raise ValueError(f"`{selector}` is not a JMESPath expression") from None
    if re.search(r'[=!]=\s*(true\b|false\b|null\b|")', selector):
        raise ValueError(f"`{selector}` compares with a key; JMESPath writes values as 'text', `true` or `1`")
    for operator, operand in conditions(expected).items():
        if operand is None:
            raise ValueError(f"`{selector}` cannot expect null: JMESPath gives null for a missing value too")
        valid, wanted = {
            "one_of": (isinstance(operand, list) and operand != [], "a list of values"),
            "present": (operand is True, "true"),
            "min": (type(operand) in (int, float), "an unquoted number"),
            "max": (type(operand) in (int, float), "an unquoted number"),
            "contains": (operand != "", "a value that is not empty"),
        }.get(operator, (True, ""))
        if not valid:
            raise ValueError(f"`{operator}` of `{selector}` takes {wanted}")


class Expectation(Named, frozen=True, kw_only=True):
    within: Duration | None = None
    json: dict[str, Any] = {}

    def __post_init__(self) -> None:
        for selector, expected in self.json.items():
            _vet(selector, expected)


class Request(Expectation, frozen=True, kw_only=True):
    """An HTTP request and the answer that it must get."""

    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = "GET"
    path: Path = "/"
    query: dict[str, str] = {}
    headers: dict[str, str] = {}
    body: Any = None
    status: Annotated[tuple[StatusRange, ...], msgspec.Meta(min_length=1)] = ()
    for_each_agent: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.for_each_agent and "{agent}" not in str((self.path, self.query, self.headers, self.body)):
            raise ValueError("`for_each_agent` needs `{agent}` in the path, query, headers or body")


class ToolCall(Expectation, frozen=True, kw_only=True):
    """An MCP tool call and the result that it must get."""

    tool: Words
    arguments: dict[str, Any] = {}
    refused: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.refused and not self.json:
            raise ValueError("`refused` needs `json` to say why, since mistyped arguments are refused too")


class Mcp(Section, frozen=True, kw_only=True):
    """An MCP server, over streamable HTTP."""

    path: Path = "/mcp"
    tools: tuple[Words, ...] = ()
    calls: tuple[ToolCall, ...] = ()


class Metric(Section, frozen=True, kw_only=True):
    """A Prometheus metric, served by the agent itself unless `service` names another target."""

    name: Words
    path: Path = "/metrics"
    service: Id | None = None


class Outage(Named, frozen=True, kw_only=True):
    """Stop the unit `stop`; `agent` must still answer, and show a sign of its fallback."""

    stop: UnitName
    agent: Id
    journal: Words | None = None
    metric: Metric | None = None
    restore_after: Duration | None = None

    def __post_init__(self) -> None:
        self.exactly_one("journal", "metric")
        if self.restore_after and self.restore_after < 5:
            raise ValueError("`restore_after` must be at least 5s, so that it cannot come before the stop")


class Step(Section, frozen=True, kw_only=True):
    """One request or tool call of a sequence, and what it may do to the database."""

    request: Request | None = None
    call: ToolCall | None = None
    writes: tuple[Words, ...] = ()
    leaves: tuple[Words, ...] = ()

    def __post_init__(self) -> None:
        self.exactly_one("request", "call")
        if self.request and self.request.for_each_agent:
            raise ValueError("a step runs once: it cannot be `for_each_agent`")

    @property
    def action(self) -> Request | ToolCall:
        action = self.request or self.call
        assert action
        return action


class Sequence(Named, frozen=True, kw_only=True):
    """Steps against one service, which share a fresh `{token}`."""

    service: Id
    database: Id | None = None
    steps: Annotated[tuple[Step, ...], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        if not self.database and any(step.writes or step.leaves for step in self.steps):
            raise ValueError("`writes` and `leaves` need `database`")


class Drills(Section, frozen=True, kw_only=True):
    """Checks that disturb the fleet. They run only with --drills."""

    outages: tuple[Outage, ...] = ()
    sequences: tuple[Sequence, ...] = ()
