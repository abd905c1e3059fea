"""The containers of a Compose project, and the addresses that each one names, for `fleetvet init` and `audit`."""

from __future__ import annotations

import os

from .. import references
from ..facts import CannotRead
from ..references import Reference
from . import engine, inspected
from .client import Json
from .container_facts import Engine


def overview(project: str | None, folder: str, seconds: float) -> tuple[Engine, dict[str, list[Reference]]]:
    """Of the named project, or if its name is empty, of the one that was started from `folder`.

    With no project at all, it describes every container. Only those that it describes are in the result.
    """

    def is_wanted(raw: Json) -> bool:
        if inspected.label(raw, "oneoff").lower() == "true":
            return False
        if project is None:
            return True
        if project:
            return inspected.label(raw, "project") == project.lower()
        origin = inspected.label(raw, "project.working_dir")
        return bool(origin) and os.path.realpath(origin) == os.path.realpath(folder)

    client, version, pairs = engine.connect(is_wanted, seconds)
    if not (chosen := [(container, raw) for container, raw in pairs if is_wanted(raw)]):
        projects = ", ".join(sorted({inspected.label(raw, "project") for _, raw in pairs} - {""}))
        what = f"Compose project `{project}`" if project else f"Compose project that was started in {folder}"
        what = "container" if project is None else what
        raise CannotRead(f"{client.program} has no {what}" + (f"; it has {projects}" if projects else ""))
    found = engine.describe(client, version, pairs, chosen)
    found.containers = [container for container, _ in chosen]
    return found, {container.id: _referred_to(raw) for container, raw in chosen}


def _referred_to(raw: Json) -> list[Reference]:
    """Compose writes `depends_on` as `SERVICE:CONDITION:RESTART`, with commas between."""
    awaited = (each.partition(":")[0] for each in inspected.label(raw, "depends_on").split(","))
    words = " ".join(inspected.command(raw)).split()  # a shell's script is one word
    return [
        *references.in_environment(inspected.environment(raw)),
        *references.in_command(words),
        *(Reference(service, 0, is_read=True) for service in awaited if service),
    ]
