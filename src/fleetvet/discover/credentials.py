"""The keys that would let fleetvet in to an agent, with variables in place of the secrets.

In a variable's name, `{id}` stands for the agent's id, which is given later.
"""

import re
from typing import Any

from fleetvet.wire.http.exchange import Exchange, dig, objects

_NAME = r"[\w.-]{1,100}"


def for_card(card: Any) -> dict[str, Any]:
    """For the first set of schemes that the card requires and that can be met, or else for one that it declares."""
    schemes = dig(card, "securitySchemes")
    if not isinstance(schemes, dict):
        return {}
    required = [dig(each, "schemes") for each in objects(dig(card, "securityRequirements"))]
    choices = [each for each in required or objects(dig(card, "security")) if isinstance(each, dict)]
    for names in [*choices, *([name] for name in schemes)]:
        parts = [_for_scheme(schemes.get(name)) for name in names]
        if parts and all(parts):
            headers = {name: value for part in parts for name, value in part.get("headers", {}).items()}
            keys = {key: value for part in parts for key, value in part.items()}
            return keys | {"headers": headers} if headers else keys
    return {}


def for_challenge(refusal: Exchange) -> dict[str, Any]:
    """For the scheme that a refusal names. Most that name none want a bearer token."""
    return _authorization(refusal.headers.get("www-authenticate", "").partition(" ")[0])


def _for_scheme(scheme: Any) -> dict[str, Any]:
    """A2A 1.0 wraps each kind of scheme in a key of its own, where 0.3 has a `type`."""
    if not isinstance(scheme, dict):
        return {}
    if "mtlsSecurityScheme" in scheme or scheme.get("type") == "mutualTLS":
        return {"client_cert": "${{id}_CERT_FILE}", "client_key": "${{id}_KEY_FILE}"}
    key = dig(scheme, "apiKeySecurityScheme") or dig(scheme, "scheme", "value") or scheme
    if name := dig(key, "name"):
        place = dig(key, "location") or dig(key, "in") or "header"
        if not (isinstance(name, str) and re.fullmatch(_NAME, name, re.ASCII)) or place == "query":
            return {}
        return {
            "headers": {"Cookie": f"{name}=${{{{id}}_KEY}}"} if place == "cookie" else {name: "${{id}_KEY}"}
        }
    return _authorization(dig(scheme, "httpAuthSecurityScheme", "scheme") or dig(key, "scheme"))


def _authorization(scheme: Any) -> dict[str, Any]:
    """OAuth and OpenID Connect end in a bearer token too."""
    word = (
        scheme.capitalize()
        if isinstance(scheme, str) and re.fullmatch(r"[A-Za-z]{1,20}", scheme)
        else "Bearer"
    )
    variable = "${{id}_BASE64_LOGIN}" if word == "Basic" else "${{id}_TOKEN}"
    return {"headers": {"Authorization": f"{word} {variable}"}}
