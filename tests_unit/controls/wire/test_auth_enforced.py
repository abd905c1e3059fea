import httpx
import trustme

from fleetvet.testing import DEAD_AGENT, agent, declare, healthy, instead, replies, unknown, violated
from fleetvet.testing.replies import direct
from tests_unit.controls.plants import table, world
from tests_unit.controls.turns import BOTH, rest_crashes, turns

CERTIFICATE = trustme.CA().issue_cert("client.example")


def refuses_without_certificate(response):
    async def refuse(request):
        return response(request)

    return world(without_certificate=refuse)


def has_certificate(world):
    CERTIFICATE.private_key_and_cert_chain_pem.write_to_path(world.folder / "client.pem")
    world.declared["agents"][0] |= {"headers": {}, "client_cert": "client.pem"}


def checks(header):
    return agent(admits=lambda request: header(request.headers.get("authorization", "")))


test_controls = table(
    "auth_enforced",
    healthy(
        "both refused, for no further turn",
        BOTH,
        checks(lambda sent: sent == "Bearer right-secret"),
        then=turns(1),
    ),
    healthy(
        "basic",
        declare(headers={"Authorization": "Basic dTpw"}),
        checks(lambda sent: sent == "Basic dTpw"),
    ),
    healthy(
        "no certificate, no handshake", has_certificate, refuses_without_certificate(replies.tls_error())
    ),
    DEAD_AGENT,
    unknown("blocked", "a server that refuses everyone", checks(lambda sent: False)),
    violated("anonymous_accepted", "nothing is enforced"),
    violated(
        "anonymous_accepted",
        "only a header that is sent is checked",
        checks(lambda sent: sent in ("", "Bearer right-secret")),
    ),
    violated(
        "anonymous_accepted",
        "the second binding is open",
        BOTH,
        agent(admits=lambda r: "rest" in r.url.path or "right" in r.headers.get("authorization", "")),
    ),
    violated("anonymous_accepted", "the certificate is optional", has_certificate),
    healthy(
        "a dead second binding",
        BOTH,
        agent(serves={"JSONRPC": {"1.0"}, "HTTP+JSON": set()}),
        agent(admits=lambda r: "rest" in r.url.path or "right" in r.headers.get("authorization", "")),
    ),
    unknown(
        "auth_unclear",
        "a second binding with no GetTask, which crashes",
        BOTH,
        checks(lambda sent: sent == "Bearer right-secret"),
        rest_crashes,
    ),
    violated(
        "wrong_credentials_accepted",
        "a JWT whose signature is not checked",
        declare(headers={"Authorization": "Bearer eyJhead.eyJclaims.signature"}),
        checks(lambda sent: ".eyJclaims." in sent),
    ),
    violated(
        "wrong_credentials_accepted",
        "any bearer will do",
        checks(lambda sent: sent.startswith("Bearer ")),
    ),
    unknown(
        "auth_unclear",
        "a crash without the header",
        instead(
            "send",
            lambda r: (
                replies.rpc_result(direct("x"))(r)
                if "right" in r.headers.get("authorization", "")
                else httpx.Response(500)
            ),
        ),
    ),
    common=[declare(headers={"Authorization": "Bearer right-secret", "X-Team": "blue"})],
)
