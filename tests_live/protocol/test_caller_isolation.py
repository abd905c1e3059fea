import uuid
from collections.abc import AsyncIterator

from fleetvet import Agent, Verdict, holds, inapplicable, invariant, unknown, violation, worst
from fleetvet.judges import answers, callers, interfaces, listing
from fleetvet.wire import MAX_TRIED, OPERATIONS, Answer, Interface, Refusal, Reply, dig

EXPOSED = violation(
    "tasks_exposed",
    "Keep tasks by their caller. The official SDKs do so only once they are told who the user is: through the "
    "request's `user` or a `context_builder` in Python, and a `userBuilder` in JavaScript.",
)
REFUSED = unknown(
    "second_caller_refused",
    "Give `second_caller` every credential that this other caller needs to be served.",
)
UNCLEAR = unknown(
    "isolation_unclear",
    "The owner must be able to read the task, and another caller must get TaskNotFound or HTTP 403 for it.",
)
NO_TASK = inapplicable("no_task", "An agent that answers with a message keeps no task.")
_DENIED = (Refusal.TASK_NOT_FOUND, Refusal.AUTH)
_NOT_OFFERED = (Refusal.UNSUPPORTED, Refusal.NO_METHOD)


@invariant(
    over=lambda registry: [agent for agent in registry.agents if agent.second_caller],
    reasons=(EXPOSED, REFUSED, UNCLEAR, NO_TASK),
    label="caller",
    how="each call on the echo's task, and ListTasks, with the headers of `second_caller`",
    shares_turn=True,
    key="second_caller",
    order=177,
)
async def test_caller_isolation(agent: Agent) -> Verdict:
    """Another caller, whom the agent accepts, cannot read, list, follow or cancel the echo's task.

    A refusal counts only if the agent takes that caller's credentials, and the owner can still read the task
    afterwards. No message is sent, so it is not seen whether that caller could write into the task.
    """
    chosen, card = await agent.interface(), await agent.parsed_card()
    task = (await answers.require(agent, answered=False)).reply
    assert task
    if task.state == "message":
        return NO_TASK("it answered with a message")
    # Another tenant has other tasks.
    reachable = [each for each in card.reachable(agent.declared) if each.tenant == chosen.tenant]
    verdicts, tried = list[Verdict](), []
    for interface in reachable[:MAX_TRIED]:
        if interface == chosen or await interfaces.is_alive(agent, interface):
            verdicts += [each async for each in _on_interface(agent, interface, task)]
            tried.append(interface)
    seen = f"the second caller is accepted, and is kept from the task, on {', '.join(map(str, tried))}"
    return worst([holds(seen), *verdicts]).leaving_out(
        *dict.fromkeys(what for each in verdicts for what in each.not_checked),
        *(str(each) for each in card.reachable(agent.declared) if each not in tried),
    )


async def _on_interface(agent: Agent, interface: Interface, task: Reply) -> AsyncIterator[Verdict]:
    client, headers = agent.client, callers.second(agent)
    own, missing = {"id": task.task_id}, {"id": str(uuid.uuid4())}
    # A guard may stand before the sends alone. Past it, one with no message is refused as it is for the owner.
    sent = await client.send_empty_as(interface, headers)
    if sent.refusal in (None, Refusal.AUTH) or not _is_same(sent, await client.send_empty(interface)):
        reason = REFUSED if sent.refusal is Refusal.AUTH else UNCLEAR
        seen = (
            f"the second caller is not seen to be accepted on {interface}: a send with no message got {sent}"
        )
        yield reason(seen, sent.exchange)
    exposed = []
    for operation in ("get", "subscribe", "push configs", "cancel"):
        name = OPERATIONS[operation].old_method if interface.is_v03 else OPERATIONS[operation].method
        answer = await client.call(interface, operation, own, headers=headers)
        if _is_denied(answer):
            continue
        usual = await client.call(interface, operation, missing, headers=headers)
        # An empty list of push configs may be what any id gets.
        is_served = answer.result is not None and (
            operation != "push configs" or answer.result != usual.result
        )
        # To say that the task has finished is to have found it. A running one would be followed or cancelled.
        is_found = answer.refusal in (Refusal.NOT_CANCELABLE, Refusal.UNSUPPORTED) and _is_denied(usual)
        if is_served or is_found:
            exposed.append(name)
        elif operation == "get" or answer.refusal not in (None, *_NOT_OFFERED) or not _is_same(answer, usual):
            yield UNCLEAR(f"{name} by the second caller, on {interface}, got {answer}", answer.exchange)
        else:
            yield holds("untried").leaving_out(f"{name}, which is answered alike for any task")
    # A store may keep callers apart in one kind of query, and not in the other.
    for context_id in () if interface.is_v03 else (task.context_id, ""):
        is_listed, answer = await listing.find(agent, interface, task.task_id, context_id, headers)
        if is_listed:
            exposed.append("ListTasks")
            break
        if answer.refusal in _NOT_OFFERED:
            yield holds("untried").leaving_out("ListTasks, which the agent does not offer")
            break
        if not (listing.is_listing(answer) or _is_denied(answer)):
            yield UNCLEAR(f"ListTasks by the second caller, on {interface}, got {answer}")
    if exposed:
        seen = f"the second caller reaches the first one's task on {interface}, by: {', '.join(exposed)}"
        yield EXPOSED(seen, expected="TaskNotFound, and a listing without it")
    elif dig((read := await client.call(interface, "get", own)).result, "id") != task.task_id:
        yield UNCLEAR(f"the owner cannot read the task on {interface} either: {read}", read.exchange)


def _is_denied(answer: Answer) -> bool:
    """HTTP 401 refuses the caller, and says nothing of the task."""
    return answer.refusal in _DENIED and answer.exchange.status != 401


def _is_same(answer: Answer, usual: Answer) -> bool:
    return answer.refusal is usual.refusal and (answer.refusal is not None or answer.result is not None)
