"""The collector inside a container or a pod, for the claims on its code and its databases."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector.facts import Gauges
from fleetvet.host.machine import script
from fleetvet.host.runtimes import Runtime
from fleetvet.host.runtimes.site import Site
from fleetvet.host.snapshot import Access, Snapshot, plan_inside


def inside(site: Site, name: str, enter: Callable[[], Awaitable[list[str]]]) -> Access:
    """`enter` gives the command that runs another one inside the program of that name."""

    async def call(entry: str, arguments: dict[str, Any]) -> Any:
        marker = secrets.token_hex(8)
        text = script(entry, arguments, marker).decode()
        return await site.host.ask(
            object, "relay.call", enter=await enter(), script=text, marker=marker, seconds=site.seconds
        )

    async def collect() -> Snapshot:
        return Snapshot(await call("collect.snapshot", plan_inside(site.registry, site.id, name)))

    return Access(call, lambda: site.once(("inside", site.id, name), collect), site.host.runtime)


async def gauges(runtime: Runtime, name: str, data: list[str]) -> Gauges:
    """Measured inside the first replica. Without a way in, they are all unread."""
    try:
        found = await runtime.inside(name).ask(Gauges, "resources.of_container", data=data)
    except NotObserved as error:
        return Gauges(unread=[f"its descriptors, tasks, memory and disk: {error}"])
    if len((await runtime.state(name)).instances) > 1:
        found.unread.append("the resources of all its replicas but the first")
    return found
