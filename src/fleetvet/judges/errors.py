"""A2A's errors as each binding must give them, and the verdict on a call that must get one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fleetvet import Reason, Verdict, holds, quote, violation
from fleetvet.engine.verdict import NOT_OBSERVED
from fleetvet.judges.interfaces import UNAUTHORIZED
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.card import GRPC, JSONRPC, Interface
from fleetvet.wire.http.exchange import Fault, dig, objects

NOT_REFUSED = violation("not_refused", "Refuse this call with the error that the section names.")
WRONG_ERROR = violation(
    "wrong_error",
    "Clients act on the kind of error. Upgrade the SDK, and look for a handler or a gateway that rewrites errors.",
)
_ERROR_INFO, _DOMAIN = "type.googleapis.com/google.rpc.ErrorInfo", "a2a-protocol.org"


class Error(NamedTuple):
    """Where there are two statuses, the second is that of specification 1.0.0, which is version 1.0 too."""

    code: int  # JSON-RPC's
    reason: str  # of the ErrorInfo that the other bindings add. Only A2A's own errors have one
    http: tuple[int, ...] = (400,)
    grpc: tuple[str, ...] = ("FAILED_PRECONDITION",)
    old: Refusal | None = None  # what it is in 0.3, where only its kind is judged

    def on(self, interface: Interface) -> str:
        name = self.reason or "invalid parameters"
        code = {JSONRPC: str(self.code), GRPC: self.grpc[0]}.get(interface.binding, f"HTTP {self.http[0]}")
        return name if interface.is_v03 else f"{name} ({code})"


_EITHER = ("FAILED_PRECONDITION", "UNIMPLEMENTED")
NO_TASK = Error(-32001, "TASK_NOT_FOUND", (404,), ("NOT_FOUND",), Refusal.TASK_NOT_FOUND)
NOT_CANCELABLE = Error(-32002, "TASK_NOT_CANCELABLE", (400, 409), old=Refusal.NOT_CANCELABLE)
NO_PUSH = Error(-32003, "PUSH_NOTIFICATION_NOT_SUPPORTED", grpc=_EITHER)
UNSUPPORTED = Error(-32004, "UNSUPPORTED_OPERATION", grpc=_EITHER)
NOT_CONFIGURED = Error(-32007, "EXTENDED_AGENT_CARD_NOT_CONFIGURED")
NO_EXTENSION = Error(-32008, "EXTENSION_SUPPORT_REQUIRED")
NO_VERSION = Error(-32009, "VERSION_NOT_SUPPORTED", grpc=_EITHER)
INVALID = Error(-32602, "", grpc=("INVALID_ARGUMENT",))


def broken(reason: Reason, interface: Interface, section: str, seen: str, *evidence: Any) -> Verdict:
    cited = f"A2A 0.3 section {section}" if interface.is_v03 else f"section {section}"
    return reason(f"{cited}, on {interface.binding}: {seen}", *evidence)


def not_answered(interface: Interface, call: str, answer: Answer) -> Verdict | None:
    """A call that was kept from the agent's handler shows nothing of it."""
    seen = f"on {interface.binding}, {call} got {answer}"
    if answer.refusal is Refusal.AUTH:
        return UNAUTHORIZED(seen)
    is_lost = answer.exchange.fault not in (None, Fault.TIMEOUT) or answer.exchange.status in (429, 503)
    return NOT_OBSERVED(seen) if is_lost else None


def judge(interface: Interface, section: str, call: str, answer: Answer, error: Error) -> Verdict:
    """`call` says in words what was sent. A result is not kept as evidence, since it may list others' tasks."""
    if lost := not_answered(interface, call, answer):
        return lost
    wanted, exchange = error.on(interface), answer.exchange
    if answer.result is not None:
        return broken(NOT_REFUSED, interface, section, f"{call} was served, and must get {wanted}")
    given = dig(exchange.first_json, "error")
    reasons = [detail["reason"] for detail in objects(dig(given, "details")) if detail.get("reason")]
    if interface.is_v03:
        is_right = answer.refusal is error.old
    elif interface.binding == JSONRPC:
        is_right = dig(given, "code") == error.code
    else:
        is_right = _has_status(interface, answer, given, error) and error.reason in ("", *reasons)
    if not is_right:
        got = (
            f"{answer} with no error" if answer.is_served else ", ".join([str(answer), *map(quote, reasons)])
        )
        return broken(WRONG_ERROR, interface, section, f"{call} must get {wanted}, but got {got}", exchange)
    if not interface.is_v03 and interface.binding != GRPC:
        for shape_section, fault in _faults_of_shape(interface, answer, given, error):
            return broken(WRONG_ERROR, interface, shape_section, f"the error for {call} {fault}", exchange)
    return holds("")


def _has_status(interface: Interface, answer: Answer, given: Any, error: Error) -> bool:
    # A stream that has begun can only tell its status in the event.
    http = dig(given, "code") if answer.exchange.events else answer.exchange.status
    return dig(given, "status") in error.grpc if interface.binding == GRPC else http in error.http


def _faults_of_shape(
    interface: Interface, answer: Answer, given: Any, error: Error
) -> Iterator[tuple[str, str]]:
    """Each with the section that it breaks."""
    details = objects(dig(given, "data" if interface.binding == JSONRPC else "details"))
    if answer.flaw:
        yield "9.3", f"is not in JSON-RPC's envelope: {answer.flaw.what}"
    if not isinstance(dig(given, "message"), str):
        yield "3.3.2", "has no `message`"
    if not all("@type" in detail for detail in details):
        yield "3.3.2", "has a detail with no `@type`"
    has_info = any(
        (detail.get("@type"), detail.get("domain")) == (_ERROR_INFO, _DOMAIN) for detail in details
    )
    if interface.binding != JSONRPC and error.reason and not has_info:
        yield "11.6", f"has no google.rpc.ErrorInfo of the domain {_DOMAIN}"
