"""What the targets that are plain processes refer to, and are known as."""

import socket
from contextlib import suppress

from fleetvet.common.addresses import Place, canonical, is_wildcard
from fleetvet.common.errors import NotObserved
from fleetvet.discover.drafts import Seen, Survey, port_of
from fleetvet.host.collector import processes
from fleetvet.routes.connections import FleetSession


async def add_addresses(found: Survey, session: FleetSession) -> None:
    """Another machine is looked at only if the user gave a way to it."""
    if "host" not in found.top and await session.network.is_remote():
        return
    own_names = {"localhost", canonical(found.top["address"])}
    plain = [each for each in found.seen if not each.runs_as and _host_of(each, found) in own_names]
    if not await session.network.is_remote():
        own_names.add(socket.gethostname())
    with suppress(NotObserved):  # as on a system without /proc
        holders = await session.host().ask(processes.holders, [*map(port_of, plain)]) if plain else []
        found.listening = {each.port for each in holders}
        for seen in plain:
            seen.known_as += [(name, port_of(seen)) for name in own_names]
            on_port = [each for each in holders if each.port == port_of(seen) and each.refers_to is not None]
            for holder in on_port:
                if is_wildcard(holder.address) or canonical(holder.address) == _host_of(seen, found):
                    seen.pid, seen.refers_to = holder.pid, holder.refers_to or []


def _host_of(seen: Seen, found: Survey) -> str:
    return Place.of(seen.entry["url"]).host if "url" in seen.entry else canonical(found.top["address"])
