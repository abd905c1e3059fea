"""Declared HTTP requests and MCP tool calls."""

from fleetvet.registry import Registry


def is_asked_for(registry: Registry) -> bool:
    return bool(registry.services)
