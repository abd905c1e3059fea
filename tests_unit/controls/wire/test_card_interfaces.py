import httpx

from fleetvet.testing import DEAD_AGENT, agent, healthy, instead, replies, skipped, unknown, violated
from fleetvet.testing.replies import rest_error, rpc_error
from tests_unit.controls.cards import V03_CARD
from tests_unit.controls.plants import table
from tests_unit.controls.turns import BOTH

test_controls = table(
    "card_interfaces",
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
)
