"""Whether a container that was made now would differ from the one that runs."""

from __future__ import annotations

import functools
import os
import re

from ..facts import CannotRead
from . import inspected
from .client import Client, Json
from .container_facts import Container


def fill_in(client: Client, pairs: list[tuple[Container, Json]]) -> None:
    images = client.inspect("image", sorted({container.image for container, _ in pairs}))
    tags = {each["Id"].removeprefix("sha256:"): {*map(_tag, each.get("RepoTags") or ())} for each in images}
    for container, raw in pairs:
        is_pinned = "@" in container.tag or container.image.startswith(container.tag.removeprefix("sha256:"))
        if not is_pinned and _tag(container.tag) not in tags.get(container.image, ()):
            container.changes.append(f"{container.tag} no longer names the image that it runs")
        if container.service:
            _compare_with_files(client, container, raw)


def _tag(name: str) -> str:
    """One spelling for each, without what the engines add by default."""
    name = re.sub(r"^(docker\.io/(library/)?|library/|localhost/)", "", name)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def _compare_with_files(client: Client, container: Container, raw: Json) -> None:
    """The hash is compared only if a file is newer, since it also depends on the variables of the caller's shell."""
    folder = inspected.label(raw, "project.working_dir")
    files, settings = (
        tuple(os.path.join(folder, name) for name in inspected.label(raw, key).split(",") if name)
        for key in ("project.config_files", "project.environment_file")
    )
    implied = () if settings else filter(os.path.exists, [os.path.join(folder, ".env")])
    try:
        changed = {path: os.stat(path).st_ctime for path in (*files, *settings, *implied)}
    except OSError as error:
        container.uncompared = f"{error.filename}: {error.strerror}"
        return
    if not files:
        container.uncompared = "no label names it"
    elif newer := ", ".join(path for path, at in changed.items() if at > inspected.moment(raw["Created"])):
        project, _, service = container.service.partition("/")
        try:
            hashes = _hashes(client, project, folder, files, settings)
            if "io.podman.compose.config-hash" in inspected.labels(raw):
                raise CannotRead("podman-compose records no hash of one service")
        except CannotRead as error:
            container.doubt = f"{newer} changed after it was made, and could not be compared: {error}"
            return
        if hashes.get(service) == inspected.label(raw, "config-hash"):
            return
        if _borrows(raw):
            container.doubt = (
                f"{newer} changed after it was made, and Compose cannot compare a service "
                "that shares another's namespaces or volumes"
            )
        else:
            container.changes.append(f"its settings in {newer} changed after it was made")


def _borrows(raw: Json) -> bool:
    """Compose hashes such a service with the other container's id, which `compose config` does not know."""
    settings = raw["HostConfig"]
    modes = (settings.get(key) or "" for key in ("NetworkMode", "IpcMode", "PidMode"))
    return bool(settings.get("VolumesFrom")) or any(mode.startswith("container:") for mode in modes)


@functools.cache
def _hashes(
    client: Client, project: str, folder: str, files: tuple[str, ...], settings: tuple[str, ...]
) -> dict[str, str]:
    options = [f"--project-name={project}", f"--project-directory={folder}", "--profile=*"]
    options += [*(f"--file={path}" for path in files), *(f"--env-file={path}" for path in settings)]
    status, output, _ = client.execute("compose", *options, "config", "--hash=*")
    hashes = dict(re.findall(r"^(\S+) ([0-9a-f]{64})$", output, re.MULTILINE))
    if status or not hashes:  # its complaint is left out, since that may quote a secret from the file
        raise CannotRead(f"`{client.program} compose config` failed")
    return hashes
