"""What a caller that should be refused can reach of the echo's task, by the operations other than a send."""

from collections.abc import AsyncIterator
from typing import Any

from fleetvet.judges import listing, push_configs
from fleetvet.judges.callers import Identity
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.turn import Turn

NOT_GIVEN = (Refusal.TASK_NOT_FOUND, Refusal.UNSUPPORTED, Refusal.NO_METHOD)


async def of(intruder: Identity, interface: Interface, echo: Turn) -> push_configs.Access:
    assert echo.reply
    agent, access = intruder.agent, push_configs.Access()
    # Trying to reach a push config takes creating one, and a default run writes nothing.
    may_write = (await agent.parsed_card()).pushes and {"push", "protocol"} & {*agent.declared.extra_checks}
    if may_write and echo.reply.task_id and not interface.is_v03:
        access = await push_configs.access_of(intruder, interface, echo.reply.task_id)
    async for operation, answer in _try_operations(intruder, interface, echo):
        if _gives_access(operation, answer):
            access.reached.append(operation)
        elif not _withholds(intruder, answer):
            access.unclear[operation] = answer
    return access


async def _try_operations(
    intruder: Identity, interface: Interface, echo: Turn
) -> AsyncIterator[tuple[str, Answer]]:
    """No reply is kept as evidence, since a listing may hold other people's conversations."""
    assert echo.reply
    calls: list[tuple[str, dict[str, Any]]] = []
    if echo.reply.task_id:
        calls += [
            (name, {"id": echo.reply.task_id}) for name in ("get", "subscribe", "push configs", "cancel")
        ]
    if not interface.is_v03:
        least = {"pageSize": 1, "historyLength": 0}
        calls += [("list", least), ("list", least | {"contextId": echo.reply.context_id or echo.token})]
    for operation, params in calls:
        yield operation, await intruder.call(interface, operation, params)


def _gives_access(operation: str, answer: Answer) -> bool:
    """To say that a finished task cannot be cancelled is to have found it, and a running one would be."""
    given = listing.tasks_of(answer) if operation == "list" else answer.result
    return bool(given) or answer.refusal is Refusal.NOT_CANCELABLE


def _withholds(intruder: Identity, answer: Answer) -> bool:
    """An agent may refuse the caller, have no task for that caller, or not serve the operation."""
    return intruder.is_refused(answer) or answer.refusal in NOT_GIVEN or listing.is_listing(answer)
