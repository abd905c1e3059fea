"""HTTP, A2A, MCP and ports, to plain observations. `__all__` is what a check may use."""

from fleetvet.common.addresses import Place, canonical, is_loopback, is_wildcard, netloc
from fleetvet.wire.a2a import Answer, Refusal
from fleetvet.wire.answers import is_giving_up, is_provider_error, without_prompt
from fleetvet.wire.card import GRPC, JSONRPC, REST, Card, Interface
from fleetvet.wire.client import AgentClient
from fleetvet.wire.http import Exchange, Fault, dig
from fleetvet.wire.ports import dial, registered, stranger_card, sweep
from fleetvet.wire.reply import RUNNING, Reply
from fleetvet.wire.services import McpSession, fill, latency, open_mcp, send_request, tool_output
from fleetvet.wire.session import Session
from fleetvet.wire.stalls import Samples
from fleetvet.wire.turn import Turn, fresh_token

__all__ = [
    "GRPC",
    "JSONRPC",
    "REST",
    "RUNNING",
    "AgentClient",
    "Answer",
    "Card",
    "Exchange",
    "Fault",
    "Interface",
    "McpSession",
    "Place",
    "Refusal",
    "Reply",
    "Samples",
    "Session",
    "Turn",
    "canonical",
    "dial",
    "dig",
    "fill",
    "fresh_token",
    "is_giving_up",
    "is_loopback",
    "is_provider_error",
    "is_wildcard",
    "latency",
    "netloc",
    "open_mcp",
    "registered",
    "send_request",
    "stranger_card",
    "sweep",
    "tool_output",
    "without_prompt",
]
