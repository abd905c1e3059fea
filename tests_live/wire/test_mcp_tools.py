from fleetvet import Service, Verdict, holds, invariant, violation, wire
from fleetvet.wire import McpSession

from . import _faults

HANDSHAKE_FAILED = violation(
    "handshake_failed", "Check `mcp.path`, and that the server speaks streamable HTTP."
)
TOOL_MISSING = violation("tool_missing", "Register the tool on the server, or correct its name.")


@invariant(
    over=lambda registry: [service for service in registry.services if service.mcp],
    reasons=(HANDSHAKE_FAILED, TOOL_MISSING, *_faults.FAULTS),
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
        return judge(session, service.declared.mcp.tools)


def judge(session: McpSession, wanted: tuple[str, ...]) -> Verdict:
    exchange = session.opening.exchange
    if session.tools is None:
        return _faults.faulted(exchange) or HANDSHAKE_FAILED(str(session.opening), exchange)
    offered = ", ".join(sorted(session.tools)) or "no tools"
    if missing := [tool for tool in wanted if tool not in session.tools]:
        verdict = TOOL_MISSING(f"it lacks {', '.join(missing)}, and offers {offered}", exchange)
    else:
        verdict = holds(f"{session.server} offers {offered}", exchange)
    return verdict.noting({"tools": offered})
