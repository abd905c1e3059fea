import uuid
from collections.abc import AsyncIterator

from fleetvet import Verdict, holds, inapplicable, invariant, unknown, violation
from fleetvet.judges import callers, echo, interfaces, listing, push_configs
from fleetvet.judges.callers import Identity
from fleetvet.judges.push_configs import Access
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.card import MAX_TRIED, Interface
from fleetvet.wire.a2a.reply import Reply
from fleetvet.wire.http.exchange import dig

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
async def test_caller_isolation(agent: Agent) -> AsyncIterator[Verdict]:
    """Another caller, whom the agent accepts, cannot read, list, follow, redirect or cancel the echo's task.

    A refusal counts only if the agent takes that caller's credentials, and the owner can still read the task
    afterwards. No message is sent, so it is not seen whether that caller could write into the task.
    """
    chosen, card = await agent.interface(), await agent.parsed_card()
    task = (await echo.require(agent, answered=False)).reply
    assert task
    if task.state == "message":
        yield NO_TASK("it answered with a message")
        return
    # Another tenant has other tasks.
    reachable = card.reachable(agent.declared)
    same_tenant = [interface for interface in reachable if interface.tenant == chosen.tenant]
    tried = []
    for interface in same_tenant[:MAX_TRIED]:
        if interface == chosen or await interfaces.is_alive(agent, interface):
            async for finding in _on_interface(callers.second(agent), interface, task):
                yield finding
            tried.append(interface)
    seen = f"the second caller is accepted, and is kept from the task, on {', '.join(map(str, tried))}"
    yield holds(seen).leaving_out(*(str(interface) for interface in reachable if interface not in tried))


async def _on_interface(second: Identity, interface: Interface, task: Reply) -> AsyncIterator[Verdict]:
    client, access = second.agent.client, Access()
    # A guard may stand before the sends alone. Past it, one with no message is refused as it is for the owner.
    sent = await client.send_empty_as(second.headers, interface)
    if sent.refusal in (None, Refusal.AUTH) or not _is_same(sent, await client.send_empty(interface)):
        reason = REFUSED if sent.refusal is Refusal.AUTH else UNCLEAR
        seen = (
            f"the second caller is not seen to be accepted on {interface}: a send with no message got {sent}"
        )
        yield reason(seen, sent.exchange)
    if (await second.agent.parsed_card()).pushes and not interface.is_v03:
        access = await push_configs.access_of(second, interface, task.task_id)
    for operation in ("get", "subscribe", "push configs", "cancel"):
        await _try_call(second, interface, task, operation, access)
    if not interface.is_v03 and (cut_short := await _try_listings(second, interface, task, access)):
        yield cut_short
    if access.reached:
        methods = ", ".join(dict.fromkeys(map(interface.method, access.reached)))
        seen = f"the second caller reaches the first one's task on {interface}, by: {methods}"
        yield EXPOSED(seen, expected="TaskNotFound, and a listing without it")
        return
    for operation, answer in access.unclear.items():
        evidence = [] if operation == "list" else [answer.exchange]
        yield UNCLEAR(f"{interface.method(operation)} {second.how}, on {interface}, got {answer}", *evidence)
    yield holds("").leaving_out(*access.untried)
    read = await client.call(interface, "get", {"id": task.task_id})
    if dig(read.result, "id") != task.task_id:
        yield UNCLEAR(f"the owner cannot read the task on {interface} either: {read}", read.exchange)


async def _try_call(
    second: Identity, interface: Interface, task: Reply, operation: str, access: Access
) -> None:
    """An answer that is no denial is compared with what a task that does not exist gets."""
    answer = await second.call(interface, operation, {"id": task.task_id})
    if _is_denied(answer):
        return
    usual = await second.call(interface, operation, {"id": str(uuid.uuid4())})
    # An empty list of push configs may be what any id gets.
    is_served = answer.result is not None and (operation != "push configs" or answer.result != usual.result)
    # To say that the task has finished is to have found it. A running one would be followed or cancelled.
    is_found = answer.refusal in (Refusal.NOT_CANCELABLE, Refusal.UNSUPPORTED) and _is_denied(usual)
    if is_served or is_found:
        access.reached.append(operation)
    elif operation == "get" or answer.refusal not in (None, *_NOT_OFFERED) or not _is_same(answer, usual):
        access.unclear[operation] = answer
    else:
        access.untried.append(f"{interface.method(operation)}, which is answered alike for any task")


async def _try_listings(
    second: Identity, interface: Interface, task: Reply, access: Access
) -> Verdict | None:
    """A store may keep callers apart in one kind of query, and not in another. Gives a listing that was cut short."""
    state = dig(task.task, "status", "state")
    for filters in ({"contextId": task.context_id}, {}, {"status": state}):
        search = await listing.search(second, interface, task, filters)
        page = search.last_page
        if search.is_found:
            access.reached.append("list")
            return None
        if page.refusal in _NOT_OFFERED:
            access.untried.append("ListTasks, which the agent does not offer")
            return None
        if search.is_absent or _is_denied(page):
            continue
        if listing.is_listing(page):
            return UNCLEAR(
                f"ListTasks {second.how}, on {interface}, has more tasks than could be read, and not newest first"
            ).hinting(
                "List the most recently updated task first, or give `second_caller` a caller with few tasks."
            )
        if "status" in filters and page.refusal is Refusal.BAD_REQUEST:
            access.untried.append("ListTasks by state, a filter that the agent refuses")
        else:
            access.unclear["list"] = page
    return None


def _is_denied(answer: Answer) -> bool:
    """HTTP 401 refuses the caller, and says nothing of the task."""
    return answer.refusal in _DENIED and answer.exchange.status != 401


def _is_same(answer: Answer, usual: Answer) -> bool:
    return answer.refusal is usual.refusal and (answer.refusal is not None or answer.result is not None)
