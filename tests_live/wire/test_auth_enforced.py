import base64
import re
import secrets
from collections.abc import Iterator

from fleetvet import Agent, Reason, Verdict, holds, invariant, unknown, violation, worst
from fleetvet.wire import Answer, Fault, Refusal

from . import test_card_interfaces, test_sentinel_echo

ANONYMOUS = violation(
    "anonymous_accepted", "Enforce authentication; declaring a scheme on the card does not."
)
WRONG_ACCEPTED = violation(
    "wrong_credentials_accepted", "Check the credential's value, not only that it is there."
)
UNCLEAR = unknown("auth_unclear", "Refuse with HTTP 401 or 403; any other failure may have another cause.")
_NO_CERTIFICATE = "without its client certificate"


@invariant(
    over=lambda registry: [
        agent for agent in registry.agents if agent.credential_headers or agent.client_cert
    ],
    reasons=(ANONYMOUS, WRONG_ACCEPTED, UNCLEAR),
    label="auth",
    how="the echo turn, then the same send with missing and wrong credentials",
    shares_turn=True,
    key="headers",
    order=170,
)
async def test_auth_enforced(agent: Agent) -> Verdict:
    """The call that works with the agent's credentials is refused without them, and with wrong ones.

    A card can declare a scheme that nothing enforces. The refused calls are real sends, on every binding, so
    they cost a turn only if the agent lets them in.
    """
    chosen = await agent.interface()
    await test_sentinel_echo.require(agent, answered=False)
    client, verdicts, alive = agent.client, [], []
    for interface in (await agent.parsed_card()).reachable(agent.declared):
        # A dead interface is card_interfaces' failure. It is still tried, but need not refuse.
        if interface == chosen or await test_card_interfaces.is_alive(agent, interface):
            alive.append(interface)
        for how, accepted, headers in _attempts(agent):
            turn = await client.say(
                interface, wait=False, headers=headers, with_certificate=how != _NO_CERTIFICATE
            )
            answer, call = turn.last, f"a send {how}, on {interface},"
            if isinstance(answer.result, dict) and not (turn.reply and turn.reply.state == "auth-required"):
                return accepted(f"{call} got a result", answer.exchange, expected="HTTP 401 or 403")
            if interface in alive and not _is_refusal(how, answer):
                verdicts.append(UNCLEAR(f"{call} got {answer}", answer.exchange, expected="HTTP 401 or 403"))
    tried = " and ".join(how for how, _, _ in _attempts(agent))
    return worst([*verdicts, holds(f"refused {tried}, on {', '.join(map(str, alive))}")])


def _attempts(agent: Agent) -> Iterator[tuple[str, Reason, dict[str, str]]]:
    names = {name.lower() for name in agent.declared.credential_headers or ()}
    public = {name: value for name, value in agent.declared.headers.items() if name.lower() not in names}
    if names:
        yield "without credentials", ANONYMOUS, public
        yield (
            "with wrong credentials",
            WRONG_ACCEPTED,
            {n: _forged(v) for n, v in agent.declared.headers.items()} | public,
        )
    if agent.declared.client_cert:
        yield _NO_CERTIFICATE, ANONYMOUS, agent.declared.headers


def _forged(value: str) -> str:
    """The same scheme or cookie name with a random value. A JWT keeps its claims, under a false signature."""
    if jwt := re.fullmatch(r"(.*\beyJ[\w-]+\.[\w-]+\.)([\w-]+)", value):
        return jwt[1] + secrets.token_urlsafe(len(jwt[2]) * 3 // 4)
    if value.lower().startswith("basic "):
        return value[:6] + base64.b64encode(f"fleetvet:{secrets.token_hex(8)}".encode()).decode()
    return "".join(re.findall(r"^(?:[A-Za-z]{1,12} |[\w-]{1,20}=(?=[^=]))", value)) + secrets.token_hex(16)


def _is_refusal(how: str, answer: Answer) -> bool:
    """A missing certificate is refused by a TLS alert, by hanging up, or by a proxy's own error page."""
    exchange = answer.exchange
    is_shut_out = exchange.fault in (Fault.TLS, Fault.CUT, Fault.CONNECT) and not exchange.status
    is_told = exchange.status in (400, 496) and "certificate" in exchange.text
    return answer.refusal is Refusal.AUTH or (how == _NO_CERTIFICATE and (is_shut_out or is_told))
