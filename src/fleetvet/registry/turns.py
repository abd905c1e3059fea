"""What an agent's turn must answer, and what it must leave behind."""

import re
from typing import Any, Literal

from fleetvet.registry import matchers
from fleetvet.registry.base import Named, Section, Words
from fleetvet.registry.matchers import TextMatch
from fleetvet.registry.values import Duration, Id, RequestPath, UnitName

State = Literal["completed", "input_required", "auth_required", "rejected", "failed", "canceled"]
_LABEL = r'\s*([A-Za-z_]\w*)\s*=\s*"([^"]*)"\s*'
_SERIES = re.compile(rf"([A-Za-z_:][\w:]*)(?:\{{((?:{_LABEL},?)*)\}})?", re.ASCII)


class Echo(Section, frozen=True, kw_only=True):
    """What the echo turn must give. `text` or `json` replaces the rule that the answer holds the token."""

    text: TextMatch | None = None
    json: dict[str, Any] = {}
    state: tuple[State, ...] = ()
    within: Duration | None = None

    def __post_init__(self) -> None:
        matchers.validate(self.json)

    @property
    def has_content(self) -> bool:
        return bool(self.text or self.json)


class Ask(Echo, frozen=True, kw_only=True):
    """A question of your own, and the answer that it must get. It costs one turn."""

    id: Id
    prompt: Words
    via: tuple[Id, ...] = ()  # the agents and services that must be seen to do the work


class Effect(Named, frozen=True, kw_only=True):
    """What the echo turn leaves behind: a line in a journal, a number that grows, or a row in a table."""

    journal: Words | None = None
    appears: bool = True
    unit: UnitName | None = None

    grows: Words | None = None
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
            "grows": {"service": self.service, "path": self.path, "query": self.query},
            "table": {"database": self.database, "with_token": self.with_token},
        }
        for kind, keys in companions.items():
            if not getattr(self, kind) and (stray := next(filter(keys.get, keys), None)):
                raise ValueError(f"`{stray}` goes with `{kind}`")
        if self.table and not self.database:
            raise ValueError("`table` needs `database`")
        if self.grows and not self.series:
            if re.search(r'\{.*\w\s*(!=|=~|!~)\s*"', self.grows):
                raise ValueError('`grows` matches a label only exactly, as in turns{agent="a"}')
            matchers.validate_selector(self.grows.replace("{agent}", "agent"))

    @property
    def series(self) -> tuple[str, dict[str, str]] | None:
        """`grows` as the name and labels of a Prometheus series, if it can be one."""
        found = _SERIES.fullmatch(self.grows or "")
        return found and (found[1], dict(re.findall(_LABEL, found[2] or "")))
