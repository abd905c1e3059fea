"""fleetvet against the official verifiers, on a card with every field, changed before or after it is signed."""

import base64
import copy
import json
import logging
import os
import random
import subprocess
import warnings

import rfc8785
from a2a.types import AgentCard
from a2a.utils import signing
from google.protobuf import json_format
from joserfc import jwk, jws

from fixtures.interop.mutants import mutants, places
from fleetvet.wire.a2a import canonical, signatures
from fleetvet.wire.a2a import card as cards

with warnings.catch_warnings(action="ignore"):  # the SDK warns about its own tracing
    from a2a.client.card_resolver import parse_agent_card
    from a2a.server.request_handlers.response_helpers import agent_card_to_dict

KEY = jwk.ECKey.generate_key("P-256", {"kid": "one"})
PUBLIC, HEADER = KEY.as_pem(private=False), {"alg": "ES256", "kid": "one", "typ": "JOSE"}
URL, SCOPES = "https://agent.example/", {"scopes": {"read": "Reads."}}
NEEDS = [{"schemes": {"oauth": {"list": ["read"]}}}]
CARD = {
    "name": "Sol",
    "description": "Répète.",
    "version": "1",
    "iconUrl": URL,
    "provider": {"url": URL, "organization": "Example"},
    "supportedInterfaces": [
        {"url": URL, "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "t"}
    ],
    "capabilities": {
        "streaming": True,
        "extensions": [{"uri": "urn:x", "required": True, "params": {"required": False, "n": 1}}],
    },
    "securitySchemes": {
        "key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}},
        "oauth": {
            "oauth2SecurityScheme": {
                "flows": {
                    "authorizationCode": {"authorizationUrl": URL, "tokenUrl": URL, "pkceRequired": True}
                    | SCOPES
                }
            }
        },
    },
    "securityRequirements": NEEDS,
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "skills": [
        {
            "id": "s",
            "name": "S",
            "description": "D",
            "tags": ["t"],
            "examples": ["e"],
            "securityRequirements": NEEDS,
        }
    ],
}
HEADERS = {
    **{f"no {name}": {name: None} for name in ("kid", "typ")},
    "an empty kid": {"kid": ""},
    "a number as kid": {"kid": 1},
    "another type": {"typ": "JWT"},
    "a key's URL": {"jku": URL},
    "a chain": {"x5c": ["QUJD" * 400] * 3},
    "an unknown field": {"own": 1},
    "an unknown critical field": {"crit": ["own"], "own": 1},
}
OF_0_3 = {"url": URL, "security": [{"key": ["x"]}], "supportsAuthenticatedExtendedCard": True}


def encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def signed(card, payload, changes=None, **more):
    header = {name: value for name, value in (HEADER | (changes or {})).items() if value is not None}
    protected = encoded(json.dumps(header).encode())
    signature = jws.JWSRegistry().get_alg("ES256").sign(f"{protected}.{encoded(payload)}".encode(), KEY)
    return card | {"signatures": [{"protected": protected, "signature": encoded(signature)} | more]}


def official_payload(card):
    return signing._canonicalize_agent_card(parse_agent_card(copy.deepcopy(card))).encode()


def as_served(card):
    """The SDK adds the fields of 0.3 to a card that lists such an interface."""
    return json.loads(json.dumps(agent_card_to_dict(json_format.ParseDict(card, AgentCard()))))


def changed(card):
    """Every mutant, and each value in turn as its type's default."""
    yield from ((str(each), each.document) for each in mutants("", "card", card))
    for path, value in places(card):
        parent = emptied = copy.deepcopy(card)
        for step in path[:-1]:
            parent = parent[step]
        parent[path[-1]] = type(value)()
        yield f"{path} emptied", emptied


def samples():
    payload = official_payload(CARD)
    for name, changes in HEADERS.items():
        yield name, signed(CARD, payload, changes)
    for header in ({"kid": "one"}, {"own": 1}):
        yield f"the unprotected header {header}", signed(CARD, payload, header=header)
    plain = {key: value for key, value in CARD.items() if key != "securityRequirements"}
    for key, value in OF_0_3.items():
        yield f"{key} of 0.3, added later", signed(plain | {key: value}, official_payload(plain))
    old = {"url": URL, "protocolBinding": "JSONRPC", "protocolVersion": "0.3"}
    both = CARD | {"supportedInterfaces": [*CARD["supportedInterfaces"], old]}
    yield (
        "a hybrid card, whose flow of 0.3 lacks pkceRequired",
        signed(as_served(both), official_payload(both)),
    )
    both = json.loads(json.dumps(both).replace('"pkceRequired": true, ', ""))
    hybrid = as_served(both)
    yield "a hybrid card", signed(hybrid, official_payload(both))
    for name, card in changed(hybrid):
        yield f"hybrid {name}, after signing", signed(card, official_payload(both))
    for name, card in changed(CARD):
        yield f"{name}, after signing", signed(card, payload)
        yield f"{name}, signed as served", signed(card, rfc8785.dumps(card))
        if is_readable(card):
            yield f"{name}, signed by the SDK", signed(card, official_payload(card))


def is_readable(card):
    """A card that is not is test_card_name's failure, as is one that is no longer of 1.0."""
    try:
        parse_agent_card(copy.deepcopy(card))
        json_format.ParseDict(card, AgentCard(), ignore_unknown_fields=True)
    except json_format.ParseError:
        return False
    return not cards.read(card).problems and "supportedInterfaces" in card


def python_accepts(card):
    try:
        signing.create_signature_verifier(lambda *_: PUBLIC, ["ES256"])(parse_agent_card(copy.deepcopy(card)))
    except signing.SignatureVerificationError:
        return False
    return True


def test_fleetvet_agrees_with_the_official_verifiers(install, tmp_path, caplog):
    caplog.set_level(logging.ERROR)
    every = list(samples())
    size = min(len(every), 10 * int(os.environ.get("FLEETVET_SAMPLE") or len(every)))
    drawn = every[:16] + random.Random(0).sample(every[16:], size - 16)  # the first are no mutants
    chosen = [(name, card) for name, card in drawn if is_readable(card)]
    (keys := tmp_path / "keys.json").write_text(json.dumps({"keys": [key := KEY.as_dict(private=False)]}))
    lines = "".join(json.dumps({"card": card, "key": key}) + "\n" for _, card in chosen)
    command = install("@a2a-js/sdk@1", "fixtures/interop/verify.mjs")
    answers = subprocess.run(
        command, input=lines, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()
    disagreements, red, excepted = [], 0, 0
    for (name, card), answer in zip(chosen, answers, strict=True):
        accepted = {"python": python_accepts(card), "javascript": "error" not in json.loads(answer)}
        form = next((each.form for each in signatures.verify(card, str(keys)) if each.form), "")
        red += not form
        if form == canonical.SPECIFICATION and not any(accepted.values()):
            excepted += 1  # the SDKs depart from the specification here, and the verdict says so
        elif bool(form) != all(accepted.values()):
            disagreements.append(f"{name}: fleetvet says {form or 'no'}, and {accepted}")
    print(f"signatures: {len(chosen)} mutants, {red} red, {excepted} exceptions")
    assert not disagreements, "\n".join(disagreements)
    assert 0 < red < len(chosen)


def test_the_fields_of_the_card_are_those_of_the_protocol():
    def fields(message):
        if message.GetOptions().map_entry:
            value = message.fields_by_name["value"].message_type
            return value and {"*": fields(value)}
        if message.file != AgentCard.DESCRIPTOR.file:
            return None
        return {
            field.json_name: field.message_type and fields(field.message_type) for field in message.fields
        }

    assert {k: v for k, v in fields(AgentCard.DESCRIPTOR).items() if k != "signatures"} == canonical.CARD
