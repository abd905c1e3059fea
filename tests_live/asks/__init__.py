"""A team's own questions, and what a turn must leave behind."""

from fleetvet.registry import Registry


def is_asked_for(registry: Registry) -> bool:
    return any(agent.asks or agent.effects for agent in registry.agents)
