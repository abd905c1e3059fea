"""Running cases concurrently, with their waivers and rechecks."""

import asyncio
import datetime
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from fleetvet.common.text import timestamp
from fleetvet.engine import waivers
from fleetvet.engine.catalog import catalog
from fleetvet.engine.connections import Connections, FleetSession
from fleetvet.engine.invariant import Case
from fleetvet.engine.judging import judge, result_of
from fleetvet.engine.result import Result
from fleetvet.engine.targets import Fleet
from fleetvet.engine.verdict import Status, Verdict, violation
from fleetvet.registry import Agent, Registry
from fleetvet.wire.session import TurnCounter

FLAPPING = violation(
    "flapping", "It changed within one run. Read the logs for the time between the two observations."
)


@dataclass
class Runner:
    registry: Registry
    network: Connections
    concurrency: int
    recheck: bool = False
    command: str = "fleetvet run"  # what reruns a case, before its `-k`
    deadlines: Mapping[str, float] = field(default_factory=dict)  # of the cases that have one of their own
    turn_counter: TurnCounter = field(default_factory=TurnCounter)

    def __post_init__(self) -> None:
        self._waivers = {waiver.case: waiver for waiver in self.registry.waivers}
        self._today, self._here = datetime.date.today(), socket.gethostname()

    def new_fleet(self, loop: asyncio.AbstractEventLoop | None = None) -> Fleet:
        """A Fleet that has observed nothing yet."""
        return Fleet(FleetSession(self.registry, self.network, self.turn_counter), catalog(), loop)

    async def run(self, fleet: Fleet, cases: Sequence[Case], deliver: Callable[[Result], None]) -> None:
        """Delivers each case's final result as soon as it is known."""
        first: dict[str, Result] = {}

        def at_first(case: Case, result: Result) -> None:
            final = self._waive(result)
            if (
                self.recheck
                and final.status.is_red
                and result.status.is_red
                and case.invariant.kind != "drill"
            ):
                first[case.name] = result
            else:
                deliver(final)

        def on_recheck(case: Case, result: Result) -> None:
            deliver(self._waive(_compare(first.pop(case.name), result)))

        try:
            await self._probe(fleet, cases, at_first)
            if first:
                async with self.new_fleet() as again:
                    await self._probe(again, [case for case in cases if case.name in first], on_recheck)
        finally:  # interrupted: what was seen once still stands
            for result in first.values():
                deliver(self._waive(result))

    async def run_afresh(self, cases: Sequence[Case], deliver: Callable[[Result], None]) -> None:
        """The same, sharing no observation with earlier cases."""
        async with self.new_fleet() as fleet:
            await self.run(fleet, cases, deliver)

    def conclude(self, case: Case, verdict: Verdict, duration: float) -> Result:
        """The final result of a verdict that was reached elsewhere, as a plain test's is."""
        return self._waive(result_of(case, verdict, duration, self._here, self.command, self.network.scrub))

    def _waive(self, result: Result) -> Result:
        return waivers.apply(result, self._waivers, self._today, self.network.scrub)

    async def _probe(
        self, fleet: Fleet, cases: Sequence[Case], found: Callable[[Case, Result], None]
    ) -> None:
        """The wire cases of `concurrency` agents at a time, and all the others at once."""

        async def one(case: Case) -> None:
            started = time.monotonic()
            verdict = await judge(case, fleet, self.deadlines.get(case.name))
            on_host = case.invariant.kind == "host" or (case.endpoint and case.endpoint.loopback_only)
            vantage = (
                await self.network.vantage(self.registry.host_of(case.endpoint or case.target))
                if on_host
                else self._here
            )
            duration = time.monotonic() - started
            found(case, result_of(case, verdict, duration, vantage, self.command, self.network.scrub))

        async def worker() -> None:
            for group in waiting:
                # A check that compares before and after looks first, and meets any failure again when it runs.
                # It then runs ahead of the agent's other cases, so that no other turn leaves a trace meanwhile.
                looks = [look(fleet, case.target) for case in group if (look := case.invariant.before)]
                await asyncio.gather(*looks, return_exceptions=True)
                for compares in (True, False):
                    async with asyncio.TaskGroup() as of_agent:
                        for case in group:
                            if bool(case.invariant.before) == compares:
                                of_agent.create_task(one(case))

        by_agent, rest = dict[str, list[Case]](), list[Case]()
        for case in cases:
            if isinstance(agent := case.endpoint, Agent) and case.invariant.kind == "wire":
                by_agent.setdefault(agent.id, []).append(case)
                if case.invariant.samples:
                    fleet.session.sampled.add(agent.id)
            else:
                rest.append(case)
        waiting = iter(by_agent.values())
        with fleet.session.sampler.heartbeat:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(min(self.concurrency, fleet.session.room_for_agents, len(by_agent))):
                    tasks.create_task(worker())
                for case in rest:
                    tasks.create_task(one(case))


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
    return replace(
        second, status=status, reason=FLAPPING.code, seen=seen, hint=FLAPPING.hint, earlier=first, cause=cause
    )
