"""Whether an interface on a card answers at all, found out without spending a turn."""

from fleetvet import Kind, NotObserved, Status, Verdict, holds, unknown, violation
from fleetvet.judges import faults
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.card import REST, Interface

DEAD = violation("interface_dead", "Serve this interface, or take it off the card.")
VERSION_REFUSED = violation("version_refused", "Serve the advertised version, or correct it on the card.")
UNAUTHORIZED = unknown("unauthorized", "Give the agent working credentials in `headers`.", Kind.REFUSED)
ANONYMOUS = violation(
    "anonymous_accepted", "Enforce authentication; declaring a scheme on the card does not."
)


async def is_alive(agent: Agent, interface: Interface) -> bool:
    """Another check may pass over an interface only if this one fails for it."""
    return (await probe(agent, interface)).status is not Status.VIOLATED


async def probe(agent: Agent, interface: Interface) -> Verdict:
    client = agent.client
    answer = await client.get_unknown_task(interface)
    evidence = [answer.exchange]
    if answer.refusal is Refusal.TASK_NOT_FOUND:
        return holds("answers", *evidence)
    if answer.refusal is Refusal.AUTH:
        return UNAUTHORIZED(f"{interface}: {answer}", *evidence)
    if answer.refusal is Refusal.EXTENSION:
        raise NotObserved(f"{interface} requires an extension, and asking for it was not enough: {answer}")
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
    verdict = (VERSION_REFUSED if is_refused else DEAD)(f"{interface}: {answer}", *evidence)
    tenant = agent.declared.tenant or interface.tenant
    if tenant and interface.binding == REST and not interface.is_v03 and answer.exchange.status == 404:
        return verdict.hinting(
            f"Clients put the tenant after the card's path: serve {interface.path.rstrip('/')}/{tenant}/message:send. "
            "The Python SDK puts it before its `path_prefix`, so mount its routes under that path instead."
        )
    kind = faults.kind_of_answer(answer)
    return verdict.hinting(faults.HINTS.get(kind, "")).of_kind(kind)
