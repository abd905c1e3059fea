"""Tokens from an identity provider, by the client credentials grant. Its URL comes from the registry alone."""

import asyncio
import base64
import math
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote_plus, urlencode, urlsplit

import httpx

from fleetvet.common.scrub import Scrubber
from fleetvet.registry import Endpoint, Service
from fleetvet.registry.model import OAuth
from fleetvet.registry.values import Id
from fleetvet.wire.http.connection import QUICK, Connection
from fleetvet.wire.http.exchange import Exchange, dig, now

_USED_FOR = 0.8  # of its lifetime, so that none expires on its way
_ABOUT_THE_GRANT = (
    "invalid_scope",
    "invalid_target",
    "unsupported_grant_type",
)  # so the client was recognised


@dataclass(frozen=True)
class Grant:
    exchange: Exchange  # with neither the form that was sent nor a token that came back
    token: str = ""
    lifetime: float = math.inf

    @property
    def refusal(self) -> str:
        said = [dig(self.exchange.json, key) for key in ("error", "error_description")]
        words = [str(word) for word in said if word]
        if self.exchange.ok and not words:
            words = ["no bearer token"]
        return ": ".join([self.exchange.outcome, *words])


class Tokens:
    """One token for each distinct client, renewed before it expires."""

    def __init__(
        self, transport: Callable[[Endpoint], Awaitable[httpx.AsyncBaseTransport]], scrub: Scrubber
    ) -> None:
        self._transport, self._scrub = transport, scrub
        self._grants: dict[object, Grant] = {}
        self._locks: dict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def grant(self, client: OAuth) -> Grant:
        """A refusal is remembered for a while too, so that a fleet's worth of retries cannot lock the client out."""
        async with self._locks[client.key]:
            held = self._grants.get(client.key)
            if not held or now() > held.exchange.started + (
                held.lifetime * _USED_FOR if held.token else QUICK
            ):
                held = self._grants[client.key] = await self._fetch(client)
            return held

    async def _fetch(self, client: OAuth) -> Grant:
        form = {"grant_type": "client_credentials", **client.params}
        if client.scopes:
            form["scope"] = " ".join(client.scopes)
        basic = base64.b64encode(
            f"{quote_plus(client.client_id)}:{quote_plus(client.client_secret)}".encode()
        ).decode()
        self._scrub.add(basic)
        exchange = await self._post(client, form, {"Authorization": f"Basic {basic}"})
        # The standard requires Basic, but a client may be registered for the form alone. Providers say so in many ways.
        if exchange.status in (400, 401, 403) and dig(exchange.json, "error") not in _ABOUT_THE_GRANT:
            named = {"client_id": client.client_id, "client_secret": client.client_secret}
            second = await self._post(client, form | named, {})
            # A provider that takes Basic alone has said more of the cause the first time.
            exchange = exchange if dig(second.json, "error") == "invalid_client" else second
        token, kind, seconds = (
            dig(exchange.json, key) for key in ("access_token", "token_type", "expires_in")
        )
        exchange.sent, exchange.text = "", "" if exchange.ok else exchange.text
        if not (exchange.ok and isinstance(token, str) and re.fullmatch(r"[!-~]+", token)):
            return Grant(exchange)
        self._scrub.add(token)
        lifetime = math.inf
        with suppress(TypeError, ValueError, OverflowError):
            lifetime = max(1.0, float(seconds))
        # Apigee calls a bearer token `BearerToken`.
        return Grant(exchange, token if "bearer" in str(kind or "bearer").lower() else "", lifetime)

    async def _post(self, client: OAuth, form: dict[str, str], headers: dict[str, str]) -> Exchange:
        provider = Service(
            id=Id("provider"), url=client.token_url, ca_file=client.ca_file, proxy=client.proxy
        )
        headers = headers | {"Content-Type": "application/x-www-form-urlencoded"}
        async with Connection(await self._transport(provider), client.token_url, headers) as connection:
            parts = urlsplit(client.token_url)
            path = f"{parts.path}?{parts.query}" if parts.query else parts.path
            return await connection.send("POST", path, limit=QUICK, body=urlencode(form), repeatable=True)
