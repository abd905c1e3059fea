"""Judging the answer to a turn, for every check that sends a message or shares the echo."""

from fleetvet import Agent, Halt, Reason, Verdict, blocked, holds, quote, registry, span, violation, wire
from fleetvet.judges import expect, faults
from fleetvet.registry import Echo
from fleetvet.wire import Answer, Fault, Refusal, Reply, Turn

_LOG = "Read the agent's log at the time of observation."
_CAUSE = f"{_LOG} A model provider that refuses its key or quota is the usual cause."
GATEWAY = (
    "This status usually comes from a gateway that has no ready agent behind it, or gave up waiting. "
    "Read the gateway's log, and check its upstream, its timeout and its limits."
)
_DAMAGE = "\ufffd"  # what a decoder puts in place of bytes that it cannot read
_DECODING = (
    "Something between the model and the reply decodes bytes wrongly: with another charset, or each chunk of a "
    "stream by itself, which splits characters."
)
DEADLINE = violation(
    "deadline_exceeded", "Look for a stuck model call. If turns do take this long, raise `timeout`."
)
HTTP_ERROR = violation("http_error", "Check the card's path and the agent's `headers`. " + _LOG)
RPC_ERROR = violation("rpc_error", _CAUSE)
MALFORMED = violation(
    "malformed_reply",
    "Send the shape of the version that the card advertises, and check that its path leads to A2A.",
)
FAILED = violation("task_failed", _CAUSE)
REJECTED = violation(
    "task_rejected", "If the agent declines such requests, give it a `prompt` that it accepts."
)
CANCELED = violation("task_canceled", _LOG)
INPUT_REQUIRED = violation(
    "input_required",
    "Give the agent a `prompt` that it can finish in one turn. If it answers and then waits for more, "
    "declare `echo: {state: input_required}`.",
)
AUTH_REQUIRED = violation("auth_required", "Give the agent the credentials that it asks for.")
NO_ANSWER = violation(
    "no_answer", "The agent reports success without output. Check how it handles model failures."
)
PROVIDER_ERROR = violation("provider_error", "Check the model provider's key, quota and model name.")
ONLY_USER = violation(
    "token_only_in_user_message", "The agent only kept the request. Check how it handles model failures."
)
ONLY_THOUGHT = violation(
    "token_only_in_thought", "The model reasoned but gave no answer. Check its output limit."
)
ONLY_QUOTE = violation(
    "token_only_in_quote", "No model may have run. For a plain echo agent, set `allow_prompt_echo: true`."
)
MISSING = violation(
    "token_missing",
    "Check that the message reaches the model, or give the agent another `prompt`. If it has no model, say "
    "what it answers instead, as in `echo: {text: {contains: ...}}`.",
)
WRONG_STATE = violation(
    "wrong_state", "It finished, though it was expected not to. Fix the agent, or `state`."
)
_STATES = {
    "failed": FAILED,
    "rejected": REJECTED,
    "canceled": CANCELED,
    "cancelled": CANCELED,
    "input-required": INPUT_REQUIRED,
    "auth-required": AUTH_REQUIRED,
}
OF_ANY_TURN = (
    *(DEADLINE, faults.CONNECTION_FAILED, faults.REPLY_TOO_LARGE, HTTP_ERROR, RPC_ERROR, MALFORMED),
    *(FAILED, REJECTED, CANCELED, INPUT_REQUIRED, AUTH_REQUIRED, WRONG_STATE, NO_ANSWER, PROVIDER_ERROR),
    *(expect.WRONG_TEXT, *expect.REASONS),
)


async def require(agent: Agent, *, answered: bool) -> Turn:
    """The shared turn, if it was handled at all; with `answered`, if it ran to its end."""
    turn = await agent.echo()
    if not turn.reply or (answered and not has_ended(agent.declared.echo, turn)):
        raise Halt(blocked(f"test_sentinel_echo[{agent.id}]", judge(agent.declared, turn)))
    return turn


def has_ended(expected: Echo, turn: Turn) -> bool:
    """Whether the turn is in a state that was expected. A direct message counts as completed."""
    state = {"message": "completed", "cancelled": "canceled"}.get(turn.state, turn.state.replace("-", "_"))
    return state in (expected.state or ("completed",))


def judge(agent: registry.Agent, turn: Turn, asked: Echo | None = None) -> Verdict:
    """`asked` is what an ask expects. Without it, the turn is judged as an echo."""
    expected, reply = wire.fill(asked or agent.echo, "{token}", turn.token), turn.reply
    wanted = "an answer" if asked or expected.has_content else f"the agent's own answer holds {turn.token}"
    if not reply or not has_ended(expected, turn):
        reason, seen = _unanswered(agent, turn)
        verdict = reason(seen, *turn.evidence, expected=" or ".join(expected.state) or wanted)
        return verdict.hinting(_hint_for_refused_turn(turn) if reason in (HTTP_ERROR, RPC_ERROR) else "")
    if _DAMAGE in turn.text and _DAMAGE not in f"{turn.prompt} {[part.data for part in turn.parts]}":
        seen = f"the answer holds U+FFFD, which was not sent: {quote(turn.text)}"
        return MALFORMED(seen, *turn.evidence, expected="an undamaged text").hinting(_DECODING)
    if asked or expected.has_content:
        verdict = _as_declared(agent, turn, reply, expected)
    elif isinstance(found := _with_token(agent, turn, reply), str):
        verdict = holds(found, *turn.evidence)
    else:
        verdict = found[0](found[1], *turn.evidence, expected=wanted)
    return (
        MALFORMED(str(turn.flaw), *turn.evidence, expected="a reply that clients can read")
        if verdict.holds and turn.flaw
        else verdict
    )


