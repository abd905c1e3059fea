"""The MCP server completes its handshake and offers the declared tools."""

from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, violation
from fleetvet.invariants import _wire, listening
from fleetvet.registry import Service
from fleetvet.wire import services
from fleetvet.wire.services import McpSession

HANDSHAKE_FAILED = violation(
    "handshake_failed", "Check `mcp.path`, and that the server speaks streamable HTTP."
)
TOOL_MISSING = violation("tool_missing", "Register the tool on the server, or correct its name.")


async def check(fleet: Fleet, service: Service) -> Verdict:
    assert service.mcp
    await listening.require(fleet, service)
    async with services.mcp(fleet, service) as session:
        return judge(session, service.mcp.tools)


def judge(session: McpSession, wanted: tuple[str, ...]) -> Verdict:
    exchange = session.opening.exchange
    if session.tools is None:
        return _wire.faulted(exchange) or HANDSHAKE_FAILED(str(session.opening), exchange)
    offered = ", ".join(sorted(session.tools)) or "no tools"
    if missing := [tool for tool in wanted if tool not in session.tools]:
        verdict = TOOL_MISSING(f"it lacks {', '.join(missing)}, and offers {offered}", exchange)
    else:
        verdict = holds(f"{session.server} offers {offered}", exchange)
    return verdict.noting({"tools": offered})


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: [service for service in registry.services if service.mcp],
    reasons=(HANDSHAKE_FAILED, TOOL_MISSING, *_wire.FAULTS),
    label="mcp",
    how="MCP initialize and tools/list",
)
