"""From the built-in cases to their final results, with rechecks and waivers."""

import asyncio
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from msgspec.structs import replace

from fleetvet.common.text import timestamp
from fleetvet.engine import causes, scheduling
from fleetvet.engine.invariant import Case
from fleetvet.engine.judging import Observed, judge
from fleetvet.engine.recording import result_of
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status, Verdict, violation
from fleetvet.engine.waivers import Waivers
from fleetvet.registry import Registry
from fleetvet.routes.connections import Connections, FleetSession
from fleetvet.wire.session import TurnCounter

F = TypeVar("F", bound=Observed)
Deliver = Callable[[Result], None]
FLAPPING = violation(
    "flapping", "It changed within one run. Read the logs for the time between the two observations."
)


@dataclass
class Runner(Generic[F]):
    fleet_type: Callable[[FleetSession], F]  # makes what the checks are handed
    registry: Registry
    network: Connections
    concurrency: int
    recheck: bool = False
    command: str = "fleetvet run"  # what reruns a case, before its `-k`
    deadlines: Mapping[str, float] = field(default_factory=dict)  # of the cases that have one of their own
    turn_counter: TurnCounter = field(default_factory=TurnCounter)

    def __post_init__(self) -> None:
        self._waivers, self._here = Waivers(self.registry.waivers, self.network.scrub), socket.gethostname()
        self._observed = defaultdict[str, dict[Case, Result]](dict)  # by target, before any waiver

    def new_fleet(self) -> F:
        """A fleet that has observed nothing yet."""
        return self.fleet_type(FleetSession(self.registry, self.network, self.turn_counter))

    async def run(self, fleet: F, cases: Sequence[Case], deliver: Deliver) -> None:
        """Delivers each case's final result as soon as it is known.

        A red one waits for the rest if it is to be rechecked, or if a waiver of its target may cover its root cause.
        """
        held_back: dict[Case, Result] = {}
        waived_targets = {case.owner for case in cases if case.name in self._waivers.by_case}

        def found(case: Case, result: Result) -> None:
            self._observed[case.owner][case] = result
            if result.status.is_red and (self.recheck or case.owner in waived_targets):
                held_back[case] = result
            else:
                deliver(self._waived(case))

        def found_again(case: Case, result: Result) -> None:
            self._observed[case.owner][case] = _compare(held_back[case], result)

        try:
            await self._probe(fleet, cases, found)
            red = [case for case in cases if case in held_back and case.is_repeatable]
            if self.recheck and (red := [case for case in red if self._waived(case).status.is_red]):
                async with self.new_fleet() as again:
                    await self._probe(again, red, found_again)
        finally:  # also if it is interrupted: what was seen once still stands
            for case in held_back:
                deliver(self._waived(case))

    async def run_afresh(self, cases: Sequence[Case], deliver: Deliver) -> None:
        """The same, sharing no observation with earlier cases."""
        async with self.new_fleet() as fleet:
            await self.run(fleet, cases, deliver)

    def conclude(self, case: Case, verdict: Verdict, duration: float) -> Result:
        """The final result of a verdict that was reached elsewhere, as that of a team's check is."""
        result = result_of(case, verdict, duration, self._here, self.command, self.network.scrub)
        self._observed[case.owner][case] = result
        return self._waived(case)

    def _waived(self, case: Case) -> Result:
        observed = self._observed[case.owner]
        if not (self._waivers.by_case and case.owner and observed[case].status.is_red):
            return self._waivers.apply(observed[case], {})
        in_order = [observed[other] for other in sorted(observed, key=lambda other: other.invariant.order)]
        return self._waivers.apply(observed[case], {r.case: r for r in causes.within_target(in_order)})

    async def _probe(self, fleet: F, cases: Sequence[Case], found: Callable[[Case, Result], None]) -> None:
        async def check(case: Case) -> None:
            started = time.monotonic()
            verdict = await judge(case, fleet, self.deadlines.get(case.name))
            vantage, duration = await self._vantage(case), time.monotonic() - started
            found(case, result_of(case, verdict, duration, vantage, self.command, self.network.scrub))

        async def look_before(case: Case) -> None:
            assert case.invariant.before
            async with asyncio.timeout(self.deadlines.get(case.name)):
                await case.invariant.before(fleet, case.target)

        session = fleet.session
        session.sampled.update(case.owner for case in cases if case.invariant.samples)
        with session.sampler.heartbeat:
            await scheduling.run(cases, check, look_before, min(self.concurrency, session.room_for_agents))

    async def _vantage(self, case: Case) -> str:
        """The machine from which the case was observed."""
        if case.invariant.kind == "host" or (case.endpoint and case.endpoint.loopback_only):
            return await self.network.vantage(self.registry.host_of(case.endpoint or case.target))
        return self._here


def _compare(first: Result, second: Result) -> Result:
    """A case that changed stays red: a recheck is not a retry."""
    if (first.status, first.reason) == (second.status, second.reason):
        return replace(second, earlier=first)
    seen = "; then ".join(
        f"at {timestamp(r.observed_at)}, {r.finding if r.reason else f'it held: {r.seen}'}"
        for r in (first, second)
    )
    status = Status.VIOLATED if Status.VIOLATED in (first.status, second.status) else Status.UNKNOWN
    cause = first.cause or second.cause if status is Status.UNKNOWN else None
    kind = second.kind if second.status.is_red else first.kind
    changed = replace(second, status=status, reason=FLAPPING.code, seen=seen, hint=FLAPPING.hint)
    return replace(changed, kind=kind, earlier=first, cause=cause)
