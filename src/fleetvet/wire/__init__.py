"""HTTP, A2A, MCP and ports, to plain observations. `__all__` is what a check may use."""

from fleetvet.common.addresses import Place, canonical, is_loopback, is_wildcard, netloc
from fleetvet.wire.a2a import OPERATIONS, Answer, Refusal
from fleetvet.wire.answers import is_giving_up, is_provider_error, without_prompt
from fleetvet.wire.card import GRPC, JSONRPC, MAX_TRIED, REST, Card, Interface
from fleetvet.wire.client import AgentClient
from fleetvet.wire.exchange import Exchange, Fault, dig, now, objects
from fleetvet.wire.mcp import McpSession, open_mcp, tool_output
from fleetvet.wire.mcp_shapes import output_flaw
from fleetvet.wire.metrics import series_total
from fleetvet.wire.ports import dial, registered, stranger_card, sweep
from fleetvet.wire.reply import RUNNING, WAITING, Reply, of_task, unwrap
from fleetvet.wire.services import fill, latency, send_request
from fleetvet.wire.session import Session
from fleetvet.wire.signatures import verify as verify_card
from fleetvet.wire.stalls import Samples
from fleetvet.wire.tasks import OpenTask
from fleetvet.wire.turn import LINGER, Turn, fresh_token
from fleetvet.wire.webhooks import Notification, Webhook

__all__ = [
    "GRPC",
    "JSONRPC",
    "LINGER",
    "MAX_TRIED",
    "OPERATIONS",
    "REST",
    "RUNNING",
    "WAITING",
    "AgentClient",
    "Answer",
    "Card",
    "Exchange",
    "Fault",
    "Interface",
    "McpSession",
    "Notification",
    "OpenTask",
    "Place",
    "Refusal",
    "Reply",
    "Samples",
    "Session",
    "Turn",
    "Webhook",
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
    "now",
    "objects",
    "of_task",
    "open_mcp",
    "output_flaw",
    "registered",
    "send_request",
    "series_total",
    "stranger_card",
    "sweep",
    "tool_output",
    "unwrap",
    "verify_card",
    "without_prompt",
]
