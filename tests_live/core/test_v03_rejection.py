from dataclasses import replace

from fleetvet import Agent, Verdict, holds, invariant, unknown, violation, worst
from fleetvet.judges import answers, interfaces
from fleetvet.wire import MAX_TRIED, REST, Exchange, Interface, Refusal, dig, objects

SERVED = violation(
    "v03_served",
    "Either turn the SDK's 0.3 compatibility off (Python: enable_v0_3_compat=False; JS: legacyCompat), "
    "or declare `v03: accept` for this agent, or `v03: any` if either will do.",
)
REFUSED = violation("v03_refused", "Either turn the SDK's 0.3 compatibility on, or declare `v03: reject`.")
UNCLEAR = unknown("v03_unclear", "This is no refusal of the version. Find out why the call failed.")


@invariant(
    over=lambda registry: [agent for agent in registry.agents if agent.v03 != "any"],
    reasons=(SERVED, REFUSED, UNCLEAR),
    label="v0.3",
    how="a 1.0 call, then a well-formed 0.3 send, at each endpoint",
    turns=lambda agent: agent.v03 == "accept",
    key="v03",
    order=150,
)
async def test_v03_rejection(agent: Agent) -> Verdict:
    """A2A 0.3 is refused, or served, as the registry's `v03` says.

    A refusal counts only if it is for the version, and comes from an endpoint that has just handled a 1.0 call.
    A server that does serve 0.3 runs the message, which costs a turn.
    """
    chosen = await agent.interface()
    if chosen.is_v03:  # the echo turn is itself a 0.3 call
        turn = await answers.require(agent, answered=False)
        hint = "The card offers only 0.3. Declare `v03: accept`, or move the agent to a framework release with 1.0."
        return _served(agent, chosen, turn.evidence[0], hint)
    reachable = (await agent.parsed_card()).reachable(agent.declared)
    endpoints: dict[tuple[str, str], Interface] = {}
    for interface in reachable:  # compatibility is switched on for each binding separately
        endpoints.setdefault((interface.binding, interface.path), interface)
    verdicts, untried = [], []
    client, tried = agent.client, list(endpoints.values())
    for interface in tried[:MAX_TRIED]:
        probe = await client.get_unknown_task(interface)
        if probe.exchange.fault and interface != chosen:  # a message would hang too
            untried.append(interface)
            continue
        is_proven = not interface.is_v03 and probe.refusal is Refusal.TASK_NOT_FOUND
        if interface == chosen and not is_proven:
            await answers.require(agent, answered=False)
        old = replace(interface, version="0.3")
        answer = (await client.send_and_cancel(old, usual=chosen)).last
        if isinstance(answer.result, dict):
            return _served(agent, old, answer.exchange)
        if (
            answer.refusal is Refusal.OTHER
            and (await client.get_unknown_task(old)).refusal is Refusal.TASK_NOT_FOUND
        ):
            return _served(agent, old, answer.exchange, how="failed, but tasks/get is served by")
        seen, is_refused = f"{old}: {answer}", answer.refusal in (Refusal.VERSION, Refusal.NO_METHOD)
        if is_proven and answer.refusal is Refusal.BAD_REQUEST and await _is_v1_a_tenant(agent, interface):
            seen, is_refused = f"{seen}, from the handler of 1.0, which takes `v1` for a tenant", True
        if is_refused and (is_proven or interface == chosen):
            verdicts.append((holds if agent.declared.v03 == "reject" else REFUSED)(seen, answer.exchange))
        elif not is_refused and (interface == chosen or await interfaces.is_alive(agent, interface)):
            return worst([*verdicts, UNCLEAR(seen, answer.exchange)])  # it may have run the message
        else:  # it does not serve 1.0 either, so its answer says nothing of the version
            untried.append(interface)
    return worst(verdicts).leaving_out(*map(str, (*untried, *tried[MAX_TRIED:])))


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


def _served(
    agent: Agent, interface: Interface, exchange: Exchange, hint: str = "", how: str = "got a result from"
) -> Verdict:
    seen = f"a 0.3 send {how} {interface.binding} at {interface.url}"
    return (
        holds(seen, exchange)
        if agent.declared.v03 == "accept"
        else SERVED(seen, exchange, expected="a refusal of version 0.3").hinting(hint)
    )
