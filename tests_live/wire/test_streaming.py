import itertools

from fleetvet import Agent, Verdict, holds, inapplicable, invariant, quote, span, violation
from fleetvet.wire import RUNNING

from . import test_sentinel_echo

REFUSED = violation("stream_refused", "Serve streaming, or take `capabilities.streaming` off the card.")
EMPTY = violation(
    "stream_empty", "Look for an executor that emits nothing, or a proxy that buffers the stream."
)
CUT = violation("stream_cut", "Read the agent's log, and check any proxy's read timeout and buffering.")
DOUBLED = violation("answer_doubled", "With `append: true`, send only the new text.")
WRONG = violation("stream_answer_wrong", "The stream works, but its answer fails as an echo would.")
UNDECLARED = inapplicable("streaming_not_declared", "Take `streaming` out of this agent's `extra_checks`.")


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "streaming" in agent.extra_checks],
    reasons=(REFUSED, EMPTY, CUT, DOUBLED, WRONG, UNDECLARED),
    label="strm",
    how="one streamed turn",
    turns=1,
    key="extra_checks: streaming",
    order=180,
)
async def test_streaming(agent: Agent) -> Verdict:
    """A declared stream delivers events, ends in a final state and carries the token once.

    The chunks are put together as a client would, so an answer that is appended to itself shows.
    """
    interface = await agent.interface()
    if not (await agent.parsed_card()).streams:
        return UNDECLARED("the card does not declare streaming")
    turn = await agent.client.stream(interface)
    last, reply = turn.last, turn.reply
    events = len(last.exchange.events)
    if not reply and (last.refusal or not last.exchange.status):
        return REFUSED(str(last), last.exchange)
    if not reply:
        return EMPTY(f"{last}, {last.exchange.media or 'untyped'}, with no A2A event", last.exchange)
    if last.exchange.fault or reply.state in (*RUNNING, ""):
        ending = last.detail or last.exchange.detail or "the stream just ended"
        return CUT(f"no final state after {events} events: {ending}", last.exchange)
    echo = test_sentinel_echo.judge(agent.declared, turn)
    if not echo.holds:
        return WRONG(f"{echo.reason}: {echo.seen}", last.exchange, expected=echo.expected)
    for chunks in turn.chunks:
        if _is_doubled(chunks, turn.token):
            return DOUBLED(f"appending the chunks gives {quote(''.join(chunks))}", last.exchange)
    return holds(
        f"{events} events in {span(turn.elapsed)}, ending as {reply.state}, with the token", last.exchange
    )


def _is_doubled(chunks: list[str], token: str) -> bool:
    """A model may say the token twice. But no chunk repeats those before it, and no answer is its own two halves."""
    whole, bare = "".join(chunks).strip(), ["".join(chunk.split()) for chunk in chunks if chunk.strip()]
    joined, sent = "".join(bare), 0
    for previous, chunk in itertools.pairwise(bare):
        sent += len(previous)
        repeats_all = sent <= len(chunk) and chunk.startswith(joined[:sent])
        repeats_last = len(chunk) > len(previous) and joined.endswith(chunk, 0, sent)
        if token in chunk and (chunk.startswith(previous) or repeats_all or repeats_last):
            return True
    return len(chunks) > 1 and token in whole and whole == whole[: len(whole) // 2] * 2
