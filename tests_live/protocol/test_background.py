import asyncio
from collections.abc import AsyncIterator

from fleetvet import (
    TURN_FAILED,
    Halt,
    NotObserved,
    Verdict,
    holds,
    inapplicable,
    invariant,
    span,
    violation,
    worst,
)
from fleetvet.judges import answers, readback, streams
from fleetvet.judges.musts import reads
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.reply import RUNNING
from fleetvet.wire.a2a.tasks import OpenTask
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import now

WAITED = violation(
    "did_not_return_early", "Honour `returnImmediately`: publish the task before the model is called."
)
NO_FINAL_STATE = violation(
    "subscription_incomplete", "Keep a subscription open until the task's final state is sent."
)
CANCEL_FAILED = violation(
    "cancel_failed", "Implement the executor's cancel, or refuse with TaskNotCancelable."
)
CANCEL_IGNORED = violation(
    "cancel_ignored", "Stop the work when a task is cancelled, and write nothing more to it."
)
FAILED = violation(
    "background_turn_failed", "It answers only a caller that waits. Read the agent's log for this turn."
)
TOO_QUICK = inapplicable("too_quick", "Give the agent a `prompt` that takes longer.")
NO_TASK = inapplicable("no_task", "An agent that answers with a message keeps no task.")
DECLINED = inapplicable("cancel_declined", "The specification lets an agent decline to cancel a task.")
SLOW = 0.5  # seconds beyond a few round trips, from which a call has clearly waited for the work
_CANCELED = ("canceled", "cancelled")


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "background" in agent.extra_checks],
    reasons=(
        *(WAITED, NO_FINAL_STATE, FAILED, CANCEL_FAILED, CANCEL_IGNORED, TOO_QUICK, NO_TASK, DECLINED),
        *(readback.UNREADABLE, readback.DIFFERS, *streams.REASONS),
    ),
    label="bkgd",
    how="two sends that return at once: one is subscribed to, and one is cancelled and then watched",
    turns=2,
    key="extra_checks: background",
    order=192,
)
async def test_background(agent: Agent) -> AsyncIterator[Verdict]:
    """A send can return at once, a subscriber gets the final state, and a cancelled task stays cancelled.

    The cancelled task is watched for longer than the first one took. That shows its state, not that work stopped.
    """
    interface, can_stream = await agent.interface(), (await agent.parsed_card()).streams
    slow = SLOW + 4 * await agent.client.round_trip()
    async with agent.client.send_without_waiting(interface) as task:
        _require_open(agent, task, slow)
        history = _judge_history(task.turn)
        followed = holds("").leaving_out("subscribing, as it does not stream")
        if can_stream:
            followed = await _subscribe(task)
        await task.wait()
        length = now() - task.turn.started
        heard = answers.judge(agent.declared, task.turn)
        # In 0.3, a subscription need not repeat what the task had said before it.
        was_read = answers.has_ended(agent.declared.echo.state, task.turn) and await task.get()
    yield followed
    yield history
    if task.turn.state in RUNNING:
        raise Halt(TURN_FAILED.because_of(heard))
    if not followed.holds:
        return
    if not (answered := answers.judge(agent.declared, task.turn)).holds:
        await agent.require("sentinel_echo")
        raise Halt(FAILED.because_of(answered))
    if can_stream and not interface.is_v03 and not heard.holds:
        missed = NO_FINAL_STATE.because_of(heard).about(
            "the task has the answer, but the subscriber was not sent it"
        )
        raise Halt(
            missed.hinting("Send a subscriber the task with its artifacts so far, and then every update.")
        )
    async with agent.client.send_without_waiting(interface) as task:
        _require_open(agent, task, slow)
        cancelled = await _cancel(task, slow) or await _watch(task, 1.25 * length + SLOW, was_read=was_read)
    yield cancelled


