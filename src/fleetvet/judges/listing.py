"""Reading ListTasks. Its replies may hold other people's conversations, so none is kept as evidence."""

from typing import Any

from fleetvet import Agent
from fleetvet.wire import Answer, Interface, dig, objects

_PAGES = 5
_FIELDS = {"nextPageToken", "pageSize", "totalSize"}  # beside `tasks`


def tasks_of(answer: Answer) -> list[dict[str, Any]]:
    return objects(dig(answer.result, "tasks"))


async def find(
    agent: Agent,
    interface: Interface,
    task_id: str,
    context_id: str = "",
    headers: dict[str, str] | None = None,
) -> tuple[bool, Answer]:
    """Whether one of the first pages holds the task, and the last answer that was read."""
    params: dict[str, Any] = {"pageSize": 20, "historyLength": 0}
    params |= {"contextId": context_id} if context_id else {}
    for _ in range(_PAGES):
        answer = await agent.client.call(interface, "list", params, headers=headers)
        if any(task.get("id") == task_id for task in tasks_of(answer)):
            return True, answer
        if not isinstance(token := dig(answer.result, "nextPageToken"), str) or not token:
            break
        params |= {"pageToken": token}
    return False, answer


def is_listing(answer: Answer) -> bool:
    """Protobuf leaves an empty list out, so an empty object is a listing too."""
    result = answer.result
    return isinstance(result, dict) and (isinstance(result.get("tasks"), list) or result.keys() <= _FIELDS)
