"""What a send, GetTask and ListTasks must say of the echo's task."""

from collections.abc import Iterator
from typing import Any

from fleetvet import Verdict, holds, quote, violation
from fleetvet.judges import errors, listing, readback
from fleetvet.judges.callers import Identity
from fleetvet.judges.musts.probe import Findings, Probe, untried
from fleetvet.judges.readback import DIFFERS
from fleetvet.wire.a2a import shapes
from fleetvet.wire.a2a.calls import Answer
from fleetvet.wire.a2a.card import GRPC, Interface
from fleetvet.wire.a2a.reply import RUNNING, Reply, of_task, unwrap
from fleetvet.wire.http.exchange import dig, objects

DID_NOT_WAIT = violation(
    "did_not_wait",
    "Answer a send only once its task has stopped running, unless it says `returnImmediately`.",
)
LISTING_WRONG = violation(
    "listing_wrong", "Implement ListTasks as the section says. A task store of your own is the usual place."
)


def reply_to_send(interface: Interface, send: Answer, stored: Reply | None) -> Iterator[Verdict]:
    """`send` is what the echo's blocking send got, and `stored` is its task as GetTask gives it."""
    kind, content = unwrap(send.result, tagged=False)
    if kind == "task" and (state := of_task(content).state) in RUNNING:
        seen = f"a blocking send returned a task that was still {state}"
        yield errors.broken(DID_NOT_WAIT, interface, "3.2.2", seen, send.exchange)
    if stored and content.get("contextId", "") != stored.context_id:
        seen = f"the reply to a send lacks the `contextId` of its task, {quote(stored.context_id)}"
        yield errors.broken(DIFFERS, interface, "3.4.1", seen, send.exchange)
    if fault := _time_fault(content):
        yield errors.broken(DIFFERS, interface, "5.6.1", f"the reply to a send {fault}", send.exchange)


async def get_task(probe: Probe) -> Findings:
    if not (task := probe.task):
        return
    for length in (0, 1):
        answer = await probe.call("get", {"id": task.task_id, "historyLength": length})
        read = answer.result if isinstance(answer.result, dict) else {}
        if not readback.is_same(of_task(read), task):
            fault = "gave another task, state or answer"
            yield probe.failed(DIFFERS, "5.1", "GetTask for the echo's task", answer, fault)
            return
        for section, fault in _faults_of_own_task(answer, read, length):
            yield probe.broken(DIFFERS, section, f"GetTask {fault}", answer.exchange)
            return
    yield holds("")


async def list_tasks(probe: Probe) -> Findings:
    """The order is judged within one page, so that other callers' tasks may come and go meanwhile."""
    page, finding = await _read_page(probe, "ListTasks", {"pageSize": 10, "historyLength": 0})
    yield finding
    if not finding.holds:
        return
    if probe.task:
        yield await _by_context(probe, probe.task)
        if _passes_over(page, probe.task):
            fault = "lacks the echo's task, though its first page has older tasks or is the only one"
            yield probe.failed(LISTING_WRONG, "3.1.4", "ListTasks", page, fault)
    if len(listing.tasks_of(page)) < 2:
        yield untried("the paging and order of ListTasks, since it has fewer than two tasks")
    else:
        yield await _paging(probe)


def _passes_over(first_page: Answer, task: Reply) -> bool:
    tasks = listing.tasks_of(first_page)
    if any(listed.get("id") == task.task_id for listed in tasks):
        return False
    times = [listing.updated(listed) for listed in tasks]
    return not listing.next_token(first_page) or listing.has_gone_past(times, listing.updated(task.task))


async def _by_context(probe: Probe, task: Reply) -> Verdict:
    call, params = "ListTasks for the echo's context", {"pageSize": listing.PAGE_SIZE, "historyLength": 1}
    filters = params | {"contextId": task.context_id} if task.context_id else params
    search = await listing.search(Identity(probe.agent), probe.interface, task, filters)
    page = search.last_page
    if task.context_id and any(
        listed.get("contextId") != task.context_id for listed in listing.tasks_of(page)
    ):
        return probe.failed(LISTING_WRONG, "3.1.4", call, page, "gave tasks of other contexts")
    finding = _judge_page(probe, call, page, params)
    if finding.holds and not search.is_found:
        return probe.failed(LISTING_WRONG, "3.1.4", call, page, "lacks its task")
    return finding


async def _paging(probe: Probe) -> Verdict:
    call, params = "ListTasks in pages of one", {"pageSize": 1, "historyLength": 0}
    first, finding = await _read_page(probe, call, params)
    if not finding.holds:
        return finding
    if not listing.next_token(first):
        return probe.failed(LISTING_WRONG, "3.1.4", call, first, "ends after the first")
    second, finding = await _read_page(probe, call, params | {"pageToken": listing.next_token(first)})
    first_ids, second_ids = ([task.get("id") for task in listing.tasks_of(page)] for page in (first, second))
    if finding.holds and second_ids in ([], first_ids):
        return probe.failed(LISTING_WRONG, "3.1.4", call, second, "gives no further task on the second")
    return finding


async def _read_page(probe: Probe, call: str, params: dict[str, Any]) -> tuple[Answer, Verdict]:
    page = await probe.call("list", params)
    return page, _judge_page(probe, call, page, params)


def _judge_page(probe: Probe, call: str, page: Answer, params: dict[str, Any]) -> Verdict:
    for section, fault in _faults_of_page(probe, page, params["pageSize"], params["historyLength"]):
        return probe.failed(LISTING_WRONG, section, call, page, fault)
    return holds("")


def _faults_of_page(probe: Probe, page: Answer, size: int, history_length: int) -> Iterator[tuple[str, str]]:
    """Each with its section. Nothing is quoted of a task but the echo's."""
    tasks = listing.tasks_of(page)
    if not listing.is_listing(page):
        yield "3.1.4", "gives no list of tasks"
    # On gRPC's wire, an empty text and a missing one are the same.
    if not isinstance(listing.next_token(page), str) and probe.interface.binding != GRPC:
        yield "3.1.4", 'has no `nextPageToken`, which must be "" on the last page'
    if len(tasks) > size:
        yield "3.1.4", f"gives {len(tasks)} tasks for a page size of {size}"
    if any("artifacts" in task for task in tasks):
        yield "3.1.4", "gives `artifacts`, which were not asked for"
    times = [time for time in map(listing.updated, tasks) if time is not None]
    if times != sorted(times, reverse=True):
        yield "3.1.4", "does not put the most recently updated task first"
    for task in tasks:
        if probe.task and task.get("id") == probe.task.task_id:
            yield from _faults_of_own_task(page, task, history_length)
        elif fault := history_fault(task, history_length):
            yield "3.2.4", fault


def _faults_of_own_task(
    answer: Answer, task: dict[str, Any], history_length: int
) -> Iterator[tuple[str, str]]:
    if fault := history_fault(task, history_length):
        yield "3.2.4", fault
    if fault := _time_fault(task):
        yield "5.6.1", fault
    if flaw := shapes.flaw("task", task, is_old=False):
        yield "5.7", f"gives a malformed task: {flaw}"
    if answer.flaw:
        yield "9.3", f"gives a malformed reply: {answer.flaw}"


def history_fault(task: dict[str, Any], length: int) -> str:
    given = len(objects(task.get("history")))
    return f"with a historyLength of {length} gave a history of {given}" if given > length else ""


def _time_fault(task: dict[str, Any]) -> str:
    written = dig(task, "status", "timestamp")
    if written is None or str(written).endswith("Z"):
        return ""
    return f"has the timestamp {quote(written)}, which does not end in Z"
