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

    def paths(label: str) -> tuple[str, ...]:
        return tuple(os.path.join(folder, name) for name in inspected.label(raw, label).split(",") if name)

    files, settings = paths("project.config_files"), paths("project.environment_file")
    implied = () if settings else filter(os.path.exists, [os.path.join(folder, ".env")])
    try:
        changed = {path: os.stat(path).st_ctime for path in (*files, *settings, *implied)}
    except OSError as error:
        container.uncompared = f"{error.filename}: {error.strerror}"
        return
    if not files:
        container.uncompared = "no label names it"
    elif newer := ", ".join(path for path, at in changed.items() if at > inspected.moment(raw["Created"])):
        options = [
            f"--project-name={inspected.label(raw, 'project')}",
            f"--project-directory={folder}",
            "--profile=*",
        ]
        options += (f"--env-file={path}" for path in settings)
        try:
            if _has_other_settings(client, raw, tuple(options), files):
                container.changes.append(f"its settings in {newer} changed after it was made")
        except CannotRead as error:
            container.doubt = f"{newer} changed after it was made, and could not be compared: {error}"


def _has_other_settings(client: Client, raw: Json, options: tuple[str, ...], files: tuple[str, ...]) -> bool:
    """A hash that differs shows a change only where Compose is known to compute it as it did the label."""
    if "io.podman.compose.config-hash" in inspected.labels(raw):
        raise CannotRead("podman-compose records no hash of one service")
    as_written = (*options, *(f"--file={path}" for path in files))
    own = f"{inspected.label(raw, 'service')} {inspected.label(raw, 'config-hash')}"
    if own in _compose(client, *as_written, "config", "--hash=*").splitlines():
        return False
    # Compose 2.22 to 5.4 leave each `env_file` out of that hash. In the resolved file, its values are written out.
    resolved = _compose(client, *as_written, "config")
    if own in _compose(client, *options, "--file=-", "config", "--hash=*", input=resolved).splitlines():
        return False
    if _borrows(raw):
        raise CannotRead("Compose cannot compare a service that shares another's namespaces or volumes")
    made_by, installed = (
        _version(inspected.label(raw, "version")),
        _version(_compose(client, "version", "--short")),
    )
    if made_by != installed:
        raise CannotRead("it was made by another version of Compose")
    if installed and installed < (2, 22):  # a build from source may have no number
        raise CannotRead("before 2.22, Compose's hash may differ though nothing has changed")
    return True


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:2]))


def _borrows(raw: Json) -> bool:
    """Compose hashes such a service with the other container's id, which `compose config` does not know."""
    settings = raw["HostConfig"]
    modes = (settings.get(key) or "" for key in ("NetworkMode", "IpcMode", "PidMode"))
    return bool(settings.get("VolumesFrom")) or any(mode.startswith("container:") for mode in modes)


@functools.cache
def _compose(client: Client, *words: str, input: str = "") -> str:
    status, output, _ = client.execute("compose", *words, input=input)
    if status or not output:  # its complaint is left out, since that may quote a secret from the file
        raise CannotRead(f"`{client.program} compose config` failed")
    return output
