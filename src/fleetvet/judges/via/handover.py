"""From what the witnesses saw to a verdict on a turn and its hand-overs."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fleetvet import STOPS, Kind, Status, Verdict, holds, quote, violation, worst
from fleetvet.common.words import has_words
from fleetvet.engine.verdict import NOT_OBSERVED, Hop
from fleetvet.judges import answers, echo, traces
from fleetvet.judges.via import tasks, trace
from fleetvet.judges.via.sighting import Seen, Sighting
from fleetvet.targets import Agent, Endpoint
from fleetvet.wire.a2a.turn import Turn

NOT_DELEGATED = violation(
    "not_delegated",
    "Check the address and the credentials that the caller has for the callee, and that its model is given that tool. "
    "Its answer did not come from there.",
    Kind.MISS,
)
REASONS = (NOT_DELEGATED, answers.FAILED)
# With these, the caller may only be passing on the failure of a hand-over.
_PASSED_ON = ("task_failed", "provider_error", "no_answer", "rpc_error", "http_error", "wrong_status")
_USE_A_FACT = "Name a fact that only {0} knows, as in `via: {0}.count`."
_ADDRESS = re.compile(r"""https?://[^\s'"<>)\]\\]{1,200}""")


class Planned(NamedTuple):
    """One name in `via`."""

    name: str
    callee: Endpoint
    values: list[str] | None  # of its fact, if it names one


class Handover(NamedTuple):
    planned: Planned
    watch: tasks.Watch


@dataclass
class Step:
    """A turn, with all that was looked at around it."""

    turn: Turn
    answer: Verdict
    is_answered: bool  # if only wrongly or late
    text: str  # that its expectation was tried on
    handovers: list[Handover]
    trace: Mapping[str, Any] = field(default_factory=dict)  # what is expected of its trace
    effects: list[Verdict] = field(default_factory=list)


@asynccontextmanager
async def watching(callees: list[Planned], turn: Turn) -> AsyncIterator[list[Handover]]:
    """Reads each callee's tasks before and after the block, which takes the turn."""
    watches = await asyncio.gather(*(tasks.look_before(planned.callee) for planned in callees))
    yield list(map(Handover, callees, watches))
    await asyncio.gather(*(tasks.look_after(watch, turn) for watch in watches))


async def judge(caller: Endpoint, step: Step) -> Verdict:
    may_be_passed_on = step.handovers and step.answer.kind.is_failed_call and step.answer.reason in _PASSED_ON
    if not step.is_answered and not may_be_passed_on:
        return step.answer
    sightings = [await tasks.confirm(handover.watch, caller, step.turn) for handover in step.handovers]
    ids, summary = [handover.watch.callee.id for handover in step.handovers], holds("")
    if "traceparent" in step.turn.headers:
        expected = step.trace if step.is_answered else {}
        is_needed = step.is_answered and not all(
            listed.what is Seen.DONE or handover.planned.values
            for handover, listed in zip(step.handovers, sightings, strict=True)
        )
        traced = await traces.read(caller, step.turn, expected, ids, is_needed=is_needed)
        summary = traces.judge(caller, traced, expected)
        sightings = [
            _weigh(listed, trace.sighting(caller.fleet.registry.endpoint(id), traced))
            for id, listed in zip(ids, sightings, strict=True)
        ]
    verdicts = [
        await _of_handover(caller, step, handover, sighting)
        for handover, sighting in zip(step.handovers, sightings, strict=True)
    ]
    if not step.is_answered:
        return await _of_failed_turn(caller, step, verdicts, summary.hops)
    # A failed hand-over comes before the wrong answer that it causes.
    failed, held = [each for each in verdicts if not each.holds], [each for each in verdicts if each.holds]
    verdict = worst([*failed, step.answer, *held, summary, *step.effects])
    traced_callees = {hop.callee for hop in summary.hops if hop.is_seen}
    own = [hop for each in verdicts for hop in each.hops if not (each.holds and hop.callee in traced_callees)]
    replaced = {hop.callee for hop in own}
    return replace(verdict, hops=(*(hop for hop in summary.hops if hop.callee not in replaced), *own))


def _weigh(listed: Sighting, traced: Sighting) -> Sighting:
    """A task says more than a trace. A trace gives no pass where the list may hide a task that failed."""
    if listed.has_arrived:
        return listed
    if traced.what is Seen.DONE and listed.may_hide_failure:
        return Sighting(Seen.ANSWERED, f"how its task ended is not known: {listed.detail}", listed.hint)
    if traced.what is Seen.ANSWERED and listed.what is Seen.ABSENT:
        return Sighting(Seen.REFUSED, "it answered with HTTP 200, but began no task")
    if traced.what is not Seen.NOTHING:
        return traced
    if listed.what is Seen.ABSENT or listed.blocked:
        return listed
    return replace(traced, detail=f"{listed.detail}; and {traced.detail}")


