"""Reading the logs of pods, and one variable of their environment."""

from __future__ import annotations

import json
import math
import time

from .. import secrets
from ..containers.client import Client, Json
from ..containers.inspected import is_set_by, moment
from ..facts import CannotRead
from . import manifests


def _client(kubectl: list[str], seconds: float) -> Client:
    return Client(kubectl[0], time.monotonic() + seconds, kubectl[1:])


def count(kubectl: list[str], pods: list[str], text: str, since: float, wait: float, seconds: float) -> int:
    """How many of their lines from the time `since` on hold `text`. It waits a little for the first."""
    client, deadline = _client(kubectl, seconds), time.monotonic() + wait
    while True:
        found = sum(text in line for pod in pods for line in _lines(client, pod, since))
        if found or time.monotonic() >= deadline:
            break
        time.sleep(0.1)
    if not found and not all(client.run("logs", pod, "--all-containers", "--tail=1") for pod in pods):
        raise CannotRead("its log is empty, so there is no sign that its output reaches the cluster")
    return found


def errors(kubectl: list[str], pods: list[str], since: float, seconds: float) -> list[str]:
    client, found = _client(kubectl, seconds), []
    for raw in _manifests(client, pods):
        lines = filter(secrets.ERROR.search, _lines(client, raw["metadata"]["name"], since))
        found += manifests.masked(raw, list(lines)[-secrets.LAST_LINES :])
    return found[-secrets.LAST_LINES :]


def _lines(client: Client, pod: str, since: float) -> list[str]:
    """The API takes only whole seconds, so the lines' own times settle the rest."""
    seconds = max(1, math.ceil(time.time() - since) + 2)
    stamped = client.run("logs", pod, "--all-containers", "--timestamps", f"--since={seconds}s").splitlines()
    return [line for at, _, line in (each.partition(" ") for each in stamped) if moment(at) >= since]


def _manifests(client: Client, pods: list[str]) -> list[Json]:
    found = json.loads(client.run("get", "pods", *pods, "--output=json"))
    return list(found.get("items", [found]))


def variable(kubectl: list[str], pods: list[str], name: str, seconds: float) -> list[str | None]:
    """Its value in each pod. Unless that stands in the manifest, it is asked of the containers themselves.

    It may come from a ConfigMap, a Secret or the image.
    """

    def of_pod(client: Client, raw: Json) -> str | None:
        containers = manifests.own_containers(raw)
        found = {each["name"]: of_container(client, raw, each) for each in containers if may_set_it(each)}
        values = {container: value for container, value in found.items() if value is not None}
        if len(set(values.values())) > 1:
            raise CannotRead(
                f"{name} differs between the containers {', '.join(values)}: "
                f"name the one that counts in the pod's annotation {manifests.DEFAULT_CONTAINER}"
            )
        if values:
            return next(iter(values.values()))
        return of_an_image(client, raw, [each for each in containers if not may_set_it(each)])

    def of_an_image(client: Client, raw: Json, containers: list[Json]) -> str | None:
        """The first value found. A container that cannot be asked matters only if no other has one."""
        failure = None
        for container in containers:
            try:
                if (value := of_container(client, raw, container)) is not None:
                    return value
            except CannotRead as error:
                failure = failure or error
        if failure:
            raise failure
        return None

    def may_set_it(container: Json) -> bool:
        """By its manifest. Any other has it only from its image."""
        is_in_command = is_set_by(" ".join(manifests.command(container)), name)
        return (
            is_in_command
            or bool(container.get("envFrom"))
            or any(each["name"] == name for each in container.get("env", []))
        )

    def of_container(client: Client, raw: Json, container: Json) -> str | None:
        if is_set_by(" ".join(manifests.command(container)), name):
            raise CannotRead(f"the command of the container {container['name']} sets {name}")
        entries = [each for each in container.get("env", []) if each["name"] == name]  # the last one counts
        if entries and "valueFrom" not in entries[-1] and "$(" not in entries[-1].get("value", ""):
            return str(entries[-1].get("value", ""))
        words = ["exec", raw["metadata"]["name"], f"--container={container['name']}", "--", "printenv", name]
        status, output, complaint = client.execute(*words)
        if status and not complaint.strip().endswith("exit code 1"):
            raise client.failure("exec", status, complaint)
        return None if status else output.removesuffix("\n")

    client = _client(kubectl, seconds)
    return [of_pod(client, raw) for raw in _manifests(client, pods)]
