"""The MUSTs of A2A 1.0 that can be tried on one interface without a turn. Each gives one verdict."""

import datetime
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from dataclasses import dataclass, replace
from typing import Any

from fleetvet import Agent, Reason, Verdict, holds, quote, violation, wire
from fleetvet.judges import callers, errors, listing
from fleetvet.judges.errors import Error
from fleetvet.judges.interfaces import ANONYMOUS
from fleetvet.judges.readback import DIFFERS
from fleetvet.wire import GRPC, OPERATIONS, Answer, Card, Interface, Refusal, Reply, dig, objects

LISTING_WRONG = violation(
    "listing_wrong", "Implement ListTasks as the section says. A task store of your own is the usual place."
)
CONFIG_WRONG = violation("push_config_wrong", "Look at the agent's store of push notification configs.")
VERSION_IGNORED = violation(
    "version_ignored",
    "Check A2A-Version on every call. The Python SDK does not over gRPC: add an interceptor.",
)
Verdicts = AsyncIterator[Verdict]


def untried(what: str) -> Verdict:
    return holds("untried").leaving_out(what)


@dataclass
class Probe:
    """`task` is the echo's task as it was just read, if it has finished. No other task is ever named."""

    agent: Agent
    card: Card
    interface: Interface
    task: Reply | None

    async def call(self, operation: str, params: dict[str, Any]) -> Answer:
        return await self.agent.client.call(self.interface, operation, params)

    async def refuses(
        self, section: str, operation: str, params: dict[str, Any], what: str, error: Error
    ) -> Verdict:
        named = OPERATIONS[operation]
        call = f"{named.old_method if self.interface.is_v03 else named.method} {what}"
        return errors.judge(self.interface, section, call, await self.call(operation, params), error)

    def broken(self, reason: Reason, section: str, seen: str, *evidence: Any) -> Verdict:
        return errors.broken(reason, self.interface, section, seen, *evidence)

    def failed(self, reason: Reason, section: str, call: str, answer: Answer, fault: str) -> Verdict:
        """For a call that must be served."""
        seen = f"{call} {fault}" if answer.result is not None else f"{call} got {answer}"
        return errors.not_answered(self.interface, call, answer) or self.broken(reason, section, seen)

    @property
    def unused_webhook(self) -> str:
        """No push is due for a finished task. If one is sent all the same, it goes to the agent itself."""
        return f"{self.agent.declared.url.rstrip('/')}/fleetvet-unused-webhook"


def unknown_id() -> dict[str, str]:
    return {"id": str(uuid.uuid4())}


async def task_errors(probe: Probe) -> Verdicts:
    """These few are MUSTs of 0.3 too, in the one section that lists its errors."""
    get, cancel = ("8.2", "8.2") if probe.interface.is_v03 else ("3.1.3", "3.1.5")
    yield await probe.refuses(get, "get", unknown_id(), "for an unknown task", errors.NO_TASK)
    yield await probe.refuses(cancel, "cancel", unknown_id(), "for an unknown task", errors.NO_TASK)
    if probe.task and probe.task.state not in ("canceled", "cancelled"):  # a second cancel may succeed
        own = {"id": probe.task.task_id}
        yield await probe.refuses(cancel, "cancel", own, "for a finished task", errors.NOT_CANCELABLE)


async def validation(probe: Probe) -> Verdicts:
    """A message with no parts is not tried, since some servers would run it."""
    yield await probe.refuses("3.3.2", "send", {}, "with no message", errors.INVALID)
    yield await probe.refuses("3.3.2", "list", {"pageSize": -1}, "with a page size of -1", errors.INVALID)
    params = {"id": probe.task.task_id} if probe.task else unknown_id()
    answer = await probe.agent.client.call(replace(probe.interface, version="99.0"), "get", params)
    call = "GetTask with A2A-Version 99.0"
    if answer.result is not None or answer.refusal is Refusal.TASK_NOT_FOUND:
        seen = f"{call} was handled, and must get {errors.NO_VERSION.on(probe.interface)}"
        yield probe.broken(VERSION_IGNORED, "3.6.2", seen, answer.exchange)
    else:
        yield errors.judge(probe.interface, "3.6.2", call, answer, errors.NO_VERSION)


async def subscriptions(probe: Probe) -> Verdicts:
    if not probe.card.streams:
        what = "with no streaming on the card"
        yield await probe.refuses("3.3.4", "subscribe", unknown_id(), what, errors.UNSUPPORTED)
        return
    yield await probe.refuses("3.1.6", "subscribe", unknown_id(), "for an unknown task", errors.NO_TASK)
    if probe.task:
        own = {"id": probe.task.task_id}
        yield await probe.refuses("3.1.6", "subscribe", own, "for a finished task", errors.UNSUPPORTED)


