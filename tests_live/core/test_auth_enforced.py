import itertools
from collections.abc import AsyncIterator
from typing import Any

from fleetvet import Verdict, holds, invariant, unknown, violation
from fleetvet.judges import callers, interfaces, listing, push_configs
from fleetvet.judges import echo as echoes
from fleetvet.judges.callers import Identity
from fleetvet.judges.interfaces import ANONYMOUS
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.card import MAX_TRIED, Interface
from fleetvet.wire.a2a.turn import Turn

WRONG_ACCEPTED = violation(
    "wrong_credentials_accepted", "Check the credential's value, not only that it is there."
)
TASKS_EXPOSED = violation(
    "tasks_exposed", "Guard every operation, not only the sends, and keep tasks by their caller."
)
UNCLEAR = unknown("auth_unclear", "Refuse with HTTP 401 or 403; any other failure may have another cause.")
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
    more_turns=3,
)
async def test_auth_enforced(agent: Agent) -> Verdict:
    """The call that works with the agent's credentials is refused without them, and with wrong ones.

    A card can declare a scheme that nothing enforces. The refused calls are real sends, on every binding, so
    they cost a turn only if the agent lets them in. The other operations are tried on the echo's own task.
    """
    chosen, card = await agent.interface(), await agent.parsed_card()
    echo = await echoes.require(agent, answered=False)
    intruders = await callers.intruders(agent)
    reachable, verdicts, alive, untried = card.reachable(agent.declared), list[Verdict](), [], []
    for interface in reachable[:MAX_TRIED]:
        # A dead interface is card_interfaces' failure. It is still tried unless it hangs, but need not refuse.
        if interface == chosen or await interfaces.is_alive(agent, interface):
            alive.append(interface)
        elif (await agent.client.get_unknown_task(interface)).exchange.fault:
            continue
        for operation, intruder in itertools.product(("send", "stream"), intruders):
            if verdicts and operation == "stream":
                break
            turn = await agent.client.send_and_cancel(
                interface,
                operation,
                usual=interface,
                headers=intruder.headers,
                with_certificate=intruder.with_certificate,
            )
            answer, call = turn.last, f"a {operation} {intruder.how}, on {interface},"
            if isinstance(answer.result, dict) and turn.state != "auth-required":
                accepted = WRONG_ACCEPTED if intruder.is_forged else ANONYMOUS
                return accepted(f"{call} got a result", answer.exchange, expected="HTTP 401 or 403")
            if interface not in alive or intruder.is_refused(answer):
                continue
            if operation == "send":
                verdicts.append(UNCLEAR(f"{call} got {answer}", answer.exchange, expected="HTTP 401 or 403"))
            elif answer.refusal not in _NOT_GIVEN:
                untried.append(f"{call} which got {answer.exchange.outcome} and no clear refusal")
        if verdicts:  # it may have run those messages
            return verdicts[0]
    untried += (str(interface) for interface in reachable if interface not in alive)
    # Trying to reach a push config takes creating one, and a default run writes nothing.
    may_write = card.pushes and {"push", "protocol"} & {*agent.declared.extra_checks}
    for interface, intruder in itertools.product(alive, intruders):
        access = push_configs.Access()
        if may_write and echo.reply and echo.reply.task_id and not interface.is_v03:
            access = await push_configs.access_of(intruder, interface, echo.reply.task_id)
        async for operation, answer in _try_operations(intruder, interface, echo):
            if _gives_access(operation, answer):
                access.reached.append(operation)
            elif not _withholds(intruder, answer):
                access.unclear[operation] = answer
        if access.reached:
            methods = ", ".join(dict.fromkeys(map(interface.method, access.reached)))
            seen = f"{intruder.how}, {interface} gives access to tasks by: {methods}"
            return TASKS_EXPOSED(seen, expected="HTTP 401 or 403")
        untried += access.untried
        for operation, answer in access.unclear.items():
            call = f"{interface.method(operation)} {intruder.how}, on {interface},"
            untried.append(f"{call} which got {answer.exchange.outcome} and no clear refusal")
    refused = " and ".join(intruder.how for intruder in intruders)
    return holds(f"refused {refused}, on {', '.join(map(str, alive))}").leaving_out(*untried)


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
    return intruder.is_refused(answer) or answer.refusal in _NOT_GIVEN or listing.is_listing(answer)
