from fleetvet import Verdict, holds, invariant, quote, unknown, violation
from fleetvet.targets import Agent
from fleetvet.wire.http.exchange import objects

UNSIGNED = violation("card_unsigned", "Sign the card, and check that no gateway drops `signatures`.")
INVALID = violation(
    "signature_invalid", "Look for a gateway that rewrites the card, such as its URL, after it was signed."
)
UNKNOWN_KEY = unknown("signing_key_unknown", "If the key was rotated, add the new one to `card_keys`.")
_SIGN_PROPERLY = "Use an SDK's own signer, give it `alg`, `kid` and `typ`, and add nothing afterwards."


@invariant(
    over=lambda registry: [agent for agent in registry.agents if agent.card_keys],
    reasons=(UNSIGNED, INVALID, UNKNOWN_KEY),
    label="signed",
    how="the card's JWS signatures, over its RFC 8785 form",
    key="card_keys",
    order=114,
)
async def test_card_signature(agent: Agent) -> Verdict:
    """The card is signed by one of the registry's keys, and has not changed since.

    The SDKs' canonical form differs from the specification's, so each is tried. Fields that 1.0 does not define lie
    outside the signature. Among them are the URLs for clients of 0.3, which must therefore repeat signed ones.
    """
    from fleetvet.wire.a2a.canonical import SPECIFICATION  # only a fleet that signs its cards needs these
    from fleetvet.wire.a2a.signatures import verify as verify_card

    exchange = await agent.card()
    card = exchange.json
    if not (signatures := verify_card(card, str(agent.declared.card_keys))):
        return UNSIGNED("the card has no signature", exchange)
    if not (good := next((each for each in signatures if each.form), None)):
        if flawed := next((each for each in signatures if each.flaw), None):
            seen = f"it is signed by {quote(flawed.key_id)}, but {flawed.flaw}"
            return INVALID(seen, exchange).hinting(_SIGN_PROPERLY)
        ids = ", ".join(quote(each.key_id) for each in signatures)
        if any(each.is_known for each in signatures):
            return INVALID(f"the signature by {ids} does not verify", exchange)
        return UNKNOWN_KEY(f"it is signed by {ids}, which `card_keys` lacks", exchange)
    signed = [each.get("url") for each in objects(card.get("supportedInterfaces"))]
    for entry in [card, *objects(card.get("additionalInterfaces"))] if good.uncovered else ():
        if "url" in entry and entry["url"] not in signed:
            return INVALID(f"clients of 0.3 are sent to {quote(entry['url'])}, which is not signed", exchange)
    verdict = holds(f"signed by {quote(good.key_id)}, over {good.form}", exchange).noting(
        {"signing key": good.key_id}
    )
    if good.form == SPECIFICATION:
        verdict = verdict.leaving_out(
            "the official verifiers, which drop the empty values that it signs, and refuse it"
        )
    return verdict.leaving_out(*(f"`{field}`, which lies outside the signature" for field in good.uncovered))
