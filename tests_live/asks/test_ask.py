import asyncio
from dataclasses import dataclass, replace

import msgspec

from fleetvet import Declared, Kind, Verdict, holds, invariant, quote, violation
from fleetvet.engine.result import Role
from fleetvet.engine.verdict import NOT_OBSERVED, Hop, worst
from fleetvet.judges import answers, effects, expect, traces, via
from fleetvet.registry import Ask
from fleetvet.registry.turns import Question
from fleetvet.targets import Agent
from fleetvet.wire.a2a.conversation import Conversation, conversation
from fleetvet.wire.a2a.turn import Turn, fresh_token
from fleetvet.wire.http.services import fill

FOLLOW_UP_FAILED = violation(
    "follow_up_failed", "Keep the `contextId` and `taskId` of a message, also in a gateway or a bridge."
)
# With these, the turn itself went well, and what happened on its way may be the cause.
_OF_CONTENT = {"", *(reason.code for reason in (expect.WRONG_TEXT, *expect.REASONS))}
# With these, the agent may only be passing on the failure of a hand-over.
_PASSED_ON = {reason.code for reason in (answers.FAILED, answers.PROVIDER_ERROR, answers.NO_ANSWER)}


@dataclass
class Step:
    question: Question
    turn: Turn
    answer: Verdict
    watches: list[via.Watch]
    effects: list[Verdict]


@invariant(
    over=lambda registry: [
        Declared(f"{agent.id}.{ask.id}", agent, ask) for agent in registry.agents for ask in agent.asks
    ],
    reasons=(
        *answers.OF_ANY_TURN,
        via.NOT_DELEGATED,
        FOLLOW_UP_FAILED,
        effects.MISSING,
        effects.APPEARED,
    ),
    label="ask",
    how="one turn for each message, polled to its end; for `via`, the callee's task list or the trace",
    turns=lambda target: len(target.what.steps),
    alone=lambda target: any(not effect.has_token for step in target.what.steps for effect in step.effects),
    repeats=lambda target: target.what,
    role=Role.WORKS,
    key="asks",
    order=197,
)
async def test_ask(agent: Agent, ask: Ask) -> Verdict:
    """A declared question gets the declared answer.

    An agent can repeat a token and still have lost the tool that it exists for. It can also give a good answer
    that its model made up, when its hand-over to another agent has failed.
    """
    interface, token, steps = await agent.interface(), fresh_token(), list[Step]()
    await asyncio.gather(*(via.prepare(agent, id) for question in ask.steps for id in question.via))
    async with conversation(agent.client, interface) as talk:
        for question in ask.steps:
            if ask.then and question is not ask.then[-1] and not question.state:
                question = _may_ask_back(question)
            steps.append(await _take(agent, talk, fill(question, "{token}", token), token))
            if not steps[-1].answer.holds:
                break
            if len(steps) < len(ask.steps) and not (talk.context_id or talk.waiting_task):
                steps[-1].answer = NOT_OBSERVED("the answer has no `contextId` to go on in", steps[-1].turn)
                break
    verdicts = await asyncio.gather(*(_judge(agent, step) for step in steps))
    if ask.then:
        verdicts = [_of_step(verdict, n, len(ask.steps)) for n, verdict in enumerate(verdicts, 1)]
    return worst(verdicts).timed(latency=sum(step.turn.elapsed for step in steps))


def _may_ask_back(question: Question) -> Question:
    return msgspec.structs.replace(question, state=("completed", "input_required"))


