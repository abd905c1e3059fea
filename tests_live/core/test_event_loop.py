from fleetvet import Kind, Verdict, agents, holds, inapplicable, invariant, span, unknown, violation
from fleetvet.engine import tries
from fleetvet.judges import echo, stalls
from fleetvet.registry.turns import Repeats
from fleetvet.targets import Agent

BLOCKED_LOOP = violation(
    "loop_blocked", "Await the model call, or move blocking work to a thread (asyncio.to_thread).", Kind.MISS
)
NOT_SAMPLED = unknown(
    "not_sampled", "Run from a quieter or nearer machine, lower --concurrency, or raise `stall_limit`."
)
TOO_SHORT = inapplicable(
    "turn_too_short", "Lower `stall_limit`, or give the agent a `prompt` that takes longer."
)


@invariant(
    over=agents,
    reasons=(BLOCKED_LOOP, NOT_SAMPLED, TOO_SHORT),
    label="loop",
    how="reads of an unknown task on several connections, all through the echo turn",
    shares_turn=True,
    samples=True,
    more_turns=2 * tries.USUAL - 1,  # at worst two turns for each try, less the echo's, which is the first
    order=160,
)
async def test_event_loop(agent: Agent) -> Verdict:
    """The server stays responsive all through a turn.

    A blocking call in an async agent freezes every other caller. So the agent is asked for a task that does not exist,
    again and again during the echo turn, and each answer is timed. A turn that stalls is a miss: up to five are then
    measured, and a second stall is red. A stall that only the first turn has is a cold start.
    """
    limit, first = agent.declared.stall_limit, await echo.require(agent, answered=True)
    if first.elapsed < limit:
        return TOO_SHORT(f"the turn took {span(first.elapsed)}, too short to show a stall of {span(limit)}")
    meter = stalls.Meter(agent, first)

    async def one_turn() -> Verdict:
        measured = await meter.measure_next_turn()
        if measured.stall > limit:
            seen = f"the server stalled for at least {span(measured.stall)}; the limit is {span(limit)}"
            return BLOCKED_LOOP(seen, *measured.evidence, expected=f"no stall over {span(limit)}")
        if measured.doubt:  # the samples left a gap in which a longer stall could hide
            return NOT_SAMPLED(measured.doubt, *measured.evidence).hinting(measured.hint)
        verdict = holds(f"the worst stall seen was {span(measured.stall)}", *measured.evidence)
        return verdict.leaving_out(*measured.unseen)

    usual_tries = Repeats()  # the registry's `tries` and `pass_rate` are for answers, and not for stalls
    return meter.summed_up(await tries.take(one_turn, usual_tries, agent.declared.timeout))
