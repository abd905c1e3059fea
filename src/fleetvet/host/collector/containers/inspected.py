"""Reading what `inspect` prints of one container. Docker's and Podman's JSON differ in small ways."""

from __future__ import annotations

import calendar
import os
import re
import time
from contextlib import suppress

from .. import procfs, secrets
from ..facts import CannotRead, Unit
from .client import Json
from .container_facts import Binding, Container

# These run a container's processes on the host's own kernel. Others, such as gVisor and Kata, have one of their own.
PLAIN_RUNTIMES = ("", "oci", "runc", "io.containerd.runc.v2", "crun", "youki", "sysbox-runc", "nvidia")
_RESTART_PAUSE = 2.0  # seconds. Podman has no state for a container that it is about to restart


def label(raw: Json, name: str) -> str:
    """One of those that Compose sets. Any container inherits some of them from an image that Compose has built."""
    found, prefix = labels(raw), "com.docker.compose."
    is_composed = f"{prefix}container-number" in found or f"{prefix}oneoff" in found
    return found.get(prefix + name, "") if is_composed else ""


def labels(raw: Json) -> dict[str, str]:
    return raw["Config"].get("Labels") or {}


def environment(raw: Json) -> dict[str, str]:
    return {
        name: value for name, _, value in (each.partition("=") for each in raw["Config"].get("Env") or [])
    }


def command(raw: Json) -> list[str]:
    return [raw.get("Path", ""), *(raw.get("Args") or [])]


def masked(raw: Json, lines: list[str]) -> list[str]:
    commands = [command(raw), (raw["Config"].get("Healthcheck") or {}).get("Test") or []]
    scripts = [" ".join(words).split() for words in commands]  # a shell's script is one word
    known = secrets.of(environment(raw), [*commands, *scripts])
    return [secrets.mask(line, known) for line in lines]


def moment(text: str) -> float:
    """Of an RFC 3339 time with any number of decimals. Podman gives local time, and Docker UTC."""
    found = re.fullmatch(r"(.{19})(\.\d+)?(?:Z|([+-])(\d\d):(\d\d))", text)
    if not found or text.startswith("0001"):
        return 0.0
    offset = int(f"{found[3]}1") * (int(found[4]) * 3600 + int(found[5]) * 60) if found[3] else 0
    return calendar.timegm(time.strptime(found[1], "%Y-%m-%dT%H:%M:%S")) + float(found[2] or 0) - offset


def outline(raw: Json) -> Container:
    """What is needed of every container, those of other projects too. A one-off run is no replica of its service."""
    is_replica = label(raw, "service") and label(raw, "oneoff").lower() != "true"
    return Container(
        id=raw["Id"],
        name=raw["Name"].lstrip("/"),
        service=f"{label(raw, 'project')}/{label(raw, 'service')}" if is_replica else "",
        status=raw["State"]["Status"],
        policy=(raw["HostConfig"].get("RestartPolicy") or {}).get("Name") or "no",
        published=published(raw),
        exit_code=raw["State"].get("ExitCode", 0),
    )


def published(raw: Json) -> list[Binding]:
    """A container that is down has no ports, but still the settings that would publish them."""
    ports = raw["NetworkSettings"].get("Ports") or raw["HostConfig"].get("PortBindings") or {}
    return [
        Binding(
            each.get("HostIp") or "0.0.0.0", int(each["HostPort"]) if each["HostPort"].isdigit() else 0, port
        )
        for key, bindings in ports.items()
        for port in _tcp([key])
        for each in bindings or []
    ]


def fill_in(container: Container, raw: Json) -> None:
    state, now = raw["State"], time.time()
    health = state.get("Health") or state.get("Healthcheck") or {}
    container.image, container.tag = raw["Image"].removeprefix("sha256:"), raw["Config"]["Image"]
    container.health, container.has_been_checked = health.get("Status", ""), bool(health.get("Log"))
    container.restarts, container.is_out_of_memory = raw.get("RestartCount", 0), bool(state.get("OOMKilled"))
    container.uptime = max(0.0, now - (moment(state["StartedAt"]) or now))
    container.is_between_restarts = container.status == "restarting" or (
        container.status in ("stopped", "exited", "initialized", "created")
        and "OciVersion" in state
        and container.restarts > 0
        and now - moment(state["FinishedAt"]) < _RESTART_PAUSE
    )
    container.exposed = _tcp(
        [*(raw["Config"].get("ExposedPorts") or ()), *(raw["NetworkSettings"].get("Ports") or ())]
    )
    runtime = os.path.basename(raw.get("OCIRuntime") or raw["HostConfig"].get("Runtime") or "")
    container.sandbox = "" if runtime in PLAIN_RUNTIMES else runtime
    container.unit = labels(raw).get("PODMAN_SYSTEMD_UNIT", "")
    is_first_start = container.service and not moment(state["FinishedAt"])
    container.are_restarts_hidden = container.policy == "no" and not is_first_start
    if container.health == "unhealthy" and container.has_been_checked:
        said = " ".join(str(health["Log"][-1].get("Output", "")).split())
        container.last_lines = masked(raw, [f"health check: {said or 'it printed nothing'}"])


def add_variables(container: Container, raw: Json, names: list[str]) -> None:
    """Its entrypoint may have changed what the engine gave it, so its process is read where that is possible."""
    found = _environment_of_process(container)
    if found is None:
        found, words = environment(raw), " ".join(command(raw))
        container.unread_variables = [name for name in names if is_set_by(words, name)]
    container.variables = {name: found[name] for name in names if name in found}


def is_set_by(command: str, variable: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(variable)}=", command))


def _environment_of_process(container: Container) -> dict[str, str] | None:
    if not container.pid or container.sandbox:
        return None
    with suppress(CannotRead, OSError):
        unit = Unit(container.name, "loaded", "active", "running", pid=container.pid, cgroup="/own")
        process = procfs.of_unit(unit, dict.fromkeys(procfs.descendants(container.pid), "/own"))[0]
        process.require_environment()
        return process.environment
    return None


def _tcp(keys: list[str]) -> list[int]:
    return sorted({int(key[:-4]) for key in keys if re.fullmatch(r"\d+/tcp", key)})
