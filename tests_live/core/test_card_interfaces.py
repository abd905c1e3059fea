import uuid
from collections.abc import AsyncIterator
from dataclasses import replace

from fleetvet import STOPS, Verdict, agents, holds, inapplicable, invariant, verdict_of, violation, worst
from fleetvet.judges import echo, interfaces
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.card import JSONRPC, MAX_TRIED, REST, Card, Interface
from fleetvet.wire.a2a.turn import fresh_token
from fleetvet.wire.http.exchange import Fault

NOT_DIALLED = inapplicable(
    "interface_not_dialled",
    "For gRPC, declare `grpc_port` or `grpc_address`. Other bindings cannot be checked.",
)
CAPABILITY_REFUSED = violation("capability_refused", "Serve it, or take it off the card's `capabilities`.")


@invariant(
    over=agents,
    reasons=(
        interfaces.DEAD,
        interfaces.VERSION_REFUSED,
        interfaces.UNAUTHORIZED,
        NOT_DIALLED,
        CAPABILITY_REFUSED,
        interfaces.ANONYMOUS,
    ),
    label="iface",
    how="a request for an unknown task, on each advertised interface",
    order=130,
)
async def test_card_interfaces(agent: Agent) -> Verdict:
    """Each interface that the card advertises answers, with the version, capabilities and security on the card.

    It asks each for a task that does not exist, which spends no turn. Where that settles nothing, it sends a
    request with no message, which a handler refuses before any model runs. If the card requires
    credentials and the registry has none, the echo turn shows whether anyone is served.
    """
    card = await agent.parsed_card()
    reachable, verdicts = card.reachable(agent.declared), list[Verdict]()
    try:
        async for finding in _findings(agent, card, reachable):
            verdicts.append(finding)
    except STOPS as stop:  # what was found before it still stands
        verdicts.append(verdict_of(stop))
    if left := [interface for interface in card.interfaces if interface not in reachable]:
        named = ", ".join(map(str, left))
        verdicts.append(
            NOT_DIALLED(f"{len(reachable)} interfaces answer; the registry has no address for {named}")
        )
    if (verdict := worst(verdicts)).holds:
        return replace(verdict, seen="each answers: " + ", ".join(map(str, reachable)))
    if not verdict.status.is_red and any(each.binding in (JSONRPC, REST) for each in left):
        await agent.require("card_url")  # its path is outside the agent's `url`
    return verdict


async def _findings(agent: Agent, card: Card, reachable: list[Interface]) -> AsyncIterator[Verdict]:
    working = []
    for number, interface in enumerate(reachable, 1):
        verdict = await interfaces.probe(agent, interface)
        if verdict.holds:
            working.append(interface)
        elif (await agent.client.get_unknown_task(interface)).exchange.fault is Fault.TIMEOUT:
            yield verdict.leaving_out(*map(str, reachable[number:]))  # each could take as long
            break
        yield verdict
    if working:
        for verdict in await _capabilities(agent, card, working[0]):
            yield verdict
        for verdict in await _streaming(agent, working[:MAX_TRIED] if card.streams else []):
            yield verdict
        yield await _security(agent, card)


async def _capabilities(agent: Agent, card: Card, interface: Interface) -> list[Verdict]:
    """Each is tried by a call that changes nothing and spends no turn."""
    offered = {
        "push notifications": card.pushes and ("push configs", {"id": fresh_token()}),
        "an extended card": card.has_extended and ("extended card", {}),
    }
    verdicts = []
    for what, call in offered.items():
        if not call:
            continue
        answer = await agent.client.call(interface, *call)
        if answer.refusal in (Refusal.UNSUPPORTED, Refusal.NO_METHOD):
            verdicts.append(
                CAPABILITY_REFUSED(
                    f"the card advertises {what}, but {interface} says: {answer}", answer.exchange
                )
            )
        elif not _is_configs_or_card(answer.result) and answer.refusal is not Refusal.TASK_NOT_FOUND:
            verdicts.append(
                holds("untried").leaving_out(f"{what}, since a trial call got {answer.exchange.outcome}")
            )
    return verdicts


def _is_configs_or_card(result: object) -> bool:
    """0.3 lists push configs bare, and protobuf leaves an empty list out."""
    if isinstance(result, dict):
        return "name" in result or result.keys() <= {"configs", "nextPageToken"}
    return isinstance(result, list)


async def _streaming(agent: Agent, interfaces: list[Interface]) -> list[Verdict]:
    """A client streams whenever the card lets it, so a refusal fails every one of its messages."""
    verdicts = []
    for interface in interfaces:
        answer = await agent.client.call(interface, "subscribe", {"id": str(uuid.uuid4())})
        if answer.refusal is Refusal.TASK_NOT_FOUND:
            continue
        untried = f"streaming on {interface}, since a trial subscription got {answer}"
        if answer.refusal is Refusal.NO_METHOD:  # it may lack only subscriptions
            answer = await agent.client.call(interface, "stream", {})
        if answer.refusal in (Refusal.UNSUPPORTED, Refusal.NO_METHOD):
            seen = f"the card advertises streaming, but {interface} says: {answer}"
            return [CAPABILITY_REFUSED(seen, answer.exchange)]
        verdicts.append(holds("untried").leaving_out(untried))
        if answer.exchange.fault:  # each of the rest could take another timeout
            break
    return verdicts


async def _security(agent: Agent, card: Card) -> Verdict:
    declared = agent.declared
    has_any = (
        declared.credential_headers or declared.oauth or declared.client_cert or "?" in declared.card_path
    )
    if not card.credentials or has_any or {*map(str.lower, declared.headers)} & {*card.credentials}:
        return holds("the card asks for no credentials that the registry lacks")
    try:
        turn = await echo.turn(agent)
    except STOPS:
        return holds("untried").leaving_out("whether the card's security is enforced, which takes a turn")
    if turn.state in ("auth-required", "rejected") or turn.last.refusal is Refusal.AUTH:
        return holds("a message without credentials was refused")
    if not turn.state:
        return holds("untried").leaving_out(
            f"whether the card's security is enforced, since a turn got {turn.last}"
        )
    return interfaces.ANONYMOUS(
        "the card requires credentials, and a message without any was served",
        turn,
        expected="HTTP 401 or 403",
    )
