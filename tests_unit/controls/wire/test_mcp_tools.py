from fleetvet.testing import DEAD_SERVICE, declare, healthy, instead, replies, service, violated
from tests_unit.controls.plants import table

test_controls = table(
    "mcp_tools",
    healthy("over SSE"),
    healthy("as JSON, on the second page", service(streams=False, tools={"first": None, "recall": None})),
    DEAD_SERVICE,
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
