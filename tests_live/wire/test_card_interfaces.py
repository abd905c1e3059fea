from fleetvet import Agent, Status, Verdict, agents, holds, inapplicable, invariant, unknown, violation, worst
from fleetvet.wire import Interface, Refusal

DEAD = violation("interface_dead", "Serve this interface, or take it off the card.")
VERSION_REFUSED = violation("version_refused", "Serve the advertised version, or correct it on the card.")
UNAUTHORIZED = unknown("unauthorized", "Give the agent working credentials in `headers`.")
NOT_DIALLED = inapplicable(
    "interface_not_dialled", "For gRPC, declare `grpc_port`. Other bindings cannot be checked."
)


@invariant(
    over=agents,
    reasons=(DEAD, VERSION_REFUSED, UNAUTHORIZED, NOT_DIALLED),
    label="iface",
    how="a request for an unknown task, on each advertised interface",
    order=130,
)
async def test_card_interfaces(agent: Agent) -> Verdict:
    """Each interface that the card advertises answers, in the version that it advertises.

    It asks each for a task that does not exist, which spends no turn. Where that settles nothing, it sends a
    request with no message, which a handler refuses before any model runs.
    """
    card = await agent.parsed_card()
    reachable = card.reachable(agent.declared)
    verdicts = [await _probe(agent, interface) for interface in reachable]
    if left := [str(interface) for interface in card.interfaces if interface not in reachable]:
        verdicts.append(
            NOT_DIALLED(
                f"{len(reachable)} interfaces answer; the registry has no address for {', '.join(left)}"
            )
        )
    verdict = worst(verdicts)
    return (
        holds("each answers: " + ", ".join(map(str, reachable)), *verdict.evidence)
        if verdict.holds
        else verdict
    )


async def is_alive(agent: Agent, interface: Interface) -> bool:
    """Another check may pass over an interface only if this one fails for it."""
    return (await _probe(agent, interface)).status is not Status.VIOLATED


async def _probe(agent: Agent, interface: Interface) -> Verdict:
    client = agent.client
    answer = await client.get_unknown_task(interface)
    evidence = [answer.exchange]
    if answer.refusal is Refusal.TASK_NOT_FOUND:
        return holds("answers", *evidence)
    if answer.refusal is Refusal.AUTH:
        return UNAUTHORIZED(f"{interface}: {answer}", *evidence)
    # A server that calls the well-formed request bad would say the same of the malformed one.
    if answer.refusal not in (Refusal.VERSION, Refusal.BAD_REQUEST) and not answer.exchange.fault:
        answer = await client.send_empty(interface)
        evidence.append(answer.exchange)
        if answer.refusal is Refusal.BAD_REQUEST:
            return holds("answers", *evidence)
    # An endpoint that speaks JSON-RPC but lacks this version's methods has refused the version.
    is_refused = answer.refusal is Refusal.VERSION or (
        answer.refusal is Refusal.NO_METHOD and answer.exchange.ok
    )
    return (VERSION_REFUSED if is_refused else DEAD)(f"{interface}: {answer}", *evidence)
