import asyncio
from dataclasses import replace

from fleetvet import (
    TURN_FAILED,
    Agent,
    Halt,
    Verdict,
    holds,
    inapplicable,
    invariant,
    span,
    violation,
    wire,
    worst,
)
from fleetvet.judges import answers, streams
from fleetvet.wire import RUNNING, OpenTask, Refusal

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


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "background" in agent.extra_checks],
    reasons=(
        *(WAITED, NO_FINAL_STATE, FAILED, CANCEL_FAILED, CANCEL_IGNORED, TOO_QUICK, NO_TASK, DECLINED),
        *streams.REASONS,
    ),
    label="bkgd",
    how="two sends that return at once: one is subscribed to, and one is cancelled and then watched",
    turns=2,
    key="extra_checks: background",
    order=192,
)
async def test_background(agent: Agent) -> Verdict:
    """A send can return at once, a subscriber gets the final state, and a cancelled task stays cancelled.

    The cancelled task is watched for longer than the first one took. That shows its state, not that work stopped.
    """
    interface, streams = await agent.interface(), (await agent.parsed_card()).streams
    slow = SLOW + 4 * await agent.client.round_trip()
    async with agent.client.send_without_waiting(interface) as task:
        _require_open(agent, task, slow)
        followed = (
            await _subscribe(task)
            if streams
            else holds("it was polled").leaving_out("subscribing, as it does not stream")
        )
        await task.wait()
        length = wire.now() - task.turn.started
        if task.turn.state in RUNNING:
            return worst([followed, TURN_FAILED(answers.judge(agent.declared, task.turn).seen, task.turn)])
        heard = answers.judge(agent.declared, task.turn)
        if answers.has_ended(agent.declared.echo, task.turn):
            await task.get()  # in 0.3, a subscription need not repeat what the task had said before it
    if not followed.holds:
        return followed
    if not (answered := answers.judge(agent.declared, task.turn)).holds:
        await agent.require("sentinel_echo")
        return FAILED(f"{answered.reason}: {answered.seen}", task.turn, expected=answered.expected)
    if streams and not interface.is_v03 and not heard.holds:
        return NO_FINAL_STATE(
            f"the task has the answer, but the subscriber was not sent it: {heard.seen}", *followed.evidence
        ).hinting("Send a subscriber the task with its artifacts so far, and then every update.")
    async with agent.client.send_without_waiting(interface) as task:
        _require_open(agent, task, slow)
        return (await _cancel(task, length, slow)).leaving_out(*followed.not_checked)


def _require_open(agent: Agent, task: OpenTask, slow: float) -> None:
    turn = task.turn
    if turn.state == "message":
        raise Halt(NO_TASK("it answered with a message", turn))
    if turn.state in RUNNING:
        return
    if not turn.reply and not turn.is_late:
        raise Halt(TURN_FAILED(answers.judge(agent.declared, turn).seen, turn))
    seen = f"a send that was to return at once took {span(turn.elapsed)}, and gave {turn.state or 'no reply'}"
    raise Halt((WAITED if turn.elapsed > slow else TOO_QUICK)(seen, turn))


async def _subscribe(task: OpenTask) -> Verdict:
    earlier_flaw = task.turn.flaw
    await task.subscribe()
    answer = task.turn.last
    if task.turn.flaw is not earlier_flaw:
        return streams.MALFORMED(f"in the subscription, {task.turn.flaw}", answer.exchange)
    if task.turn.state not in (*RUNNING, ""):
        if badly := streams.badly_delivered(task.turn):
            return replace(badly, seen=f"in the subscription, {badly.seen}")
        return holds("the subscriber got the final state", answer.exchange)
    is_finished = await task.get() and task.turn.state not in RUNNING
    if is_finished and answer.refusal and not task.turn.statuses:  # a finished task refuses a subscription
        return TOO_QUICK("the task finished before it could be subscribed to", answer.exchange)
    seen = f"the subscription ended after {span(answer.exchange.elapsed)} with no final state: {answer}"
    return NO_FINAL_STATE(seen, answer.exchange).hinting(answers.why_refused(task.turn, answer))


async def _cancel(task: OpenTask, length: float, slow: float) -> Verdict:
    turn, was_acknowledged = task.turn, await task.cancel()
    answer, told = turn.last, turn.state
    if not was_acknowledged:
        is_running = await task.get() and turn.state in RUNNING
        await task.wait()
        if answer.refusal not in (Refusal.NOT_CANCELABLE, Refusal.UNSUPPORTED):
            hint = answers.why_refused(turn, answer)
            return CANCEL_FAILED(f"the cancel got {answer}", answer.exchange).hinting(hint)
        return (DECLINED if is_running else TOO_QUICK)(f"the cancel got {answer}", answer.exchange)
    if told not in (*RUNNING, "canceled", "cancelled") and answer.exchange.elapsed < slow:
        return TOO_QUICK(f"the task was {told} before it could be cancelled", answer.exchange)
    end, is_seen = turn.started + 1.25 * length + SLOW, False
    while turn.state in (*RUNNING, "canceled", "cancelled") and wire.now() < end:
        await asyncio.sleep(min(SLOW, end - wire.now()))
        is_seen = (
            await task.get() or turn.last.refusal is Refusal.TASK_NOT_FOUND
        )  # a purged task stays cancelled
    if turn.state not in ("canceled", "cancelled"):
        return CANCEL_IGNORED(
            f"the cancel was answered with {told}, and the task is now {turn.state}",
            answer.exchange,
            turn.last.exchange,
        )
    seen = "a send returned at once, its task was followed to the end, and"
    if not is_seen:
        untried = f"whether the cancelled task stayed so, since the last call on it got {turn.last}"
        return holds(f"{seen} another was cancelled", turn).leaving_out(untried)
    return holds(f"{seen} a cancelled one stayed so", turn)
