"""`fleetvet.invariants.card_name`."""

from fleetvet._released.observe.fleet import Fleet
from fleetvet.registry import Agent
from fleetvet.wire import Card, Interface


async def require(fleet: Fleet, agent: Agent) -> Card:
    return await fleet.agents[agent.id].parsed_card()


async def interface(fleet: Fleet, agent: Agent) -> Interface:
    return await fleet.agents[agent.id].interface()
