"""One read-only look at an engine. It is asked a fixed number of times, logs and `exec` aside."""

from __future__ import annotations

import json
import os
import re
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ..facts import CannotRead
from ..systemd import boot, systemctl
from . import changes, inspected, logs, networks
from .client import Client, Json
from .container_facts import Container, Engine

Pairs = list[tuple[Container, Json]]


def survey(wanted: list[str], compared: list[str], variables: list[str], seconds: float) -> Engine:
    """Describes the `wanted` containers in full, and outlines the rest.

    Each name is a container's or a service's. Those in `compared` are compared with their images and files, and
    `variables` names all that is reported of any environment.
    """
    names = set(wanted)

    def is_wanted(raw: Json) -> bool:
        container = inspected.outline(raw)
        return bool(names & {container.name, container.service})

    client, version, pairs = connect(is_wanted, seconds)
    chosen = [(each, raw) for each, raw in pairs if is_wanted(raw)]
    engine = describe(client, version, pairs, chosen)
    for container, raw in chosen if variables else ():
        inspected.add_variables(container, raw, variables)
    changes.fill_in(client, [pair for pair in chosen if {*compared} & {pair[0].name, pair[0].service}])
    _add_exit_codes(client, version, [each for each, _ in chosen])
    _add_systemd(engine, _podman_version(version), [each for each, _ in chosen], names)
    engine.now = time.time()
    return engine


def connect(is_wanted: Callable[[Json], bool], seconds: float) -> tuple[Client, Json, Pairs]:
    """The first engine that has a wanted container. If none has, a failure to ask Docker is the answer.

    Podman's own failure counts only where there is no Docker, since many machines have both and use one.
    """
    deadline, answers, failures = time.monotonic() + seconds, [], []
    for program in ("docker", "podman"):
        client = Client(program, deadline)
        try:
            version = client.json("version")
            described = client.inspect(
                "container", client.run("ps", "--all", "--quiet", "--no-trunc").split()
            )
        except CannotRead as error:
            failures.append(str(error))
            if time.monotonic() >= deadline:
                break
            continue
        answers.append((client, version, sorted(((inspected.outline(r), r) for r in described), key=_order)))
        if any(map(is_wanted, described)):
            return answers[-1]
    if not answers or (answers[0][0].program != "docker" and "is not installed" not in failures[0]):
        raise CannotRead(f"cannot ask a container engine: {'; '.join(failures)}")
    return answers[0]


def _order(pair: tuple[Container, Json]) -> tuple[int, str]:
    return len(pair[0].name), pair[0].name  # so that replica 2 comes before replica 10


def describe(client: Client, version: Json, pairs: Pairs, chosen: Pairs) -> Engine:
    own_name, everyone = socket.gethostname(), [raw for _, raw in pairs]
    engine = Engine(client.program, [container for container, _ in pairs], [], host_names=[own_name])
    engine.is_inside = len(own_name) >= 12 and any(each.id.startswith(own_name) for each in engine.containers)
    engine.address = address = _address(client, version)
    drivers = networks.open_networks(client, everyone)
    engine.elsewhere = (
        "" if re.match(r"unix:|\w+://(\w+@)?(localhost|127\.0\.0\.1)[:/]", address) else address
    )

    def fill_in(pair: tuple[Container, Json]) -> None:
        container, raw = pair
        inspected.fill_in(container, raw)
        networks.fill_in(client, container, raw, everyone, engine.is_inside, drivers)
        if container.status != "running" or container.restarts or container.health == "unhealthy":
            container.last_lines += (f"log: {line}" for line in logs.last_lines(client, raw))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill_in, chosen))
    return engine


def _address(client: Client, version: Json) -> str:
    """Of the engine. Podman names a server only if it is not the engine itself."""
    if not _is_podman_command(version):
        return str(client.json("context", "inspect")["Endpoints"]["docker"]["Host"])
    if not version.get("Server"):
        return "unix:"
    if address := os.environ.get("CONTAINER_HOST"):
        return address
    named = os.environ.get("CONTAINER_CONNECTION")
    listed = json.loads(client.run("system", "connection", "list", "--format=json"))
    return next(
        (each["URI"] for each in listed if (each["Name"] == named if named else each["Default"])), "unix:"
    )


