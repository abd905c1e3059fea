"""The callers that a check appears as."""

import base64
import re
import secrets
from dataclasses import dataclass
from typing import Any

from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import Fault


@dataclass(frozen=True)
class Identity:
    """Who fleetvet says that it is. By default that is the registry's own caller."""

    agent: Agent
    how: str = ""  # in words that can follow the name of a call
    headers: dict[str, str] | None = None  # in place of the registry's
    with_certificate: bool = True
    is_forged: bool = False

    async def call(self, interface: Interface, operation: str, params: dict[str, Any]) -> Answer:
        return await self.agent.client.call(
            interface, operation, params, headers=self.headers, with_certificate=self.with_certificate
        )

    async def send_and_cancel(self, interface: Interface, operation: str) -> Turn:
        return await self.agent.client.send_and_cancel(
            interface,
            operation,
            usual=interface,
            headers=self.headers,
            with_certificate=self.with_certificate,
        )

    def is_refused(self, answer: Answer) -> bool:
        """A missing certificate is refused by a TLS alert, by hanging up, or by a proxy's own error page."""
        if answer.refusal is Refusal.AUTH:
            return True
        exchange = answer.exchange
        is_shut_out = exchange.fault in (Fault.TLS, Fault.CUT, Fault.CONNECT) and not exchange.status
        is_told = exchange.status in (400, 496) and "certificate" in exchange.text
        return not self.with_certificate and (is_shut_out or is_told)


async def own_headers(agent: Agent) -> dict[str, str]:
    """The registry's, with a current token if it has `oauth`."""
    authorize = agent.session.authorizer(agent.declared)
    return {**agent.declared.headers, **(await authorize() if authorize else {})}


def second(agent: Agent) -> Identity:
    both = (*_public_headers(agent).items(), *agent.declared.second_caller.items())
    headers = {name.lower(): value for name, value in both if name.lower() != "a2a-version"}
    return Identity(agent, "by the second caller", headers)


def anonymous(agent: Agent) -> Identity:
    return Identity(agent, "without credentials", _public_headers(agent))


async def intruders(agent: Agent) -> list[Identity]:
    """The callers that an agent must refuse. There are none if the registry has no credentials for it."""
    headers, public, found = await own_headers(agent), _public_headers(agent), []
    if headers != public:
        forged = {name: _forged(value) for name, value in headers.items()} | public
        found += [anonymous(agent), Identity(agent, "with wrong credentials", forged, is_forged=True)]
    if agent.declared.client_cert:
        found.append(Identity(agent, "without its client certificate", headers, with_certificate=False))
    return found


def _public_headers(agent: Agent) -> dict[str, str]:
    """The registry's without its credentials, so that a request is still routed as usual."""
    secret = {name.lower() for name in agent.declared.credential_headers or ()}
    if agent.declared.oauth:
        secret.add("authorization")
    return {name: value for name, value in agent.declared.headers.items() if name.lower() not in secret}


def _forged(value: str) -> str:
    """The same scheme or cookie name with a random value. A JWT keeps its claims, under a false signature."""
    if jwt := re.fullmatch(r"(.*\beyJ[\w-]+\.[\w-]+\.)([\w-]+)", value):
        return jwt[1] + secrets.token_urlsafe(len(jwt[2]) * 3 // 4)
    if value.lower().startswith("basic "):
        return value[:6] + base64.b64encode(f"fleetvet:{secrets.token_hex(8)}".encode()).decode()
    return "".join(re.findall(r"^(?:[A-Za-z]{1,12} |[\w-]{1,20}=(?=[^=]))", value)) + secrets.token_hex(16)
