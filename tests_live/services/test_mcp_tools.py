from fleetvet import Service, Verdict, invariant, wire
from fleetvet.judges import faults, tools


@invariant(
    over=lambda registry: [service for service in registry.services if service.mcp],
    reasons=(tools.HANDSHAKE_FAILED, tools.TOOL_MISSING, *faults.FAULTS),
    label="mcp",
    how="MCP server/discover, initialize if it is needed, and tools/list",
    key="mcp",
    order=220,
)
async def test_mcp_tools(service: Service) -> Verdict:
    """The MCP server completes its handshake and offers the declared tools."""
    assert service.declared.mcp
    await service.reach()
    async with wire.open_mcp(service.session, service.declared) as session:
        return tools.judge(session, service.declared.mcp.tools)
