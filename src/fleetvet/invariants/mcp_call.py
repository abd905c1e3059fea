"""A declared MCP tool call gets the declared result.

A tool that raises still answers HTTP 200, with `isError`, and its text may quote the arguments.
"""

from fleetvet.common.text import quote
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, blocked, violation
from fleetvet.invariants import _expect, listening, mcp_tools
from fleetvet.invariants._expect import Declared
from fleetvet.registry import Service
from fleetvet.registry.contracts import ToolCall
from fleetvet.wire import services

CALL_FAILED = violation("call_failed", "Read the server's log at the time of observation.")
TOOL_ERROR = violation("tool_error", "Check the arguments, then the server's log.")
NOT_REFUSED = violation("not_refused", "The tool did what it should have refused. Check what it changed.")


async def check(fleet: Fleet, declared: Declared[ToolCall]) -> Verdict:
    await listening.require(fleet, declared.service)
    return await send(fleet, declared.service, declared.what)


async def send(fleet: Fleet, service: Service, call: ToolCall) -> Verdict:
    async with services.mcp(fleet, service) as session:
        offered = mcp_tools.judge(session, (call.tool,))
        if session.tools is None:
            return blocked(f"test_mcp_tools[{service.id}]", offered)
        if not offered.holds:
            return offered
        rpc = await session.call(call)
    if not rpc.result or not isinstance(rpc.result.get("content"), list):
        return CALL_FAILED(str(rpc), rpc.exchange)
    is_error, content = bool(rpc.result.get("isError")), quote(rpc.result["content"])
    if is_error != call.refused:
        return (
            TOOL_ERROR(f"isError: {content}", rpc.exchange)
            if is_error
            else NOT_REFUSED(f"it succeeded: {content}", rpc.exchange)
        )
    return _expect.judge(fleet, call, rpc.exchange, services.tool_output(rpc.result))


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: [
        Declared(f"{service.id}.{call.id}", service, call)
        for service in registry.services
        for call in (service.mcp.calls if service.mcp else ())
    ],
    reasons=(mcp_tools.TOOL_MISSING, CALL_FAILED, TOOL_ERROR, NOT_REFUSED, *_expect.REASONS),
    label="tool call",
    how="MCP tools/call, in a session of its own",
)
