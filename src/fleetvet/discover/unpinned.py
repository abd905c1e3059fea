"""What an existing registry leaves open, for `fleetvet init --unpinned`."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from fleetvet.discover import units
from fleetvet.discover.agents import describe
from fleetvet.discover.drafts import Seen, ask
from fleetvet.host.collector import discover
from fleetvet.registry import Registry
from fleetvet.routes.connections import Connections, FleetSession
from fleetvet.targets import Fleet


def unpinned(registry: Registry) -> dict[str, Seen]:
    """By id: the names and units that a registry leaves open, as the fleet has them now."""

    async def look() -> dict[str, Seen]:
        found = {str(endpoint.id): Seen({}) for endpoint in registry.servers}
        network = Connections(registry)
        async with aclosing(network), Fleet(FleetSession(registry, network)) as fleet:
            described = {id: Seen({}) for id in fleet.agents}
            await asyncio.gather(*(describe(fleet.agents[id], seen, []) for id, seen in described.items()))
            for id, seen in described.items():
                found[id] = Seen(
                    {}, name="" if fleet.agents[id].declared.card_name else seen.name, flags=seen.flags
                )
            for id in registry.all_hosts:
                here = [
                    each
                    for each in registry.servers
                    if registry.host_of(each) == id and "*" in (each.runs_as or "*")
                ]
                if not here:
                    continue
                overview = await ask(fleet.host(here[0]), discover.overview)
                for endpoint in here:
                    unit, problem = units.owner(overview, endpoint.unit_port or endpoint.port)
                    found[endpoint.id].entry |= {"unit": unit} if unit else {}
                    found[endpoint.id].flags += filter(None, [problem])
        return {
            id: replace(seen, flags=[network.scrub(flag, 300) for flag in seen.flags])
            for id, seen in found.items()
        }

    return asyncio.run(look())
