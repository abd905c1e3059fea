import itertools

from fleetvet import Verdict, holds, inapplicable, invariant, quote, span, violation, worst
from fleetvet.judges import answers, streams
from fleetvet.judges.streams import MALFORMED, SLOW
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.reply import RUNNING
from fleetvet.wire.a2a.turn import Turn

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
    echo, exchange = answers.judge(agent.declared, turn), turn.last.exchange
    if unfinished := _unfinished(turn, echo):
        return unfinished
    findings = list[Verdict]()
    if not echo.holds:
        reason = MALFORMED if echo.reason == answers.MALFORMED.code else WRONG
        findings.append(reason.because_of(echo).hinting(echo.hint if reason is WRONG else ""))
    for chunks in turn.chunks:
        if _is_doubled(chunks, turn.token):
            seen = f"putting one artifact's chunks together gives {quote(''.join(chunks))}"
            findings.append(DOUBLED(seen, exchange))
    findings += streams.delivery(turn)
    if findings:
        return worst(findings)
    seen = f"{len(exchange.events)} events in {span(turn.elapsed)}, ending as {turn.state}, with the answer"
    verdict = holds(seen, exchange)
    return verdict.leaving_out("buffering, since the turn was too quick") if turn.elapsed < SLOW else verdict


def _unfinished(turn: Turn, echo: Verdict) -> Verdict | None:
    """Why the stream brought no final state, if it did not. `echo` is the verdict on the turn as an echo."""
    last, exchange, has_begun = turn.last, turn.last.exchange, turn.reply is not None
    has_ended = turn.state not in (*RUNNING, "")
    if not has_begun and last.refusal is Refusal.OTHER and (exchange.ok or exchange.status == 500):
        return WRONG.because_of(echo).hinting(echo.hint)  # it took the call, and then failed
    if turn.flaw and not has_ended and not last.refusal:
        return MALFORMED(str(turn.flaw), exchange)
    if not has_begun and (last.refusal or not exchange.status):
        return REFUSED(str(last), exchange).hinting(answers.why_refused(turn, last)).of_kind(echo.kind)
    if not has_begun:
        return EMPTY(f"{last}, {exchange.media or 'untyped'}, with no A2A event", exchange)
    if exchange.fault or not has_ended:
        ending = last.detail or exchange.detail or "the stream just ended"
        return CUT(f"no final state after {len(exchange.events)} events: {ending}", exchange).of_kind(
            echo.kind if last.refusal else None
        )
    return None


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
