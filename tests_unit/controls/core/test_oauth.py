import httpx

from fleetvet.testing import dead, healthy, replies, unreachable, violated
from tests_unit.controls.plants import table
from tests_unit.controls.turns import OAUTH, provider

REFUSAL = httpx.Response(401, json={"error": "invalid_client"})
TOKEN = {"access_token": "issued-token-1", "token_type": "bearer"}


def form_alone(refusal):
    return provider(lambda r: httpx.Response(200, json=TOKEN) if b"client_secret=" in r.content else refusal)


def token_url(url):
    return lambda world: world.declared["agents"][0]["oauth"].update(token_url=url)


def asked(times):
    return lambda world: world.provider.calls.call_count == times


test_controls = table(
    "oauth",
    healthy("a token", says="for 60 min"),
    *(
        healthy(f"the form alone, after {status} {body}", form_alone(httpx.Response(status, json=body)))
        for status, body in (
            (401, {"error": "invalid_client"}),
            (401, {"error": "unauthorized_client"}),
            (400, {"error": "unauthorized_client"}),
            (400, {"error": "invalid_request"}),
            (403, {"error": "access_denied"}),
            (401, {"ErrorCode": "invalid_client"}),
        )
    ),
    *(
        healthy(
            f"the type {kind}",
            provider(lambda _, k=kind: httpx.Response(200, json=TOKEN | {"token_type": k})),
        )
        for kind in ("BearerToken", "BEARER", None)
    ),
    healthy(
        "a URL with a query, whose key stays secret",
        token_url("http://127.0.0.1:9300/token?p=a%20b&api_key=query-secret"),
        says="?p=a%20b&api_key=[redacted]",
        then=lambda world: world.provider.calls.last.request.url.query == b"p=a%20b&api_key=query-secret",
    ),
    violated(
        "token_refused",
        "a wrong scope is not tried twice",
        provider(lambda _: httpx.Response(400, json={"error": "invalid_scope"})),
        then=asked(1),
    ),
    violated(
        "token_refused",
        "a client that may not use the grant",
        provider(
            lambda r: (
                REFUSAL
                if b"client_secret=" in r.content
                else httpx.Response(400, json={"error": "unauthorized_client"})
            )
        ),
        says="unauthorized_client",
        then=asked(2),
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
