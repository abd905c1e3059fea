"""Judging what an MCP server offers, and what one of its tools answers."""

from typing import Any

from fleetvet import Kind, Verdict, blocked, holds, quote, violation, worst
from fleetvet.judges import expect, faults
from fleetvet.registry import ToolCall
from fleetvet.targets import Service
from fleetvet.wire.mcp.client import McpSession, open_mcp, tool_output
from fleetvet.wire.mcp.shapes import output_flaw

HANDSHAKE_FAILED = violation(
    "handshake_failed", "Check `mcp.path`, and that the server speaks streamable HTTP.", Kind.FAILED
)
TOOL_MISSING = violation("tool_missing", "Register the tool on the server, or correct its name.", Kind.FAILED)


def judge(session: McpSession, wanted: tuple[str, ...]) -> Verdict:
    exchange = session.opening.exchange
    if session.tools is None:
        return faults.faulted(exchange) or HANDSHAKE_FAILED(str(session.opening), exchange).of_kind(
            faults.kind_of(exchange)
        )
    offered = ", ".join(sorted(session.tools)) or "no tools"
    if dropped := next((tool for tool in wanted if tool in session.dropped), None):
        seen = f"the mcp client drops {dropped}: {session.dropped[dropped]}"
        verdict = TOOL_MISSING(seen, exchange).hinting(
            "Correct the tool's `inputSchema`, or take the mark out."
        )
    elif missing := [tool for tool in wanted if tool not in session.tools]:
        verdict = TOOL_MISSING(f"it lacks {', '.join(missing)}, and offers {offered}", exchange)
    else:
        verdict = holds(f"{session.server} offers {offered}", exchange)
    unusable = (
        f"{tool}, which clients drop: {why}" for tool, why in session.dropped.items() if tool not in wanted
    )
    return verdict.noting({"tools": offered}).leaving_out(*unusable)


CALL_FAILED = violation("call_failed", "Read the server's log at the time of observation.", Kind.FAILED)
TOOL_ERROR = violation("tool_error", "Check the arguments, then the server's log.", Kind.FAILED)
WRONG_OUTPUT = violation(
    "output_schema_broken", "Return `structuredContent` that fits, or drop the tool's `outputSchema`."
)
NOT_REFUSED = violation("not_refused", "The tool did what it should have refused. Check what it changed.")


async def send(service: Service, declared: ToolCall) -> Verdict:
    return (await call(service, declared))[0]


async def call(service: Service, call: ToolCall) -> tuple[Verdict, Any]:
    """The verdict, and the result as selectors see it."""
    async with open_mcp(service.session, service.declared) as session:
        offered = judge(session, (call.tool,))
        if session.tools is None:
            return blocked(f"test_mcp_tools[{service.id}]", offered), None
        if not offered.holds:
            return offered, None
        rpc = await session.call(call)
    if not rpc.result:
        return CALL_FAILED(str(rpc), rpc.exchange).of_kind(faults.kind_of(rpc.exchange)), None
    output, is_error = tool_output(rpc.result), bool(rpc.result.get("isError"))
    if is_error != call.refused:
        reason, what = (TOOL_ERROR, "isError") if is_error else (NOT_REFUSED, "it succeeded")
        return reason(f"{what}: {quote(rpc.result['content'])}", rpc.exchange), output
    verdict = expect.judge(service, call, rpc.exchange, output)
    if not is_error and (flaw := output_flaw(session.tools[call.tool], rpc.result)):
        verdict = worst([WRONG_OUTPUT(f"{flaw}, which breaks the mcp client", rpc.exchange), verdict])
    return verdict, output
