"""What runs on a host beside the registered fleet, for the check that no agent was added."""

from fnmatch import fnmatchcase
from typing import Any

from fleetvet.discover import agents, containers, units
from fleetvet.discover.drafts import Seen, Survey, port_of
from fleetvet.host.collector import discover
from fleetvet.host.collector.containers import projects
from fleetvet.registry.values import CONTAINER
from fleetvet.routes.connections import FleetSession


async def ask_for_cards(session: FleetSession, target: object) -> list[Seen]:
    """Asks the unregistered ports of the user's own units, and of containers, as `audit` does.

    It looks only at the runtimes that the registry uses on the target's host. What `unit_patterns` or
    `watch_ports` would report is left to them. A stranger is sent only GET, and no credentials.
    """
    registry, host = session.registry, session.host(target)
    declared = registry.all_hosts[id := registry.host_of(target)]
    here = [each for each in registry.endpoints if registry.host_of(each) == id]
    address, found = getattr(declared, "address", registry.address), list[Seen]()

    def is_watched(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in declared.unit_patterns)

    if any(each.unit for each in here):
        overview = await host.ask(discover.overview)
        known = {port for each in here for port in (each.port, each.unit_port, getattr(each, "grpc_port", 0))}
        names, spans = {str(each.unit) for each in here}, () if id else registry.watch_ports
        pending = {each.unit for each in here if getattr(each, "unidentified", False) and not each.port}
        for sighting in overview.sightings:
            is_reported = sighting.unit in pending or (
                sighting.unit not in names and is_watched(sighting.unit)
            )
            for each in units.of_sighting(sighting, address):
                port = port_of(each)
                if not (is_reported or port in known or any(port in span for span in spans)):
                    found.append(each)
                known.add(port)
    if names := {each.container for each in here if each.container}:
        engine, referred = await host.ask(
            projects.overview, project=None, folder="", seconds=0.9 * declared.timeout
        )
        engine.containers = [
            each
            for each in engine.containers
            if each.status == "running"
            and not names & {each.name, each.service}
            and not is_watched(CONTAINER + each.runs_as)
        ]
        found += filter(port_of, containers.candidates(engine, referred, Survey({})))
    top: dict[str, Any] = {"address": address, "host": {"local": True}}
    if id:
        top = {"hosts": [{"id": id, "address": address}]}
        for each in found:
            each.entry["host"] = id
    return await agents.identify_all(top, session.network, found, only_cards=True)
