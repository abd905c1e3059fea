"""Calls that must be refused, each with an error of its own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from fleetvet import Verdict, holds, violation
from fleetvet.judges import callers, errors
from fleetvet.judges.interfaces import ANONYMOUS
from fleetvet.judges.musts.probe import Findings, Probe, unknown_task, untried
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.card import Interface

VERSION_IGNORED = violation(
    "version_ignored",
    "Check A2A-Version on every call. The Python SDK does not over gRPC: add an interceptor.",
)
_UNSERVED_VERSION = "99.0"


async def task_errors(probe: Probe) -> Findings:
    """These few are MUSTs of 0.3 too, in the one section that lists its errors."""
    get, cancel = ("8.2", "8.2") if probe.interface.is_v03 else ("3.1.3", "3.1.5")
    yield await probe.refuses(get, "get", unknown_task(), "for an unknown task", errors.NO_TASK)
    yield await probe.refuses(cancel, "cancel", unknown_task(), "for an unknown task", errors.NO_TASK)
    if probe.task and probe.task.state not in ("canceled", "cancelled"):  # a second cancel may succeed
        own = {"id": probe.task.task_id}
        yield await probe.refuses(cancel, "cancel", own, "for a finished task", errors.NOT_CANCELABLE)


async def subscriptions(probe: Probe) -> Findings:
    if not probe.card.streams:
        what = "with no streaming on the card"
        yield await probe.refuses("3.3.4", "subscribe", unknown_task(), what, errors.UNSUPPORTED)
        return
    yield await probe.refuses("3.1.6", "subscribe", unknown_task(), "for an unknown task", errors.NO_TASK)
    if probe.task:
        own = {"id": probe.task.task_id}
        yield await probe.refuses("3.1.6", "subscribe", own, "for a finished task", errors.UNSUPPORTED)


async def page_size(probe: Probe) -> Findings:
    yield await probe.refuses("3.3.2", "list", {"pageSize": -1}, "with a page size of -1", errors.INVALID)


async def extended_card(probe: Probe) -> Findings:
    if not probe.card.has_extended:
        what = "with no extended card on the card"
        yield await probe.refuses("3.3.4", "extended card", {}, what, errors.UNSUPPORTED)
        return
    intruders = await callers.intruders(probe.agent)
    for caller in intruders or [callers.anonymous(probe.agent)]:
        yield await _withholds_extended_card(probe, caller)
    if intruders:
        answer = await probe.call("extended card", {})
        if answer.refusal is Refusal.AUTH:
            yield untried(
                "whether the extended card is configured, since the registry's caller may not have it"
            )
        elif answer.result is None:
            call = "GetExtendedAgentCard with credentials (the card, or else)"
            yield errors.judge(probe.interface, "3.3.4", call, answer, errors.NOT_CONFIGURED)


async def _withholds_extended_card(probe: Probe, caller: callers.Identity) -> Verdict:
    call, answer = (
        f"GetExtendedAgentCard {caller.how}",
        await caller.call(probe.interface, "extended card", {}),
    )
    if answer.result is not None:
        return probe.broken(ANONYMOUS, "13.3", f"{call} was served")
    if caller.is_refused(answer):
        return holds("")
    if answer.refusal is Refusal.OTHER and answer.exchange.ok:  # JSON-RPC has no code of its own for it
        return untried(f"whether the extended card needs credentials, since a call {caller.how} got {answer}")
    return errors.judge(probe.interface, "13.3", f"{call} (HTTP 401, or else)", answer, errors.NOT_CONFIGURED)


async def versions(probe: Probe) -> Findings:
    """Each operation that the card offers, but for the two that carry a message. None of these changes anything."""
    calls: dict[str, dict[str, Any]] = {
        "get": probe.any_task,
        "cancel": unknown_task(),
        "list": {"pageSize": 1, "historyLength": 0},
    }
    if probe.card.streams:
        calls["subscribe"] = unknown_task()
    if probe.card.has_extended:
        calls["extended card"] = {}
    if probe.card.pushes:
        calls["push configs"] = unknown_task()
        calls["get config"] = calls["delete config"] = unknown_task() | {"config": "none"}
    unserved = replace(probe.interface, version=_UNSERVED_VERSION)
    for operation, params in calls.items():
        answer = await probe.agent.client.call(unserved, operation, params)
        if operation == "extended card" and answer.result is None and answer.refusal is not Refusal.VERSION:
            yield untried(f"the version of a call for the extended card, since it got {answer} first")
            continue
        finding = _judge_version(probe, operation, answer)
        yield finding
        if not finding.holds:  # one check of the version usually serves all operations
            return


def _judge_version(probe: Probe, operation: str, answer: Answer) -> Verdict:
    call = f"{probe.interface.method(operation)} with A2A-Version {_UNSERVED_VERSION}"
    if answer.result is not None or answer.refusal is Refusal.TASK_NOT_FOUND:
        seen = f"{call} was handled, and must get {errors.NO_VERSION.on(probe.interface)}"
        return probe.broken(VERSION_IGNORED, "3.6.2", seen)
    return errors.judge(probe.interface, "3.6.2", call, answer, errors.NO_VERSION)


class _Message(NamedTuple):
    """A message that must be refused. It names a task, so that it starts none on a server that overlooks its fault."""

    section: str
    what: str
    error: errors.Error
    task_id: str
    interface: Interface
    headers: dict[str, str] | None = None


async def messages(probes: list[Probe]) -> Findings:
    """Sends that must be refused before any model runs."""
    async for finding in _send_all(probes, _faulty_messages):
        yield finding
    # A message with no parts is not tried, since some servers would run it.
    for probe in probes:
        for operation in ("send", "stream") if probe.card.streams else ("send",):
            if any(other.may_have_run_message for other in probes):
                return
            answer = await probe.agent.client.send_empty(probe.interface, operation)
            call = f"{probe.interface.method(operation)} with no message"
            yield errors.judge(probe.interface, "3.3.2", call, answer, errors.INVALID)
            probe.may_have_run_message = _may_have_run(answer)


def versions_of_messages(probes: list[Probe]) -> Findings:
    def in_unserved_version(probe: Probe, operation: str, _: dict[str, str]) -> Iterator[_Message]:
        if operation == "send" or probe.card.streams:
            unserved = replace(probe.interface, version=_UNSERVED_VERSION)
            yield _Message("3.6.2", "", errors.NO_VERSION, unknown_task()["id"], unserved)

    return _send_all(probes, in_unserved_version)


async def _send_all(
    probes: list[Probe], messages_for: Callable[[Probe, str, dict[str, str]], Iterator[_Message]]
) -> Findings:
    """A server that may have run one is sent no other."""
    for probe in probes:
        if (await probe.agent.client.get_unknown_task(probe.interface)).refusal is not Refusal.TASK_NOT_FOUND:
            yield untried(f"messages to {probe.interface}, which may not look at their task")
            continue
        headers = await callers.own_headers(probe.agent)
        for operation in ("send", "stream"):
            for message in messages_for(probe, operation, headers):
                if any(other.may_have_run_message for other in probes):
                    yield untried("further messages that must be refused, since one may have run")
                    return
                answer = await _send(probe, operation, message)
                yield _judge_message(probe, operation, message, answer)
                probe.may_have_run_message = _may_have_run(answer)


def _faulty_messages(probe: Probe, operation: str, headers: dict[str, str]) -> Iterator[_Message]:
    interface, unknown = probe.interface, unknown_task()["id"]
    if operation == "stream" and not probe.card.streams:
        yield _Message("3.3.4", "with no streaming on the card", errors.UNSUPPORTED, unknown, interface)
        return
    yield _Message("3.4.2", "to an unknown task", errors.NO_TASK, unknown, interface)
    if probe.task:
        section = "3.1.1" if operation == "send" else "3.1.2"
        yield _Message(section, "to a finished task", errors.UNSUPPORTED, probe.task.task_id, interface)
    if interface.extensions:
        what, bare = "without the extensions that the card requires", replace(interface, extensions=())
        kept = {name: value for name, value in headers.items() if not name.lower().endswith("a2a-extensions")}
        yield _Message("3.3.4", what, errors.NO_EXTENSION, unknown, bare, kept)


async def _send(probe: Probe, operation: str, message: _Message) -> Answer:
    client = probe.agent.client
    turn = await client.send_and_cancel(
        message.interface, operation, usual=probe.interface, task_id=message.task_id, headers=message.headers
    )
    if _may_have_run(turn.last) and not (turn.reply and turn.reply.is_open):
        # The named task may be running now, though the answer was an error or showed the task as it had been.
        await client.cancel_task(probe.interface, message.task_id)
    return turn.last


def _judge_message(probe: Probe, operation: str, message: _Message, answer: Answer) -> Verdict:
    if message.error is errors.NO_VERSION:
        return _judge_version(probe, operation, answer)
    call = f"{probe.interface.method(operation)} {message.what}"
    return errors.judge(probe.interface, message.section, call, answer, message.error)


def _may_have_run(answer: Answer) -> bool:
    return answer.refusal in (None, Refusal.OTHER)
