"""Running cases concurrently, with their waivers and rechecks."""

import asyncio
import datetime
import functools
import socket
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from fleetvet.common.text import timestamp
from fleetvet.engine import apart, traces, waivers
from fleetvet.engine.catalog import catalog
from fleetvet.engine.connections import Connections, FleetSession
from fleetvet.engine.invariant import Case
from fleetvet.engine.judging import judge, judge_apart, result_of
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
    has_threads: bool = True  # a virtual clock cannot wait for another thread, so a control has none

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
        """The built-in cases first and a team's afterwards, so that not even a busy one changes a built-in verdict."""

        async def one(case: Case) -> None:
            started = time.monotonic()
            verdict = await (judge_apart if self._is_apart(case) else judge)(
                case, fleet, self.deadlines.get(case.name)
            )
            on_host = case.invariant.kind == "host" or (case.endpoint and case.endpoint.loopback_only)
            vantage = (
                await self.network.vantage(self.registry.host_of(case.endpoint or case.target))
                if on_host
                else self._here
            )
            duration = time.monotonic() - started
            found(case, result_of(case, verdict, duration, vantage, self.command, self.network.scrub))

        async def look_before(case: Case) -> None:
            if look := case.invariant.before:
                async with asyncio.timeout(self.deadlines.get(case.name)):
                    looking = functools.partial(look, fleet, case.target)
                    await (apart.run(fleet, looking, is_drill=False) if self._is_apart(case) else looking())

        async def together(group: list[Case]) -> None:
            """A team's cases go one by one, since each has its own client and their turns must not overlap."""
            async with asyncio.TaskGroup() as tasks:
                for case in group:
                    if case.invariant.is_built_in and self.registry.traces:
                        tasks.create_task(traces.until_turns_end(one(case), lingering))
                    elif case.invariant.is_built_in:
                        tasks.create_task(one(case))
            for case in group:
                if not case.invariant.is_built_in:
                    await one(case)

        async def of_agent(group: list[Case]) -> None:
            # Run the `before` hooks before any message is sent. Errors are ignored here; the check raises them again.
            # Those checks then run ahead of the agent's others, so that no other turn leaves a trace meanwhile.
            comparing = [case for case in group if case.invariant.before]
            for is_built_in in (False, True):  # what a team's hook sends is then over when ours look
                hooks = (look_before(c) for c in comparing if c.invariant.is_built_in is is_built_in)
                await asyncio.gather(*hooks, return_exceptions=True)
            await together(comparing)
            await together([case for case in group if not case.invariant.before])

        fleet.session.sampled.update(c.endpoint.id for c in cases if c.invariant.samples and c.endpoint)
        watching, cases = _alone(cases)
        early = [case for case in cases if case.invariant.is_built_in or _compares_a_turn(case)]
        late = [case for case in cases if not case.invariant.is_built_in and not _compares_a_turn(case)]
        at_once = min(self.concurrency, fleet.session.room_for_agents)
        with fleet.session.sampler.heartbeat:
            by_agent, rest = _by_agent(early)
            # A case that only waits for its trace lingers, while the next agent's cases take its place.
            async with asyncio.TaskGroup() as lingering, asyncio.TaskGroup() as tasks:
                await _each(watching, of_agent, at_once=1)
                tasks.create_task(_each(by_agent, of_agent, at_once))
                tasks.create_task(together(rest))
            by_agent, rest = _by_agent(late)
            await _each([*by_agent, *([case] for case in rest)], together, at_once)

    def _is_apart(self, case: Case) -> bool:
        return self.has_threads and not case.invariant.is_built_in


def _agent_on_the_wire(case: Case) -> str:
    """The id of the agent that the case talks to, if there is one."""
    return case.endpoint.id if isinstance(case.endpoint, Agent) and case.invariant.kind == "wire" else ""


def _compares_a_turn(case: Case) -> bool:
    return bool(case.invariant.before and _agent_on_the_wire(case))


def _alone(cases: Sequence[Case]) -> tuple[list[list[Case]], list[Case]]:
    """The groups of cases that run while nothing else does, and all the other cases.

    Cases with a `before` go first, each agent's together, because they watch its one echo turn.
    """
    alone = [case for case in cases if case.invariant.alone(case.target)]
    watched = set(map(_agent_on_the_wire, alone))
    groups, _ = _by_agent([c for c in cases if _compares_a_turn(c) and _agent_on_the_wire(c) in watched])
    groups += [[case] for case in alone if not _compares_a_turn(case)]
    taken = {case for group in groups for case in group}
    return groups, [case for case in cases if case not in taken]


def _by_agent(cases: list[Case]) -> tuple[list[list[Case]], list[Case]]:
    """The wire cases of each agent, and all the others."""
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(_agent_on_the_wire(case), []).append(case)
    rest = groups.pop("", [])
    return list(groups.values()), rest


async def _each(
    groups: list[list[Case]], probe: Callable[[list[Case]], Awaitable[None]], at_once: int
) -> None:
    waiting = iter(groups)

    async def worker() -> None:
        for group in waiting:
            await probe(group)

    async with asyncio.TaskGroup() as workers:
        for _ in range(min(at_once, len(groups))):
            workers.create_task(worker())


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
    changed = replace(second, status=status, reason=FLAPPING.code, seen=seen, hint=FLAPPING.hint)
    return replace(
        changed, kind=second.kind if second.status.is_red else first.kind, earlier=first, cause=cause
    )
