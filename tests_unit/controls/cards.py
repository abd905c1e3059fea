"""Ports and cards."""

import httpx

from fixtures.fakes import replies
from fixtures.fakes.agent import FakeAgent
from fixtures.fakes.replies import rest_error, rpc_error
from tests_unit.controls.rows import (
    DEAD_AGENT,
    agent,
    card,
    dead,
    declare,
    healthy,
    instead,
    listeners,
    on_host,
    registry,
    skipped,
    table,
    unknown,
    unreachable,
    violated,
    world,
)


def stranger(port, server=None):
    return lambda world: world.servers.update({port: server or FakeAgent("Stray", "")})


def advertises(*urls, binding="JSONRPC"):
    return card(
        supportedInterfaces=[
            {"url": url, "protocolBinding": binding, "protocolVersion": "1.0"} for url in urls
        ]
    )


async def web_page(_):
    return replies.html()


V03_CARD = card(supportedInterfaces=None, url="http://127.0.0.1:9001/", protocolVersion="0.3.0")
BOTH = agent(interfaces=[("JSONRPC", "1.0"), ("HTTP+JSON", "1.0")])
REMOTE = registry(address="fleet.example")

CONTROLS = [
    *table(
        "listening",
        [],
        healthy("an open port"),
        unreachable(violated("not_listening", "a closed port", dead(9001), says="127.0.0.1:9001")),
        violated("not_listening", "only the next port is open", dead(9001), stranger(9000)),
        violated("not_listening", "a filtered port", dead(9001), world(filtered={9001})),
        healthy(
            "loopback-only, asked on the host",
            on_host,
            declare(loopback_only=True),
            world(remote=True),
            dead(9001),
        ),
        violated(
            "not_listening",
            "loopback-only, open on the laptop alone",
            on_host,
            declare(loopback_only=True),
            world(remote=True),
            listeners(),
        ),
        violated(
            "not_listening",
            "a proxy that cannot reach it",
            declare(proxy="http://proxy.example"),
            instead("card", httpx.Response(502)),
        ),
        unknown("not_observed", "a dead proxy", declare(proxy="http://proxy.example"), dead(9001)),
    ),
    *table(
        "no_unregistered_listeners",
        [registry(watch_ports=["9000-9010"])],
        healthy("only registered ports"),
        healthy("strangers just outside the range", stranger(8999), stranger(9011)),
        healthy("a declared gRPC port", stranger(9005), declare(grpc_port=9005)),
        violated(
            "unregistered_listener",
            "an agent on the last port",
            stranger(9010),
            says='9010 (card name "Stray")',
        ),
        violated(
            "unregistered_listener", "a web server on the first port", stranger(9000, web_page), says="9000"
        ),
        violated(
            "unregistered_listener",
            "its port is registered on another host",
            declare(url="http://other.example:9001"),
        ),
        unreachable(unknown("ports_unanswered", "a firewall", world(filtered={9005}), says="9005")),
        healthy("a firewall, but the host shows nothing", on_host, world(filtered={9005})),
        violated(
            "unregistered_listener",
            "only the host sees it",
            listeners(("127.0.0.1", 9005, "stray.service")),
            says="stray.service",
        ),
        unknown("not_observed", "failed ssh", on_host, world(ssh_error="no route")),
        violated(
            "unregistered_listener",
            "failed ssh, but a stranger in sight",
            on_host,
            world(ssh_error="x"),
            stranger(9005),
        ),
    ),
    *table(
        "card_name",
        [],
        healthy("the pinned name", declare(card_name="Sol")),
        healthy("another case, and outer spaces", declare(card_name="sol"), card(name=" SOL ")),
        healthy("a 0.3 card", V03_CARD),
        healthy("a dead neighbour", dead(9002)),
        healthy("a neighbour one letter apart", card(name="Lun")),
        healthy("a card path of its own", declare(card_path="/card.json")),
        DEAD_AGENT,
        violated("wrong_name", "Solo for Sol", declare(card_name="Sol"), card(name="Solo")),
        violated("wrong_name", "So for Sol", declare(card_name="Sol"), card(name="So")),
        violated("duplicate_name", "a neighbour's name, in capitals", card(name="LUNA "), says="b has"),
        violated(
            "duplicate_name", "a dead neighbour's pinned name", dead(9002), declare(index=1, card_name="Sol")
        ),
        violated("card_invalid", "no skills", card(skills=None), says="`skills` is missing"),
        violated("card_invalid", "a blank name", card(name=" ")),
        violated("card_invalid", "a name that is a number", declare(card_name="7"), card(name=7)),
        violated("card_invalid", "no interface", card(supportedInterfaces=[])),
        violated("card_invalid", "a relative URL", advertises("/a2a")),
        violated("card_invalid", "1.0 claimed in the 0.3 shape", V03_CARD, card(protocolVersion="1.0")),
        violated("card_invalid", "an HTML page", instead("card", replies.html), says="text/html"),
        violated("card_http_error", "404", instead("card", httpx.Response(404))),
        violated(
            "card_http_error",
            "a redirect",
            instead("card", httpx.Response(307, headers={"location": "http://127.0.0.1:9002"})),
        ),
        violated("timed_out", "a dripped body", instead("card", replies.drip)),
        violated("reply_too_large", "a compression bomb", instead("card", replies.bomb)),
        *(violated(reason, reason, instead("card", fault)) for reason, fault in replies.FAULTS.items()),
    ),
    *table(
        "card_url",
        [],
        healthy("its own URL"),
        healthy("other spellings of loopback", advertises("http://LOCALHOST:9001/a", "http://[::1]:9001")),
        healthy(
            "its public URL",
            declare(public_url="https://a.example/x"),
            advertises("https://a.example:443/x/rpc"),
        ),
        healthy("gRPC on a port of its own", advertises("127.0.0.1:50051", binding="GRPC")),
        healthy(
            "under a service that has the root",
            declare(url="http://127.0.0.1:9100/a"),
            stranger(9100, FakeAgent("A", "http://127.0.0.1:9100/a")),
        ),
        DEAD_AGENT,
        unknown("blocked", "no card", instead("card", httpx.Response(404)), says="test_card_name[a]"),
        violated("wildcard_host", "0.0.0.0", advertises("http://0.0.0.0:9001")),
        violated(
            "wildcard_host",
            "[::] on the second interface",
            advertises("http://127.0.0.1:9001", "http://[::]:9001"),
        ),
        violated("wildcard_host", "in the old field of a hybrid card", card(url="http://0.0.0.0:9001")),
        violated(
            "loopback_host", "localhost to a remote caller", REMOTE, advertises("http://localhost:9001")
        ),
        violated("wrong_host", "a longer host name", REMOTE, advertises("http://fleet.example.org:9001")),
        violated(
            "wrong_host",
            "the dialled address for the public one",
            REMOTE,
            declare(public_url="http://a.example"),
            advertises("http://fleet.example:9001"),
        ),
        violated("neighbour_url", "the next agent's port", advertises("http://localhost:9002/"), says="of b"),
        violated(
            "neighbour_url",
            "the next agent's path",
            declare(index=1, url="http://127.0.0.1:9001/b"),
            advertises("http://127.0.0.1:9001/b/"),
        ),
        violated("wrong_scheme", "https for http", advertises("https://127.0.0.1:9001")),
        violated("wrong_port", "one port off", advertises("http://127.0.0.1:9000")),
        violated("wrong_port", "no port", advertises("http://127.0.0.1/")),
        violated(
            "wrong_port",
            "another gRPC port",
            declare(grpc_port=50052),
            advertises("127.0.0.1:50051", binding="GRPC"),
        ),
        violated("wrong_path", "outside its `url`", declare(url="http://127.0.0.1:9001/agents/a")),
        violated(
            "wrong_path",
            "/xy for /x",
            declare(public_url="https://a.example/x"),
            advertises("https://a.example/xy"),
        ),
    ),
    *table(
        "card_interfaces",
        [],
        healthy("both bindings, for no turn", BOTH, then=lambda world: world.agent.turns == 0),
        healthy("0.3", V03_CARD, agent(serves={"JSONRPC": {"0.3"}})),
        healthy(
            "no GetTask, but a send handler",
            instead("get", rpc_error(-32601)),
            then=lambda world: world.agent.turns == 0,
        ),
        DEAD_AGENT,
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
        violated(
            "version_refused", "a version that it does not speak", agent(interfaces=[("JSONRPC", "2.0")])
        ),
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
    ),
]
