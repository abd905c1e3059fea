"""The open items of a run: one for each root cause, however many cases it fails or blocks."""

from collections import defaultdict
from dataclasses import dataclass, field

from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report.result import Run
from fleetvet.report.targets import Targets, split
from fleetvet.report.words import counted


@dataclass
class RootCause:
    cases: list[Result] = field(default_factory=list)  # those that failed in this way
    blocks: dict[str, list[Result]] = field(default_factory=dict)  # by the case that blocks them
    targets: list[str] = field(default_factory=list)  # all that it reaches
    noun: str = "target"

    @property
    def first(self) -> Result:
        return self.cases[0]

    @property
    def blocked(self) -> int:
        return sum(map(len, self.blocks.values()))

    @property
    def title(self) -> str:
        if len(self.cases) == 1:
            return self.first.case
        tests = {split(result.case)[0] for result in self.cases}
        return tests.pop() if len(tests) == 1 else counted(len(self.cases), "case")

    @property
    def reach(self) -> str:
        """Such as "50 agents; blocks 300 cases". It is empty for one case that blocks nothing."""
        parts = [counted(len(self.targets), self.noun)] if len(self.targets) > 1 else []
        return "; ".join(parts + ([f"blocks {counted(self.blocked, 'case')}"] if self.blocked else []))


def root_causes(run: Run) -> list[RootCause]:
    """The widest reach comes first, and what is waived comes last."""
    items = {r.case: r for r in run.results if r.status.is_red or r.status is Status.WAIVED}
    blocks, roots = defaultdict[str, list[Result]](list), list[Result]()
    stopped = defaultdict[str, set[str]](set)  # the invariants that each obstacle kept from looking
    for result in items.values():
        if (root := _root(result, items)) is not result:
            blocks[root.case].append(result)
            continue
        roots.append(result)
        if result.reason == "not_observed":
            stopped[result.seen].add(result.invariant)

    causes = defaultdict[tuple[object, ...], RootCause](RootCause)
    for root in roots:
        if root.reason == "not_observed" and len(stopped[root.seen]) > 1:  # such as one failed ssh call
            source = root.seen
        elif root.cause:  # the case that blocks it was not selected
            source = f"{split(root.cause.case)[0]} {root.cause.reason}"
        else:
            source = root.invariant
        cause = causes[root.status, root.reason, root.waiver, source]
        cause.cases.append(root)
        if root.case in blocks:
            cause.blocks[root.case] = blocks[root.case]

    targets = Targets(run)
    for cause in causes.values():
        reached = [*cause.cases, *(result for results in cause.blocks.values() for result in results)]
        cause.targets = list(dict.fromkeys(targets.owner(result) or result.target for result in reached))
        cause.noun = "agent" if targets.agents.issuperset(cause.targets) else "target"
    return sorted(causes.values(), key=_rank)


def _root(result: Result, items: dict[str, Result]) -> Result:
    """The end of the chain of cases that block this one. A waived case explains no red one."""
    root, passed = result, {result.case}
    while root.cause and (blocker := items.get(root.cause.case)):
        if blocker.case in passed:  # only an edited file has such a circle
            return result
        if root.status.is_red and not blocker.status.is_red:
            break
        passed.add((root := blocker).case)
    return root


def _rank(cause: RootCause) -> tuple[int, ...]:
    status = cause.first.status
    return not status.is_red, -len(cause.targets), status is Status.UNKNOWN, -len(cause.cases) - cause.blocked
