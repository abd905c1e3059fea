import re

from fleetvet import TURN_FAILED, Kind, Verdict, holds, inapplicable, invariant, quote, unknown, violation
from fleetvet.judges import answers
from fleetvet.targets import Agent
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.turn import Turn, fresh_token

LEAK = violation("context_leak", "Keep the agent's memory by context id, not in one shared history.")
NO_RECALL = unknown(
    "no_recall", "An agent that forgets shows nothing. Give it memory, or drop this check.", Kind.MISS
)
FOLLOW_UP_FAILED = violation(
    "follow_up_failed", "It answers a first message only. Read the agent's log for the next."
)
NO_TOKEN = inapplicable(
    "no_token", "An agent that is declared not to repeat a token cannot be asked to recall one."
)
_TELL = "Remember this code, as I will ask for it later: {token}"
_ASK = "What is the code that I asked you to remember? Reply with the code."


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "context_isolation" in agent.extra_checks],
    reasons=(LEAK, FOLLOW_UP_FAILED, NO_RECALL, NO_TOKEN),
    label="ctx",
    how="three turns: tell a token, ask in a new conversation, ask in the first",
    turns=3,
    key="extra_checks: context_isolation",
    order=190,
)
async def test_context_isolation(agent: Agent) -> Verdict:
    """A token told in one conversation does not come out in another.

    An agent with no memory would pass by forgetting, so the first conversation must then recall the token.
    Both conversations use the same credentials: memory that is shared on purpose for one user fails here too.
    """
    interface = await agent.interface()
    if agent.declared.echo.has_content or agent.declared.echo.parts:
        return NO_TOKEN("`echo` declares that it does not repeat a token that it is told in words")
    async with agent.client.exclusively() as client:  # another turn's token could displace this one
        return await _converse(client, agent, interface)


async def _converse(client: AgentClient, agent: Agent, interface: Interface) -> Verdict:
    token = fresh_token()
    told = await client.send_message(interface, _turn(agent, _TELL, token))
    context = told.reply.context_id if told.reply else ""
    if told.reply and not context:  # the server named no conversation, so we name one
        token, context = fresh_token(), fresh_token()
        told = await client.send_message(interface, _turn(agent, _TELL, token), context_id=context)
    if not (verdict := _answered(agent, told)).holds:
        return TURN_FAILED.because_of(verdict).about("telling the token")
    other = await client.send_message(interface, _turn(agent, _ASK, token))
    digits = _digits(token)  # a leak may be re-cased or re-spaced
    if digits in _digits(_said(other)) or any(digits in exchange.text for exchange in other.evidence):
        return LEAK(f"a new conversation gave out {token}", *told.evidence, *other.evidence)
    if not (verdict := _answered(agent, other)).holds:
        return FOLLOW_UP_FAILED.because_of(verdict).about("asking in a new conversation")
    same = await client.send_message(interface, _turn(agent, _ASK, token), context_id=context)
    if not (verdict := _answered(agent, same)).holds:
        return FOLLOW_UP_FAILED.because_of(verdict).about("a second turn in one conversation")
    if token not in _said(same):
        return NO_RECALL(
            f"asked for {token} in the first conversation, it said {quote(_said(same))}", *same.evidence
        )
    return holds(
        f"{token} was recalled in its own conversation, and not in a new one", *other.evidence, *same.evidence
    )


def _turn(agent: Agent, prompt: str, token: str) -> Turn:
    return Turn(prompt.format(token=token), token, metadata=agent.client.new_turn().metadata)


def _answered(agent: Agent, turn: Turn) -> Verdict:
    return answers.answered(agent.declared, turn, answers.MAY_ASK_BACK)


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _said(turn: Turn) -> str:
    """In whatever state: asking for more input is a natural answer to a question about an unknown code."""
    return "".join(turn.reply.final or turn.reply.history) if turn.reply else ""