async def _take(agent: Agent, talk: Conversation, question: Question, token: str) -> Step:
    """The turn, and all that must be looked at before the agent's next one."""
    watches = await asyncio.gather(*(via.look_before(agent, id) for id in question.via))
    numbers = await effects.before_ask(agent, list(question.effects), token)
    turn, context = (
        Turn(question.prompt, token, parts=question.parts, metadata=question.metadata),
        talk.context_id,
    )
    await talk.send_message(turn, question.within or 0)
    answer = _broken_thread(turn, context) or answers.judge(agent.declared, turn, question)
    if answer.holds:
        answer = expect.too_slow(turn.elapsed, question.within, *turn.evidence) or answer
        answer = worst([answer, answers.recorded(question, turn).of_kind(Kind.MISS)])
    watches = watches if answer.reason in _OF_CONTENT | _PASSED_ON else []
    # The callees are read before the effects are first measured and after they are judged, so as not to feed one.
    measured = zip(question.effects, numbers, strict=True) if answer.reason in _OF_CONTENT else ()
    left = await asyncio.gather(*(effects.of_ask(agent, effect, first, turn) for effect, first in measured))
    await asyncio.gather(*(via.look_after(watch, turn) for watch in watches))
    return Step(question, turn, answer, watches, left)


def _broken_thread(turn: Turn, context: str) -> Verdict | None:
    if not (reply := turn.reply):
        return None
    if turn.continues and reply.task_id != turn.continues:
        given = f"the new task {quote(reply.task_id)}" if reply.task_id else "a message, and no task"
        seen = f"the answer to the waiting task {quote(turn.continues)} got {given}"
        return FOLLOW_UP_FAILED(seen, turn, expected="the same task goes on")
    if context and reply.context_id not in (context, ""):
        seen = f"it replaced the context {quote(context)} with {quote(reply.context_id)}"
        return FOLLOW_UP_FAILED(seen, turn, expected="the same context, or an error")
    return None


async def _judge(agent: Agent, step: Step) -> Verdict:
    question, turn, traced = step.question, step.turn, None
    has_failed = step.answer.reason not in _OF_CONTENT
    if has_failed and not step.watches:
        return step.answer
    listed = [await via.by_tasks(watch, turn) for watch in step.watches]
    if agent.fleet.registry.traces:
        is_needed = not (has_failed or all(verdict.holds for verdict in listed))
        expected = {} if has_failed else question.trace
        traced = await traces.read(agent, turn, expected, question.via, is_needed=is_needed)
    hand_overs = [
        await via.judge(watch, turn, each, traced) for watch, each in zip(step.watches, listed, strict=True)
    ]
    if has_failed:
        causes = [
            each
            for watch, each in zip(step.watches, hand_overs, strict=True)
            if via.explains(watch, each, turn, traced)
        ]
        return worst([*causes, step.answer])
    summary = traces.judge(agent, traced, question.trace) if traced else holds("")
    # A failed hand-over comes before the wrong answer that it causes.
    failed = [verdict for verdict in hand_overs if not verdict.holds]
    verdict = worst(
        [*failed, step.answer, *(each for each in hand_overs if each.holds), summary, *step.effects]
    )
    traced_callees = {hop.callee for hop in summary.hops if hop.is_seen}
    declared = [_from_its_caller(agent, question, hop) for each in hand_overs for hop in each.hops]
    declared = [hop for hop in declared if not (hop.is_seen and hop.callee in traced_callees)]
    unproved = {hop.callee for hop in declared}
    return replace(verdict, hops=(*(hop for hop in summary.hops if hop.callee not in unproved), *declared))


def _from_its_caller(agent: Agent, question: Question, hop: Hop) -> Hop:
    """A task does not say who asked for it. Of a chain in `via`, that is the one that needs the callee."""
    endpoint = agent.fleet.registry.endpoint
    callers = (id for id in (agent.id, *question.via) if hop.callee in endpoint(id).needs)
    return hop._replace(caller=next(callers, agent.id))


def _of_step(verdict: Verdict, number: int, count: int) -> Verdict:
    facts = {
        name if number == 1 else f"{name} of step {number}": value for name, value in verdict.facts.items()
    }
    return replace(verdict, seen=f"step {number} of {count}: {verdict.seen}", facts=facts)
