from fleetvet import Agent, Verdict, holds, inapplicable, invariant, quote, violation, wire
from fleetvet.wire import Interface, Refusal, Turn

from . import test_sentinel_echo

NOT_FOUND = violation(
    "task_not_found", "Give all replicas and workers one task store, and keep finished tasks in it."
)
UNREADABLE = violation("task_unreadable", "Implement GetTask, or read the agent's log for why it fails.")
DIFFERS = violation("task_differs", "GetTask must return the task as it was stored, with its artifacts.")
NO_TASK = inapplicable("no_task", "An agent that answers with a message keeps no task.")
READS = 10  # of two replicas that are chosen at random, one is missed once in 1,024 runs


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "task_readback" in agent.extra_checks],
    reasons=(NOT_FOUND, UNREADABLE, DIFFERS, NO_TASK),
    label="read",
    how=f"GetTask for the echo's task, {READS} times, each on a new connection",
    shares_turn=True,
    key="extra_checks: task_readback",
    order=175,
)
async def test_task_readback(agent: Agent) -> Verdict:
    """The echo's task can be read back with the same answer, on any connection.

    Replicas that share no store each know only their own tasks. A balancer that always sends one client to one
    replica hides that.
    """
    interface, turn = await agent.interface(), await test_sentinel_echo.require(agent, answered=True)
    if turn.state == "message":
        return NO_TASK("it answered with a message")
    return await read_back(agent, interface, turn)


async def read_back(agent: Agent, interface: Interface, turn: Turn) -> Verdict:
    sent = turn.reply
    assert sent
    for n in range(1, READS + 1):
        answer = await agent.client.call(interface, "get", {"id": sent.task_id})
        if not wire.dig(answer.result, "status"):
            reason = NOT_FOUND if answer.refusal is Refusal.TASK_NOT_FOUND else UNREADABLE
            return reason(
                f"read {n} of the task got {answer}" + ", with no task" * (not answer.refusal),
                answer.exchange,
            )
        read = wire.of_task(answer.result)
        # A task that waited for input has been cancelled since. How much history comes back is the server's choice.
        is_same = (read.state, _joined(read.final)) == (sent.state, _joined(sent.final)) or sent.is_open
        if (read.task_id, read.context_id) != (sent.task_id, sent.context_id) or not is_same:
            return DIFFERS(f"read {n} gave {_describe(read)}", answer.exchange, expected=_describe(sent))
    return holds(f"{READS} reads gave the same task", answer.exchange)


def _describe(task: wire.Reply) -> str:
    return f"the task {quote(task.task_id)} of {quote(task.context_id)}, {task.state}: {quote(' '.join(task.final))}"


def _joined(texts: list[str]) -> str:
    return "".join("".join(texts).split())
