"""The collector inside a container or a pod, for the claims on its code and its databases."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from fleetvet.host.machine import script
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
