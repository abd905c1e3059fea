import asyncio
import ipaddress
from typing import Any
from urllib.parse import urlsplit

from fleetvet import (
    TURN_FAILED,
    NotObserved,
    Verdict,
    holds,
    inapplicable,
    invariant,
    quote,
    span,
    unknown,
    violation,
    worst,
)
from fleetvet.common.addresses import Place, is_loopback, netloc
from fleetvet.judges import answers, pushes, readback
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.reply import RUNNING, Assembly, Reply, of_task, unwrap
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.a2a.webhooks import Notification, Webhook
from fleetvet.wire.http.exchange import dig

NOT_SENT = violation(
    "push_not_sent", "Give the handler a push sender and a config store, and check that it can reach us."
)
FAILED = violation(
    "push_turn_failed", "It answers only without a webhook. Read the agent's log for this turn."
)
NO_TOKEN = violation(
    "push_without_token",
    "Send the config's `authentication` as Authorization. In 0.3, send its token in X-A2A-Notification-Token.",
)
MALFORMED = violation(
    "push_malformed",
    "Push in the caller's version. For 0.3, JavaScript has createLegacyAwarePushNotificationSender, and Python "
    "1.x needs a sender of your own.",
)
REFUSED = violation("push_refused", "Serve push notifications, or take them off the card.")
URL_REFUSED = unknown(
    "push_url_refused", "Give a `push_url` that the agent accepts, and that leads to this machine."
)
UNDECLARED = inapplicable("push_not_declared", "The card does not advertise push notifications.")
NO_TASK = inapplicable("no_task", "An agent that answers with a message keeps no task.")
WAIT = 5.0  # seconds that the call may take after the turn
_PRIVATE = (
    "Some SDKs drop a push to a private address without a word: allow this one, or give a public `push_url`. "
    f"Otherwise: {NOT_SENT.hint}"
)


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "push" in agent.extra_checks],
    reasons=(
        NOT_SENT,
        FAILED,
        NO_TOKEN,
        MALFORMED,
        readback.DIFFERS,
        REFUSED,
        URL_REFUSED,
        UNDECLARED,
        NO_TASK,
    ),
    label="push",
    how="one turn, with a webhook that listens on this machine",
    turns=1,
    key="extra_checks: push",
    order=194,
)
async def test_push(agent: Agent) -> Verdict:
    """A webhook that is given with a send is called with the task's final state and its credentials.

    Asking for this check asserts that the agent can reach the webhook, so silence is a violation. A call need not
    carry the answer, but what it does carry must be this turn's.
    """
    interface, declared, network = await agent.interface(), agent.declared, agent.session.network
    if not (await agent.parsed_card()).pushes:
        return UNDECLARED("the card does not advertise push notifications")
    address, port = await _where_to_listen(agent)
    async with agent.client.exclusively() as client, network.webhooks.webhook(address, port) as webhook:
        base = declared.push_url or f"http://{netloc(address, webhook.port)}"
        given = pushes.Secrets(interface)
        turn = await client.send_message(interface, push=given.config(f"{base}/{webhook.secret}"))
        if turn.last.refusal in (Refusal.BAD_REQUEST, Refusal.UNSUPPORTED):
            reason = URL_REFUSED if turn.last.refusal is Refusal.BAD_REQUEST else REFUSED
            return reason(f"a send with a webhook at {base} got {turn.last}", turn)
        if turn.state == "message":
            return NO_TASK("it answered with a message", turn)
        if turn.state in (*RUNNING, ""):
            return TURN_FAILED.because_of(answers.judge(declared, turn))
        calls = await _calls(webhook, turn)
    return await _judge_calls(agent, turn, calls, given, base)


async def _where_to_listen(agent: Agent) -> tuple[str, int]:
    """The address of this machine that the agent can reach, and the port. Port 0 stands for any free one."""
    declared, network = agent.declared, agent.session.network
    if declared.push_url:
        host, port = urlsplit(declared.push_url).hostname, Place.of(declared.push_url).port
        return await network.own_address(host or declared.hostname), declared.push_port or port
    route, is_remote = await agent.session.route(declared), await network.is_remote(declared.host or "")
    is_tunnelled = (is_remote or not route.own_address) if route else (is_remote and declared.loopback_only)
    if is_tunnelled or declared.proxy:
        raise NotObserved(
            "it is reached through a proxy or a tunnel, so only `push_url` can say how it reaches us"
        )
    return await network.own_address(
        route.own_address if route else declared.hostname
    ), declared.push_port or 0


async def _judge_calls(
    agent: Agent, turn: Turn, calls: list[Notification], given: pushes.Secrets, base: str
) -> Verdict:
    findings = list[Verdict]()
    for n, call in enumerate(calls, 1):
        if flaw := pushes.flaw(call, given.interface):
            findings.append(
                MALFORMED(f"call {n} to the webhook {flaw}", f"its body: {quote(call.json)}", turn)
            )
            break
    if not findings:  # only calls that can be read say which state was sent
        if not calls or not _is_final(calls[-1], turn):
            seen = (
                f"{base} got {len(calls)} calls within {span(WAIT)} of the turn, and none said {turn.state}"
            )
            findings.append(NOT_SENT(seen, turn).hinting(_PRIVATE if not calls and _is_private(base) else ""))
        elif not (answered := answers.judge(agent.declared, turn)).holds:
            await agent.require("sentinel_echo")
            findings.append(FAILED.because_of(answered))
    for n, call in enumerate(calls, 1):
        if missing := given.missing_from(call):
            findings.append(NO_TOKEN(f"call {n} to the webhook had {missing}", turn))
            break
    if stray := _not_said_in(turn, _pushed(calls, turn)):
        differs = readback.DIFFERS(
            f"the webhook was told {quote(stray)}", turn, expected=f"this turn's answer, {quote(turn.text)}"
        )
        findings.append(
            differs.hinting(
                "Push each task's own events. Look for an answer that is kept on a shared object."
            )
        )
    return worst([*findings, holds(f"{base} was called with {turn.state} and its credentials", turn)])


def _is_private(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return is_loopback(host)


async def _calls(webhook: Webhook, turn: Turn) -> list[Notification]:
    """Up to the one with the final state."""
    calls: list[Notification] = []
    try:
        async with asyncio.timeout(WAIT):
            while not calls or not _is_final(calls[-1], turn):
                calls.append(await webhook.calls.get())
    except TimeoutError:
        pass
    return calls


def _event(call: Notification, turn: Turn) -> tuple[str, dict[str, Any]] | None:
    """Its kind and content, if it is about the turn's task. 1.0 sends a stream's event, and 0.3 the bare task."""
    kind, content = unwrap(call.json, tagged=False)
    event = (kind, content) if kind else ("task", call.json)
    assert turn.reply
    return event if turn.reply.task_id in (dig(event[1], "id"), dig(event[1], "taskId")) else None


def _is_final(call: Notification, turn: Turn) -> bool:
    event = _event(call, turn)
    return event is not None and of_task(event[1]).state == turn.state


def _pushed(calls: list[Notification], turn: Turn) -> Reply:
    assembly = Assembly()
    for event in filter(None, (_event(call, turn) for call in calls)):
        assembly.add(*event)
    return assembly.reply()


def _not_said_in(turn: Turn, pushed: Reply) -> str:
    assert turn.reply
    said = "".join("".join((*turn.reply.history, *turn.reply.final)).split())
    return next((text for text in pushed.final if "".join(text.split()) not in said), "")
