"""The rest of A2A, on request: streams, tasks, contexts, callers and the protocol's MUSTs."""

from fleetvet.registry import Registry


def is_asked_for(registry: Registry) -> bool:
    return any(agent.extra_checks or agent.second_caller for agent in registry.agents)
