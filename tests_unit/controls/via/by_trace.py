"""Rows in which the turn's trace shows a hand-over, or fails to."""

import httpx

from fleetvet.testing import dead, says, unknown
from fleetvet.testing.replies import rpc_error
from tests_unit.controls.calls import (
    HAND_OVER,
    OWN_WORK,
    ROOT,
    TOOLS,
    TRACES,
    UNTRACED,
    B,
    asks,
    callee,
    had,
    hands_over,
    late,
    model,
    old_callee,
    sent,
    served,
    span,
    tool,
    traced,
    was_not_waited_for,
    with_tools,
)
from tests_unit.controls.plants import giving
from tests_unit.controls.via.common import (
    EARLIER,
    FAILED_THERE,
    GUARDED,
    SEEN,
    callee_lists,
    via_fails,
    via_holds,
    via_unclear,
    with_stranger,
)


def lists_only(count, then):
    """The callee gives its list that many times."""

    def plant(world):
        route = world.neighbour.routes["list"]
        page = route.side_effect
        route.mock(side_effect=lambda request: page(request) if len(route.calls) < count else then(request))

    return plant


def hangs_up(request):
    raise httpx.ReadError("reset")


ELSEWHERE = "http://billing.internal:8000/"
MCP = with_tools(mcp={"tools": ["recall"]})
CALLS_TOOL, LISTS_TOOLS = ({"mcp__method__name": f"tools/{verb}"} for verb in ("call", "list"))
LISTED = (ROOT, span(2, 1, **LISTS_TOOLS), span(3, 2, "tools", **LISTS_TOOLS))
MODEL = "http://model.example/v1/chat/completions"
WORKS = (served(6, 5), model(7, 6, "b"))
BY_TRACE = (
    via_unclear("a list that may hide a failed task", GUARDED, traced(*HAND_OVER), says="may hide"),
    via_unclear("a list with an error of its own", callee_lists(rpc_error(-32603)), traced(*HAND_OVER)),
    via_holds(
        "a model that shows only as a request",
        old_callee,
        traced(*UNTRACED, served(6, 5), sent(7, 6, MODEL, service="b")),
    ),
    via_fails(
        "not_delegated",
        "the only request is to the model",
        old_callee,
        traced(ROOT, sent(2, 1, MODEL)),
        shows="given that tool",
    ),
    via_fails(
        "not_delegated",
        "a made-up taskId",
        old_callee,
        traced(*UNTRACED, served(6, 5), span(7, 6, "b", error=True)),
        shows="made-up `taskId`",
    ),
    *(
        via_fails(
            "not_delegated",
            f"a service's {status}",
            with_tools(),
            asks(via="tools", tries=1),
            traced(ROOT, sent(2, 1, TOOLS, status, "GET"), served(3, 2, "tools", "GET")),
            says="no call reached tools" if status == 401 else "the call reached tools",
        )
        for status in (400, 401, 404, 409, 410, 422)
    ),
    via_fails(
        "not_delegated",
        "an MCP server's 404",
        MCP,
        asks(via="tools"),
        traced(ROOT, tool(2, 1), sent(3, 2, TOOLS, 404)),
        says="no call reached tools",
    ),
    via_fails(
        "not_delegated",
        "its card is refused",
        old_callee,
        traced(ROOT, sent(2, 1, f"{B}/card.json", 404, "GET")),
        says="HTTP 404",
    ),
    via_holds(
        "MCP's own spans",
        MCP,
        asks(via="tools"),
        traced(ROOT, tool(4, 1, "recall"), span(5, 4, **CALLS_TOOL)),
    ),
    via_fails(
        "not_delegated", "tools that were only listed", MCP, asks(via="tools"), traced(*LISTED, sent(4, 1, B))
    ),
    via_fails(
        "task_failed",
        "an MCP tool's error",
        MCP,
        asks(via="tools"),
        traced(
            *LISTED,
            tool(4, 1, "recall"),
            span(5, 4, **CALLS_TOOL),
            span(6, 5, "tools", error=True, **CALLS_TOOL),
        ),
    ),
    via_fails(
        "not_delegated",
        "a handshake, and then a refused tool call",
        MCP,
        asks(via="tools"),
        traced(ROOT, sent(2, 1, TOOLS), tool(3, 1, "recall"), sent(4, 1, TOOLS, 401)),
        says="HTTP 401",
    ),
    via_unclear("a service of another name", old_callee, traced(*OWN_WORK, span(4, 1, "billing-prod"))),
    via_holds(
        "a 0.3 callee in the trace", old_callee, traced(*HAND_OVER), says=f"POST {B} ended with HTTP 200"
    ),
    via_holds("a trace that comes late", old_callee, traced(*late(*HAND_OVER))),
    via_unclear(
        "a callee with no spans",
        old_callee,
        traced(*UNTRACED),
        says="as a failed task does too",
        shows="the call reached b",
    ),
    via_unclear(
        "a callee that only reads, and fails to tidy up",
        old_callee,
        traced(
            *UNTRACED,
            served(6, 5),
            sent(7, 6, TOOLS, 200, "GET", service="b"),
            sent(8, 6, TOOLS, 405, "DELETE", service="b"),
        ),
        says="no span shows it at work",
    ),
    via_unclear(
        "a failed task in a shared store",
        hands_over("{token}", state="FAILED"),
        with_stranger,
        traced(*HAND_OVER),
    ),
    giving(
        via_holds("the task and the trace", hands_over("{token}"), traced(*HAND_OVER), shows="b: seen: POST"),
        hops=SEEN,
    ),
    via_holds("a dropped token", hands_over("How many?"), traced(*HAND_OVER)),
    via_holds("another replica has the task", had(*EARLIER), traced(*HAND_OVER)),
    via_holds(
        "no trace, but the task",
        hands_over("{token}"),
        traced(),
        shows="trace was not read",
        then=was_not_waited_for,
    ),
    via_fails(
        "provider_error",
        "no trace of a turn that failed",
        old_callee,
        asks(via="b", tries=1),
        says("Error code: 401"),
        traced(),
        then=was_not_waited_for,
    ),
    via_unclear("only its service name", old_callee, traced(ROOT, sent(5, 1, ELSEWHERE), *WORKS)),
    via_unclear("only its name, over gRPC", old_callee, traced(ROOT, span(5, 1), span(6, 5, "b"))),
    via_holds(
        "by the address on its card",
        old_callee,
        callee(url="http://billing.internal:8000"),
        traced(*OWN_WORK, sent(5, 1, ELSEWHERE), *WORKS),
    ),
    via_holds(
        "a model call that was tried again",
        old_callee,
        traced(*UNTRACED, served(6, 5), model(7, 6, "b", error=True, end=0), model(8, 6, "b")),
    ),
    via_holds(
        "a service in the trace",
        with_tools(),
        asks(via="tools"),
        traced(ROOT, sent(2, 1, TOOLS, method="GET")),
    ),
    via_holds("an MCP tool", MCP, asks(via="tools"), traced(ROOT, tool(2, 1), sent(3, 2, TOOLS))),
    via_holds(
        "an MCP client's own task",
        MCP,
        asks(via="tools"),
        traced(ROOT, tool(2, 1, "recall"), sent(3, 1, TOOLS)),
    ),
    via_fails("not_delegated", "an MCP handshake", MCP, asks(via="tools"), traced(ROOT, sent(3, 1, TOOLS))),
    via_fails(
        "not_delegated",
        "a stale token",
        GUARDED,
        traced(*OWN_WORK, sent(5, 1, status=401)),
        says=f"POST {B} ended with HTTP 401",
    ),
    via_fails(
        "not_delegated",
        "a stale URL",
        old_callee,
        traced(*OWN_WORK, sent(5, 1, "http://user:pw@127.0.0.1:9/?key=k", 0)),
        says="POST http://127.0.0.1:9/ ended with ConnectError",
    ),
    via_fails(
        "not_delegated", "a proxy with nothing behind it", old_callee, traced(ROOT, sent(5, 1, status=502))
    ),
    via_fails(
        "not_delegated",
        "only the card was fetched",
        old_callee,
        traced(
            *OWN_WORK, tool(4, 1, "b"), sent(5, 4, f"{B}/card.json", method="GET"), served(6, 5, method="GET")
        ),
    ),
    via_fails("not_delegated", "other traffic, and no call", hands_over("How many?"), traced(*OWN_WORK)),
    via_fails("not_delegated", "a port that only starts alike", traced(ROOT, sent(5, 1, f"{B}1"))),
    via_fails("not_delegated", "no trace, and no task", traced()),
    via_fails("task_failed", "HTTP 500", old_callee, traced(ROOT, sent(5, 1, status=500)), says="HTTP 500"),
    via_fails(
        "task_failed",
        "an error behind HTTP 200",
        old_callee,
        traced(*UNTRACED, served(6, 5), model(7, 6, "b", error=True)),
        says="failed there: chat ended with an error",
    ),
    giving(
        via_fails(
            "task_failed",
            "the task outweighs HTTP 200",
            hands_over("{token}", state="FAILED"),
            traced(*HAND_OVER),
        ),
        hops=FAILED_THERE,
    ),
    via_fails(
        "task_failed",
        "a service's HTTP 500",
        with_tools(),
        asks(via="tools"),
        traced(ROOT, sent(2, 1, TOOLS, 500)),
    ),
    via_unclear("HTTP 200, and a list that is cut off", callee_lists(hangs_up), traced(*UNTRACED)),
    via_unclear(
        "HTTP 200, and a list that fails after it",
        lists_only(1, lambda _: rpc_error(-32603)),
        traced(*UNTRACED),
    ),
    via_unclear(
        "work in the trace, and a list that fails after it", lists_only(1, hangs_up), traced(*HAND_OVER)
    ),
    via_unclear("HTTP 200, and no ListTasks at all", callee_lists(rpc_error(-32601)), traced(*UNTRACED)),
    via_fails(
        "task_failed",
        "a failed task, and then no list",
        hands_over("{token}", state="FAILED"),
        lists_only(2, hangs_up),
        traced(*HAND_OVER),
        asks(via="b", tries=1),
    ),
    via_unclear(
        "the only new task failed, without the token",
        hands_over("How many?", state="FAILED"),
        traced(*HAND_OVER),
        says="how its task ended is not known",
    ),
    via_fails(
        "task_failed",
        "a failure, and then a poll",
        old_callee,
        traced(*UNTRACED, served(6, 5), model(7, 6, "b", error=True), sent(8, 4), served(9, 8)),
    ),
    via_fails(
        "not_delegated", "a read, and then a refusal", old_callee, traced(*UNTRACED, sent(6, 4, status=401))
    ),
    via_holds(
        "a refusal, and then a new token",
        old_callee,
        traced(ROOT, sent(2, 1, status=401), sent(5, 1), *WORKS),
    ),
    via_holds(
        "a redirect", old_callee, traced(ROOT, sent(2, 1, f"{B}/a", 307), sent(5, 1, f"{B}/a/"), *WORKS)
    ),
    via_fails(
        "task_failed",
        "a service's other request failed",
        with_tools(),
        asks(via="tools"),
        traced(ROOT, sent(2, 1, f"{TOOLS}/route", 500), sent(3, 1, f"{TOOLS}/usage")),
    ),
    *(
        via_fails(
            "not_delegated",
            f"only a GET of {path}",
            with_tools(),
            asks(via="tools"),
            traced(ROOT, sent(2, 1, TOOLS + path, method="GET")),
        )
        for path in ("/healthz", "/v1/models", "/.well-known/openid-configuration")
    ),
    via_fails("not_delegated", "HTTP 200, and no task", traced(*UNTRACED), shows="made-up `taskId`"),
    via_fails(
        "not_delegated",
        "another deployment of that name",
        traced(ROOT, sent(5, 1, ELSEWHERE), served(6, 5), model(7, 6, "b")),
    ),
    via_unclear(
        "an unknown address",
        old_callee,
        traced(ROOT, tool(4, 1), sent(5, 4, ELSEWHERE)),
        says="unless it is this",
        shows="`public_url`",
    ),
    via_fails(
        "not_delegated",
        "only a card at an unknown address",
        old_callee,
        traced(ROOT, sent(5, 1, f"{ELSEWHERE}card.json", method="GET")),
    ),
    via_fails("not_delegated", "only another target's name", old_callee, traced(*OWN_WORK, span(4, 1, "s"))),
    via_unclear("an untraced client", old_callee, traced(ROOT, model(2, 1)), says="no outgoing request"),
    via_unclear("neither source", old_callee, traced(), says="is not in the store"),
    via_unclear("traced, but not waited for", hands_over("{token}", state="WORKING"), traced(*HAND_OVER)),
    unknown(
        "blocked", "a dead store", old_callee, asks(via="b"), TRACES, dead(9100), says="test_listening[s]"
    ),
)
