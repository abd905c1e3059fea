"""What a check concludes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Protocol

from fleetvet.common.errors import NotObserved, Throttled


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
    SLOW = "slow"  # it did its work, but late or at too high a cost
    UNSEEN = "unseen"  # fleetvet could not look

    @property
    def is_failed_call(self) -> bool:
        """Whether a fault in something that the target needs could have led to it."""
        return self in (Kind.UNREACHABLE, Kind.FAILED, Kind.MISS, Kind.SLOW)

    @property
    def is_chance(self) -> bool:
        """Whether a turn that ended so counts as a miss, and may be tried again."""
        return self in (Kind.MISS, Kind.SLOW)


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
    """A finding of a check, or all of them merged. Its text is raw and whole until it becomes a Result."""

    status: Status
    seen: str
    reason: str = ""
    expected: str = ""
    hint: str = ""
    evidence: tuple[Record | str, ...] = ()
    kind: Kind = Kind.DEFECT
    at_fault: str = ""  # the id of another target, if the fault is that one's
    cause: Cause | None = None
    others: tuple["Verdict", ...] = ()  # the red findings beside this one
    facts: Mapping[str, str] = field(default_factory=dict)  # should stay the same from run to run
    seconds: Mapping[str, float] = field(default_factory=dict)  # measurements, which do not
    not_checked: tuple[str, ...] = ()  # what it could not try, and so says nothing of
    hops: tuple[Hop, ...] = ()  # the calls that its turn made, or should have made
    gauges: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # each resource's use and limit
    retry_after: float = 0.0  # the seconds for which the target asked to be sent nothing
    tries: int = 0
    misses: tuple["Verdict", ...] = ()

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

    def of_kind(self, kind: Kind | None) -> "Verdict":
        """With a kind that fits what was seen better than its reason's own. None changes nothing."""
        if not kind or not self.status.is_red:
            return self
        return replace(self, kind=kind, others=tuple(other.of_kind(kind) for other in self.others))

    def about(self, part: str) -> "Verdict":
        """Says which part of the case it is about, such as a step or a replica."""
        others = tuple(other.about(part) for other in self.others)
        return replace(self, seen=f"{part}: {self.seen}", others=others)


@dataclass(frozen=True)
class Reason:
    """One way in which an invariant does not hold. Calling it gives the verdict."""

    status: Status
    code: str
    hint: str
    kind: Kind = Kind.DEFECT

    def __call__(self, seen: str, *evidence: Record | str, expected: str = "") -> Verdict:
        return Verdict(self.status, seen, self.code, expected, self.hint, evidence, self.kind)

    def because_of(self, failure: Verdict) -> Verdict:
        """This reason, for a failure that a shared judge found. The failure keeps its kind and its evidence."""
        seen = f"{failure.reason}: {failure.seen}" if failure.reason else failure.seen
        return replace(failure, status=self.status, reason=self.code, hint=self.hint, seen=seen, others=())


def holds(seen: str, *evidence: Record | str) -> Verdict:
    return Verdict(Status.HOLDS, seen, evidence=evidence)


def violation(code: str, hint: str, kind: Kind = Kind.DEFECT) -> Reason:
    return Reason(Status.VIOLATED, code, hint, kind)


def unknown(code: str, hint: str, kind: Kind = Kind.DEFECT) -> Reason:
    return Reason(Status.UNKNOWN, code, hint, kind)


def inapplicable(code: str, hint: str) -> Reason:
    return Reason(Status.SKIPPED, code, hint)


BLOCKED = unknown("blocked", "Fix the root cause first; this case could not be checked.")
NOT_OBSERVED = unknown(
    "not_observed", "Remove what kept fleetvet from looking. Nothing is known either way.", Kind.UNSEEN
)
TURN_FAILED = unknown("turn_failed", "Get the agent to answer first; see its echo case.", Kind.FAILED)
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
    kind = Kind.FAILED if root.kind in (Kind.FAILED, Kind.MISS) else Kind.DEFECT
    return replace(verdict, kind=kind, cause=Cause(case, root.reason))


STOPS = (Halt, NotObserved)  # what ends a check early, with a verdict


def verdict_of(stop: Halt | NotObserved) -> Verdict:
    if isinstance(stop, Halt):
        return stop.verdict
    if isinstance(stop, Throttled):
        return replace(NOT_OBSERVED(str(stop)), kind=Kind.MISS, retry_after=stop.retry_after)
    return NOT_OBSERVED(str(stop))


_GRAVEST_FIRST = (Status.VIOLATED, Status.UNKNOWN, Status.SKIPPED, Status.HOLDS)


def worst(findings: Iterable[Verdict]) -> Verdict:
    """Merges findings into one verdict: the first of the gravest, with all that the others saw or left out.

    If they all hold, it says what each of them says. Otherwise the other red findings go into `others`.
    """
    ranked = sorted(findings, key=lambda finding: _GRAVEST_FIRST.index(finding.status))
    gravest, *rest = ranked
    others = list(gravest.others)
    for finding in rest:
        if finding.status.is_red:
            others += (replace(finding, others=()), *finding.others)
    said = dict.fromkeys(finding.seen for finding in ranked if finding.seen)
    evidence = {id(item): item for finding in ranked for item in finding.evidence}
    return replace(
        gravest,
        seen="; ".join(said) if gravest.holds else gravest.seen,
        evidence=tuple(evidence.values()),
        others=tuple(others),
        facts={name: value for finding in ranked for name, value in finding.facts.items()},
        seconds={name: value for finding in ranked for name, value in finding.seconds.items()},
        gauges={name: value for finding in ranked for name, value in finding.gauges.items()},
        not_checked=tuple(dict.fromkeys(what for finding in ranked for what in finding.not_checked)),
        hops=tuple(hop for finding in ranked for hop in finding.hops),
        retry_after=max(finding.retry_after for finding in ranked),
        tries=sum(finding.tries for finding in ranked),
        misses=tuple(miss for finding in ranked for miss in finding.misses),
    )
