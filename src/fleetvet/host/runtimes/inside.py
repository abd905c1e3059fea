"""The collector inside a container or a pod, for the claims on its code and its databases."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector import collect, relay, resources
from fleetvet.host.collector.facts import Gauges
from fleetvet.host.machine import script
from fleetvet.host.remote import Remote
from fleetvet.host.runtimes import Runtime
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


async def gauges(runtime: Runtime, name: str, data: list[str]) -> Gauges:
    """Measured inside the first replica. Without a way in, they are all unread."""
    try:
        found = await runtime.inside(name).ask(resources.of_container, data)
    except NotObserved as error:
        return Gauges(unread=[f"its descriptors, tasks, memory and disk: {error}"])
    if len((await runtime.state(name)).instances) > 1:
        found.unread.append("the resources of all its replicas but the first")
    return found
