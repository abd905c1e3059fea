"""Reading a finished task back, and comparing it with the answer that the turn got."""

from dataclasses import replace

from fleetvet import Agent, Verdict, holds, quote, violation, wire
from fleetvet.judges import answers
from fleetvet.wire import AgentClient, Answer, Interface, Refusal, Turn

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
    replicas = await agent.session.replicas(agent.declared) if verdict.holds else {}
    for name, session in replicas.items():
        if not (read := await _read(AgentClient(session, agent.declared), interface, turn, 1)).holds:
            return replace(read, seen=f"{name}: {read.seen}")
    return (
        replace(verdict, seen=f"{verdict.seen}, as did each of {len(replicas)} replicas")
        if replicas
        else verdict
    )


async def _read(client: AgentClient, interface: Interface, turn: Turn, reads: int) -> Verdict:
    sent = turn.reply
    assert sent
    for n in range(1, reads + 1):
        if n == 1:
            answer = await client.call(interface, "get", {"id": sent.task_id})
        elif later := await _read_again(client, interface, sent.task_id):
            answer = later
        else:
            verdict = holds(f"{n - 1} of {READS} reads were served, and gave the same task", answer.exchange)
            return verdict.leaving_out(f"the other {READS - n + 1} reads, for a rate limit or a busy server")
        if not wire.dig(answer.result, "status"):
            reason = NOT_FOUND if answer.refusal is Refusal.TASK_NOT_FOUND else UNREADABLE
            seen = f"read {n} of the task got {answer}{'' if answer.refusal else ', with no task'}"
            return reason(seen, answer.exchange).hinting(answers.why_refused(turn, answer))
        read = wire.of_task(answer.result)
        # A task that waited for input has been cancelled since. How much history comes back is the server's choice.
        is_same = (read.state, _joined(read.final)) == (sent.state, _joined(sent.final)) or sent.is_open
        if (read.task_id, read.context_id) != (sent.task_id, sent.context_id) or not is_same:
            return DIFFERS(f"read {n} gave {_describe(read)}", answer.exchange, expected=_describe(sent))
    return holds(f"{reads} reads gave the same task", answer.exchange)


async def _read_again(client: AgentClient, interface: Interface, task_id: str) -> Answer | None:
    """None if a rate limit refuses it. That of nginx says no more than 503."""
    answer = await client.call_with_patience(interface, "get", {"id": task_id}, _PATIENCE)
    return None if answer.refusal is Refusal.RATE_LIMIT or answer.exchange.status == 503 else answer


def _describe(task: wire.Reply) -> str:
    return f"the task {quote(task.task_id)} of {quote(task.context_id)}, {task.state}: {quote(' '.join(task.final))}"


def _joined(texts: list[str]) -> str:
    return "".join("".join(texts).split())
