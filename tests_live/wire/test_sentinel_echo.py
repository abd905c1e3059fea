from fleetvet import (
    Agent,
    Halt,
    Reason,
    Verdict,
    agents,
    blocked,
    holds,
    invariant,
    quote,
    registry,
    span,
    violation,
    wire,
)
from fleetvet.wire import Fault, Reply, Turn

from . import _faults

_LOG = "Read the agent's log at the time of observation."
DEADLINE = violation(
    "deadline_exceeded", "Look for a stuck model call. If turns do take this long, raise `timeout`."
)
HTTP_ERROR = violation("http_error", "Check the card's path and the agent's `headers`. " + _LOG)
RPC_ERROR = violation("rpc_error", _LOG)
MALFORMED = violation(
    "malformed_reply", "Check that the card's path leads to an A2A endpoint of that version."
)
FAILED = violation("task_failed", _LOG)
REJECTED = violation(
    "task_rejected", "If the agent declines such requests, give it a `prompt` that it accepts."
)
CANCELED = violation("task_canceled", _LOG)
INPUT_REQUIRED = violation("input_required", "Give the agent a `prompt` that it can finish in one turn.")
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
    "token_missing", "Check that the message reaches the model, or give the agent another `prompt`."
)
_STATES = {
    "failed": FAILED,
    "rejected": REJECTED,
    "canceled": CANCELED,
    "cancelled": CANCELED,
    "input-required": INPUT_REQUIRED,
    "auth-required": AUTH_REQUIRED,
}


@invariant(
    over=agents,
    reasons=(
        *(DEADLINE, _faults.CONNECTION_FAILED, _faults.REPLY_TOO_LARGE, HTTP_ERROR, RPC_ERROR, MALFORMED),
        *(FAILED, REJECTED, CANCELED, INPUT_REQUIRED, AUTH_REQUIRED),
        *(NO_ANSWER, PROVIDER_ERROR, ONLY_USER, ONLY_THOUGHT, ONLY_QUOTE, MISSING),
    ),
    label="echo",
    how="one turn, polled to its end",
    shares_turn=True,
    order=140,
)
async def test_sentinel_echo(agent: Agent) -> Verdict:
    """The agent itself answers with a fresh token.

    This proves the whole path, from the port to the model and back. Looking for the token anywhere in the reply
    would not: servers return the user's own message in a task's history, and errors quote it.
    """
    interface, turn = await agent.interface(), await agent.echo()
    return (
        judge(agent.declared, turn)
        .timed(turn=turn.elapsed)
        .noting({"interface": f"{interface.binding} {interface.version}"})
    )


async def require(agent: Agent, *, answered: bool) -> Turn:
    """The shared turn, if it was handled at all; with `answered`, if it ran to its end."""
    turn = await agent.echo()
    if not turn.reply or (answered and not turn.reply.is_answered):
        raise Halt(blocked(f"test_sentinel_echo[{agent.id}]", judge(agent.declared, turn)))
    return turn


def judge(agent: registry.Agent, turn: Turn) -> Verdict:
    reply = turn.reply
    found = _in_answer(agent, turn, reply) if reply and reply.is_answered else _unanswered(agent, turn)
    if isinstance(found, str):
        return holds(found, *turn.evidence)
    reason, seen = found
    return reason(seen, *turn.evidence, expected=f"the agent's own answer holds {turn.token}")


def _unanswered(agent: registry.Agent, turn: Turn) -> tuple[Reason, str]:
    reply, last = turn.reply, turn.last
    if turn.is_late:
        return (
            DEADLINE,
            f"{f'the task was still {reply.state}' if reply else 'no reply'} after {span(agent.timeout)}",
        )
    if last.exchange.fault:
        return (
            _faults.REPLY_TOO_LARGE if last.exchange.fault is Fault.TOO_LARGE else _faults.CONNECTION_FAILED,
            str(last),
        )
    if last.refusal:
        return RPC_ERROR if last.exchange.ok else HTTP_ERROR, str(last)
    if reply and reply.state in _STATES:
        return _STATES[reply.state], f"the task ended as {reply.state}: {quote(' '.join(reply.final))}"
    return MALFORMED, f"{last.exchange.outcome} with no message or task in a known state"


def _in_answer(agent: registry.Agent, turn: Turn, reply: Reply) -> tuple[Reason, str] | str:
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