def _is_podman_command(version: Json) -> bool:
    """Some systems install it as `docker` too."""
    return "OsArch" in version["Client"]


def _podman_version(version: Json) -> tuple[int, ...]:
    """Nothing if the engine is Docker."""
    server = version.get("Server") or version["Client"]
    if not _is_podman_command(version) and "Podman" not in str(server.get("Components")):
        return ()
    return tuple(map(int, re.findall(r"\d+", server["Version"])[:2]))


def _add_exit_codes(client: Client, version: Json, containers: list[Container]) -> None:
    """A container that is running again reads as having ended with 0, so ask for the events of its deaths."""
    restarted = {each.id: each for each in containers if each.restarts and not each.exit_code}
    if not restarted:
        return
    is_podman = _is_podman_command(version)
    how = ["--stream=false", "--filter=event=died"] if is_podman else ["--until=0s", "--filter=event=die"]
    with suppress(CannotRead, ValueError):  # the code is only a detail
        for event in map(
            json.loads, client.run("events", "--since=10m", "--format={{json .}}", *how).splitlines()
        ):
            actor = event.get("Actor", event)
            if container := restarted.get(actor.get("ID")):
                container.exit_code = int(
                    event.get("ContainerExitCode") or actor["Attributes"].get("exitCode", 0)
                )


def _add_systemd(
    engine: Engine, podman: tuple[int, ...], containers: list[Container], wanted: set[str]
) -> None:
    """Docker's daemon applies the restart policies. Podman and a rootless Docker rely on systemd."""
    engine.is_podman, user = bool(podman), _user(engine)
    engine.boot_policies = ["always"] if () < podman < (5, 8) else ["always", "unless-stopped"]
    if podman:
        engine.boot_unit = "podman-restart.service"
    elif user:
        engine.boot_unit = "docker.service"
    if user:
        with suppress(KeyError):  # the user has no name
            engine.needs_login = not boot.lingers(user)
    if not engine.boot_unit or user not in (0, os.getuid()):
        return
    scope = "user" if user else "system"
    with suppress(CannotRead, OSError):  # there is no systemd to ask
        found = {name for each in containers for name in (each.name, each.service)}
        absent = _between_starts(scope, wanted - found) if wanted - found else []
        engine.containers += absent
        containers = [*containers, *absent]
        names = sorted({each.unit for each in containers if each.unit})
        units = dict(zip(names, systemctl.units(scope, names)))
        for container in containers:
            # podman-compose names a unit whether or not it is used.
            if container.unit and units[container.unit].active != "inactive":
                container.restarts += units[container.unit].restarts
                container.unit_ending, container.are_restarts_hidden = units[container.unit].ending, False
        at_boot = boot.Boots(scope).chains
        engine.started_at_boot = [name for name in (engine.boot_unit, *names) if name in at_boot]


def _between_starts(scope: str, names: set[str]) -> list[Container]:
    """Stand-ins for containers of these names whose units have crashed. Such a unit removes its container."""
    down = [unit for unit, state in systemctl.states(scope).items() if state in ("activating", "failed")]
    found = []
    for shown in systemctl.show(scope, [systemctl.split(unit)[1] for unit in down]):
        named = re.search(r"podman run (?:.*? )?--name[ =](\S+)", shown.get("ExecStart", ""))
        if named and named[1] in names:
            container = Container("", named[1], "", "down", "no", [], unit=shown["Id"])
            container.is_between_restarts = shown["SubState"].startswith("auto-restart") or (
                shown["ActiveState"] == "activating" and shown.get("NRestarts", "0") != "0"
            )
            found.append(container)
    return found


def _user(engine: Engine) -> int | None:
    """The id of the user that runs the engine, which is 0 unless it is rootless. None if it is not of this host."""
    if engine.is_inside or not engine.address.startswith("unix:"):
        return None
    if engine.address == "unix:":
        return os.getuid()
    socket_path = os.path.realpath(engine.address.removeprefix("unix://"))
    of_user = re.match(r"/run/user/(\d+)/", socket_path)
    if of_user:
        return int(of_user[1])
    return 0 if socket_path.startswith(("/run/", "/var/run/")) else None
