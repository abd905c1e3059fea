import json

import rfc8785
from joserfc import jwk, jws

from fleetvet.testing import DEAD_AGENT, card, declare, healthy, unknown, violated
from tests_unit.controls.cards import advertises
from tests_unit.controls.plants import table

KEY, FORGED, ROTATED = (jwk.ECKey.generate_key("P-256", {"kid": id}) for id in ("one", "one", "two"))

OLD = {"supportedInterfaces": None, "url": "http://127.0.0.1:9001/", "protocolVersion": "0.3.0"}


def keys(world):
    (world.folder / "keys.json").write_text(json.dumps({"keys": [KEY.as_dict(private=False)]}))


def signed(*signers, unprotected=None, **header):
    def plant(world):
        world.agent.card_changes.pop("signatures", None)
        payload = rfc8785.dumps(world.agent.card())
        signatures = []
        for key in signers:
            whole = {"alg": "ES256", "kid": key.kid, "typ": "JOSE"} | header
            protected = {name: value for name, value in whole.items() if value}
            first, _, last = jws.serialize_compact(protected, payload, key).split(".")
            signatures.append(
                {"protected": first, "signature": last} | ({"header": unprotected} if unprotected else {})
            )
        card(signatures=signatures)(world)

    return plant


test_controls = table(
    "card_signature",
    healthy("signed"),
    healthy("one good signature of two", signed(ROTATED, KEY)),
    healthy(
        "defaults that are served but not signed", card(capabilities={"streaming": True, "extensions": []})
    ),
    healthy(
        "the fields of 0.3, added later",
        card(url="http://127.0.0.1:9001/", protocolVersion="0.3"),
        shows="`url`",
    ),
    healthy("a chain of certificates", signed(KEY, x5c=["QUJD" * 400] * 3)),
    healthy("a card of 200 kB", card(description="long " * 40_000), signed(KEY)),
    healthy("a field that 1.0 does not define, added later", card(vendor="x"), shows="`vendor`"),
    healthy(
        "an empty value that the specification signs",
        card(description=""),
        signed(KEY),
        shows="official verifiers",
    ),
    healthy("0.3 asks for no key id", card(**OLD), signed(KEY, kid=None, typ=None), says='signed by "one"'),
    DEAD_AGENT,
    violated(
        "signature_invalid", "security of 0.3, added later", card(security=[{"k": ["x"]}]), says="contradict"
    ),
    violated("signature_invalid", "no key id", signed(KEY, kid=None), says="no `kid`"),
    violated("signature_invalid", "no type", signed(KEY, typ=None), says="no `typ`"),
    violated(
        "signature_invalid", "a key id in both headers", signed(KEY, unprotected={"kid": "one"}), says="both"
    ),
    violated(
        "signature_invalid",
        "it covers a default value",
        card(capabilities={"streaming": True, "extensions": []}),
        signed(KEY),
        says="default values",
        shows="SDK's own signer",
    ),
    violated(
        "signature_invalid", "it covers a field that 1.0 does not define", card(vendor="x"), signed(KEY)
    ),
    violated("signature_invalid", "a field in snake case, added later", card(icon_url="http://127.0.0.1/i")),
    violated("card_unsigned", "no signature", card(signatures=None)),
    violated("signature_invalid", "a gateway rewrote the URL", advertises("http://127.0.0.1:9001/x")),
    violated(
        "signature_invalid",
        "a gateway rewrote the URL of 0.3",
        card(url="http://gateway/", protocolVersion="0.3"),
    ),
    violated("signature_invalid", "another key under the same id", signed(FORGED)),
    violated(
        "signature_invalid",
        "no algorithm",
        card(signatures=[{"protected": "eyJhbGciOiJub25lIn0", "signature": ""}]),
    ),
    unknown("signing_key_unknown", "a rotated key", signed(ROTATED)),
    common=[keys, declare(card_keys="keys.json"), signed(KEY)],
)