async def _of_handover(caller: Endpoint, step: Step, handover: Handover, sighting: Sighting) -> Verdict:
    callee = handover.watch.callee
    verdict = await _by_sighting(callee, sighting)
    if handover.planned.values is not None and verdict.status is not Status.VIOLATED:
        verdict = _by_fact(handover.planned, step.turn, sighting)
    # A task does not say who asked for it. Of a chain in `via`, that is the one that needs the callee.
    chain = (caller, *(each.watch.callee for each in step.handovers))
    sender = next((each for each in chain if callee.id in each.declared.needs), caller)
    is_seen = verdict.holds or sighting.has_arrived
    detail = sighting.detail if sighting.what is not Seen.NOTHING else verdict.seen
    has_failed = is_seen and verdict.status is Status.VIOLATED
    verdict = replace(verdict, hops=(Hop(sender.id, callee.id, is_seen, detail, has_failed),))
    if verdict.holds:
        return verdict
    log = [f"log of {caller.id}: {line}" for line in await _error_lines(caller, step.turn)]
    return replace(
        verdict, expected=f"{callee.id} does the work of the turn", evidence=(*verdict.evidence, *log)
    )


async def _by_sighting(callee: Endpoint, sighting: Sighting) -> Verdict:
    id, detail = callee.id, sighting.detail
    match sighting.what:
        case Seen.DONE:
            return holds(f"the question reached {id}: {detail}").leaving_out(
                *sighting.untried, f"whether the answer of {id} came back, which only a fact in `via` shows"
            )
        case Seen.ABSENT:
            return NOT_DELEGATED(f"no call reached {id}: {detail}").hinting(sighting.hint)
        case Seen.REFUSED if not isinstance(callee, Agent) or await echo.does_hold(callee):
            return NOT_DELEGATED(f"the call reached {id}, which did not take it: {detail}").hinting(
                f"Check what the caller sends. {id} rightly refuses an id that does not exist, such as a made-up "
                "`taskId`. Its log says why it refused."
            )
        case Seen.FAILED | Seen.REFUSED:
            verdict = answers.FAILED(f"the call reached {id}, and failed there: {detail}")
            hint = (
                f"Read the log of {id} at the time of observation, for what it was sent and why that failed."
            )
            return replace(verdict, hint=hint, at_fault=id)
        case Seen.RUNNING:
            hint = f"The answer did not wait for {id}. Check the caller's time limit for that call."
            return NOT_OBSERVED(f"the call reached {id}, but {detail}").hinting(hint)
    seen = (
        f"the call reached {id}"
        if sighting.has_arrived
        else f"whether the question reached {id} is not known"
    )
    hint = " Or: ".join(filter(None, [_USE_A_FACT.format(id), sighting.hint]))
    return sighting.blocked or NOT_OBSERVED(f"{seen}: {detail}").hinting(hint)


def _by_fact(planned: Planned, turn: Turn, sighting: Sighting) -> Verdict:
    name, id, values = planned.name, planned.callee.id, planned.values
    if not values:
        return NOT_OBSERVED(f"what {name} gave is in the question, or short enough to guess").hinting(
            f"Let the expectation of {name} match a value of at least three digits or six letters."
        )
    said = turn.reply.final or turn.reply.history[-1:] if turn.reply else []
    missing = [value for value in values if not any(has_words(text, value) for text in said)]
    if not missing:
        verdict = holds(f"the answer holds {', '.join(map(quote, values))}, which came from {id}")
        untried = f"whether the caller asked {id} in this turn, or remembered an earlier answer"
        return verdict if sighting.has_arrived else verdict.leaving_out(untried)
    shown = turn.text if turn.message_id else said[0]
    verdict = NOT_DELEGATED(f"{name} gave {quote(missing[0])}, which the answer lacks: {quote(shown)}")
    if not sighting.has_arrived:
        return verdict
    verdict = verdict.about(f"the call reached {id} ({sighting.detail})").hinting(
        f"Check that the caller waits for the task of {id}, and reads the answer from its artifacts and messages."
    )
    # No other turn is sent while this one may still run.
    return verdict.of_kind(Kind.FAILED if sighting.what is Seen.RUNNING else None)


async def _of_failed_turn(
    caller: Endpoint, step: Step, verdicts: list[Verdict], traced: tuple[Hop, ...]
) -> Verdict:
    """A caller whose own model is down makes no call either, so a missing call alone is not the cause."""
    answer, callees = step.answer, [handover.watch.callee for handover in step.handovers]
    is_model_well = isinstance(caller, Agent) and await echo.does_hold(caller)
    tried, error = {hop.callee for hop in traced}, step.turn.text or step.turn.last.exchange.text[:4000]

    def is_named(callee: Endpoint) -> bool:
        return bool(re.search(rf"{re.escape(callee.declared.url)}(?!\w)", error))

    causes = [
        verdict
        for callee, verdict in zip(callees, verdicts, strict=True)
        if verdict.cause
        or (
            verdict.status is Status.VIOLATED
            and (is_model_well or verdict.hops[0].is_seen or callee.id in tried or is_named(callee))
        )
    ]
    if is_model_well or not isinstance(caller, Agent):
        known = ", ".join(f"{callee.id} is at {callee.declared.url}" for callee in callees)
        named = _ADDRESS.search(error)
        hint = f"Its error names {caller.session.network.scrub(named[0])}. " if named else ""
        hint += f"Check the address and credentials that {caller.id} has for its callee, and read its log: {known}."
        answer = answer.hinting(hint if answer.kind is Kind.MISS else "")
        causes = [each.hinting("" if each.hops[0].is_seen else hint) for each in causes]
    return worst([*causes, answer])


async def _error_lines(caller: Endpoint, turn: Turn) -> list[str]:
    registry = caller.fleet.registry
    if caller.declared.runs_as and registry.host_of(caller.declared) in registry.all_hosts:
        with suppress(*STOPS):
            return await caller.runtime.error_lines(caller.declared.runs_as, turn.started)
    return []
