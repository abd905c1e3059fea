from fleetvet import Verdict, invariant
from fleetvet.engine.result import Role
from fleetvet.judges import faults, tools
from fleetvet.targets import Service
from fleetvet.wire.mcp.client import open_mcp


@invariant(
    over=lambda registry: [service for service in registry.services if service.mcp],
    reasons=(tools.HANDSHAKE_FAILED, tools.TOOL_MISSING, *faults.FAULTS),
    label="mcp",
    how="MCP server/discover, initialize if it is needed, and tools/list",
    key="mcp",
    order=220,
    role=Role.WORKS,
    shows_if_up=lambda service: True,
)
async def test_mcp_tools(service: Service) -> Verdict:
    """The MCP server completes its handshake and offers the declared tools."""
    assert service.declared.mcp
    await service.reach()
    async with open_mcp(service.session, service.declared) as session:
        return tools.judge(session, service.declared.mcp.tools)
