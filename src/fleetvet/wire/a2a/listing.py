"""An agent's most recent tasks, and which of them are new. No clock is compared with the agent's."""

import datetime
import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.wire.a2a.calls import OWN_MESSAGE, Refusal
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.reply import RUNNING, Reply, of_task
from fleetvet.wire.http.exchange import Fault, dig, objects

_PAGE_SIZE, _PAGES = 20, 50
_HISTORY = 1000  # a server keeps the last messages, and the caller's is the first


class NoListing(NotObserved):
    """The agent offers no list, as opposed to one that was lost this time."""


@dataclass(frozen=True)
class Listed:
    reply: Reply
    version: tuple[str, str]  # its id, and its status as JSON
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

    tasks: tuple[Listed, ...] = ()
    is_whole: bool = False

    @functools.cached_property
    def is_newest_first(self) -> bool:
        times = [task.at for task in self.tasks if task.at]
        return len(times) == len(self.tasks) and len(set(times)) > 1 and times == sorted(times, reverse=True)

    def reaches_back_to(self, earlier: "Listing") -> bool:
        """Whether it has every task that is newer than that listing."""
        if self.is_whole or not self.is_newest_first:
            return self.is_whole
        last = self.tasks[-1]
        return earlier.ends_before(last) or last.version in {task.version for task in earlier.tasks}

    def since(self, earlier: "Listing") -> list[Listed]:
        """The tasks that were started or taken up again. One that was running then is older work."""
        known = {task.version for task in earlier.tasks}
        running = {task.reply.task_id for task in earlier.tasks if task.reply.state in RUNNING}
        return [
            task
            for task in self.tasks
            if task.version not in known
            and task.reply.task_id not in running
            and not earlier.ends_before(task)
        ]

    def ends_before(self, task: Listed) -> bool:
        """Whether the task is older than all of these, and so would have come on a later page."""
        oldest = self.tasks[-1].at if not self.is_whole and self.is_newest_first else None
        return bool(oldest and task.at and task.at < oldest)


async def read_tasks(
    client: AgentClient, interface: Interface, is_enough: Callable[[Listing], bool]
) -> Listing:
    """Reads pages until it has enough, or all. Raises NotObserved if it gets no list."""
    if interface.is_v03:  # which has no list, but a server may speak 1.0 under such a card
        interface = replace(interface, version="1.0")
    params: dict[str, Any] = {"pageSize": _PAGE_SIZE, "historyLength": _HISTORY, "includeArtifacts": True}
    listing = Listing()
    for _ in range(_PAGES):
        answer = await client.call(interface, "list", params)
        if answer.exchange.fault is Fault.TOO_LARGE and params["pageSize"] > 1:
            params["pageSize"] = 1
            continue
        if not _is_page(answer.result):
            has_crashed = answer.exchange.status >= 500 or (
                answer.exchange.ok and answer.refusal is Refusal.OTHER
            )
            is_lost = answer.exchange.fault or has_crashed or listing.tasks
            raise (NotObserved if is_lost else NoListing)(f"ListTasks gave no list: {answer}")
        params["pageToken"] = str(answer.result.get("nextPageToken") or "")
        page = map(_listed, objects(answer.result.get("tasks")))
        listing = Listing((*listing.tasks, *page), is_whole=not params["pageToken"])
        if listing.is_whole or is_enough(listing):
            break
    return listing


def _is_page(result: Any) -> bool:
    """Protobuf's JSON may leave out what is empty, and Go writes it as null."""
    if not isinstance(result, dict):
        return False
    if isinstance(result.get("tasks"), list):
        return True
    has_no_more = result.keys() <= {"tasks", "nextPageToken", "pageSize", "totalSize"}
    return has_no_more and result.get("tasks") is None and not result.get("totalSize")


def _listed(task: dict[str, Any]) -> Listed:
    try:
        at = datetime.datetime.fromisoformat(dig(task, "status", "timestamp")).astimezone(datetime.UTC)
    except (TypeError, ValueError, OverflowError):
        at = None
    reply, status = of_task(task), json.dumps(task.get("status"), sort_keys=True)
    ids = tuple(str(message.get("messageId")) for message in objects(task.get("history")))
    return Listed(reply, (reply.task_id, status), at, ids, json.dumps(task))
