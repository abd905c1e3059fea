"""Reading a finished task back, and comparing it with the answer that the turn got."""

from fleetvet import Reason, Verdict, holds, quote, violation, worst
from fleetvet.judges import answers
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.reply import Reply, of_task
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import dig

NOT_FOUND = violation(
    "task_not_found", "Give all replicas and workers one task store, and keep finished tasks in it."
)
UNREADABLE = violation("task_unreadable", "Implement GetTask, or read the agent's log for why it fails.")
DIFFERS = violation("task_differs", "GetTask must return the task as it was stored, with its artifacts.")
READS = 10  # of two replicas that are chosen at random, one is missed once in 1,024 runs
_PATIENCE = 2.0  # seconds for which a later read waits out a rate limit


async def read_back(agent: Agent, interface: Interface, turn: Turn) -> Verdict:
    """From the agent's address, and then from each of its replicas, if its runtime lists several."""
    verdict = await _read(agent.client, interface, turn, READS)
    if not verdict.holds or not (replicas := await agent.session.replicas(agent.declared)):
        return verdict
    for name, session in replicas.items():
        read = await _read(AgentClient(session, agent.declared), interface, turn, 1)
        if not read.holds:
            return read.about(name)
    return worst([verdict, holds(f"so did each of {len(replicas)} replicas")])


async def _read(client: AgentClient, interface: Interface, turn: Turn, reads: int) -> Verdict:
    assert turn.reply
    task = {"id": turn.reply.task_id}
    answer = await client.call(interface, "get", task)
    for number in range(1, reads + 1):
        if wrong := _wrong_read(turn, turn.reply, answer, number):
            return wrong
        if number < reads:
            served, answer = answer, await client.call_with_patience(interface, "get", task, _PATIENCE)
            # The rate limit of nginx says no more than 503.
            if answer.refusal is Refusal.RATE_LIMIT or answer.exchange.status == 503:
                verdict = holds(
                    f"{number} of {reads} reads were served, and gave the same task", served.exchange
                )
                return verdict.leaving_out(
                    f"the other {reads - number} reads, for a rate limit or a busy server"
                )
    return holds(f"{reads} reads gave the same task", answer.exchange)


def _wrong_read(turn: Turn, sent: Reply, answer: Answer, number: int) -> Verdict | None:
    if not dig(answer.result, "status"):
        seen = f"read {number} of the task got {answer}{'' if answer.refusal else ', with no task'}"
        return reason_for(answer)(seen, answer.exchange).hinting(answers.why_refused(turn, answer))
    read = of_task(answer.result)
    if not is_same(read, sent):
        return DIFFERS(f"read {number} gave {_describe(read)}", answer.exchange, expected=_describe(sent))
    return None


def reason_for(failed_read: Answer) -> Reason:
    return NOT_FOUND if failed_read.refusal is Refusal.TASK_NOT_FOUND else UNREADABLE


def is_same(read: Reply, earlier: Reply) -> bool:
    """How much history comes back is the server's choice, so that is not compared."""
    if (read.task_id, read.context_id) != (earlier.task_id, earlier.context_id):
        return False
    if earlier.is_open:  # it waited for input, and has been cancelled since
        return True
    return read.state == earlier.state and _without_spaces(read.final) == _without_spaces(earlier.final)


def _describe(task: Reply) -> str:
    return f"the task {quote(task.task_id)} of {quote(task.context_id)}, {task.state}: {quote(' '.join(task.final))}"


def _without_spaces(texts: list[str]) -> str:
    return "".join("".join(texts).split())
