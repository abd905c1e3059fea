"""Running a declared ask, request or tool call: first the facts that its `via` names, and then itself."""

import asyncio
from dataclasses import replace

from msgspec import structs

from fleetvet import STOPS, TURN_FAILED, Halt, Verdict, blocked, verdict_of, worst
from fleetvet.engine import tries
from fleetvet.judges import asks, expect, requests, tools
from fleetvet.judges.via import fact, handover
from fleetvet.judges.via.fact import Outcome
from fleetvet.judges.via.handover import Planned, Step
from fleetvet.registry import Ask, Request, ToolCall, via
from fleetvet.registry.via import Askable, Callee
from fleetvet.targets import Agent, Endpoint, Fleet, Service
from fleetvet.wire.a2a.turn import fresh_token
from fleetvet.wire.http.services import fill


async def run(endpoint: Endpoint, what: Askable) -> Outcome:
    """One that may change something is sent once in a run, for its own case and for all that take it as a fact."""
    fleet = endpoint.fleet
    if via.is_sent_once(what) and id(what) in await fleet.once("facts", lambda: _facts(fleet)):
        return await fleet.once(("fact", id(what)), lambda: _run(endpoint, what, fleet.token))
    callees = via.callees(fleet.registry, what).values()
    has_shared_fact = any(each and via.is_sent_once(each) for _, each in callees)
    return await _run(endpoint, what, fleet.token if has_shared_fact else fresh_token())


async def _facts(fleet: Fleet) -> set[int]:
    """The identities of all that some `via` names."""
    declared = (what for endpoint in fleet.registry.endpoints for what in via.askables(endpoint))
    return {id(each) for what in declared for _, each in via.callees(fleet.registry, what).values() if each}


async def _run(endpoint: Endpoint, what: Askable, token: str) -> Outcome:
    fleet, callees = endpoint.fleet, via.callees(endpoint.fleet.registry, what)
    await (endpoint.interface() if isinstance(endpoint, Agent) else endpoint.reach())
    sent = "\n".join(map(via.sent_text, via.steps(fill(what, "{token}", token)))) + f"\n{token}"
    # These come first, since their own cases may have to reserve the same targets.
    shared = {
        name: callee for name, callee in callees.items() if callee.fact and via.is_sent_once(callee.fact)
    }
    planned = {name: await _plan(fleet, name, callee, token, sent) for name, callee in shared.items()}
    # A callee with one conversation for all callers would mix up two of fleetvet's turns.
    involved = {endpoint.id, *(callee.id for callee in callees.values())}
    involved.update(id for id in endpoint.declared.needs if id in fleet.agents)
    async with fleet.session.reserving(involved if callees else ()):
        for name in callees.keys() - shared.keys():
            planned[name] = await _plan(fleet, name, callees[name], token, sent)
        if isinstance(what, ToolCall):
            assert isinstance(endpoint, Service)
            verdict, result = await tools.call(endpoint, fill(what, "{token}", token))
            return Outcome(verdict, documents=(result,))
        steps = await _take(endpoint, what, token, planned)
    verdicts = await asyncio.gather(*(handover.judge(endpoint, step) for step in steps))
    return _outcome(what, steps, verdicts)


async def _take(
    endpoint: Endpoint, what: Ask | Request, token: str, planned: dict[str, Planned]
) -> list[Step]:
    if isinstance(what, Ask):
        assert isinstance(endpoint, Agent)
        return await asks.converse(endpoint, what, token, planned)
    assert isinstance(endpoint, Service)
    return [await requests.take(endpoint, fill(what, "{token}", token), token, list(planned.values()))]


def _outcome(what: Ask | Request, steps: list[Step], verdicts: list[Verdict]) -> Outcome:
    count, last = len(via.steps(what)), steps[-1].turn
    if count > 1:
        verdicts = [_of_step(verdict, number, count) for number, verdict in enumerate(verdicts, 1)]
    verdict = worst(verdicts)
    if len(steps) < count:
        verdict = verdict.leaving_out(f"what follows step {len(steps)} of {count}")
    if isinstance(what, Ask):
        verdict = verdict.timed(latency=sum(step.turn.elapsed for step in steps))
    if not last.reply:
        return Outcome(verdict)
    return Outcome(verdict, steps[-1].text, tuple(last.reply.data))


def _of_step(verdict: Verdict, number: int, count: int) -> Verdict:
    facts = {
        name if number == 1 else f"{name} of step {number}": value for name, value in verdict.facts.items()
    }
    return replace(verdict.about(f"step {number} of {count}"), facts=facts)


async def _plan(fleet: Fleet, name: str, callee: Callee, token: str, sent: str) -> Planned:
    """Ends the check unless the callee gives its fact. An answer that was only late still gives it."""
    target = fleet.endpoint(callee.id)
    if not (what := callee.fact):
        return Planned(name, target, None)
    try:
        outcome = await (run(target, what) if via.is_sent_once(what) else _ask_again(target, what, token))
    except STOPS as stop:
        outcome = Outcome(verdict_of(stop))
    verdict = outcome.verdict
    if verdict.holds or expect.is_only_late(verdict):
        return Planned(name, target, fact.values(fill(what, "{token}", token), outcome, sent))
    if tries.is_miss(verdict) and not via.is_sent_once(what):
        failure = TURN_FAILED.because_of(verdict).hinting(f"Get {callee.case} to hold first.")
        raise Halt(replace(failure.about(f"asking {name} itself"), at_fault=callee.id, facts={}))
    raise Halt(verdict if verdict.cause else replace(blocked(callee.case, verdict), at_fault=callee.id))


async def _ask_again(target: Endpoint, what: Askable, token: str) -> Outcome:
    """Only for its answer. Its own case checks what happens on the way."""
    assert not isinstance(what, ToolCall)
    if isinstance(what, Ask):
        then = tuple(structs.replace(step, via=(), effects=()) for step in what.then)
        what = structs.replace(what, via=(), effects=(), then=then)
    else:
        await target.reach()
    steps = await _take(target, what, token, {})
    return _outcome(what, steps, [step.answer for step in steps])
