"""Verifying a card's signatures. The keys are the registry's: no URL on the card is followed."""

import base64
import json
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from fleetvet.common import jwks
from fleetvet.wire.a2a import canonical
from fleetvet.wire.a2a.canonical import Form
from fleetvet.wire.a2a.shapes import JAVASCRIPT, PYTHON, Flaw
from fleetvet.wire.http.connection import MAX_BODY
from fleetvet.wire.http.exchange import dig, objects

MAX_SIGNATURES = 16
_ALGORITHMS = [
    *(f"{family}{bits}" for family in ("ES", "RS", "PS", "HS") for bits in (256, 384, 512)),
    "EdDSA",
    "Ed25519",
]


class Signed(NamedTuple):
    key_id: str
    is_known: bool  # whether the registry has a key of that id
    form: str = ""  # the canonical form over which it verifies, if any does and it has no flaw
    uncovered: tuple[str, ...] = ()  # the fields that this form leaves out
    flaw: Flaw | None = None  # why a verifier refuses it, though the key did sign this card


def verify(card: dict[str, Any], keys_file: str) -> list[Signed]:
    content = {key: value for key, value in card.items() if key != "signatures"}
    forms, careless, changed = list[Form](), list[Form](), ""
    is_old = "supportedInterfaces" not in card
    with suppress(ValueError, RecursionError):  # such as a number that JSON cannot hold
        forms += canonical.of_card(content)
        careless += canonical.of_careless_signers(content)
        changed = "" if is_old else canonical.changed_by_old_fields(content)
    checked = [
        _check(signature, jwks.load(keys_file), forms, careless, is_old=is_old)
        for signature in objects(card.get("signatures"))[:MAX_SIGNATURES]
    ]
    if not changed:
        return checked
    flaw = Flaw(f"the card's unsigned fields of 0.3 contradict its `{changed}`", PYTHON)
    return [Signed(signed.key_id, True, flaw=flaw) if signed.form else signed for signed in checked]


def _check(
    signature: dict[str, Any], keys: list[Any], forms: list[Form], careless: list[Form], *, is_old: bool
) -> Signed:
    header: Any = None
    with suppress(ValueError, RecursionError):
        header = json.loads(base64.urlsafe_b64decode(f"{signature.get('protected')}=="))
    named = dig(header, "kid")
    fitting = [key for key in keys if not named or key.kid in (named, None)]
    for form in (*forms, *careless):
        if key := next((key for key in fitting if _holds(signature, form.payload, key)), None):
            key_id = str(named or key.kid or key.thumbprint())
            flaw = None if is_old else _flaw_of_the_header(header, signature.get("header"))
            if form not in forms:
                what = f"it covers {form.name}, with default values or fields that A2A 1.0 does not define"
                flaw = Flaw(what, "both official verifiers")
            return (
                Signed(key_id, True, flaw=flaw) if flaw else Signed(key_id, True, form.name, form.uncovered)
            )
    return Signed(str(named or "a key with no id"), bool(fitting))


def _flaw_of_the_header(protected: dict[str, Any], unprotected: Any) -> Flaw | None:
    if missing := next((name for name in ("kid", "typ") if not protected.get(name)), None):
        return Flaw(f"its protected header has no `{missing}` (section 8.4.2)", JAVASCRIPT)
    if isinstance(unprotected, dict) and (twice := protected.keys() & unprotected.keys()):
        return Flaw(f"`{min(twice)}` is in both its protected and its unprotected header", JAVASCRIPT)
    return None


def _holds(signature: dict[str, Any], payload: bytes, key: Any) -> bool:
    from joserfc import jws
    from joserfc.errors import JoseError

    registry = jws.JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
    # joserfc's own limits are for tokens. A header may hold a chain of certificates, and the card is capped already.
    registry.max_header_length = registry.max_payload_length = registry.max_signature_length = 2 * MAX_BODY
    encoded = base64.urlsafe_b64encode(payload).decode().rstrip("=")
    compact = f"{signature.get('protected')}.{encoded}.{signature.get('signature')}"
    with suppress(JoseError, ValueError, TypeError, KeyError), warnings.catch_warnings(action="ignore"):
        return bool(jws.deserialize_compact(compact, key, registry=registry))
    return False
