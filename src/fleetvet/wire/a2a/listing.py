"""An agent's most recent tasks, and which of them are new. No clock is compared with the agent's."""

import datetime
import itertools
import json
from dataclasses import dataclass
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.wire.a2a.calls import OWN_MESSAGE
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.reply import RUNNING, Reply, of_task
from fleetvet.wire.http.exchange import Fault, dig, objects

_PAGE_SIZE, _PAGES = 10, 10


class NoListing(NotObserved):
    """The agent offers no list that could be used, as opposed to one that was lost this time."""


@dataclass(frozen=True)
class Listed:
    reply: Reply
    status: str  # as JSON, with its time
    at: datetime.datetime | None
    message_ids: tuple[str, ...]
    text: str  # the whole task, as JSON

    @property
    def is_own(self) -> bool:
        """Whether fleetvet wrote its first message, in this run or another."""
        return bool(self.message_ids) and self.message_ids[0].startswith(OWN_MESSAGE)


@dataclass(frozen=True)
class Listing:
    """Its tasks are other people's conversations, so it keeps no exchange that could be shown as evidence."""

    tasks: tuple[Listed, ...]
    is_whole: bool

    @property
    def is_newest_first(self) -> bool:
        times = [task.at for task in self.tasks if task.at]
        return len(times) == len(self.tasks) > 1 and times == sorted(times, reverse=True)

    def since(self, earlier: "Listing") -> list[Listed]:
        """The tasks that were started or taken up again. One that was running then is older work."""
        known = {task.reply.task_id: task for task in earlier.tasks}

        def has_changed(task: Listed) -> bool:
            return task.reply.task_id not in known or known[task.reply.task_id].status != task.status

        # Past the first unchanged task come those that were too old for the earlier listing.
        changed = (filter if earlier.is_whole else itertools.takewhile)(has_changed, self.tasks)
        running = {id for id, task in known.items() if task.reply.state in RUNNING}
        return [task for task in changed if task.reply.task_id not in running]


async def recent_tasks(client: AgentClient, interface: Interface, earlier: Listing | None = None) -> Listing:
    """One page, or as many as reach back to an `earlier` listing. Raises NotObserved if there is no such list."""
    if interface.is_v03:
        raise NoListing("it speaks A2A 0.3, which lists no tasks")
    known = {(task.reply.task_id, task.status) for task in earlier.tasks} if earlier else set()
    params: dict[str, Any] = {"pageSize": _PAGE_SIZE, "historyLength": 100, "includeArtifacts": True}
    tasks: list[Listed] = []
    for _ in range(_PAGES):
        answer = await client.call(interface, "list", params)
        if answer.exchange.fault is Fault.TOO_LARGE and params["pageSize"] > 1:
            params["pageSize"] = 1
            continue
        if not _is_page(answer.result):
            is_lost = answer.exchange.fault or answer.exchange.status in (502, 503, 504)
            raise (NotObserved if is_lost or earlier else NoListing)(f"ListTasks gave no list: {answer}")
        tasks += map(_listed, objects(answer.result.get("tasks")))
        params["pageToken"] = str(answer.result.get("nextPageToken") or "")
        listing = Listing(tuple(tasks), is_whole=not params["pageToken"])
        reaches_back = not earlier or any((task.reply.task_id, task.status) in known for task in tasks)
        if listing.is_whole or (listing.is_newest_first and reaches_back):
            return listing
    raise NoListing(f"its {len(tasks)} first tasks do not reach back to the turn's start, newest first")


def _is_page(result: Any) -> bool:
    """Protobuf's JSON may leave out what is empty, and so everything."""
    if not isinstance(result, dict):
        return False
    is_empty = result.keys() <= {"nextPageToken", "pageSize", "totalSize"} and not result.get("totalSize")
    return is_empty or isinstance(result.get("tasks"), list)


def _listed(task: dict[str, Any]) -> Listed:
    try:
        at = datetime.datetime.fromisoformat(dig(task, "status", "timestamp")).astimezone(datetime.UTC)
    except (TypeError, ValueError, OverflowError):
        at = None
    ids = tuple(str(message.get("messageId")) for message in objects(task.get("history")))
    return Listed(of_task(task), json.dumps(task.get("status"), sort_keys=True), at, ids, json.dumps(task))
