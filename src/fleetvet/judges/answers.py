"""The one judge of a turn: was it answered, and does the answer hold what it should?"""

from collections.abc import Sequence
from dataclasses import replace

from fleetvet import Kind, Verdict, holds, quote, span, violation, worst
from fleetvet.common.words import is_telling
from fleetvet.judges import expect, faults, wording
from fleetvet.registry import Agent, Echo
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.reply import Reply
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.connection import pause_for
from fleetvet.wire.http.exchange import Fault, dig
from fleetvet.wire.http.services import fill

_LOG = "Read the agent's log at the time of observation."
_CAUSE = f"{_LOG} A model provider that refuses its key or quota is the usual cause."
_DAMAGE = "\ufffd"  # what a decoder puts in place of bytes that it cannot read
_DECODING = (
    "Something between the model and the reply decodes bytes wrongly: with another charset, or each chunk of a "
    "stream by itself, which splits characters."
)
_OTHER_CONTENT = (
    "Send what the card's `defaultInputModes` list. For JSON, give `parts` in place of the prompt, as in "
    '`echo: {parts: [{data: {id: "{token}"}}]}`.'
)
DEADLINE = violation(
    "deadline_exceeded",
    "Look for a stuck model call. If turns do take this long, raise `timeout`.",
    Kind.FAILED,
)
HTTP_ERROR = violation("http_error", "Check the card's path and the agent's `headers`. " + _LOG)
RPC_ERROR = violation("rpc_error", _CAUSE)
MALFORMED = violation(
    "malformed_reply",
    "Send the shape of the version that the card advertises, and check that its path leads to A2A.",
)
FAILED = violation("task_failed", _CAUSE, Kind.MISS)
REJECTED = violation(
    "task_rejected", "If the agent declines such requests, give it a `prompt` that it accepts.", Kind.MISS
)
CANCELED = violation("task_canceled", _LOG)
INPUT_REQUIRED = violation(
    "input_required",
    "Give the agent a `prompt` that it can finish in one turn. If it answers and then waits for more, "
    "declare `echo: {state: input_required}`.",
    Kind.MISS,
)
AUTH_REQUIRED = violation("auth_required", "Give the agent the credentials that it asks for.")
WRONG_STATE = violation(
    "wrong_state", "It finished, though it was expected not to. Fix the agent, or `state`.", Kind.MISS
)
NO_ANSWER = violation(
    "no_answer", "The agent reports success without output. Check how it handles model failures.", Kind.MISS
)
PROVIDER_ERROR = violation(
    "provider_error",
    "Check the model provider's key, quota and model name. "
    "If an ask rightly gets this text, put its words of error into `contains`.",
    Kind.MISS,
)
ONLY_USER = violation(
    "token_only_in_user_message",
    "The agent only kept the request. Check how it handles model failures.",
    Kind.MISS,
)
ONLY_THOUGHT = violation(
    "token_only_in_thought", "The model reasoned but gave no answer. Check its output limit.", Kind.MISS
)
ONLY_QUOTE = violation(
    "token_only_in_quote",
    "No model may have run. For a plain echo agent, set `allow_prompt_echo: true`.",
    Kind.MISS,
)
MISSING = violation(
    "token_missing",
    "If the agent keeps to its topic or to a schema, say what it answers instead, as in "
    "`echo: {text: {contains: ...}}` or `echo: {json: ...}`, and give it a `prompt` on that topic. "
    "Otherwise check that the message reaches the model.",
    Kind.MISS,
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
OF_THE_TOKEN = (ONLY_USER, ONLY_THOUGHT, ONLY_QUOTE, MISSING)
MAY_ASK_BACK = ("completed", "input_required")


def answered(agent: Agent, turn: Turn, states: Sequence[str] = (), expected: Echo | None = None) -> Verdict:
    """Whether the turn ended in one of `states`, by default completed, with a readable answer that is no error."""
    reply = turn.reply
    if not reply or not has_ended(states, turn):
        return replace(_unanswered(agent, turn), evidence=(*turn.evidence,), expected=" or ".join(states))
    if turn.flaw:
        return MALFORMED(str(turn.flaw), *turn.evidence, expected="a reply that clients can read")
    if _DAMAGE in turn.text and _DAMAGE not in f"{turn.prompt} {[part.data for part in turn.parts]}":
        seen = f"the answer holds U+FFFD, which was not sent: {quote(turn.text)}"
        return MALFORMED(seen, *turn.evidence, expected="an undamaged text").hinting(_DECODING)
    if reply.is_answered or reply.state == "input-required":
        for text in _last_words(reply):
            if _is_error(text, turn, expected or Echo()):
                return PROVIDER_ERROR(f"the answer is an error's text: {quote(text)}", *turn.evidence)
    if reply.is_answered and not turn.text and not reply.data:
        return NO_ANSWER("it finished with nothing said by the agent", *turn.evidence)
    return holds(f"{reply.state} in {span(turn.elapsed)}: {quote(turn.text)}", *turn.evidence)


def has_ended(states: Sequence[str], turn: Turn) -> bool:
    """Whether the turn is in one of `states`, by default completed. A direct message counts as completed."""
    state = {"message": "completed", "cancelled": "canceled"}.get(turn.state, turn.state.replace("-", "_"))
    return state in (states or ("completed",))


def judge(agent: Agent, turn: Turn, asked: Echo | None = None) -> Verdict:
    """Whether it was answered as `asked` expects. Without that, the turn is judged as an echo."""
    expected = fill(asked or agent.echo, "{token}", turn.token)
    verdict = answered(agent, turn, expected.state, expected)
    if asked or expected.has_content:
        wanted = "an answer"
        if turn.reply and verdict.holds:
            verdict = _unmet(agent, turn, turn.reply, expected) or verdict
    else:
        wanted = f"the agent's own answer holds {turn.token}"
        if turn.reply and (verdict.holds or verdict.reason == NO_ANSWER.code):
            verdict = replace(_with_token(agent, turn, turn.reply), evidence=(*turn.evidence,))
    return verdict if verdict.holds else replace(verdict, expected=verdict.expected or wanted)


def recorded(asked: Echo, turn: Turn) -> Verdict:
    """What `record` selects of an answered turn: from its data parts, or else from its whole task or message."""
    assert turn.reply
    documents = [*reversed(turn.reply.data), turn.reply.task or turn.reply.message]
    return expect.recorded(asked.record, documents, *turn.evidence)


def _last_words(reply: Reply) -> list[str]:
    return reply.final or reply.history[-1:]


def _is_error(text: str, turn: Turn, expected: Echo) -> bool:
    """Whether an error was passed on in place of an answer. One that is expected does not count."""
    phrases = (*expected.text.contains, expected.text.equals or "") if expected.text else ()
    if any(map(wording.mentions_error, phrases)) or any("error" in selector for selector in expected.json):
        return False
    # An answer may open as an error does. It is known to be an answer if it has a fact that the question lacks.
    has_fact = any(phrase in text and is_telling(phrase, turn.prompt) for phrase in phrases)
    return wording.is_program_error(text) if has_fact else wording.is_error(text)


def own_text(agent: Agent, turn: Turn) -> str:
    """An agent that only repeats the question must not meet a condition by that. A short one may be its own answer."""
    is_quotable = not agent.allow_prompt_echo and len(turn.prompt.split()) > 2
    return wording.without_prompt(turn.text, turn.prompt) if is_quotable else turn.text


def _unmet(agent: Agent, turn: Turn, reply: Reply, expected: Echo) -> Verdict | None:
    said = own_text(agent, turn)
    wrong = expect.wrong_text(expected.text, said, *turn.evidence)
    if wrong and said != turn.text:
        wrong = wrong.about(f"the answer {quote(turn.text)} repeats the question, and without that")
    parts = [expect.of_json(expected.json, part, *turn.evidence) for part in reversed(reply.data or [None])]
    findings = [wrong] if wrong else []
    if not any(verdict.holds for verdict in parts):
        findings.append(parts[0])
    return worst(findings).of_kind(Kind.MISS) if findings else None


def _with_token(agent: Agent, turn: Turn, reply: Reply) -> Verdict:
    """An echo has no cause to speak of errors, so here even a mention of one counts."""
    if error := next(filter(wording.mentions_error, _last_words(reply)), None):
        return PROVIDER_ERROR(f"the answer is an error's text: {quote(error)}")
    # A token that was said on the way, as in a progress note, does not outweigh a last word of failure.
    history = [] if wording.is_giving_up("".join(reply.final)) else reply.history
    said = "".join(text for text in (*history, *reply.final) if not wording.mentions_error(text))
    answer = quote(" ".join(_last_words(reply)))
    sent = [part.data for part in turn.parts]
    is_data_sent_back = reply.data and reply.data == sent
    own_words = (
        "" if is_data_sent_back else wording.without_data(wording.without_prompt(said, turn.prompt), sent)
    )
    if turn.token in said and wording.admits_failure(own_words):
        return MISSING(f"it says that it failed, so the token in its text proves nothing: {answer}")
    if turn.token in said and (agent.allow_prompt_echo or turn.token in own_words):
        return holds(f"answered in {span(turn.elapsed)}: {answer}")
    if turn.token in said:
        return ONLY_QUOTE(f"the answer quotes the prompt, and has the token nowhere else: {answer}")
    if turn.token in "".join(reply.thoughts):
        return ONLY_THOUGHT(f"the token is in the model's reasoning, but the answer is {answer}")
    if said:
        return MISSING(f"it answered, but did not repeat the token: {answer}")
    if turn.token in "".join(reply.user):
        return ONLY_USER("the agent said nothing; the token is only in the user's message")
    return NO_ANSWER("it finished with nothing said by the agent")


def _unanswered(agent: Agent, turn: Turn) -> Verdict:
    reply, last = turn.reply, turn.last
    if turn.is_late:
        how = f"the task was still {reply.state}" if reply else "no reply"
        return DEADLINE(f"{how} after {span(agent.timeout)}")
    if last.exchange.fault is Fault.TOO_LARGE:
        return faults.REPLY_TOO_LARGE(str(last))
    if last.exchange.fault:
        return faults.CONNECTION_FAILED(str(last))
    if last.refusal:
        return _refused(turn)
    flaw = f"; also, {turn.flaw}" if turn.flaw else ""
    if reply and reply.state in _STATES:
        why = f": {quote(turn.text)}" if turn.text else ", and the agent gave no reason"
        return _STATES[reply.state](f"the task ended as {reply.state}{why}{flaw}")
    if reply and reply.is_answered:
        return WRONG_STATE(f"it answered: {quote(turn.text)}")
    if not reply and (dig(last.result, "status") or dig(last.result, "parts")):
        return MALFORMED("the result lacks the `task` or `message` wrapper of 1.0, or the `kind` of 0.3")
    return MALFORMED(f"{last.exchange.outcome} with no message or task in a known state{flaw}")


def _refused(turn: Turn) -> Verdict:
    """Only an error from within the agent points to its model provider, and only then is it a miss."""
    last, exchange = turn.last, turn.last.exchange
    body = f": {quote(exchange.text[:300])}" if exchange.text and not last.detail else ""
    verdict = (RPC_ERROR if exchange.ok else HTTP_ERROR)(f"{last}{body}")
    if hint := why_refused(turn, last):
        return verdict.hinting(hint).of_kind(faults.kind_of_answer(last))
    # If it is a read that failed, the task may still run, so the message is not sent again.
    kind = Kind.FAILED if turn.reply else Kind.MISS
    if exchange.is_rate_limit:
        hint = (
            "Raise the limit on messages, or the model provider's quota: the agent's log tells which it is."
        )
        return replace(verdict, hint=hint, kind=kind, retry_after=pause_for(exchange, 0) or 0.0)
    if last.refusal is Refusal.CONTENT_TYPE:
        return verdict.hinting(_OTHER_CONTENT)
    if last.refusal is not Refusal.OTHER:
        hint = f"The call itself was refused. Check the card's path, binding, version and tenant. {_LOG}"
        return verdict.hinting(hint)
    if exchange.ok or exchange.status >= 500:
        return verdict.hinting(_CAUSE).of_kind(kind)
    return verdict


def why_refused(turn: Turn, answer: Answer) -> str:
    """The hint for a call about the turn that was refused on its way to the agent's own code, or else nothing."""
    if turn.reply and answer.refusal is Refusal.TASK_NOT_FOUND:
        sessions = [name for name in turn.evidence[0].headers if "session" in name]
        return (
            "Give all replicas and workers one task store, and keep finished tasks in it. If the host keeps one "
            f"machine for each session, give {' or '.join(sessions) or 'its session header'} a value in `headers`."
        )
    return faults.HINTS.get(faults.kind_of_answer(answer), "")
