from fleetvet import Declared, Service, Verdict, invariant
from fleetvet.registry import ToolCall

from . import _expect, _tools


@invariant(
    over=lambda registry: [
        Declared(f"{service.id}.{call.id}", service, call)
        for service in registry.services
        for call in (service.mcp.calls if service.mcp else ())
    ],
    reasons=(
        _tools.TOOL_MISSING,
        _tools.CALL_FAILED,
        _tools.TOOL_ERROR,
        _tools.WRONG_OUTPUT,
        _tools.NOT_REFUSED,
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
    return await _tools.send(service, declared)
