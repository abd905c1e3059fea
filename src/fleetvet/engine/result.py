"""A judged case, as it is shown and saved. All its text is already scrubbed."""

import datetime
from enum import StrEnum
from typing import Literal

import msgspec

from fleetvet.common.text import timestamp
from fleetvet.engine.verdict import Cause, Hop, Kind, Status


class Role(StrEnum):
    """What a case says of its target's state, for root causes."""

    NONE = ""  # nothing: a target that fails it may still do its work
    SERVES = "serves"  # that it can be reached
    ECHO = "echo"  # that it answers the turn which its cases share
    WORKS = "works"  # that it does a piece of its work


class Miss(msgspec.Struct, frozen=True, omit_defaults=True):
    """One try of a turn that ended wrongly."""

    reason: str
    seen: str
    evidence: tuple[str, ...] = ()


class Finding(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A further red finding of a case, beside the one that gives the case its reason."""

    status: Status
    reason: str
    kind: Kind = Kind.DEFECT
    seen: str
    expected: str
    hint: str = ""
    cause: Cause | None = None


class Result(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    case: str
    invariant: str
    target: str
    label: str
    grid: Literal["wire", "host", ""] = ""  # the grid that it is a cell of
    group: str = ""  # JUnit's class name
    role: Role = Role.NONE
    status: Status
    reason: str = ""
    kind: Kind = Kind.DEFECT  # of the reason
    at_fault: str = ""  # the id of another target, if the fault is that one's
    seen: str
    expected: str
    hint: str = ""
    evidence: tuple[str, ...] = ()
    observed_at: datetime.datetime
    observed_from: str
    how: str
    duration: float
    rerun: str
    cause: Cause | None = None
    also: tuple[Finding, ...] = ()
    because: str = ""  # how that cause explains it, if it was not blocked by it outright
    at_risk: tuple[str, ...] = ()  # the targets that need this one, and still answer
    facts: dict[str, str] = {}
    seconds: dict[str, float] = {}
    gauges: dict[str, tuple[int, int]] = {}
    not_checked: tuple[str, ...] = ()
    hops: tuple[Hop, ...] = ()
    tries: int = 0  # the turns that it was judged on
    misses: tuple[Miss, ...] = ()  # those of them that missed, even if the case holds
    waiver: str = ""
    earlier: "Result | None" = None  # the first observation, if it was rechecked

    @property
    def findings(self) -> tuple[Finding, ...]:
        own = Finding(**{name: getattr(self, name) for name in Finding.__struct_fields__})
        return (own, *self.also)

    @property
    def finding(self) -> str:
        seen = f"{self.because}; {self.seen}" if self.because else self.seen
        return f"{self.reason}: {seen}" if self.reason else seen

    @property
    def headline(self) -> str:
        return f"{self.target}: {self.finding}" + (f" [{self.waiver}]" if self.waiver else "")

    def details(self) -> list[tuple[str, str]]:
        """The rest of the work order, after the headline."""
        earlier = self.earlier
        rows = [
            ("cause", self.because),
            ("at fault", self.at_fault),
            ("expected", self.expected),
            ("observed", self.seen),
            *(("also", _further(finding)) for finding in self.also),
            *(("hop", _hop(hop)) for hop in self.hops),
            ("at risk", ", ".join(self.at_risk)),
            ("when", f"{timestamp(self.observed_at)}, from {self.observed_from}"),
            ("how", self.how),
            ("earlier", f"{timestamp(earlier.observed_at)}: {earlier.finding}" if earlier else ""),
            *(("evidence", line) for line in self.evidence),
            *(row for miss in self.misses for row in _missed(miss)),
            *(("untried", line) for line in self.not_checked),
            ("hint", self.hint),
            ("rerun", self.rerun),
        ]
        return [(name, text) for name, text in rows if text]

    def text(self) -> str:
        return "\n".join([self.headline, *(f"  {name + ':':<9} {text}" for name, text in self.details())])


def _further(finding: Finding) -> str:
    told = f"{finding.reason}: {finding.seen}"
    return f"{told} [waived]" if finding.status is Status.WAIVED else told


def _missed(miss: Miss) -> list[tuple[str, str]]:
    return [("missed", f"{miss.reason}: {miss.seen}"), *(("evidence", line) for line in miss.evidence)]


def _hop(hop: Hop) -> str:
    told = f"{hop.caller} -> {hop.callee}: {'seen' if hop.is_seen else 'not seen'}"
    return f"{told}: {hop.detail}" if hop.detail else told
