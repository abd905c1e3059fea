from fleetvet import Kind, Verdict, holds, invariant, span, violation
from fleetvet.judges import faults
from fleetvet.targets import Endpoint

REFUSED = violation(
    "token_refused", "Check `client_id`, `client_secret` and `scopes` at the identity provider."
)


@invariant(
    over=lambda registry: registry.oauth_users.values(),
    reasons=(REFUSED, *faults.FAULTS),
    label="oauth",
    how="a client credentials grant at the registry's `token_url`",
    order=105,
)
async def test_oauth(endpoint: Endpoint) -> Verdict:
    """The identity provider gives a token to the registry's client.

    There is one case for each distinct client, under the id of the first target that uses it. A refusal is one
    failure, and blocks the cases of all those targets.
    """
    client = endpoint.declared.oauth
    assert client
    grant = await endpoint.session.network.tokens.grant(client)
    if not grant.token:
        if fault := faults.faulted(grant.exchange):
            return fault.of_kind(
                Kind.DEFECT
            )  # it is the identity provider that cannot be reached, not the target
        return REFUSED(f"{client.token_url}: {grant.refusal}", grant.exchange)
    lifetime = f", for {span(grant.lifetime)}" if grant.lifetime < 1e9 else ""
    return holds(f"{client.token_url} gave a token{lifetime}", grant.exchange)
