"""The collector inside a container or a pod, for the claims on its code and its databases."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector import collect, relay, resources
from fleetvet.host.collector.facts import Gauges
from fleetvet.host.machine import script
from fleetvet.host.programs import State
from fleetvet.host.remote import Remote
from fleetvet.host.runtimes.site import Site
from fleetvet.host.snapshot import Snapshot, plan_inside


def inside(site: Site, name: str, enter: Callable[[], Awaitable[list[str]]]) -> Remote:
    """`enter` gives the command that runs another one inside the program of that name."""

    async def call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        marker = secrets.token_hex(8)
        text = script(function, arguments, marker).decode()
        return await site.host.ask(relay.call, await enter(), text, marker, site.seconds)

    async def take_snapshot() -> Snapshot:
        return Snapshot(await remote.ask(collect.snapshot, **plan_inside(site.registry, site.id, name)))

    remote = Remote(call, lambda: site.once(("inside", site.id, name), take_snapshot))
    return remote


async def gauges(state: State, containers: dict[str, Remote], data: list[str]) -> Gauges:
    """Measured inside each container of the first replica. Those of one with no way in are unread."""
    gauges = Gauges()
    for name, remote in containers.items():
        where = f" in {name}" if len(containers) > 1 else ""
        try:
            measured = await remote.ask(resources.of_container, data)
        except NotObserved as error:
            measured = Gauges(unread=[f"its descriptors, tasks, memory and disk{where}: {error}"])
        gauges.found += (replace(gauge, where=gauge.where + where) for gauge in measured.found)
        gauges.unread += [what for what in measured.unread if what not in gauges.unread]
    if len(state.instances) > 1:
        gauges.unread.append("the resources of all its replicas but the first")
    return gauges
