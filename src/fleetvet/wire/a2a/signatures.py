"""Verifying a card's signatures. The keys are the registry's: no URL on the card is followed."""

import base64
import json
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from fleetvet.common import jwks
from fleetvet.wire.http.exchange import dig, objects

MAX_SIGNATURES = 16
_ALGORITHMS = [
    *(f"{family}{bits}" for family in ("ES", "RS", "PS", "HS") for bits in (256, 384, 512)),
    "EdDSA",
    "Ed25519",
]
# The specification signs these even when they are empty. All other empty values are defaults, and are left out.
_REQUIRED = {
    "name",
    "description",
    "version",
    "capabilities",
    "defaultInputModes",
    "defaultOutputModes",
    "skills",
    "tags",
}
_FREE_FORM = {"params", "header", "securityRequirements", "scopes", "mtlsSecurityScheme"}
# What the SDKs add to a 1.0 card for clients of 0.3, after it was signed.
OLD_FIELDS = (
    "url",
    "protocolVersion",
    "preferredTransport",
    "additionalInterfaces",
    "security",
    "supportsAuthenticatedExtendedCard",
)
_OLD_IN_SCHEME = (
    "type",
    "scheme",
    "bearerFormat",
    "in",
    "name",
    "description",
    "flows",
    "openIdConnectUrl",
    "oauth2MetadataUrl",
)


class Signed(NamedTuple):
    key_id: str
    is_known: bool  # whether the registry has a key of that id
    form: str = ""  # the canonical form over which it verifies, if any does
    uncovered: tuple[str, ...] = ()  # the fields that this form leaves out


def verify(card: dict[str, Any], keys_file: str) -> list[Signed]:
    keys, forms = (
        jwks.load(keys_file),
        list(_forms({key: value for key, value in card.items() if key != "signatures"})),
    )
    checked = []
    for signature in objects(card.get("signatures"))[:MAX_SIGNATURES]:
        protected, header = str(signature.get("protected")), None
        with suppress(ValueError, RecursionError):
            header = json.loads(base64.urlsafe_b64decode(protected + "=="))
        key_id = dig(header, "kid")
        fitting = [key for key in keys if key_id is None or key.kid in (key_id, None)]
        verified = (
            Signed(str(key_id), True, form, uncovered)
            for form, payload, uncovered in forms
            if any(_holds(f"{protected}.{payload}.{signature.get('signature')}", key) for key in fitting)
        )
        checked.append(next(verified, Signed(str(key_id), bool(fitting))))
    return checked


def _holds(compact: str, key: Any) -> bool:
    from joserfc import jws
    from joserfc.errors import JoseError

    registry = jws.JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
    with suppress(JoseError, ValueError, TypeError, KeyError), warnings.catch_warnings(action="ignore"):
        return bool(jws.deserialize_compact(compact, key, registry=registry))
    return False


def _forms(card: dict[str, Any]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each canonical form's name, its payload in base64url, and the fields that it leaves out."""
    import rfc8785

    old = tuple(key for key in OLD_FIELDS if key in card and "supportedInterfaces" in card)
    with suppress(ValueError, RecursionError):  # such as a number that JSON cannot hold
        forms = [("the card as served", rfc8785.dumps(card), ())]
        for fields, left_out in ((card, ()), (_without_old_fields(card), old)):
            forms.append(("the specification's form", rfc8785.dumps(_without_defaults(fields)), left_out))  # type: ignore[arg-type]
            forms.append(("the SDKs' form", rfc8785.dumps(_without_empties(fields)), left_out))  # type: ignore[arg-type]
        if "supportedInterfaces" not in card:
            forms.append(("the form of a2a-sdk 0.3", _of_python_03(card), ()))
        for name, payload, left_out in forms:
            yield name, base64.urlsafe_b64encode(payload).decode().rstrip("="), left_out


def _without_old_fields(card: dict[str, Any]) -> dict[str, Any]:
    if "supportedInterfaces" not in card:
        return card
    new = {key: value for key, value in card.items() if key not in OLD_FIELDS}
    if isinstance(schemes := card.get("securitySchemes"), dict):
        new["securitySchemes"] = {name: _without(scheme, _OLD_IN_SCHEME) for name, scheme in schemes.items()}
    if isinstance(skills := card.get("skills"), list):
        new["skills"] = [_without(skill, ("security",)) for skill in skills]
    return new


def _without(value: Any, keys: tuple[str, ...]) -> Any:
    return {key: item for key, item in value.items() if key not in keys} if isinstance(value, dict) else value


def _without_defaults(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_defaults(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key in _FREE_FORM else _without_defaults(item)
        for key, item in value.items()
        if key in _REQUIRED
        or not (item in ("", [], None) or (key, item) in (("required", False), ("securitySchemes", {})))
    }


def _without_empties(value: Any) -> Any:
    """The SDKs drop every empty text, list and object, whether it is required or not."""
    if isinstance(value, list):
        return [item for item in map(_without_empties, value) if item not in ("", [], {}, None)]
    if isinstance(value, dict):
        cleaned = {key: _without_empties(item) for key, item in value.items()}
        return {
            key: item
            for key, item in cleaned.items()
            if item not in ("", [], {}, None) and (key, item) != ("required", False)
        }
    return value


def _of_python_03(card: dict[str, Any]) -> bytes:
    """0.3 defines no canonical form. That SDK leaves its models' defaults out, and escapes what is not ASCII."""
    defaults = (("protocolVersion", "0.3.0"), ("preferredTransport", "JSONRPC"))
    fields = {key: value for key, value in card.items() if (key, value) not in defaults}
    if isinstance(schemes := card.get("securitySchemes"), dict):
        fields["securitySchemes"] = {name: _without(scheme, ("type",)) for name, scheme in schemes.items()}
    return json.dumps(_without_empties(fields), sort_keys=True, separators=(",", ":")).encode()
