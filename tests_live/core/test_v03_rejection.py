from fleetvet import Verdict, holds, invariant, unknown, violation
from fleetvet.judges import old_version
from fleetvet.judges.old_version import V03
from fleetvet.targets import Agent

SERVED = violation(
    "v03_served",
    "Either turn the SDK's 0.3 compatibility off (Python: enable_v0_3_compat=False; JS: legacyCompat), "
    "or declare `v03: accept` for this agent, or `v03: any` if either will do.",
)
REFUSED = violation("v03_refused", "Either turn the SDK's 0.3 compatibility on, or declare `v03: reject`.")
UNCLEAR = unknown(
    "v03_unclear", "This is neither an answer nor a refusal of the version. Find out why it failed."
)


@invariant(
    over=lambda registry: [agent for agent in registry.agents if agent.v03 != "any"],
    reasons=(SERVED, REFUSED, UNCLEAR),
    label="v0.3",
    how="a 1.0 call, then a well-formed 0.3 send, at each endpoint",
    turns=lambda agent: agent.v03 == "accept",
    more_turns=1,
    key="v03",
    order=150,
)
async def test_v03_rejection(agent: Agent) -> Verdict:
    """A2A 0.3 is refused, or served, as the registry's `v03` says.

    A refusal counts only if it says that the version or the method is not supported, and comes from an endpoint
    that has just handled a 1.0 call. A server that does serve 0.3 runs the message, which costs a turn.
    """
    send = await old_version.send(agent)
    match agent.declared.v03, send.outcome:
        case ("reject", V03.REFUSED) | ("accept", V03.SERVED):
            verdict = holds(send.seen, *send.evidence)
        case "reject", V03.SERVED | V03.HANDLER_FAILED:
            verdict = SERVED(send.seen, *send.evidence, expected="a refusal of version 0.3").hinting(
                send.hint
            )
        case "accept", V03.REFUSED:
            verdict = REFUSED(send.seen, *send.evidence)
        case _:
            verdict = UNCLEAR(send.seen, *send.evidence).of_kind(send.kind)
    return verdict.leaving_out(*send.untried)
