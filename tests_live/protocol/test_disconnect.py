import asyncio

from fleetvet import TURN_FAILED, Verdict, holds, inapplicable, invariant, span, violation
from fleetvet.judges import answers, echo, readback
from fleetvet.targets import Agent
from fleetvet.wire.a2a.reply import RUNNING, WAITING
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import Fault

STUCK = violation(
    "task_stuck",
    "Run the work and store its events apart from the request, or cancel the task when its stream closes.",
)
TOO_QUICK = inapplicable("too_quick", "Give the agent a `prompt` that takes longer.")
NO_TASK = inapplicable("no_task", "An agent that answers with a message keeps no task.")
UNDECLARED = inapplicable("streaming_not_declared", "Take `disconnect` out of this agent's `extra_checks`.")
_MOMENT = 0.25  # seconds
_STOPPED = ("canceled", "cancelled", "failed")
_SETTLED = (*_STOPPED, "completed", "rejected", *WAITING)


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "disconnect" in agent.extra_checks],
    reasons=(STUCK, readback.NOT_FOUND, readback.UNREADABLE, TOO_QUICK, NO_TASK, UNDECLARED),
    label="disc",
    how="a stream that is closed after its first event, then GetTask until the task stops running",
    turns=1,
    key="extra_checks: disconnect",
    order=193,
)
async def test_disconnect(agent: Agent) -> Verdict:
    """A task reaches a final state even though its caller hangs up.

    It may finish, fail, be cancelled or wait for input. One that stays `working` misleads whoever comes back for it.
    """
    interface = await agent.interface()
    if not (await agent.parsed_card()).streams:
        return UNDECLARED("the card does not declare streaming")
    async with agent.client.stream_and_hang_up(interface) as task:
        turn = task.turn
        if turn.state == "message":
            return NO_TASK("it answered with a message", turn)
        if turn.state in _SETTLED:
            return TOO_QUICK(f"the stream's first event already said {turn.state}", turn)
        if turn.state not in RUNNING:
            return TURN_FAILED.because_of(answers.judge(agent.declared, turn))
        if not (is_read := await task.get()):  # a task may be stored a moment after its first event
            await asyncio.sleep(_MOMENT)
            is_read = await task.get()
        # A task that was stopped has met the hang-up. One that is done by the first read may not have.
        if turn.state in _SETTLED and turn.state not in _STOPPED:
            return TOO_QUICK(f"the task was already {turn.state} at the first read after the hang-up", turn)
        if not is_read:
            return _unread(turn)
        await task.wait()
        # The last poll gets only what is left of the time, so the verdict rests on a read of its own.
        is_read = (turn.is_late or turn.last.exchange.fault is Fault.TIMEOUT) and await task.get()
    if turn.state in _SETTLED:
        return holds(f"the stream was closed after its first event, and the task became {turn.state}", turn)
    if turn.state not in RUNNING or not is_read:
        return _unread(turn)
    await echo.require(agent, answered=True)  # it may finish no task at all
    seen = f"the task was still {turn.state} {span(agent.declared.timeout)} after its stream was closed"
    return STUCK(seen, turn, expected="any final state")


def _unread(turn: Turn) -> Verdict:
    reason = readback.reason_for(turn.last)
    return reason(f"after its stream was closed, a read of the task gave no known state: {turn.last}", turn)
