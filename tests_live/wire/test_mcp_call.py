from fleetvet import Declared, Service, Verdict, blocked, invariant, quote, violation, wire
from fleetvet.registry import ToolCall

from . import _expect, test_mcp_tools

CALL_FAILED = violation("call_failed", "Read the server's log at the time of observation.")
TOOL_ERROR = violation("tool_error", "Check the arguments, then the server's log.")
WRONG_OUTPUT = violation(
    "output_schema_broken", "Return `structuredContent` that fits, or drop the tool's `outputSchema`."
)
NOT_REFUSED = violation("not_refused", "The tool did what it should have refused. Check what it changed.")


@invariant(
    over=lambda registry: [
        Declared(f"{service.id}.{call.id}", service, call)
        for service in registry.services
        for call in (service.mcp.calls if service.mcp else ())
    ],
    reasons=(
        test_mcp_tools.TOOL_MISSING,
        CALL_FAILED,
        TOOL_ERROR,
        WRONG_OUTPUT,
        NOT_REFUSED,
        *_expect.REASONS,
    ),
    label="tool call",
    how="MCP tools/call, in a session of its own",
    key="mcp.calls",
    order=230,
)
async def test_mcp_call(service: Service, declared: ToolCall) -> Verdict:
    """A declared MCP tool call gets the declared result.

    A tool that raises still answers HTTP 200, with `isError`, and its text may quote the arguments.
    """
    await service.reach()
    return await send(service, declared)


async def send(service: Service, call: ToolCall) -> Verdict:
    async with wire.open_mcp(service.session, service.declared) as session:
        offered = test_mcp_tools.judge(session, (call.tool,))
        if session.tools is None:
            return blocked(f"test_mcp_tools[{service.id}]", offered)
        if not offered.holds:
            return offered
        rpc = await session.call(call)
    if not rpc.result:
        return CALL_FAILED(str(rpc), rpc.exchange)
    is_error, content = bool(rpc.result.get("isError")), quote(rpc.result["content"])
    if is_error != call.refused:
        return (
            TOOL_ERROR(f"isError: {content}", rpc.exchange)
            if is_error
            else NOT_REFUSED(f"it succeeded: {content}", rpc.exchange)
        )
    if not is_error and (flaw := wire.output_flaw(session.tools[call.tool], rpc.result)):
        return WRONG_OUTPUT(f"{flaw}, which breaks the mcp client", rpc.exchange)
    return _expect.judge(service, call, rpc.exchange, wire.tool_output(rpc.result))