async def extended_card(probe: Probe) -> Verdicts:
    if not probe.card.has_extended:
        what = "with no extended card on the card"
        yield await probe.refuses("3.3.4", "extended card", {}, what, errors.UNSUPPORTED)
        return
    agent, call = probe.agent, "GetExtendedAgentCard without credentials"
    answer = await agent.client.call(
        probe.interface, "extended card", {}, headers=callers.anonymous(agent), with_certificate=False
    )
    is_shut_out = agent.declared.client_cert and answer.exchange.fault and not answer.exchange.status
    if answer.result is not None:
        yield probe.broken(ANONYMOUS, "13.3", f"{call} was served")
    elif answer.refusal is Refusal.AUTH or is_shut_out:
        yield holds(call)
    elif answer.refusal is Refusal.OTHER and answer.exchange.ok:  # JSON-RPC has no code of its own for it
        yield untried(f"whether the extended card needs credentials, since a call without them got {answer}")
    else:
        yield errors.judge(
            probe.interface, "13.3", f"{call} (HTTP 401, or else)", answer, errors.NOT_CONFIGURED
        )


async def push_configs(probe: Probe) -> Verdicts:
    calls = {
        "create config": ("3.1.7", {"url": probe.unused_webhook}),
        "get config": ("3.1.8", {"config": "none"}),
        "push configs": ("3.1.9", {}),
        "delete config": ("3.1.10", {"config": "none"}),
    }
    for operation, (section, params) in calls.items():
        if not probe.card.pushes:
            params |= {"id": probe.task.task_id} if probe.task else unknown_id()
            what = "with no push notifications on the card"
            yield await probe.refuses("3.3.4", operation, params, what, errors.NO_PUSH)
        elif operation != "create config":  # which may be refused for its URL first
            yield await probe.refuses(
                section, operation, params | unknown_id(), "for an unknown task", errors.NO_TASK
            )
    if probe.card.pushes and probe.task:
        yield await _life_of_a_config(probe, {"id": probe.task.task_id})


async def _life_of_a_config(probe: Probe, task: dict[str, str]) -> Verdict:
    """A server need not keep a config of a finished task, or take its URL. One that it does keep is followed."""
    created = await probe.call("create config", task | {"url": probe.unused_webhook})
    if created.result is None:
        return untried(
            f"keeping a push config, since creating one got {created.exchange.outcome} with no result"
        )
    if not isinstance(name := dig(created.result, "id"), str) or not name:
        return probe.broken(CONFIG_WRONG, "3.1.7", "a created push config has no `id`", created.exchange)
    own = task | {"config": name}
    try:
        read, listed = await probe.call("get config", own), await probe.call("push configs", task)
    finally:
        deleted = await probe.call("delete config", own)
    is_read = dig(read.result, "url") == probe.unused_webhook
    is_listed = any(each.get("id") == name for each in objects(dig(listed.result, "configs")))
    if read.refusal is Refusal.TASK_NOT_FOUND and not is_listed:
        return untried("keeping a push config, since it keeps none for a finished task")
    if not is_read:
        return probe.failed(CONFIG_WRONG, "3.1.8", "reading a new push config", read, "did not give its URL")
    if not is_listed:
        return probe.failed(
            CONFIG_WRONG, "3.1.9", "listing the push configs", listed, "did not give the new one"
        )
    if deleted.refusal or not deleted.exchange.ok:
        return probe.failed(CONFIG_WRONG, "3.1.10", "deleting a push config", deleted, "")
    again = await probe.call("delete config", own)
    if again.refusal is not Refusal.TASK_NOT_FOUND and (again.refusal or not again.exchange.ok):
        return probe.failed(CONFIG_WRONG, "3.1.10", "deleting a push config again", again, "")
    return await probe.refuses("3.1.10", "get config", own, "for a deleted config", errors.NO_TASK)


async def reading(probe: Probe) -> Verdicts:
    if not (task := probe.task):
        return
    for length in (0, 1):
        answer = await probe.call("get", {"id": task.task_id, "historyLength": length})
        read = wire.of_task(answer.result if isinstance(answer.result, dict) else {})
        if (read.task_id, read.context_id, read.state) != (task.task_id, task.context_id, task.state):
            yield probe.failed(
                DIFFERS, "5.1", "GetTask for the echo's task", answer, "gave another task or state"
            )
            return
        if (given := len(objects(answer.result.get("history")))) > length:
            seen = f"GetTask with a historyLength of {length} gave a history of {given}"
            yield probe.broken(DIFFERS, "3.2.4", seen, answer.exchange)
            return
    written = dig(answer.result, "status", "timestamp")
    if written is not None and not str(written).endswith("Z"):
        yield probe.broken(
            DIFFERS, "5.6.1", f"the timestamp {quote(written)} does not end in Z", answer.exchange
        )
    else:
        yield holds("GetTask")


