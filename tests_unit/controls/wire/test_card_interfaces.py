import httpx

from fleetvet.testing import (
    DEAD_AGENT,
    agent,
    card,
    declare,
    healthy,
    instead,
    replies,
    skipped,
    unknown,
    violated,
)
from fleetvet.testing.replies import rest_error, rpc_error
from tests_unit.controls.cards import V03_CARD, advertises
from tests_unit.controls.plants import table
from tests_unit.controls.turns import BOTH, OAUTH, in_turn, provider, turns

PUSH, EXTENDED = (
    card(capabilities={"pushNotifications": True}),
    card(capabilities={"extendedAgentCard": True}),
)
SCHEMES = {
    "b": {"httpAuthSecurityScheme": {"scheme": "bearer"}},
    "k": {"type": "apiKey", "in": "header", "name": "X-Pass"},
}


def requires(*alternatives):
    return card(
        securitySchemes=SCHEMES,
        securityRequirements=[{"schemes": {name: {} for name in each}} for each in alternatives],
    )


test_controls = table(
    "card_interfaces",
    healthy("both bindings, for no turn", BOTH, then=lambda world: world.agent.turns == 0),
    healthy("0.3", V03_CARD, agent(serves={"JSONRPC": {"0.3"}})),
    healthy(
        "no GetTask, but a send handler",
        instead("get", rpc_error(-32601)),
        then=lambda world: world.agent.turns == 0,
    ),
    healthy("push notifications", PUSH, instead("push configs", rpc_error(-32001)), then=turns(0)),
    healthy("an extended card", EXTENDED, instead("extended card", replies.rpc_result({"name": "Sol"}))),
    healthy(
        "an extended card for others",
        EXTENDED,
        instead("extended card", httpx.Response(403)),
        shows="untried:  an extended",
    ),
    violated("capability_refused", "push notifications", PUSH, then=turns(0)),
    violated(
        "capability_refused",
        "push notifications on HTTP+JSON",
        PUSH,
        agent(interfaces=[("HTTP+JSON", "1.0")]),
    ),
    violated(
        "capability_refused",
        "an extended card that is not configured",
        EXTENDED,
        instead("extended card", rpc_error(-32007)),
    ),
    violated(
        "capability_refused",
        "an extended card of 0.3",
        V03_CARD,
        agent(serves={"JSONRPC": {"0.3"}}),
        card(supportsAuthenticatedExtendedCard=True),
    ),
    violated("anonymous_accepted", "a bearer token on the card alone", requires("b")),
    violated(
        "anonymous_accepted",
        "in the spelling of 0.3",
        card(securitySchemes=SCHEMES, security=[{"k": []}]),
        declare(headers={"X-Team": "a"}),
    ),
    healthy("credentials are optional", requires("b", ""), then=turns(0)),
    healthy("a scheme that nothing requires", requires(), then=turns(0)),
    healthy(
        "the registry sends the card's header", requires("k"), declare(headers={"x-pass": "p"}), then=turns(0)
    ),
    healthy(
        "the registry has credentials", requires("k"), declare(headers={"Authorization": "p"}), then=turns(0)
    ),
    healthy("only sends are guarded", requires("b"), instead("send", httpx.Response(401))),
    healthy("no turn could be taken", requires("b"), instead("send", rpc_error(-32008)), shows="untried"),
    unknown("not_observed", "an extension that wants more", instead("get", rpc_error(-32008))),
    healthy("a rate limit that passes", in_turn("get", httpx.Response(429))),
    unknown("not_observed", "a rate limit that stays", instead("get", httpx.Response(429))),
    violated(
        "interface_dead",
        "32 that hang cost one timeout",
        advertises(*(f"http://127.0.0.1:9001/{n}" for n in range(32))),
        lambda world: world.agent.routes["get"].mock(
            side_effect=lambda r: vars(world).setdefault("asked", []).append(r) or replies.hang(r)
        ),
        then=lambda world: len(world.asked) == 1,
    ),
    DEAD_AGENT,
    unknown(
        "blocked",
        "a second interface outside `url`",
        declare(url="http://127.0.0.1:9001/a"),
        advertises("http://127.0.0.1:9001/a/", "http://127.0.0.1:9001/b/"),
        says="test_card_url[a]",
    ),
    violated(
        "interface_dead",
        "the second binding is not mounted",
        BOTH,
        agent(serves={"JSONRPC": {"1.0"}, "HTTP+JSON": set()}),
    ),
    violated(
        "interface_dead",
        "a web page at the path",
        instead("get", replies.html),
        instead("send", replies.html),
    ),
    violated(
        "interface_dead",
        "HTTP+JSON advertised at a JSON-RPC endpoint",
        agent(interfaces=[("HTTP+JSON", "1.0")]),
        instead("get", rpc_error(-32600, status=400)),
        instead("send", rpc_error(-32600, status=400)),
    ),
    violated(
        "interface_dead",
        "an MCP server, to which every request is bad",
        *(instead(call, rpc_error(-32600, status=400)) for call in ("get", "send")),
    ),
    violated(
        "interface_dead",
        "a proxy's 400 for every path",
        agent(interfaces=[("HTTP+JSON", "1.0")]),
        *(instead(call, httpx.Response(400, html="Bad Request")) for call in ("get", "send")),
    ),
    violated("interface_dead", "a hang", instead("get", replies.hang)),
    violated(
        "version_refused",
        "0.3 advertised with compatibility off",
        agent(interfaces=[("JSONRPC", "1.0"), ("JSONRPC", "0.3")]),
    ),
    violated("version_refused", "a version that it does not speak", agent(interfaces=[("JSONRPC", "2.0")])),
    violated(
        "version_refused",
        "on HTTP+JSON",
        agent(interfaces=[("HTTP+JSON", "1.0")]),
        instead("get", rest_error(400, "VERSION_NOT_SUPPORTED")),
    ),
    unknown("unauthorized", "no credentials", agent(admits=lambda request: False)),
    skipped(
        "interface_not_dialled",
        "gRPC with no declared port",
        agent(interfaces=[("JSONRPC", "1.0"), ("GRPC", "1.0")]),
    ),
    unknown("unauthorized", "no capability is tried then", PUSH, instead("get", httpx.Response(401))),
    healthy("the registry has OAuth", requires("k"), OAUTH, provider(), then=turns(0)),
    healthy(
        "the registry has a key in the card's path",
        requires("k"),
        declare(card_path="/card.json?key=k"),
        then=turns(0),
    ),
    violated(
        "capability_refused",
        "on the binding that clients choose",
        BOTH,
        EXTENDED,
        instead("extended card", lambda r: replies.rest(200, {}) if r.method == "GET" else rpc_error(-32004)),
    ),
)
