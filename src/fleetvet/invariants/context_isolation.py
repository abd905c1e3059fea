"""A token told in one conversation does not come out in another.

An agent with no memory would pass by forgetting, so the first conversation must then recall the token.
Both conversations use the same credentials: memory that is shared on purpose for one user fails here too.
"""

import re

from fleetvet.common.text import quote
from fleetvet.engine.agent import Visit
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, unknown, violation
from fleetvet.invariants import card_name, sentinel_echo
from fleetvet.registry import Agent
from fleetvet.wire import answers as _answers
from fleetvet.wire.card import Interface
from fleetvet.wire.turn import Turn, fresh_token

LEAK = violation("context_leak", "Keep the agent's memory by context id, not in one shared history.")
NO_RECALL = unknown("no_recall", "An agent that forgets shows nothing. Give it memory, or drop this check.")
TURN_FAILED = unknown("turn_failed", "Get the agent to answer first; see its echo case.")
_TELL = "Remember this code, as I will ask for it later: {token}"
_ASK = "What is the code that I asked you to remember? Reply with the code."


async def check(fleet: Fleet, agent: Agent) -> Verdict:
    interface = await card_name.interface(fleet, agent)
    async with fleet.visits[agent.id].undisturbed() as visit:  # another turn's token could displace this one
        return await _converse(visit, agent, interface)


async def _converse(visit: Visit, agent: Agent, interface: Interface) -> Verdict:
    token = fresh_token()
    told = await visit.say(interface, Turn(_TELL.format(token=token), token))
    context = told.reply and told.reply.context_id
    if told.reply and not context:  # the server named no conversation, so we name one
        token, context = fresh_token(), fresh_token()
        told = await visit.say(interface, Turn(_TELL.format(token=token), token), context_id=context)
    if not context:
        return TURN_FAILED(f"telling the token: {sentinel_echo.judge(agent, told).seen}", *told.evidence)
    other = await visit.say(interface, Turn(_ASK, token))
    digits = _digits(token)  # a leak may be re-cased or re-spaced
    if digits in _digits(_said(other)) or any(digits in exchange.text for exchange in other.evidence):
        return LEAK(f"a new conversation gave out {token}", *told.evidence, *other.evidence)
    if not _said(other) or _answers.is_provider_error(_said(other)):
        return TURN_FAILED(
            f"asking in a new conversation: {sentinel_echo.judge(agent, other).seen}", *other.evidence
        )
    same = await visit.say(interface, Turn(_ASK, token), context_id=context)
    if token not in _said(same):
        return NO_RECALL(
            f"asked for {token} in the first conversation, it said {quote(_said(same))}", *same.evidence
        )
    return holds(
        f"{token} was recalled in its own conversation, and not in a new one", *other.evidence, *same.evidence
    )


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _said(turn: Turn) -> str:
    """Asking for more input is a natural answer to a question about an unknown code."""
    reply = turn.reply
    is_answer = reply and (reply.is_answered or reply.state == "input-required")
    return "".join(reply.final or reply.history) if reply and is_answer else ""


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: [
        agent for agent in registry.agents if "context_isolation" in agent.extra_checks
    ],
    reasons=(LEAK, NO_RECALL, TURN_FAILED),
    label="ctx",
    how="three turns: tell a token, ask in a new conversation, ask in the first",
    turns=lambda agent: 3,
)
