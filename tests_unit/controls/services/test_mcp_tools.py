from fleetvet.testing import DEAD_SERVICE, declare, healthy, instead, replies, service, violated
from tests_unit.controls.plants import table


def stateless(**schemas):
    """Revision 2026-07-28, with a tool of each name."""
    cached = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    tools = [{"name": name, "inputSchema": {"type": "object"} | schema} for name, schema in schemas.items()]
    return (
        instead(
            "server/discover",
            replies.rpc_result(cached | {"supportedVersions": ["2026-07-28"], "capabilities": {}}),
        ),
        instead("tools/list", replies.rpc_result(cached | {"tools": tools})),
    )


def marked(kind):
    return {"properties": {"zone": {"type": kind, "x-mcp-header": "Zone"}}}


test_controls = table(
    "mcp_tools",
    healthy("over SSE"),
    healthy("as JSON, on the second page", service(streams=False, tools={"first": None, "recall": None})),
    healthy("an argument that goes in a header", *stateless(recall=marked("integer"))),
    healthy(
        "another tool is dropped",
        *stateless(recall={}, other=marked("number")),
        shows="other, which clients drop",
    ),
    healthy(
        "the mark means nothing before 2026-07-28",
        service(described={"inputSchema": {"type": "object"} | marked("number")}),
    ),
    DEAD_SERVICE,
    violated(
        "tool_missing", "a number in a header", *stateless(recall=marked("number")), says="drops recall"
    ),
    violated("tool_missing", "one letter more", service(tools={"recalls": None}), says="recalls"),
    violated("handshake_failed", "a web page", instead("initialize", replies.html)),
    violated(
        "handshake_failed",
        "no listing",
        instead("tools/list", lambda _: replies.rpc_error(-32601)),
    ),
    *(violated(reason, reason, instead("initialize", fault)) for reason, fault in replies.FAULTS.items()),
    common=[declare("services", mcp={"tools": ["recall"]})],
)
