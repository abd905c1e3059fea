import itertools

from fleetvet import Agent, Verdict, holds, inapplicable, invariant, quote, span, violation
from fleetvet.judges import answers, streams
from fleetvet.judges.streams import MALFORMED, SLOW
from fleetvet.wire import RUNNING, Refusal

REFUSED = violation("stream_refused", "Serve streaming, or take `capabilities.streaming` off the card.")
EMPTY = violation(
    "stream_empty", "Look for an executor that emits nothing, or a proxy that buffers the stream."
)
CUT = violation("stream_cut", "Read the agent's log, and check any proxy's read timeout and buffering.")
DOUBLED = violation("answer_doubled", "Send the answer once. With `append: true`, send only the new text.")
WRONG = violation("stream_answer_wrong", "The stream works, but its answer fails as an echo would.")
UNDECLARED = inapplicable("streaming_not_declared", "Take `streaming` out of this agent's `extra_checks`.")


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "streaming" in agent.extra_checks],
    reasons=(REFUSED, EMPTY, CUT, *streams.REASONS, DOUBLED, WRONG, UNDECLARED),
    label="strm",
    how="one streamed turn",
    turns=1,
    key="extra_checks: streaming",
    order=180,
)
async def test_streaming(agent: Agent) -> Verdict:
    """A declared stream delivers events as they happen, ends after a final state, and carries its answer once.

    The chunks are put together as a client would, so an answer that is appended to itself shows. A summary in
    another artifact, or in the last status, may repeat the answer.
    """
    interface = await agent.interface()
    if not (await agent.parsed_card()).streams:
        return UNDECLARED("the card does not declare streaming")
    turn = await agent.client.stream_message(interface)
    last, reply = turn.last, turn.reply
    events = len(last.exchange.events)
    echo = answers.judge(agent.declared, turn)
    wrong = WRONG(f"{echo.reason}: {echo.seen}", last.exchange, expected=echo.expected).hinting(echo.hint)
    if not reply and last.refusal is Refusal.OTHER and (last.exchange.ok or last.exchange.status == 500):
        return wrong  # it took the call, and then failed
    if turn.flaw and turn.state in (*RUNNING, "") and not last.refusal:
        return MALFORMED(str(turn.flaw), last.exchange)
    if not reply and (last.refusal or not last.exchange.status):
        return REFUSED(str(last), last.exchange).hinting(answers.why_refused(turn, last))
    if not reply:
        return EMPTY(f"{last}, {last.exchange.media or 'untyped'}, with no A2A event", last.exchange)
    if last.exchange.fault or reply.state in (*RUNNING, ""):
        ending = last.detail or last.exchange.detail or "the stream just ended"
        return CUT(f"no final state after {events} events: {ending}", last.exchange)
    if not echo.holds:
        return MALFORMED(echo.seen, last.exchange) if echo.reason == answers.MALFORMED.code else wrong
    for chunks in turn.chunks:
        if _is_doubled(chunks, turn.token):
            return DOUBLED(
                f"putting one artifact's chunks together gives {quote(''.join(chunks))}", last.exchange
            )
    if badly := streams.badly_delivered(turn):
        return badly
    verdict = holds(
        f"{events} events in {span(turn.elapsed)}, ending as {reply.state}, with the answer", last.exchange
    )
    return verdict.leaving_out("buffering, since the turn was too quick") if turn.elapsed < SLOW else verdict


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
    # Even one piece may hold the whole answer twice, with nothing between.
    return token in whole and whole == whole[: len(whole) // 2] * 2
