"""Each interface that the card advertises answers, in the version that it advertises.

It asks each for a task that does not exist, which spends no turn. Where that settles nothing, it sends a
request with no message, which a handler refuses before any model runs.
"""

from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Status, Verdict, holds, inapplicable, unknown, violation, worst
from fleetvet.invariants import card_name
from fleetvet.registry import Agent
from fleetvet.wire.a2a import Refusal
from fleetvet.wire.card import Interface

DEAD = violation("interface_dead", "Serve this interface, or take it off the card.")
VERSION_REFUSED = violation("version_refused", "Serve the advertised version, or correct it on the card.")
UNAUTHORIZED = unknown("unauthorized", "Give the agent working credentials in `headers`.")
NOT_DIALLED = inapplicable(
    "interface_not_dialled", "For gRPC, declare `grpc_port`. Other bindings cannot be checked."
)


async def check(fleet: Fleet, agent: Agent) -> Verdict:
    card = await card_name.require(fleet, agent)
    reachable = card.reachable(agent)
    verdicts = [await _probe(fleet, agent, interface) for interface in reachable]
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


async def is_alive(fleet: Fleet, agent: Agent, interface: Interface) -> bool:
    """Another check may pass over an interface only if this one fails for it."""
    return (await _probe(fleet, agent, interface)).status is not Status.VIOLATED


async def _probe(fleet: Fleet, agent: Agent, interface: Interface) -> Verdict:
    visit = fleet.visits[agent.id]
    answer = await visit.get_unknown_task(interface)
    evidence = [answer.exchange]
    if answer.refusal is Refusal.TASK_NOT_FOUND:
        return holds("answers", *evidence)
    if answer.refusal is Refusal.AUTH:
        return UNAUTHORIZED(f"{interface}: {answer}", *evidence)
    # A server that calls the well-formed request bad would say the same of the malformed one.
    if answer.refusal not in (Refusal.VERSION, Refusal.BAD_REQUEST) and not answer.exchange.fault:
        answer = await visit.send_empty(interface)
        evidence.append(answer.exchange)
        if answer.refusal is Refusal.BAD_REQUEST:
            return holds("answers", *evidence)
    # An endpoint that speaks JSON-RPC but lacks this version's methods has refused the version.
    is_refused = answer.refusal is Refusal.VERSION or (
        answer.refusal is Refusal.NO_METHOD and answer.exchange.ok
    )
    return (VERSION_REFUSED if is_refused else DEAD)(f"{interface}: {answer}", *evidence)


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: registry.agents,
    reasons=(DEAD, VERSION_REFUSED, UNAUTHORIZED, NOT_DIALLED),
    label="iface",
    how="a request for an unknown task, on each advertised interface",
)
