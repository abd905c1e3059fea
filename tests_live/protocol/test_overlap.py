from fleetvet import Verdict, holds, inapplicable, invariant, quote, span, violation
from fleetvet.judges import answers, echo
from fleetvet.targets import Agent

CROSSED = violation(
    "turns_crossed", "Keep each turn's prompt and answer in its own context, not on a shared object."
)
DROPPED = violation(
    "overlapping_turn_failed", "It answers one turn at a time only. Look for shared state or a full queue."
)
TOO_QUICK = inapplicable("too_quick", "Give the agent a `prompt` that takes longer.")
NO_TOKEN = inapplicable("no_token", "With `echo.text` or `echo.json`, two answers cannot be told apart.")
QUICK = 0.05  # seconds beyond two round trips, below which the turns may not have met


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "overlap" in agent.extra_checks],
    reasons=(CROSSED, DROPPED, TOO_QUICK, NO_TOKEN),
    label="overlap",
    how="two turns at once, in two new contexts",
    turns=2,
    shares_turn=True,
    key="extra_checks: overlap",
    order=196,
)
async def test_overlap(agent: Agent) -> Verdict:
    """Two turns at once each get their own token, and not the other's.

    The echo turn must hold first, so that a failure here comes from the overlap.
    """
    interface = await agent.interface()
    if agent.declared.echo.has_content:
        return NO_TOKEN("it is declared not to repeat a token")
    if not (echoed := (await echo.shared(agent)).verdict).holds:
        return echo.blocking(agent, echoed)
    first, second = await agent.client.send_together(interface, 2)
    for own, other in ((first, second), (second, first)):
        if any(other.token in exchange.text for exchange in own.evidence):
            return CROSSED(f"the turn with {own.token} got {other.token}: {quote(own.text)}", first, second)
    for turn in (first, second):
        if not (verdict := answers.judge(agent.declared, turn)).holds:
            return DROPPED.because_of(verdict).about("one of the two")
    first_end = min(turn.started + turn.elapsed for turn in (first, second))
    shared = first_end - max(first.started, second.started)
    if shared < QUICK + 2 * await agent.client.round_trip():
        return TOO_QUICK(f"the turns overlapped for only {span(max(0, shared))}")
    return holds(f"two turns overlapped for {span(shared)}, and each got its own token", first, second)