async def task_list(probe: Probe) -> Verdicts:
    """The order is judged within one page, so that other callers' tasks may come and go meanwhile."""
    params = {"pageSize": 10, "historyLength": 0}
    page = await probe.call("list", params)
    if fault := next(_faults_of_a_page(probe.interface, page, 10), None):
        yield probe.failed(LISTING_WRONG, "3.1.4", "ListTasks", page, fault)
        return
    if task := probe.task:
        is_found, answer = await listing.find(probe.agent, probe.interface, task.task_id, task.context_id)
        call = "ListTasks for the echo's context"
        if task.context_id and any(
            each.get("contextId") != task.context_id for each in listing.tasks_of(answer)
        ):
            yield probe.failed(LISTING_WRONG, "3.1.4", call, answer, "gave tasks of other contexts")
        elif fault := next(
            _faults_of_a_page(probe.interface, answer, 20), "" if is_found else "lacks its task"
        ):
            yield probe.failed(LISTING_WRONG, "3.1.4", call, answer, fault)
        else:
            yield holds(call)
    if len(listing.tasks_of(page)) < 2:
        yield untried("the paging and order of ListTasks, since it has fewer than two tasks")
    else:
        yield await _paging(probe, params | {"pageSize": 1})


async def _paging(probe: Probe, params: dict[str, Any]) -> Verdict:
    call, page = "ListTasks in pages of one", await probe.call("list", params)
    first, token = [each.get("id") for each in listing.tasks_of(page)], dig(page.result, "nextPageToken")
    fault = next(_faults_of_a_page(probe.interface, page, 1), "" if token else "ends after the first")
    if not fault:
        page = await probe.call("list", params | {"pageToken": token})
        second = [each.get("id") for each in listing.tasks_of(page)]
        fault = "" if second and second != first else "gives no further task on the second"
        fault = next(_faults_of_a_page(probe.interface, page, 1), fault)
    return probe.failed(LISTING_WRONG, "3.1.4", call, page, fault) if fault else holds(call)


def _faults_of_a_page(interface: Interface, page: Answer, size: int) -> Iterator[str]:
    tasks = listing.tasks_of(page)
    if not listing.is_listing(page):
        yield "gives no list of tasks"
    # On gRPC's wire, an empty text and a missing one are the same.
    if not isinstance(dig(page.result, "nextPageToken"), str) and interface.binding != GRPC:
        yield 'has no `nextPageToken`, which must be "" on the last page'
    if len(tasks) > size:
        yield f"gives {len(tasks)} tasks for a page size of {size}"
    if any("artifacts" in task for task in tasks):
        yield "gives `artifacts`, which were not asked for"
    times = list(filter(None, map(_updated, tasks)))
    if times != sorted(times, reverse=True):
        yield "does not put the most recently updated task first"


def _updated(task: dict[str, Any]) -> float | None:
    try:
        return datetime.datetime.fromisoformat(str(dig(task, "status", "timestamp"))).timestamp()
    except (ValueError, OverflowError):
        return None


async def messages(probe: Probe) -> AsyncGenerator[tuple[Verdict, bool], None]:
    """Messages that must be refused before any model runs. With each verdict comes whether one may have."""
    agent, interface, unknown = probe.agent, probe.interface, unknown_id()["id"]
    for operation, finished in (("send", "3.1.1"), ("stream", "3.1.2")):
        rows = [("3.4.2", unknown, "to an unknown task", errors.NO_TASK)]
        if probe.task:
            rows.append((finished, probe.task.task_id, "to a finished task", errors.UNSUPPORTED))
        if operation == "stream" and not probe.card.streams:
            rows = [("3.3.4", unknown, "with no streaming on the card", errors.UNSUPPORTED)]
        for section, task_id, what, error in rows:
            answer = (
                await agent.client.send_and_cancel(interface, operation, usual=interface, task_id=task_id)
            ).last
            call = f"{OPERATIONS[operation].method} {what}"
            yield (
                errors.judge(interface, section, call, answer, error),
                answer.refusal in (None, Refusal.OTHER),
            )
    if interface.extensions:  # to an unknown task, so that it starts nothing on a server that does not look
        headers = {
            k: v for k, v in (await callers.own(agent)).items() if not k.lower().endswith("a2a-extensions")
        }
        answer = (
            await agent.client.send_and_cancel(
                replace(interface, extensions=()), usual=interface, task_id=unknown, headers=headers
            )
        ).last
        call = "SendMessage without the extensions that the card requires"
        verdict = errors.judge(interface, "3.3.4", call, answer, errors.NO_EXTENSION)
        yield verdict, answer.refusal in (None, Refusal.OTHER)
