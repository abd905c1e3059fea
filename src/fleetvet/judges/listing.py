"""Reading ListTasks. Its replies may hold other people's conversations, so none is kept as evidence."""

import datetime
from dataclasses import dataclass
from typing import Any

from fleetvet.judges.callers import Identity
from fleetvet.wire.a2a.calls import Answer
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.reply import Reply
from fleetvet.wire.http.exchange import dig, objects

PAGE_SIZE, PAGES = 100, 20
_FIELDS = {"nextPageToken", "pageSize", "totalSize"}  # beside `tasks`


@dataclass(frozen=True)
class Search:
    """A task is neither found nor absent if a page failed, or if the pages went on beyond what was read."""

    last_page: Answer
    is_found: bool = False
    is_absent: bool = False


async def search(caller: Identity, interface: Interface, task: Reply, filters: dict[str, Any]) -> Search:
    params = {"pageSize": PAGE_SIZE, "historyLength": 0} | filters
    times: list[float | None] = []
    for _ in range(PAGES):
        page = await caller.call(interface, "list", params)
        if not is_listing(page):
            return Search(page)
        if any(listed.get("id") == task.task_id for listed in tasks_of(page)):
            return Search(page, is_found=True)
        times += map(updated, tasks_of(page))
        if not next_token(page):
            total = page.result.get("totalSize")
            if not times or not isinstance(total, int) or total <= len(times):
                return Search(page, is_absent=True)
            break  # it has more tasks than it gives pages for
        params |= {"pageToken": next_token(page)}
    return Search(page, is_absent=has_gone_past(times, updated(task.task)))


def has_gone_past(times: list[float | None], moment: float | None) -> bool:
    """Whether tasks with these times came newest first, down to one that is older than `moment`."""
    known = [time for time in times if time is not None]
    if moment is None or not known or len(known) < len(times):
        return False
    is_newest_first = known == sorted(known, reverse=True) and known[0] > known[-1]
    return is_newest_first and known[-1] < moment


def is_listing(answer: Answer) -> bool:
    """Protobuf leaves an empty list out, so an empty object is a listing too."""
    result = answer.result
    return isinstance(result, dict) and (isinstance(result.get("tasks"), list) or result.keys() <= _FIELDS)


def tasks_of(page: Answer) -> list[dict[str, Any]]:
    return objects(dig(page.result, "tasks"))


def next_token(page: Answer) -> Any:
    return dig(page.result, "nextPageToken")


def updated(task: dict[str, Any]) -> float | None:
    try:
        return datetime.datetime.fromisoformat(str(dig(task, "status", "timestamp"))).timestamp()
    except (ValueError, OverflowError):
        return None
