"""What an agent's turn must answer, and what it must leave behind."""

import re
from typing import Annotated, Any, Literal

import msgspec

from fleetvet.registry import matchers
from fleetvet.registry.base import Named, Section, Words
from fleetvet.registry.matchers import TextMatch
from fleetvet.registry.values import Duration, Id, Number, Percent, ProgramName, RequestPath

State = Literal["completed", "input_required", "auth_required", "rejected", "failed", "canceled"]
TRACE_SUMMARY = ("services", "models", "tools", "errors", "model_calls", "tokens")
MAX_TRIES = 1000
MAX_FILE = 512 * 1024  # bytes; a task's history gives the file back, and a reply has a limit too
_LABEL = r'\s*([A-Za-z_]\w*)\s*=\s*"([^"]*)"\s*'
_SERIES = re.compile(rf"([A-Za-z_:][\w:]*)(?:\{{((?:{_LABEL},?)*)\}})?", re.ASCII)


def summary_keys(selector: str) -> list[str]:
    """The keys of a trace's summary that a selector names."""
    return [key for key in TRACE_SUMMARY if re.search(rf"\b{key}\b", selector)]


class Part(Section, frozen=True, kw_only=True):
    """What a message carries besides its text: a JSON value, or a file."""

    data: Any = None
    file: Words | None = None

    def __post_init__(self) -> None:
        if (self.data is None) == (self.file is None):
            raise ValueError("give exactly one of `data` and `file`")


class Repeats(Section, frozen=True, kw_only=True):
    """How many turns are taken, and what share of them must hold. Without `tries`, one miss in five is forgiven."""

    tries: Annotated[int, msgspec.Meta(ge=1, le=MAX_TRIES)] | None = None
    pass_rate: Percent | None = None

    def __post_init__(self) -> None:
        if self.pass_rate and not self.tries:
            raise ValueError("`pass_rate` needs `tries`")


class Echo(Repeats, frozen=True, kw_only=True):
    """What the echo turn must give. `text` or `json` replaces the rule that the answer holds the token."""

    parts: tuple[Part, ...] = ()  # sent in place of the agent's `prompt`, or after that of an ask
    metadata: dict[str, Any] = {}  # of the message
    text: TextMatch | None = None
    json: dict[str, Any] = {}
    state: tuple[State, ...] = ()
    within: Duration | None = None
    trace: dict[str, Any] = {}
    record: dict[str, Words] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        matchers.validate(self.json)
        matchers.validate(self.trace)
        matchers.validate_record(self.record)
        for selector in self.trace:
            if not summary_keys(selector):
                raise ValueError(f"`{selector}` selects none of a trace's {', '.join(TRACE_SUMMARY)}")

    @property
    def has_content(self) -> bool:
        return bool(self.text or self.json)


class Effect(Named, frozen=True, kw_only=True):
    """What a turn leaves behind: a line in a journal, a number that grows, or a row in a table."""

    journal: Words | None = None
    appears: bool = True
    unit: ProgramName | None = None

    grows: Words | None = None
    max: Number | None = None  # by how much
    service: Id | None = None
    path: RequestPath | None = None
    query: dict[str, str] = {}

    table: Words | None = None
    database: Id | None = None
    with_token: bool = False

    def __post_init__(self) -> None:
        self.exactly_one("journal", "grows", "table")
        companions: dict[str, dict[str, object]] = {
            "journal": {"appears": not self.appears, "unit": self.unit},
            "grows": {"service": self.service, "path": self.path, "query": self.query, "max": self.max},
            "table": {"database": self.database, "with_token": self.with_token},
        }
        for kind, keys in companions.items():
            if not getattr(self, kind) and (stray := next(filter(keys.get, keys), None)):
                raise ValueError(f"`{stray}` goes with `{kind}`")
        if self.max is not None and self.max <= 0:
            raise ValueError("`max` must be above zero, since the number must grow")
        if self.table and not self.database:
            raise ValueError("`table` needs `database`")
        if self.grows and not self.series:
            if re.search(r'\{.*\w\s*(!=|=~|!~)\s*"', self.grows):
                raise ValueError('`grows` matches a label only exactly, as in turns{agent="a"}')
            matchers.validate_selector(self.grows.replace("{agent}", "agent"))

    @property
    def has_token(self) -> bool:
        """Whether only the turn with the token can leave it."""
        return self.with_token or "{token}" in (self.journal or "")

    @property
    def series(self) -> tuple[str, dict[str, str]] | None:
        """`grows` as the name and labels of a Prometheus series, if it can be one."""
        found = _SERIES.fullmatch(self.grows or "")
        return found and (found[1], dict(re.findall(_LABEL, found[2] or "")))


class Question(Echo, frozen=True, kw_only=True):
    """One message, the answer that it must get, and what must happen on the way. It costs one turn."""

    prompt: str = ""
    via: tuple[Id, ...] = ()  # who must be seen to do the work: a target, or a fact of one
    effects: tuple[Effect, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.prompt and not self.parts:
            raise ValueError("give a `prompt`, or `parts`, or both")


class Ask(Question, frozen=True, kw_only=True):
    """A question of your own, and those that follow it in the same conversation."""

    id: Id
    then: tuple[Question, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(step.tries for step in self.then):
            raise ValueError("`tries` goes on the ask, and repeats its whole conversation")

    @property
    def steps(self) -> tuple[Question, ...]:
        return (self, *self.then)


class Traces(Section, frozen=True, kw_only=True):
    """Where a turn's trace is read back. `delay` is the longest that a span takes to get there."""

    service: Id
    path: RequestPath = msgspec.field(default_factory=lambda: RequestPath("/api/traces/{trace}"))
    delay: Duration = msgspec.field(default_factory=lambda: Duration(5))  # OpenTelemetry's own default

    def __post_init__(self) -> None:
        if "{trace}" not in self.path:
            raise ValueError("`path` must contain `{trace}`")