def _as_declared(agent: registry.Agent, turn: Turn, reply: Reply, expected: Echo) -> Verdict:
    is_normal = reply.is_answered or reply.state == "input-required"
    is_error_expected = expected.text and any(
        map(wire.is_provider_error, (*expected.text.contains, expected.text.equals or ""))
    )
    if (
        is_normal
        and wire.is_provider_error(turn.text)
        and not is_error_expected
        and "error" not in "".join(expected.json)
    ):
        return PROVIDER_ERROR(f"the answer is an error's text: {quote(turn.text)}", *turn.evidence)
    if reply.is_answered and not turn.text and not reply.data:
        return NO_ANSWER("it finished with nothing said by the agent", *turn.evidence)
    # An agent that only repeats the question must not meet a condition by that. A short one may be its own answer.
    is_quotable = not agent.allow_prompt_echo and len(turn.prompt.split()) > 2
    said = wire.without_prompt(turn.text, turn.prompt) if is_quotable else turn.text
    if wrong := expect.wrong_text(expected.text, said, *turn.evidence):
        return wrong
    found = [expect.of_json(expected.json, part, *turn.evidence) for part in reversed(reply.data or [None])]
    if not any(each.holds for each in found):
        return found[0]
    return holds(f"{reply.state} in {span(turn.elapsed)}: {quote(turn.text)}", *turn.evidence)


def _unanswered(agent: registry.Agent, turn: Turn) -> tuple[Reason, str]:
    reply, last = turn.reply, turn.last
    if turn.is_late:
        return (
            DEADLINE,
            f"{f'the task was still {reply.state}' if reply else 'no reply'} after {span(agent.timeout)}",
        )
    if last.exchange.fault:
        return (
            faults.REPLY_TOO_LARGE if last.exchange.fault is Fault.TOO_LARGE else faults.CONNECTION_FAILED,
            str(last),
        )
    if last.refusal:
        body = "" if last.detail else f": {quote(last.exchange.text[:300])}" * bool(last.exchange.text)
        return RPC_ERROR if last.exchange.ok else HTTP_ERROR, f"{last}{body}"
    flaw = f"; also, {turn.flaw}" if turn.flaw else ""
    if reply and reply.state in _STATES:
        why = f": {quote(turn.text)}" if turn.text else ", and the agent gave no reason"
        return _STATES[reply.state], f"the task ended as {reply.state}{why}{flaw}"
    if reply and reply.is_answered:
        return WRONG_STATE, f"it answered: {quote(turn.text)}"
    is_bare = not reply and (wire.dig(last.result, "status") or wire.dig(last.result, "parts"))
    if is_bare:
        return MALFORMED, "the result lacks the `task` or `message` wrapper of 1.0, or the `kind` of 0.3"
    return MALFORMED, f"{last.exchange.outcome} with no message or task in a known state{flaw}"


def is_from_gateway(exchange: wire.Exchange) -> bool:
    return exchange.status in (502, 503, 504) and not wire.dig(exchange.json, "jsonrpc")


def why_refused(turn: Turn, answer: Answer) -> str:
    """The hint for a call about the turn that was refused on its way to the agent's own code, or else nothing."""
    if turn.reply and answer.refusal is Refusal.TASK_NOT_FOUND:
        sessions = [name for name in turn.evidence[0].headers if "session" in name]
        return (
            "Give all replicas and workers one task store, and keep finished tasks in it. If the host keeps one "
            f"machine for each session, give {' or '.join(sessions) or 'its session header'} a value in `headers`."
        )
    if is_from_gateway(answer.exchange):
        return GATEWAY
    if answer.refusal is Refusal.AUTH:
        return "Give the agent working credentials, in `headers` or `oauth`."
    return ""


def _hint_for_refused_turn(turn: Turn) -> str:
    """Only an error from within the agent points to its model provider."""
    last = turn.last
    if hint := why_refused(turn, last):
        return hint
    if last.exchange.is_rate_limit:
        return (
            "Raise the limit on messages, or the model provider's quota: the agent's log tells which it is."
        )
    if last.refusal is not Refusal.OTHER:
        return f"The call itself was refused. Check the card's path, binding, version and tenant. {_LOG}"
    return _CAUSE if last.exchange.status >= 500 else ""


def _with_token(agent: registry.Agent, turn: Turn, reply: Reply) -> tuple[Reason, str] | str:
    outcome = reply.final or reply.history[-1:]
    if error := next(filter(wire.is_provider_error, outcome), None):
        return PROVIDER_ERROR, f"the answer is an error's text: {quote(error)}"
    # A token that was said on the way, as in a progress note, does not outweigh a last word of failure.
    history = [] if wire.is_giving_up("".join(reply.final)) else reply.history
    said = "".join(text for text in (*history, *reply.final) if not wire.is_provider_error(text))
    answer = quote(" ".join(outcome))
    if turn.token in (said if agent.allow_prompt_echo else wire.without_prompt(said, turn.prompt)):
        return f"answered in {span(turn.elapsed)}: {answer}"
    if turn.token in said:
        return ONLY_QUOTE, f"the answer quotes the prompt, and has the token nowhere else: {answer}"
    if turn.token in "".join(reply.thoughts):
        return ONLY_THOUGHT, f"the token is in the model's reasoning, but the answer is {answer}"
    if said:
        return MISSING, f"the answer lacks the token: {answer}"
    if turn.token in "".join(reply.user):
        return ONLY_USER, "the agent said nothing; the token is only in the user's message"
    return NO_ANSWER, "it finished with nothing said by the agent"
