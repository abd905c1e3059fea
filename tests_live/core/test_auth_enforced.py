import base64
import re
import secrets
from collections.abc import AsyncIterator, Iterator
from typing import Any

from fleetvet import Agent, Reason, Verdict, holds, invariant, unknown, violation
from fleetvet.judges import answers, callers, interfaces, listing
from fleetvet.judges.interfaces import ANONYMOUS
from fleetvet.wire import MAX_TRIED, OPERATIONS, Answer, Fault, Interface, Refusal, Turn

WRONG_ACCEPTED = violation(
    "wrong_credentials_accepted", "Check the credential's value, not only that it is there."
)
TASKS_EXPOSED = violation(
    "tasks_exposed", "Guard every operation, not only the sends, and keep tasks by their caller."
)
UNCLEAR = unknown("auth_unclear", "Refuse with HTTP 401 or 403; any other failure may have another cause.")
_NO_CERTIFICATE = "without its client certificate"
_NOT_GIVEN = (Refusal.TASK_NOT_FOUND, Refusal.UNSUPPORTED, Refusal.NO_METHOD)


@invariant(
    over=lambda registry: [
        agent for agent in registry.agents if agent.credential_headers or agent.client_cert or agent.oauth
    ],
    reasons=(ANONYMOUS, WRONG_ACCEPTED, TASKS_EXPOSED, UNCLEAR),
    label="auth",
    how="the echo turn, then the same send and each call on its task, with missing and wrong credentials",
    shares_turn=True,
    key="headers",
    order=170,
)
async def test_auth_enforced(agent: Agent) -> Verdict:
    """The call that works with the agent's credentials is refused without them, and with wrong ones.

    A card can declare a scheme that nothing enforces. The refused calls are real sends, on every binding, so
    they cost a turn only if the agent lets them in. The other operations are tried on the echo's own task.
    """
    chosen, card = await agent.interface(), await agent.parsed_card()
    echo = await answers.require(agent, answered=False)
    attempts = list(_attempts(agent, await callers.own(agent)))
    reachable, verdicts, alive = card.reachable(agent.declared), [], []
    for interface in reachable[:MAX_TRIED]:
        # A dead interface is card_interfaces' failure. It is still tried unless it hangs, but need not refuse.
        if interface == chosen or await interfaces.is_alive(agent, interface):
            alive.append(interface)
        elif (await agent.client.get_unknown_task(interface)).exchange.fault:
            continue
        for how, accepted, headers in attempts:
            turn = await agent.client.send_and_cancel(
                interface, usual=interface, headers=headers, with_certificate=how != _NO_CERTIFICATE
            )
            answer, call = turn.last, f"a send {how}, on {interface},"
            if isinstance(answer.result, dict) and turn.state != "auth-required":
                return accepted(f"{call} got a result", answer.exchange, expected="HTTP 401 or 403")
            if interface in alive and not _is_refusal(how, answer):
                verdicts.append(UNCLEAR(f"{call} got {answer}", answer.exchange, expected="HTTP 401 or 403"))
        if verdicts:  # it may have run those messages
            return verdicts[0]
    untried = [str(interface) for interface in reachable if interface not in alive]
    for interface in alive:
        for how, _, headers in attempts:
            replies = {
                name: each async for name, each in _try_operations(agent, interface, echo, how, headers)
            }
            if exposed := [name for name, answer in replies.items() if _gives_access(name, answer)]:
                seen = f"{how}, {interface} gives access to tasks by: {', '.join(exposed)}"
                return TASKS_EXPOSED(seen, expected="HTTP 401 or 403")
            untried += (
                f"{name} {how}, on {interface}, which got {answer.exchange.outcome} and no clear refusal"
                for name, answer in replies.items()
                if not _withholds(how, answer)
            )
    verdict = holds(f"refused {' and '.join(how for how, _, _ in attempts)}, on {', '.join(map(str, alive))}")
    return verdict.leaving_out(*untried)


async def _try_operations(
    agent: Agent, interface: Interface, echo: Turn, how: str, headers: dict[str, str]
) -> AsyncIterator[tuple[str, Answer]]:
    """No reply is kept as evidence, since a listing may hold other people's conversations."""
    assert echo.reply
    own, calls = {"id": echo.reply.task_id}, dict[str, dict[str, Any]]()
    if echo.reply.task_id:
        calls = dict.fromkeys(("get", "subscribe", "push configs", "cancel"), own)
    if not interface.is_v03:
        calls["list"] = {"contextId": echo.reply.context_id or echo.token, "pageSize": 1, "historyLength": 0}
    for operation, params in calls.items():
        answer = await agent.client.call(
            interface, operation, params, headers=headers, with_certificate=how != _NO_CERTIFICATE
        )
        yield OPERATIONS[operation].old_method if interface.is_v03 else OPERATIONS[operation].method, answer


def _gives_access(method: str, answer: Answer) -> bool:
    """To say that a finished task cannot be cancelled is to have found it, and a running one would be."""
    given = listing.tasks_of(answer) if method == OPERATIONS["list"].method else answer.result
    return bool(given) or answer.refusal is Refusal.NOT_CANCELABLE


def _withholds(how: str, answer: Answer) -> bool:
    """An agent may refuse the caller, have no task for that caller, or not serve the operation."""
    return _is_refusal(how, answer) or answer.refusal in _NOT_GIVEN or listing.is_listing(answer)


def _attempts(agent: Agent, headers: dict[str, str]) -> Iterator[tuple[str, Reason, dict[str, str]]]:
    names = {name.lower() for name in agent.declared.credential_headers or ()}
    names |= {"authorization"} if agent.declared.oauth else set()
    public = {name: value for name, value in headers.items() if name.lower() not in names}
    if names:
        yield "without credentials", ANONYMOUS, public
        yield "with wrong credentials", WRONG_ACCEPTED, {n: _forged(v) for n, v in headers.items()} | public
    if agent.declared.client_cert:
        yield _NO_CERTIFICATE, ANONYMOUS, headers


def _forged(value: str) -> str:
    """The same scheme or cookie name with a random value. A JWT keeps its claims, under a false signature."""
    if jwt := re.fullmatch(r"(.*\beyJ[\w-]+\.[\w-]+\.)([\w-]+)", value):
        return jwt[1] + secrets.token_urlsafe(len(jwt[2]) * 3 // 4)
    if value.lower().startswith("basic "):
        return value[:6] + base64.b64encode(f"fleetvet:{secrets.token_hex(8)}".encode()).decode()
    return "".join(re.findall(r"^(?:[A-Za-z]{1,12} |[\w-]{1,20}=(?=[^=]))", value)) + secrets.token_hex(16)


def _is_refusal(how: str, answer: Answer) -> bool:
    """A missing certificate is refused by a TLS alert, by hanging up, or by a proxy's own error page."""
    exchange = answer.exchange
    is_shut_out = exchange.fault in (Fault.TLS, Fault.CUT, Fault.CONNECT) and not exchange.status
    is_told = exchange.status in (400, 496) and "certificate" in exchange.text
    return answer.refusal is Refusal.AUTH or (how == _NO_CERTIFICATE and (is_shut_out or is_told))
