"""What an agent does with a well-formed message of A2A 0.3."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from fleetvet import Kind
from fleetvet.judges import answers, echo, faults, interfaces
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.card import MAX_TRIED, REST, Interface
from fleetvet.wire.http.exchange import Exchange, dig, objects

_ONLY_OLD = (
    "The card offers only 0.3. Declare `v03: accept`, or move the agent to a framework release with 1.0."
)


class V03(Enum):
    REFUSED = auto()  # for its version
    SERVED = auto()
    HANDLER_FAILED = auto()  # 0.3 is switched on, but the message got no answer
    UNCLEAR = auto()


@dataclass(frozen=True)
class Send:
    outcome: V03
    seen: str
    evidence: tuple[Exchange, ...]
    kind: Kind | None = None  # of the failure, if it was neither served nor refused
    hint: str = ""
    untried: tuple[str, ...] = ()


async def send(agent: Agent) -> Send:
    """Tries each endpoint, since 0.3 is switched on for each binding separately. It stops once one may have run it."""
    usual = await agent.interface()
    if usual.is_v03:  # the echo turn is itself a 0.3 call
        turn = await echo.require(agent, answered=False)
        return Send(
            V03.SERVED, f"a 0.3 send got a result from {_where(usual)}", (*turn.evidence,), hint=_ONLY_OLD
        )

    endpoints: dict[tuple[str, str], Interface] = {}
    for interface in (await agent.parsed_card()).reachable(agent.declared):
        endpoints.setdefault((interface.binding, interface.path), interface)
    refusals, untried = list[Send](), list(endpoints.values())
    for interface in untried[:MAX_TRIED]:
        if sent := await _send_to(agent, interface, usual):
            if sent.outcome is not V03.REFUSED:
                return sent
            refusals.append(sent)
            untried.remove(interface)
    seen = "; ".join(refusal.seen for refusal in refusals)
    evidence = tuple(exchange for refusal in refusals for exchange in refusal.evidence)
    return Send(V03.REFUSED if refusals else V03.UNCLEAR, seen, evidence, untried=tuple(map(str, untried)))


async def _send_to(agent: Agent, interface: Interface, usual: Interface) -> Send | None:
    """None if the endpoint does not serve 1.0 either, so that its answer says nothing of the version."""
    client, old = agent.client, replace(interface, version="0.3")
    probe = await client.get_unknown_task(interface)
    if probe.exchange.fault and interface != usual:  # a message would hang too
        return None
    serves_v1 = not interface.is_v03 and probe.refusal is Refusal.TASK_NOT_FOUND
    if interface == usual and not serves_v1:
        await echo.require(agent, answered=False)
        serves_v1 = True

    is_wanted = (
        agent.declared.v03 == "accept"
    )  # then it must be answered, and otherwise it is cancelled at once
    turn = await (client.send_message(old) if is_wanted else client.send_and_cancel(old, usual=usual))
    answer, evidence = turn.send or turn.last, (*turn.evidence,)
    judged = answers.answered(agent.declared, turn, agent.declared.echo.state)
    if isinstance(answer.result, dict):
        if is_wanted and not judged.holds:
            return Send(
                V03.HANDLER_FAILED, f"a 0.3 send to {_where(old)}: {judged.seen}", evidence, judged.kind
            )
        return Send(V03.SERVED, f"a 0.3 send got a result from {_where(old)}", evidence)
    if (
        answer.refusal is Refusal.OTHER
        and (await client.get_unknown_task(old)).refusal is Refusal.TASK_NOT_FOUND
    ):
        seen = f"tasks/get is served by {_where(old)}, and a 0.3 send got {answer}"
        return Send(V03.HANDLER_FAILED, seen, evidence, judged.kind)

    seen = f"{old}: {answer}"
    if answer.refusal in (Refusal.VERSION, Refusal.NO_METHOD):
        return Send(V03.REFUSED, seen, evidence) if serves_v1 else None
    if serves_v1 and answer.refusal is Refusal.BAD_REQUEST and await _is_v1_a_tenant(agent, interface):
        return Send(V03.REFUSED, f"{seen}, from the handler of 1.0, which takes `v1` for a tenant", evidence)
    if interface == usual or await interfaces.is_alive(agent, interface):
        return Send(V03.UNCLEAR, seen, evidence, faults.kind_of_answer(answer))
    return None


def _where(interface: Interface) -> str:
    return f"{interface.binding} at {interface.url}"


async def _is_v1_a_tenant(agent: Agent, interface: Interface) -> bool:
    """Whether the /v1 of 0.3's paths leads to the handler of 1.0, as on a Go server with a tenant in its path.

    It then names an unknown task by 1.0's reason, and refuses an empty send in the same words as 1.0 does.
    """
    if interface.binding != REST:
        return False
    client, old = agent.client, replace(interface, version="0.3")
    details = objects(dig((await client.get_unknown_task(old)).exchange.json, "error", "details"))
    if not any(detail.get("reason") == "TASK_NOT_FOUND" for detail in details):
        return False
    empty, old_empty = await client.send_empty(interface), await client.send_empty(old)
    return empty.refusal is Refusal.BAD_REQUEST and str(empty) == str(old_empty)
