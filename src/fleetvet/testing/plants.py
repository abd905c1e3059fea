"""Changes to a World. Any function that takes the World will do as well."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import httpx

from fleetvet.testing.controls import Plant, unknown, unreachable
from fleetvet.testing.replies import Json, direct
from fleetvet.testing.world import World


def dead(port: int) -> Plant:
    return lambda world: world.servers.pop(port)


def agent(**changes: Any) -> Plant:
    """Sets attributes of the first FakeAgent."""
    return lambda world: vars(world.agent).update(
        {k: list(v) if isinstance(v, list) else v for k, v in changes.items()}
    )


def service(**changes: Any) -> Plant:
    """Sets attributes of the FakeService."""
    return lambda world: vars(world.service).update(changes)


def program(id: str = "a", **changes: Any) -> Plant:
    """Turns host checks on, and sets attributes of that target's FakeProgram, such as `phase="stopped"`."""
    return lambda world: vars(world.runtime.programs[id]).update(deepcopy(changes))


def card(**changes: Any) -> Plant:
    """Sets fields of the first agent's card. None removes one."""
    return lambda world: world.agent.card_changes.update(changes)


def says(reply: str | Callable[[str, str], Json]) -> Plant:
    """The first agent's answer: a text, or a function of the prompt and its last word that gives a reply."""

    return agent(reply=(lambda prompt, token: direct(reply)) if isinstance(reply, str) else reply)


def instead(route: str, response: httpx.Response | Callable[[httpx.Request], Any]) -> Plant:
    """Mocks the respx route of that name: the first agent's, or else the service's."""

    def plant(world: World) -> None:
        routes = world.agent.routes if route in world.agent.routes.routes else world.service.routes
        routes[route].mock(side_effect=response if callable(response) else lambda _: response)

    return plant


def registry(**changes: Any) -> Plant:
    """Sets keys at the top of the registry."""
    return lambda world: world.declared.update(deepcopy(changes))


def declare(section: str = "agents", index: int = 0, **changes: Any) -> Plant:
    """Sets keys of one entry of the registry."""

    def plant(world: World) -> None:
        entry = world.declared[section][index]
        entry.pop("port" if "url" in changes else None, None)
        entry.update(deepcopy(changes))

    return plant


DEAD_AGENT = unreachable(unknown("blocked", "a dead agent", dead(9001), says="test_listening[a]"))
DEAD_SERVICE = unreachable(unknown("blocked", "a dead service", dead(9100), says="test_listening[s]"))
