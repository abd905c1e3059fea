"""`fleetvet.observe.fleet`."""

from fleetvet.engine import targets


class Fleet:
    def __init__(self, fleet: targets.Fleet) -> None:
        self.agents, self.registry = fleet.agents, fleet.registry
        self.once, self.snapshot = fleet.once, fleet.snapshot
        self.visits = {id: agent.client for id, agent in fleet.agents.items()}
