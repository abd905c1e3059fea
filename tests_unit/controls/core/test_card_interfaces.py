import httpx

from fleetvet import Kind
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
from tests_unit.controls.core.test_auth_enforced import has_certificate
from tests_unit.controls.plants import giving, table, with_findings
from tests_unit.controls.turns import BOTH, OAUTH, RATE_LIMITS, allows, in_turn, provider, turns, wakes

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


def only_the_card(refusal):
    def plant(world):
        async def serve(request):
            return await world.agent(request) if request.url.path.endswith(".json") else refusal

        world.servers[9001] = serve

    return plant


test_controls = table(
    "card_interfaces",
    healthy("both bindings, for no turn", BOTH, then=lambda world: world.agent.turns == 0),
    healthy("0.3", V03_CARD, agent(serves={"JSONRPC": {"0.3"}})),
    healthy(
        "no GetTask, but a send handler",
        instead("get", rpc_error(-32601)),
        then=lambda world: world.agent.turns == 0,
    ),
    *(
        giving(healthy(name, *plants, then=turns(0)), not_checked=())
        for name, plants in {
            "push notifications": [PUSH, instead("push configs", rpc_error(-32001))],
            "no configs of an unknown task": [
                PUSH,
                instead("push configs", replies.rpc_result({"configs": []})),
            ],
            "an extended card": [EXTENDED, instead("extended card", replies.rpc_result({"name": "Sol"}))],
        }.items()
    ),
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
    healthy(
        "a turn that fails shows nothing of its security",
        requires("b"),
        instead("send", httpx.Response(500)),
        shows="untried:  whether the card's security",
    ),
    healthy("credentials are optional", requires("b", ""), then=turns(0)),
    healthy("a scheme that nothing requires", requires(), then=turns(0)),
    healthy(
        "the registry sends the card's header", requires("k"), declare(headers={"x-pass": "p"}), then=turns(0)
    ),
    healthy(
        "the registry has credentials", requires("k"), declare(headers={"Authorization": "p"}), then=turns(0)
    ),
    giving(
        healthy("only sends are guarded", requires("b"), instead("send", httpx.Response(401))), not_checked=()
    ),
    *(
        healthy(
            f"its task is {state}", requires("b"), agent(reply=lambda p, t, state=state: replies.task(state))
        )
        for state in ("AUTH_REQUIRED", "REJECTED")
    ),
    healthy(
        "the card's header has a name of its own",
        card(securitySchemes={"k": SCHEMES["k"] | {"name": "X-Crew"}}, security=[{"k": []}]),
        declare(headers={"x-crew": "a"}),
        then=turns(0),
    ),
    healthy("the registry has a certificate", requires("b"), has_certificate, then=turns(0)),
    giving(
        violated(
            "interface_dead",
            "one that hangs after one that answers ends the search",
            advertises(*(f"http://127.0.0.1:9001/{n}" for n in range(3))),
            instead("get", lambda r: replies.hang(r) if r.url.path == "/1" else rpc_error(-32001)),
            then=lambda world: all(call.request.url.path != "/2" for call in world.agent.routes["get"].calls),
        ),
        also=(),
        not_checked=("JSONRPC 1.0 at http://127.0.0.1:9001/2",),
    ),
    healthy(
        "configs that are no configs",
        PUSH,
        instead("push configs", replies.rpc_result({"other": 1})),
        shows="untried:  push",
    ),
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
    *(
        healthy(f"a rate limit that is waited out: {name}", BOTH, allows(1, refusal), then=turns(0))
        for name, refusal in RATE_LIMITS.items()
    ),
    healthy("a host that takes 15 s to wake", wakes(15)),
    healthy("a gateway serves its card meanwhile", wakes(15, lambda request: request.method == "POST")),
    unknown("blocked", "a host that wakes just too late", wakes(20.1), says="timed_out"),
    healthy("a rate limit on the card", in_turn("card", *[RATE_LIMITS["403"]()] * 9)),
    unknown("not_observed", "one that never lifts", instead("card", httpx.Response(429))),
    *(
        violated("capability_refused", f"streaming, {name}", *plants, says="streaming", then=turns(0))
        for name, plants in {
            "unsupported": [instead("subscribe", rpc_error(-32004))],
            "with no such methods": [instead(call, rpc_error(-32601)) for call in ("subscribe", "stream")],
            "on the second binding": [
                BOTH,
                in_turn("subscribe", None, rest_error(400, "UNSUPPORTED_OPERATION")),
            ],
            "in 0.3": [
                V03_CARD,
                agent(serves={"JSONRPC": {"0.3"}}),
                instead("subscribe 0.3", rpc_error(-32004)),
            ],
        }.items()
    ),
    healthy("no streaming, as declared", card(capabilities={}), instead("subscribe", rpc_error(-32004))),
    healthy(
        "streaming without subscriptions",
        BOTH,
        in_turn("subscribe", rpc_error(-32601)),
        shows="untried:  streaming",
        then=lambda world: world.agent.routes["subscribe"].call_count == 2 and not world.agent.turns,
    ),
    giving(
        healthy(
            "a subscription that hangs is tried once",
            BOTH,
            instead("subscribe", replies.hang),
            shows="untried:  streaming on JSONRPC",
        ),
        not_checked=lambda notes: len(notes) == 1,
    ),
    violated(
        "interface_dead",
        "a tenant that is served before the path",
        agent(interfaces=[("HTTP+JSON", "1.0")]),
        declare(tenant="blue"),
        shows="serve /rest/blue/message:send",
    ),
    unknown(
        "not_observed",
        "a tenant that leads out of the path",
        agent(interfaces=[("HTTP+JSON", "1.0")]),
        declare(tenant="../b"),
    ),
    violated(
        "interface_dead",
        "a gateway with no agent",
        *(instead(call, httpx.Response(502)) for call in ("get", "send")),
        shows="gateway",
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
    skipped("interface_not_dialled", "gRPC alone", agent(interfaces=[("GRPC", "1.0")])),
    skipped(
        "interface_not_dialled",
        "gRPC at a wildcard, which is the fault of another case",
        advertises("0.0.0.0:50051", binding="GRPC"),
    ),
    unknown(
        "unauthorized",
        "no credentials, and a second interface outside `url`",
        declare(url="http://127.0.0.1:9001/a"),
        advertises("http://127.0.0.1:9001/a/", "http://127.0.0.1:9001/b/"),
        agent(admits=lambda request: False),
    ),
    giving(
        violated(
            "interface_dead",
            "a gateway with no agent for the tenant",
            agent(interfaces=[("HTTP+JSON", "1.0")]),
            declare(tenant="blue"),
            only_the_card(httpx.Response(502)),
        ),
        kind=Kind.UNREACHABLE,
    ),
    with_findings(
        "interface_dead capability_refused anonymous_accepted",
        "a dead interface beside one with faults of its own",
        BOTH,
        agent(serves={"JSONRPC": {"1.0"}, "HTTP+JSON": set()}),
        PUSH,
        requires("b"),
    ),
    with_findings(
        "interface_dead not_observed",
        "a dead interface, and a rate limit on the probe of the next",
        advertises("http://127.0.0.1:9001/dead", "http://127.0.0.1:9001/limited"),
        *(
            instead(call, lambda r: httpx.Response(429 if "limited" in r.url.path else 502))
            for call in ("get", "send")
        ),
    ),
    with_findings(
        "interface_dead not_observed",
        "a dead interface, and a rate limit on the other",
        BOTH,
        agent(serves={"JSONRPC": {"1.0"}, "HTTP+JSON": set()}),
        instead("subscribe", httpx.Response(429)),
    ),
)
