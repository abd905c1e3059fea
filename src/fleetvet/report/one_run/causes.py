"""The open items of a run: one for each root cause, however many cases it fails or blocks."""

from collections import defaultdict
from dataclasses import dataclass, field

from fleetvet.engine.result import Result, Role
from fleetvet.engine.verdict import BLOCKED, Cause, Kind, Status
from fleetvet.report.one_run.targets import Targets, split
from fleetvet.report.result import Run
from fleetvet.report.words import counted


@dataclass
class RootCause:
    cases: list[Result] = field(default_factory=list)  # those that failed in this way
    blocks: list[Result] = field(default_factory=list)  # those that could not be checked
    fails: list[Result] = field(default_factory=list)  # those that were checked, and are red because of it
    targets: list[str] = field(default_factory=list)  # all that it reaches
    noun: str = "target"

    @property
    def first(self) -> Result:
        return self.cases[0]

    @property
    def blocked(self) -> int:
        return len(self.blocks)

    @property
    def at_risk(self) -> list[str]:
        return list(dict.fromkeys(id for result in self.cases for id in result.at_risk))

    @property
    def variants(self) -> list[list[Result]]:
        """Its cases by what they saw, since one reason can stand for different faults."""
        alike = defaultdict[tuple[str, str], list[Result]](list)
        for result in self.cases:
            alike[result.finding, result.hint].append(result)
        return list(alike.values())

    @property
    def title(self) -> str:
        if len(self.cases) == 1:
            return self.first.case
        tests = {split(result.case)[0] for result in self.cases}
        return tests.pop() if len(tests) == 1 else counted(len(self.cases), "case")

    @property
    def reach(self) -> str:
        """Such as "50 agents; blocks 300 cases". It is empty for one case that blocks nothing."""
        parts = {
            counted(len(self.targets), self.noun): self.targets[1:],
            f"fails {counted(len(self.fails), 'case')}": self.fails,
            f"blocks {counted(self.blocked, 'case')}": self.blocks,
            f"{len(self.at_risk):,} at risk": self.at_risk,
        }
        return "; ".join(text for text, any_at_all in parts.items() if any_at_all)


class Roots:
    """Follows the chains of cases that block or explain each other."""

    def __init__(self, run: Run) -> None:
        results = (*run.results, *run.unselected_causes)
        self.items = {r.case: r for r in results if r.status.is_red or r.status is Status.WAIVED}

    def of(self, result: Result) -> Result:
        """The end of its chain. A waived case explains no red one."""
        root, passed = result, {result.case}
        while root.cause and (blocker := self.items.get(root.cause.case)):
            if blocker.case in passed:  # only an edited file has such a circle
                return result
            if root.status.is_red and not blocker.status.is_red:
                break
            passed.add((root := blocker).case)
        return root

    def cause_of(self, result: Result) -> Cause | None:
        """Its root cause, if that is another case, even one that is waived or was not selected."""
        root = self.of(result)
        return root.cause or (None if root is result else Cause(root.case, root.reason))


def root_causes(run: Run) -> list[RootCause]:
    """The widest reach comes first, and what is waived comes last."""
    chains = Roots(run)
    effects, roots = defaultdict[str, list[Result]](list), list[Result]()
    stopped = defaultdict[str, set[str]](set)  # the invariants that each obstacle kept from looking
    for result in chains.items.values():
        if (root := chains.of(result)) is not result:
            effects[root.case].append(result)
            continue
        roots.append(result)
        if result.kind is Kind.UNSEEN:
            stopped[result.seen].add(result.invariant)

    causes = defaultdict[tuple[object, ...], RootCause](RootCause)
    targets = Targets(run)
    for root in roots:
        failed = {targets.owner(result) for result in effects[root.case] if result.because}
        # What others need is an item of its own. Turns that fail alike stay one, as they may share an unnamed cause.
        is_needed = root.at_risk or failed - {targets.owner(root)}
        if is_needed and not root.tries:
            source = root.case
        elif root.kind is Kind.UNSEEN and len(stopped[root.seen]) > 1:  # such as one failed ssh call
            source = root.seen
        elif root.cause:  # the case that explains it was not selected, or is waived
            source = f"{split(root.cause.case)[0]} {root.cause.reason}"
        else:
            source = root.invariant
        cause = causes[root.status, root.reason, root.waiver, source]
        cause.cases.append(root)
        for result in effects[root.case]:
            (cause.fails if result.because and result.reason != BLOCKED.code else cause.blocks).append(result)

    for cause in causes.values():
        cause.fails.sort(key=lambda result: result.role is not Role.ECHO)  # one of each agent first
        at_fault = [result.at_fault for result in cause.cases if result.at_fault]
        reached = [*cause.cases, *cause.fails, *cause.blocks]
        owners = (targets.owner(result) or result.target for result in reached)
        cause.targets = list(dict.fromkeys([*at_fault, *owners]))
        cause.noun = "agent" if targets.agents.issuperset(cause.targets) else "target"
    return sorted(causes.values(), key=_rank)


def _rank(cause: RootCause) -> tuple[int, ...]:
    status = cause.first.status
    cases = len(cause.cases) + len(cause.fails) + cause.blocked
    return not status.is_red, -len(cause.targets), status is Status.UNKNOWN, -cases