def _judge_history(turn: Turn) -> Verdict:
    """This is the one send that asks for no history, since later reads bring its answer."""
    assert turn.reply
    if turn.history_length is not None and (
        fault := reads.history_fault(turn.reply.task, turn.history_length)
    ):
        hint = "Apply `configuration.historyLength` to the task in the reply to a send."
        return readback.DIFFERS(f"section 3.2.4: a send {fault}", turn.last.exchange).hinting(hint)
    return holds("")


def _require_open(agent: Agent, task: OpenTask, slow: float) -> None:
    turn = task.turn
    if turn.state == "message":
        raise Halt(NO_TASK("it answered with a message", turn))
    if turn.state in RUNNING:
        return
    if not turn.reply and not turn.is_late:
        raise Halt(TURN_FAILED.because_of(answers.judge(agent.declared, turn)))
    seen = f"a send that was to return at once took {span(turn.elapsed)}, and gave {turn.state or 'no reply'}"
    raise Halt((WAITED if turn.elapsed > slow else TOO_QUICK)(seen, turn))


async def _subscribe(task: OpenTask) -> Verdict:
    earlier_flaw = task.turn.flaw
    await task.subscribe()
    answer = task.turn.last
    if task.turn.flaw is not earlier_flaw:
        return streams.MALFORMED(f"in the subscription, {task.turn.flaw}", answer.exchange)
    if task.turn.state not in (*RUNNING, ""):
        if findings := list(streams.delivery(task.turn)):
            return worst(findings).about("in the subscription")
        return holds("", answer.exchange)
    is_finished = await task.get() and task.turn.state not in RUNNING
    if is_finished and answer.refusal and not task.turn.statuses:  # a finished task refuses a subscription
        return TOO_QUICK("the task finished before it could be subscribed to", answer.exchange)
    seen = f"the subscription ended after {span(answer.exchange.elapsed)} with no final state: {answer}"
    return NO_FINAL_STATE(seen, answer.exchange).hinting(answers.why_refused(task.turn, answer))


async def _cancel(task: OpenTask, slow: float) -> Verdict | None:
    """None if the agent took the cancel, so that the task can be watched."""
    turn, was_acknowledged = task.turn, await task.cancel()
    answer = turn.last
    if not was_acknowledged:
        is_running = await task.get() and turn.state in RUNNING
        await task.wait()
        if answer.refusal not in (Refusal.NOT_CANCELABLE, Refusal.UNSUPPORTED):
            hint = answers.why_refused(turn, answer)
            return CANCEL_FAILED(f"the cancel got {answer}", answer.exchange).hinting(hint)
        return (DECLINED if is_running else TOO_QUICK)(f"the cancel got {answer}", answer.exchange)
    if turn.state not in (*RUNNING, *_CANCELED) and answer.exchange.elapsed < slow:
        return TOO_QUICK(f"the task was {turn.state} before it could be cancelled", answer.exchange)
    return None


async def _watch(task: OpenTask, seconds: float, *, was_read: bool) -> Verdict:
    """Reads a cancelled task until `seconds` after its start. `was_read` tells whether GetTask found the first task."""
    turn, cancel, told = task.turn, task.turn.last.exchange, task.turn.state
    end, is_read = turn.started + seconds, True
    while turn.state in (*RUNNING, *_CANCELED):
        await asyncio.sleep(min(SLOW, end - now()))
        is_read = await task.get()
        if now() >= end:
            is_read = is_read or await task.get()  # the verdict rests on this read, so it gets a second try
            break
    seen = f"the cancel was answered with {told}, but a later read of the task got {turn.last}"
    if not is_read and turn.last.refusal is not Refusal.TASK_NOT_FOUND:
        return readback.UNREADABLE(seen, turn).hinting(answers.why_refused(turn, turn.last))
    if not is_read and not was_read:  # a cancelled task may be purged, but this agent finds no task at all
        raise NotObserved(f"{seen}, and a finished task was not found either")
    if turn.state not in _CANCELED:
        seen = f"the cancel was answered with {told}, and the task is now {turn.state}"
        return CANCEL_IGNORED(seen, cancel, turn.last.exchange)
    return holds(
        "a send returned at once, its task was followed to the end, and a cancelled one stayed so", turn
    )
