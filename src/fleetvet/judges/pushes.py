"""Judging one call to a webhook: its payload, and the credentials that it shows."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from fleetvet import quote
from fleetvet.wire.a2a import shapes
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.a2a.reply import unwrap
from fleetvet.wire.a2a.webhooks import Notification
from fleetvet.wire.http.exchange import dig

_EVENTS = ("task", "message", "statusUpdate", "artifactUpdate")
_TOKEN_HEADER = "x-a2a-notification-token"


@dataclass(frozen=True)
class Secrets:
    """What a webhook is registered with. 0.3 requires no `authentication`, and its SDKs ignore it."""

    interface: Interface
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    credentials: str = field(default_factory=lambda: secrets.token_hex(16))

    def config(self, url: str) -> dict[str, Any]:
        authentication = {"authentication": {"scheme": "Bearer", "credentials": self.credentials}}
        return {"url": url, "token": self.token} | ({} if self.interface.is_v03 else authentication)

    def missing_from(self, call: Notification) -> str:
        """1.0 names no header for the token, and the JavaScript SDK leaves it out beside `Authorization`."""
        headers = f"only the headers {', '.join(call.headers)}"
        if self.interface.is_v03:
            has_token = any(self.token in value.split() for value in call.headers.values())
            return "" if has_token else f"the config's token in no header: it had {headers}"
        if "authorization" not in call.headers:
            return f"no Authorization for the config's `authentication` (section 4.3.3): it had {headers}"
        scheme, _, credentials = call.headers["authorization"].partition(" ")
        if (scheme.lower(), credentials.strip()) != ("bearer", self.credentials):
            return "an Authorization that is not the config's `authentication` (section 4.3.3)"
        is_wrong = self.token not in call.headers.get(_TOKEN_HEADER, self.token).split()
        return "another token than the config's" if is_wrong else ""


def flaw(call: Notification, interface: Interface) -> str:
    """Why a receiver of the interface's version cannot read the call."""
    payload = call.json
    wrappers = [key for key in _EVENTS if dig(payload, key) is not None]
    if "json" not in (media := call.headers.get("content-type", "json")).lower():
        return f"has the type {quote(media)}, and not JSON's"
    if not isinstance(payload, dict):
        return "is no JSON object"
    if interface.is_v03:
        if wrappers:
            return f"wraps its event in `{wrappers[0]}` as 1.0 does, but the interface is of 0.3"
        kind, _ = unwrap(payload, tagged=True)
        return _misshapen(shapes.flaw(kind or "task", payload, is_old=True, is_protobuf=False))
    if not wrappers and "status" in payload:
        return (
            "is a bare task or event as in 0.3, but 1.0 wraps it in `task` or `statusUpdate` (section 4.3.3)"
        )
    if len(wrappers) != 1:
        return "does not hold exactly one of `task`, `message`, `statusUpdate` and `artifactUpdate` (section 4.3.3)"
    return _misshapen(shapes.flaw(wrappers[0], payload[wrappers[0]], is_old=False))


def _misshapen(found: shapes.Flaw | None) -> str:
    return f"is malformed: {found}" if found else ""
