import json

import rfc8785
from joserfc import jwk, jws

from fleetvet.testing import DEAD_AGENT, card, declare, healthy, unknown, violated
from tests_unit.controls.cards import advertises
from tests_unit.controls.plants import table

KEY, FORGED, ROTATED = (jwk.ECKey.generate_key("P-256", {"kid": id}) for id in ("one", "one", "two"))


def keys(world):
    (world.folder / "keys.json").write_text(json.dumps({"keys": [KEY.as_dict(private=False)]}))


def signed(*signers):
    def plant(world):
        world.agent.card_changes.pop("signatures", None)
        payload = rfc8785.dumps(world.agent.card())
        parts = [
            jws.serialize_compact({"alg": "ES256", "kid": key.kid}, payload, key).split(".")
            for key in signers
        ]
        card(signatures=[{"protected": each[0], "signature": each[2]} for each in parts])(world)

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
    DEAD_AGENT,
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
