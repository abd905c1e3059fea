from fleetvet import Agent, Verdict, agents, holds, inapplicable, invariant, span, unknown, violation
from fleetvet.judges import answers
from fleetvet.wire import Samples, Turn

BLOCKED_LOOP = violation(
    "loop_blocked", "Await the model call, or move blocking work to a thread (asyncio.to_thread)."
)
NOT_REPEATED = unknown(
    "stall_not_repeated",
    "A first turn often stalls once, while the agent warms up: run it again. If this recurs, look for work that "
    "blocks only some turns, or raise `stall_limit`.",
)
NOT_SAMPLED = unknown(
    "not_sampled", "Run from a quieter or nearer machine, lower --concurrency, or raise `stall_limit`."
)
TOO_SHORT = inapplicable(
    "turn_too_short", "Lower `stall_limit`, or give the agent a `prompt` that takes longer."
)
ENOUGH = 4  # stall limits: how much of a turn must have been sampled before a rate limit ended that


@invariant(
    over=agents,
    reasons=(BLOCKED_LOOP, NOT_REPEATED, NOT_SAMPLED, TOO_SHORT),
    label="loop",
    how="GETs of the card on several connections, all through the echo turn",
    shares_turn=True,
    samples=True,
    order=160,
)
async def test_event_loop(agent: Agent) -> Verdict:
    """The server stays responsive all through a turn.

    A blocking call in an async agent freezes every other caller. The card is sampled during the echo turn, just
    often enough that a stall cannot hide. A suspected one is measured closely in one more turn, since one pause of
    the host looks the same. It cannot see past a proxy that serves the card itself.
    """
    interface, limit = await agent.interface(), agent.declared.stall_limit
    turn = await answers.require(agent, answered=True)
    if turn.elapsed < limit:
        return TOO_SHORT(f"the turn took {span(turn.elapsed)}, too short to show a stall of {span(limit)}")
    first = turn.samples
    if not first:
        return NOT_SAMPLED("the server did not answer for its card on several connections at once")
    if first.baseline > 2 * limit:
        return NOT_SAMPLED(
            f"the card takes {span(first.baseline)} even at rest, against a limit of {span(limit)}"
        )
    is_suspected = first.stall > limit / 2
    is_cut_short = first.unsampled and first.end - first.start < ENOUGH * limit
    if first.gap <= limit and not first.is_elsewhere and not is_cut_short:
        verdict = holds(f"the worst stall seen was {span(first.stall)}; {_describe(first)}")
        if first.unsampled:
            verdict = verdict.leaving_out(
                f"the last {span(first.unsampled)} of the turn, since a rate limit refused the samples"
            )
    elif (first.failures or first.unsampled) and not is_suspected:
        verdict = NOT_SAMPLED(
            f"no stall was seen, but the card was not always served; {_describe(first)}"
        ).hinting("Exempt the card from any rate limit, or read the server's log for why it was refused.")
    else:  # a stall, or a gap or another worker that could hide one
        again = await agent.client.sampled_turn(interface, closely=is_suspected)
        verdict = _confirm(first, again, limit, is_suspected)
    return verdict.timed(stall=first.stall, stall_limit=float(limit))


def _confirm(first: Samples, turn: Turn, limit: float, is_suspected: bool) -> Verdict:
    second, expected = turn.samples, f"no stall over {span(limit)}"
    unsettled = NOT_REPEATED if is_suspected else NOT_SAMPLED
    evidence = [f"first turn: {_describe(first)}"]
    if not second or turn.state not in ("message", "completed", "input-required"):
        seen = f"a stall of {span(first.stall)} to {span(first.gap)}, and a second turn did not finish"
        return unsettled(seen, *evidence, *turn.evidence, expected=expected)
    seen = (
        f"the server stalled for at least {span(first.stall)}, and for {span(second.stall)} in a second turn"
    )
    evidence.append(f"second turn: {_describe(second)}")
    if second.stall > limit and is_suspected:
        return BLOCKED_LOOP(f"{seen}; the limit is {span(limit)}", *evidence, expected=expected)
    if max(first.stall, second.stall) > limit:
        return NOT_REPEATED(seen, *evidence, expected=expected)
    if second.gap > limit or second.is_elsewhere or second.unsampled or turn.elapsed < limit:
        return unsettled(f"{seen}, but the samples of neither rule out more", *evidence, expected=expected)
    return holds(f"{seen}, within the limit of {span(limit)}", *evidence)


def _describe(samples: Samples) -> str:
    length, gap = span(samples.end - samples.start), span(samples.gap)
    return (
        f"{len(samples.taken)} samples over {length}, with a longest gap of {gap}, "
        f"less a baseline of {span(samples.baseline)}{', all on other workers than the turn' * samples.is_elsewhere}"
    )
