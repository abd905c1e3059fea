"""HTTP, A2A, MCP and ports, to plain observations. `__all__` is what a check may use."""

from fleetvet.common.addresses import Place, canonical, is_loopback, is_wildcard, netloc
from fleetvet.wire.a2a.answers import is_giving_up, is_provider_error, without_prompt
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.card import GRPC, JSONRPC, MAX_TRIED, REST, Card, Interface
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.reply import RUNNING, WAITING, Reply, of_task, unwrap
from fleetvet.wire.a2a.signatures import verify as verify_card
from fleetvet.wire.a2a.stalls import Samples
from fleetvet.wire.a2a.stream import LINGER
from fleetvet.wire.a2a.tasks import OpenTask
from fleetvet.wire.a2a.turn import Turn, fresh_token
from fleetvet.wire.a2a.webhooks import Notification, Webhook
from fleetvet.wire.http.exchange import Exchange, Fault, dig, now, objects
from fleetvet.wire.http.metrics import series_total
from fleetvet.wire.http.services import fill, latency, send_request
from fleetvet.wire.mcp.client import McpSession, open_mcp, tool_output
from fleetvet.wire.mcp.shapes import output_flaw
from fleetvet.wire.ports import dial, registered, stranger_card, sweep
from fleetvet.wire.session import Session

__all__ = [
    "GRPC",
    "JSONRPC",
    "LINGER",
    "MAX_TRIED",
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
