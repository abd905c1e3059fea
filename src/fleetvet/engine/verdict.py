"""What a check concludes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Protocol

from fleetvet.common.errors import NotObserved


class Status(StrEnum):
    HOLDS = "holds"
    VIOLATED = "violated"
    UNKNOWN = "could_not_tell"
    SKIPPED = "does_not_apply"
    WAIVED = "waived"

    @property
    def is_red(self) -> bool:
        return self in (Status.VIOLATED, Status.UNKNOWN)


class Kind(StrEnum):
    """What sort of failure a reason stands for. Root causes and further tries follow from it."""

    DEFECT = "defect"  # the target's own; nothing else explains it, and it is never forgiven
    STOPPED = "stopped"  # its runtime says that it does not run
    UNREACHABLE = "unreachable"  # no reply, or only that of a proxy in front of it
    REFUSED = "refused"  # fleetvet's credentials were not accepted
    FAILED = "failed"  # its work failed, as it would if something that it needs were broken
    MISS = "miss"  # the same, in a way that a model or its provider can by chance
    SLOW = "slow"  # it did its work, but late
    UNSEEN = "unseen"  # fleetvet could not look


class Record(Protocol):
    """An observation that can be shown as evidence."""

    @property
    def at(self) -> float: ...

    def lines(self) -> list[str]: ...


class Cause(NamedTuple):
    """The case whose failure kept another from being checked."""

    case: str
    reason: str


class Hop(NamedTuple):
    """A call from one agent or service to another during a turn. Both are named by their ids in the registry."""

    caller: str
    callee: str
    is_seen: bool  # whether the call was seen to arrive; if not, it was refused, lost or never made
    detail: str = ""
    has_failed: bool = False  # it arrived, and the callee's work on it failed


@dataclass(frozen=True)
class Verdict:
    """Its text is raw and whole. It is redacted and then cut, in that order, when it becomes a Result."""

    status: Status
    seen: str
    reason: str = ""
    expected: str = ""
    hint: str = ""
    evidence: tuple[Record | str, ...] = ()
    cause: Cause | None = None
    facts: Mapping[str, str] = field(default_factory=dict)  # should stay the same from run to run
    seconds: Mapping[str, float] = field(default_factory=dict)  # measurements, which do not
    not_checked: tuple[str, ...] = ()  # what it could not try, and so says nothing of
    hops: tuple[Hop, ...] = ()  # the calls that its turn made, or should have made
    gauges: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # each resource's use and limit

    @property
    def holds(self) -> bool:
        return self.status is Status.HOLDS

    def noting(self, facts: Mapping[str, object]) -> "Verdict":
        return replace(self, facts={**self.facts, **{key: str(value) for key, value in facts.items()}})

    def leaving_out(self, *untried: str) -> "Verdict":
        return replace(self, not_checked=(*self.not_checked, *untried))

    def hinting(self, hint: str) -> "Verdict":
        """With a hint that fits this case better than its reason's own. An empty one changes nothing."""
        return replace(self, hint=hint or self.hint)

    def timed(self, **seconds: float) -> "Verdict":
        return replace(self, seconds={**self.seconds, **seconds})


@dataclass(frozen=True)
class Reason:
    """One way in which an invariant does not hold. Calling it gives the verdict."""

    status: Status
    code: str
    hint: str

    def __call__(self, seen: str, *evidence: Record | str, expected: str = "") -> Verdict:
        return Verdict(self.status, seen, self.code, expected, self.hint, evidence)


def holds(seen: str, *evidence: Record | str) -> Verdict:
    return Verdict(Status.HOLDS, seen, evidence=evidence)


def violation(code: str, hint: str) -> Reason:
    return Reason(Status.VIOLATED, code, hint)


def unknown(code: str, hint: str) -> Reason:
    return Reason(Status.UNKNOWN, code, hint)


def inapplicable(code: str, hint: str) -> Reason:
    return Reason(Status.SKIPPED, code, hint)


BLOCKED = unknown("blocked", "Fix the root cause first; this case could not be checked.")
NOT_OBSERVED = unknown("not_observed", "Remove what kept fleetvet from looking. Nothing is known either way.")
TURN_FAILED = unknown("turn_failed", "Get the agent to answer first; see its echo case.")
CRASHED = unknown(
    "probe_crashed",
    "This is a defect in the check. If it is one of fleetvet's own, report it with the evidence.",
)


class Halt(Exception):
    """Ends a check early, with a verdict that is not a pass."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


def blocked(case: str, root: Verdict) -> Verdict:
    verdict = BLOCKED(f"by {case}: {root.reason}: {root.seen}")
    return replace(verdict, cause=Cause(case, root.reason))


STOPS = (Halt, NotObserved)  # what ends a check early, with a verdict


def verdict_of(stop: Halt | NotObserved) -> Verdict:
    return stop.verdict if isinstance(stop, Halt) else NOT_OBSERVED(str(stop))


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """The worst of the verdicts on the parts of one promise, with what all of them observed."""
    gravest = worst(verdicts)
    others = [each for each in verdicts if each is not gravest]
    return replace(
        gravest,
        seen="; ".join(each.seen for each in verdicts if each.seen) if gravest.holds else gravest.seen,
        evidence=tuple(item for each in (gravest, *others) for item in each.evidence),
        facts={name: value for each in verdicts for name, value in each.facts.items()},
        not_checked=tuple(dict.fromkeys(what for each in verdicts for what in each.not_checked)),
        hops=tuple(hop for each in verdicts for hop in each.hops),
    )


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The first violation, else the first could-not-tell, else the first skip, else the first."""
    order = [Status.VIOLATED, Status.UNKNOWN, Status.SKIPPED, Status.HOLDS]
    return min(verdicts, key=lambda verdict: order.index(verdict.status))
