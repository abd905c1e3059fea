from fleetvet import Declared, Verdict, invariant
from fleetvet.engine.result import Role
from fleetvet.judges import declared, expect, tools
from fleetvet.registry import ToolCall
from fleetvet.targets import Service


@invariant(
    over=lambda registry: [
        Declared(f"{service.id}.{call.id}", service, call)
        for service in registry.services
        for call in (service.mcp.calls if service.mcp else ())
    ],
    reasons=(
        tools.TOOL_MISSING,
        tools.CALL_FAILED,
        tools.TOOL_ERROR,
        tools.WRONG_OUTPUT,
        tools.NOT_REFUSED,
        *expect.REASONS,
    ),
    label="tool call",
    how="MCP tools/call, in a session of its own",
    key="mcp.calls",
    order=230,
    role=Role.WORKS,
)
async def test_mcp_call(service: Service, call: ToolCall) -> Verdict:
    """A declared MCP tool call gets the declared result.

    A tool that raises still answers HTTP 200, with `isError`, and its text may quote the arguments.
    """
    return (await declared.run(service, call)).verdict
