"""Taking the turns of an ask, and judging each answer."""

import asyncio
from collections.abc import Mapping

import msgspec

from fleetvet import Kind, Verdict, quote, violation, worst
from fleetvet.engine.verdict import NOT_OBSERVED
from fleetvet.judges import answers, effects, expect
from fleetvet.judges.via import handover
from fleetvet.judges.via.handover import Planned, Step
from fleetvet.registry import Ask
from fleetvet.registry.turns import Question
from fleetvet.targets import Agent
from fleetvet.wire.a2a.conversation import Conversation, conversation
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.services import fill

FOLLOW_UP_FAILED = violation(
    "follow_up_failed", "Keep the `contextId` and `taskId` of a message, also in a gateway or a bridge."
)


async def converse(agent: Agent, ask: Ask, token: str, planned: Mapping[str, Planned]) -> list[Step]:
    """It ends with the first step whose answer does not hold, unless that was only late."""
    steps = list[Step]()
    async with conversation(agent.client, await agent.interface()) as talk:
        for question in ask.steps:
            if ask.then and question is not ask.then[-1] and not question.state:
                question = msgspec.structs.replace(question, state=answers.MAY_ASK_BACK)
            callees = [planned[name] for name in question.via]
            step = await _take(agent, talk, fill(question, "{token}", token), token, callees)
            steps.append(step)
            if not step.answer.holds and not expect.is_only_late(step.answer):
                break
            if len(steps) < len(ask.steps) and not (talk.context_id or talk.waiting_task):
                stuck = NOT_OBSERVED("the answer has no `contextId` to go on in", *step.turn.evidence)
                step.answer = worst([step.answer, stuck])
                break
    return steps


async def _take(
    agent: Agent, talk: Conversation, question: Question, token: str, callees: list[Planned]
) -> Step:
    """The turn, and all that must be looked at before the agent's next one."""
    turn, context = (
        Turn(question.prompt, token, parts=question.parts, metadata=question.metadata),
        talk.context_id,
    )
    # The callees are read before the effects are first measured and after they are judged, so as not to feed one.
    async with handover.watching(callees, turn) as handovers:
        numbers = await effects.before_ask(agent, list(question.effects), token)
        await talk.send_message(turn, question.within or 0)
        answer = _broken_thread(turn, context) or answers.judge(agent.declared, turn, question)
        is_answered = expect.is_answered(answer)
        if is_answered:
            in_time = expect.timely(turn.elapsed, question.within, *turn.evidence)
            answer = worst([answer, in_time, answers.recorded(question, turn).of_kind(Kind.MISS)])
        measured = zip(question.effects, numbers, strict=True) if is_answered else ()
        left = await asyncio.gather(
            *(effects.of_ask(agent, effect, first, turn) for effect, first in measured)
        )
    return Step(turn, answer, is_answered, turn.text, handovers, question.trace, left)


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
