import itertools
from collections.abc import AsyncIterator

from fleetvet import Verdict, holds, invariant, unknown, violation
from fleetvet.judges import echo as echoes
from fleetvet.judges import interfaces
from fleetvet.judges.interfaces import ANONYMOUS
from fleetvet.targets import Agent
from fleetvet.wire.a2a.card import MAX_TRIED

WRONG_ACCEPTED = violation(
    "wrong_credentials_accepted", "Check the credential's value, not only that it is there."
)
TASKS_EXPOSED = violation(
    "tasks_exposed", "Guard every operation, not only the sends, and keep tasks by their caller."
)
UNCLEAR = unknown("auth_unclear", "Refuse with HTTP 401 or 403; any other failure may have another cause.")
_REFUSAL = "HTTP 401 or 403"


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
async def test_auth_enforced(agent: Agent) -> AsyncIterator[Verdict]:
    """The call that works with the agent's credentials is refused without them, and with wrong ones.

    A card can declare a scheme that nothing enforces. The refused calls are real sends, on every binding, so
    they cost a turn only if the agent lets them in, and it is then sent no more. The other operations are tried
    on the echo's own task.
    """
    from fleetvet.judges import callers, task_access  # only a fleet with credentials needs these

    chosen, card = await agent.interface(), await agent.parsed_card()
    echo = await echoes.require(agent, answered=False)
    intruders = await callers.intruders(agent)
    reachable, alive, untried = card.reachable(agent.declared), [], []
    senders = list(intruders)  # one whose message may have run sends no more
    for interface in reachable[:MAX_TRIED]:
        # A dead interface is card_interfaces' failure. It is still tried unless it hangs, but need not refuse.
        if interface == chosen or await interfaces.is_alive(agent, interface):
            alive.append(interface)
        elif (await agent.client.get_unknown_task(interface)).exchange.fault:
            continue
        for operation in ("send", "stream"):
            for intruder in list(senders):
                turn = await intruder.send_and_cancel(interface, operation)
                answer, call = turn.last, f"a {operation} {intruder.how}, on {interface},"
                if isinstance(answer.result, dict) and turn.state != "auth-required":
                    accepted = WRONG_ACCEPTED if intruder.is_forged else ANONYMOUS
                    finding = accepted(f"{call} got a result", answer.exchange, expected=_REFUSAL)
                    yield finding.leaving_out("any further send, since each could cost a turn")
                    senders.clear()
                    break
                if interface not in alive or intruder.is_refused(answer):
                    continue
                if operation == "send":
                    senders.remove(intruder)
                    yield UNCLEAR(f"{call} got {answer}", answer.exchange, expected=_REFUSAL)
                elif answer.refusal not in task_access.NOT_GIVEN:
                    untried.append(f"{call} which got {answer.exchange.outcome} and no clear refusal")
    untried += (str(interface) for interface in reachable if interface not in alive)

    for interface, intruder in itertools.product(alive, intruders):
        access = await task_access.of(intruder, interface, echo)
        if access.reached:
            methods = ", ".join(dict.fromkeys(map(interface.method, access.reached)))
            yield TASKS_EXPOSED(
                f"{intruder.how}, {interface} gives access to tasks by: {methods}", expected=_REFUSAL
            )
            return
        untried += access.untried
        for operation, answer in access.unclear.items():
            call = f"{interface.method(operation)} {intruder.how}, on {interface},"
            untried.append(f"{call} which got {answer.exchange.outcome} and no clear refusal")
    refused = " and ".join(intruder.how for intruder in intruders)
    yield holds(f"refused {refused}, on {', '.join(map(str, alive))}").leaving_out(*untried)
