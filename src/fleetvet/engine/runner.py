"""Running cases concurrently, on a thread and an event loop of their own.

On pytest's thread, formatting one failure would read as a stall of every agent.
"""

import asyncio
import datetime
import shlex
import socket
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from fleetvet.common.scrub import Scrubber
from fleetvet.common.text import timestamp
from fleetvet.engine import waivers
from fleetvet.engine.catalog import Case
from fleetvet.engine.fleet import Fleet, TurnCounter
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import (
    BLOCKED,
    CRASHED,
    NOT_OBSERVED,
    STOPS,
    Status,
    Verdict,
    verdict_of,
    violation,
)
from fleetvet.registry import Agent, Endpoint, Registry
from fleetvet.wire.network import Network

FLAPPING = violation(
    "flapping", "It changed within one run. Read the logs for the time between the two observations."
)
MAX_EVIDENCE = 12  # lines
SHUTDOWN_DEADLINE = 30.0  # seconds allowed for cancelling tasks and restoring units


@dataclass
class Settings:
    concurrency: int
    recheck: bool = False
    command: str = "fleetvet run"  # what reruns a case, before its `-k`
    turn_counter: TurnCounter = field(default_factory=TurnCounter)


async def judge(case: Case, fleet: Fleet) -> Verdict:
    """Never raises: whatever goes wrong is this case's could-not-tell, and costs no other case."""
    try:
        verdict = await case.invariant.check(fleet, case.target)
    except STOPS as halt:
        verdict = verdict_of(halt)
    except Exception as error:
        frames = (
            f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-4:]
        )
        return CRASHED(f"{type(error).__name__}: {error}", *frames)
    declared = {reason.code for reason in (*case.invariant.reasons, BLOCKED, NOT_OBSERVED)}
    return (
        verdict
        if verdict.holds or verdict.reason in declared
        else CRASHED(f"undeclared reason {verdict.reason}")
    )


async def run(
    registry: Registry,
    cases: Sequence[Case],
    settings: Settings,
    network: Network,
    deliver: Callable[[Result], None],
) -> None:
    """Delivers each case's final result as soon as it is known."""
    scrub, today = Scrubber(registry.secrets), datetime.date.today()
    waived = {waiver.case: waiver for waiver in registry.waivers}
    first: dict[str, Result] = {}

    async def look(cases: Sequence[Case], found: Callable[[Case, Result], None]) -> None:
        async def one(case: Case) -> None:
            started = time.monotonic()
            verdict = await judge(case, fleet)
            on_host = case.invariant.kind == "host" or getattr(
                getattr(case.target, "service", case.target), "loopback_only", False
            )
            vantage = await network.vantage() if on_host else socket.gethostname()
            found(case, _result(case, verdict, time.monotonic() - started, vantage, settings.command, scrub))

        async def visit(group: list[Case]) -> None:
            async with slots:
                await asyncio.gather(*map(one, group))

        slots, by_agent, rest = asyncio.Semaphore(settings.concurrency), dict[str, list[Case]](), list[Case]()
        for case in cases:
            is_visit = isinstance(case.target, Agent) and case.invariant.kind == "wire"
            (by_agent.setdefault(case.target.id, []) if is_visit else rest).append(case)
        watched = {case.target.id for case in cases if case.invariant.samples}
        async with (
            Fleet(registry, network, watched, settings.turn_counter) as fleet,
            asyncio.TaskGroup() as tasks,
        ):
            for work in (*map(visit, by_agent.values()), *map(one, rest)):
                tasks.create_task(work)

    def at_first(case: Case, result: Result) -> None:
        final = waivers.apply(result, waived, today, scrub)
        if (
            settings.recheck
            and final.status.is_red
            and result.status.is_red
            and case.invariant.kind != "drill"
        ):
            first[case.name] = result
        else:
            deliver(final)

    def on_recheck(case: Case, result: Result) -> None:
        deliver(waivers.apply(_compare(first.pop(case.name), result), waived, today, scrub))

    try:
        await look(cases, at_first)
        await look([case for case in cases if case.name in first], on_recheck)
    finally:  # interrupted: what was seen once still stands
        for result in first.values():
            deliver(waivers.apply(result, waived, today, scrub))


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


def _result(
    case: Case, verdict: Verdict, duration: float, vantage: str, command: str, scrub: Scrubber
) -> Result:
    invariant = case.invariant
    records = [item for item in verdict.evidence if not isinstance(item, str)]
    lines = [
        line for item in verdict.evidence for line in ([item] if isinstance(item, str) else item.lines())
    ]
    moment = max((record.at for record in records), default=time.time())
    return Result(
        case=case.name,
        invariant=invariant.name,
        target=str(case.target.id),
        label=invariant.label,
        grid=invariant.kind if isinstance(case.target, Endpoint) and invariant.kind != "drill" else "",
        status=verdict.status,
        reason=verdict.reason,
        seen=scrub(verdict.seen),
        expected=scrub(verdict.expected or invariant.promise),
        hint=verdict.hint,
        evidence=tuple(scrub(line, 200 if verdict.holds else 800) for line in lines[:MAX_EVIDENCE]),
        observed_at=datetime.datetime.fromtimestamp(moment, datetime.UTC),
        observed_from=vantage,
        how=invariant.how,
        duration=duration,
        rerun=f"{command}{' --drills' if invariant.kind == 'drill' else ''} -k {shlex.quote(case.name)}",
        cause=verdict.cause,
        facts={scrub(name): scrub(value) for name, value in verdict.facts.items()},
        seconds=dict(verdict.seconds),
    )


class Batch:
    """Cases that are being probed in the background."""

    def __init__(self, registry: Registry, cases: Sequence[Case], settings: Settings) -> None:
        self.results: dict[str, Future[Result]] = {case.name: Future() for case in cases}
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._run(registry, cases, settings))
        self._thread = threading.Thread(target=self._work, name="fleetvet", daemon=True)
        self._thread.start()

    def join(self) -> None:
        self._thread.join()

    def stop(self) -> None:
        """Starts no more turns, cancels the tasks that are open, and restores what a drill stopped."""
        if not all(future.done() for future in self.results.values()):
            with suppress(RuntimeError):  # it has just ended by itself
                self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(SHUTDOWN_DEADLINE)

    async def _run(self, registry: Registry, cases: Sequence[Case], settings: Settings) -> None:
        network = Network(registry)
        try:
            await run(
                registry,
                cases,
                settings,
                network,
                lambda result: self.results[result.case].set_result(result),
            )
        finally:
            await network.close()

    def _work(self) -> None:
        try:
            self._loop.run_until_complete(self._task)
        except (Exception, asyncio.CancelledError) as error:
            for future in self.results.values():
                if not future.done():
                    future.set_exception(RuntimeError(f"the probes stopped: {error!r}"))
        finally:
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())
            self._loop.close()
