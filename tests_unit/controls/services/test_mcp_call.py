import httpx

from fleetvet.testing import DEAD_SERVICE, declare, healthy, instead, replies, service, unknown, violated
from fleetvet.testing.replies import tool_result
from tests_unit.controls.plants import table, with_findings


def calls(**call):
    return declare("services", mcp={"calls": [{"id": "c", "tool": "recall", **call}]})


def returns(result):
    return service(tools={"recall": lambda arguments: result})


def replies_to_call(**changes):
    return instead("tools/call", replies.rpc_result(tool_result('{"found": 1}'), **changes))


def closes_its_stream(*resumptions, priming="id: 7\nretry: 300\ndata:\n\n"):
    """The call's stream ends with no result. Each GET gets the next of `resumptions`, and the last for ever."""

    def stream(text):
        return httpx.Response(200, headers={"content-type": "text/event-stream"}, text=text)

    def plant(world):
        world.resumed_from = []

        def resume(request):
            if request.method != "GET":
                return httpx.Response(202)
            world.resumed_from.append(request.headers["last-event-id"])
            given = resumptions[min(len(world.resumed_from), len(resumptions)) - 1]
            answer = replies.rpc_result(tool_result('{"found": 1}'))(
                world.service.routes["tools/call"].calls.last.request
            )
            return (
                stream(given.replace("RESULT", answer.text))
                if isinstance(given, str)
                else httpx.Response(given)
            )

        instead("tools/call", lambda _: stream(priming))(world)
        instead("other mcp", resume)(world)
        calls(within="2s")(world)

    return plant


def resumed_from(*ids):
    """And the tool was called only once."""
    return lambda world: (world.resumed_from, world.service.routes["tools/call"].call_count) == (list(ids), 1)


RESULT = "data: RESULT\n\n"
COUNTS = service(described={"outputSchema": {"type": "object", "properties": {"found": {"type": "integer"}}}})
REFUSAL = {"refused": True, "json": {"content[0].text": {"contains": "read-only"}}}


test_controls = table(
    "mcp_call",
    healthy("structured content"),
    healthy("a recorded value", calls(record={"kind": "content[0].type"}), says="recorded kind: text"),
    violated("nothing_selected", "nothing to record", calls(record={"kind": "content[0].kind"})),
    healthy("a stream that is resumed", closes_its_stream(RESULT), then=resumed_from("7")),
    healthy(
        "resumed again, from a later event",
        closes_its_stream("id: 8\ndata:\n\n", "", 500, RESULT),
        then=resumed_from(*"7888"),
    ),
    violated(
        "too_slow", "the time before it was resumed counts", closes_its_stream(RESULT), calls(within="250ms")
    ),
    violated(
        "call_failed",
        "no event has an id",
        closes_its_stream(RESULT, priming="data:\n\n"),
        then=resumed_from(),
    ),
    violated("call_failed", "it cannot be resumed", closes_its_stream(405), then=resumed_from("7", "7")),
    violated(
        "call_failed", "it is resumed until the time is up", closes_its_stream(""), says="no result within"
    ),
    healthy("JSON text, beside a null", returns(tool_result('{"found": 1}') | {"structuredContent": None})),
    violated(
        "wrong_value",
        "two parts are not one number",
        calls(json={"structuredContent": {"min": 10}}),
        returns({"content": [*tool_result("1")["content"], *tool_result("2")["content"]]}),
    ),
    healthy("JSON in the text", returns(tool_result('{"found": 1}'))),
    healthy("a declared refusal", calls(**REFUSAL), returns(tool_result("it is read-only", is_error=True))),
    healthy("it fits its output schema", COUNTS),
    violated(
        "output_schema_broken",
        "a schema that is itself invalid",
        service(described={"outputSchema": {"type": "object", "minProperties": -1}}),
        says="no valid schema",
    ),
    violated("output_schema_broken", "no structured content", COUNTS, returns(tool_result('{"found": 1}'))),
    violated(
        "output_schema_broken",
        "text for a number",
        COUNTS,
        returns(tool_result("") | {"structuredContent": {"found": "1"}}),
    ),
    healthy(
        "a refusal needs none", COUNTS, calls(**REFUSAL), returns(tool_result("read-only", is_error=True))
    ),
    unknown(
        "not_observed",
        "a schema that refers elsewhere",
        service(described={"outputSchema": {"type": "object", "$ref": "http://127.0.0.1:9002/s"}}),
    ),
    violated(
        "call_failed",
        "no content",
        returns({"structuredContent": {"found": 1}}),
        says="`result.content` is missing",
    ),
    DEAD_SERVICE,
    unknown("blocked", "no handshake", instead("initialize", replies.html), says="test_mcp_tools[s]"),
    violated(
        "tool_missing",
        "a refusal by a tool that is not there",
        calls(**REFUSAL),
        service(tools={}),
        says="offers no tools",
    ),
    violated(
        "tool_error", "isError, with the right text", returns(tool_result('{"found": 1}', is_error=True))
    ),
    violated(
        "call_failed",
        "an RPC error",
        instead("tools/call", lambda _: replies.rpc_error(-32603)),
    ),
    healthy("a null error beside the result", replies_to_call(error=None)),
    violated("call_failed", "an error beside the result", replies_to_call(error={"code": -32603})),
    violated("call_failed", "the reply to another call", replies_to_call(id=999)),
    violated(
        "not_refused", "a write that went through", calls(**REFUSAL), returns(tool_result("not read-only"))
    ),
    violated(
        "wrong_value",
        "refused for another cause",
        calls(**REFUSAL),
        returns(tool_result("bad arguments", is_error=True)),
    ),
    violated("nothing_selected", "plain text", returns(tool_result("found"))),
    violated("too_slow", "just too late", service(latency=0.31)),
    with_findings(
        "output_schema_broken wrong_value too_slow",
        "a result that breaks its schema, is wrong and is late",
        COUNTS,
        returns(tool_result("") | {"structuredContent": {"found": "1"}}),
        calls(json={"structuredContent.found": 1}, within="300ms"),
        service(latency=0.31),
    ),
    common=[calls(json={"structuredContent.found": 1}, within="300ms")],
)
