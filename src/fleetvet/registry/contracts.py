"""Declared requests, tool calls and drills, with what they expect."""

from typing import Annotated, Any, Literal

import msgspec

from fleetvet.registry import matchers
from fleetvet.registry.base import Named, Section, Words
from fleetvet.registry.matchers import TextMatch
from fleetvet.registry.turns import MAX_TRIES, Repeats
from fleetvet.registry.values import Duration, Id, Percent, ProgramName, RequestPath, StatusRange


class Expectation(Named, frozen=True, kw_only=True):
    within: Duration | None = None
    json: dict[str, Any] = {}
    record: dict[str, Words] = {}

    def __post_init__(self) -> None:
        matchers.validate(self.json)
        matchers.validate_record(self.record)


class Request(Expectation, frozen=True, kw_only=True):
    """An HTTP request and the answer that it must get."""

    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = "GET"
    path: RequestPath = msgspec.field(default_factory=lambda: RequestPath("/"))
    query: dict[str, str] = {}
    headers: dict[str, str] = {}
    body: Any = None
    status: Annotated[tuple[StatusRange, ...], msgspec.Meta(min_length=1)] = ()
    text: TextMatch | None = None
    for_each_agent: bool = False
    via: tuple[Id, ...] = ()  # as on an ask; it makes the request a turn
    tries: Annotated[int, msgspec.Meta(ge=1, le=MAX_TRIES)] | None = None
    pass_rate: Percent | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.for_each_agent and "{agent}" not in str((self.path, self.query, self.headers, self.body)):
            raise ValueError("`for_each_agent` needs `{agent}` in the path, query, headers or body")
        if (self.repeats.tries or 1) > 1 and not self.via:
            raise ValueError("`tries` needs `via`: any other request is sent once")

    @property
    def repeats(self) -> Repeats:
        return Repeats(tries=self.tries, pass_rate=self.pass_rate)

    @property
    def is_read(self) -> bool:
        """Whether it changes nothing and runs no model."""
        return self.method in ("GET", "HEAD") and not self.via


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

    path: RequestPath = msgspec.field(default_factory=lambda: RequestPath("/mcp"))
    tools: tuple[Words, ...] = ()
    calls: tuple[ToolCall, ...] = ()


class Metric(Section, frozen=True, kw_only=True):
    """A Prometheus metric, served by the agent itself unless `service` names another target."""

    name: Words
    path: RequestPath = msgspec.field(default_factory=lambda: RequestPath("/metrics"))
    service: Id | None = None


class Outage(Named, frozen=True, kw_only=True):
    """Stop the unit `stop`; `agent` must still answer, and show a sign of its fallback."""

    stop: ProgramName
    agent: Id
    journal: Words | None = None
    metric: Metric | None = None
    restore_after: Duration | None = None
    host: Id | None = None

    def __post_init__(self) -> None:
        self.exactly_one("journal", "metric")
        if self.restore_after and self.restore_after < 5:
            raise ValueError("`restore_after` must be at least 5s, so that it cannot come before the stop")


class Restart(Named, frozen=True, kw_only=True):
    """Restart the unit of `agent`, which must be back `within` this long, and still have its task."""

    agent: Id
    within: Duration = msgspec.field(default_factory=lambda: Duration(30))
    keeps_tasks: bool = True


class Step(Section, frozen=True, kw_only=True):
    """One request or tool call of a sequence, and what it may do to the database."""

    request: Request | None = None
    call: ToolCall | None = None
    writes: tuple[Words, ...] = ()
    leaves: tuple[Words, ...] = ()

    def __post_init__(self) -> None:
        self.exactly_one("request", "call")
        if self.request and (self.request.for_each_agent or self.request.via):
            raise ValueError("a step runs once: it cannot be `for_each_agent`, or have `via`")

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
    restarts: tuple[Restart, ...] = ()
    sequences: tuple[Sequence, ...] = ()
