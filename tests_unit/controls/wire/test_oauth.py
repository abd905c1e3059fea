import httpx

from fleetvet.testing import dead, healthy, replies, unreachable, violated
from tests_unit.controls.plants import table
from tests_unit.controls.turns import OAUTH, provider

REFUSAL = httpx.Response(401, json={"error": "invalid_client"})
TOKEN = {"access_token": "issued-token-1", "token_type": "bearer"}

test_controls = table(
    "oauth",
    healthy("a token", says="for 60 min"),
    healthy(
        "the secret in the form alone",
        provider(lambda r: httpx.Response(200, json=TOKEN) if b"client_secret=" in r.content else REFUSAL),
    ),
    unreachable(violated("connection_failed", "a dead provider", dead(9300))),
    violated("token_refused", "a wrong secret", provider(lambda _: REFUSAL), says="invalid_client"),
    violated("token_refused", "a login page", provider(replies.html), says="no bearer token"),
    violated(
        "token_refused",
        "another kind of token",
        provider(lambda _: httpx.Response(200, json=TOKEN | {"token_type": "DPoP"})),
    ),
    *(violated(reason, reason, provider(fault)) for reason, fault in replies.FAULTS.items()),
    common=[OAUTH, provider()],
)
