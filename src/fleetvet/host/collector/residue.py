"""Where a retired term or port still appears. Only the place and the term are reported, never the line."""

from __future__ import annotations

import re
from typing import Any

from . import files
from .facts import CannotRead, Found, Listener

# How the files that fleetvet writes begin: a saved run, JUnit, metrics, a pack, and a registry from `init`.
_OWN_OUTPUT = re.compile(
    rb'"fleetvet": ?"\d|<testsuite name="fleetvet"|# HELP fleetvet_|name="generator" content="fleetvet'
    rb"|\A# (Evidence pack, \d|Written by `fleetvet)"
)
_CACHES = [".cache/fleetvet", ".pytest_cache"]  # they name the cases, and so the terms


def search(
    claim: dict[str, Any],
    own_files: list[str],
    units: list[str],
    unit_folders: list[str],
    commands: dict[str, str],
    environments: dict[str, str],
    listeners: list[Listener],
) -> Found:
    # `v2` is not in `v20`, and 7001 is not in 17001, 1.7001 or a hash.
    terms = [re.escape(term) + (r"(?!\d)" if term[-1].isdigit() else "") for term in claim["terms"]]
    ports = [rf"(?<![0-9A-Za-z])(?<!\d\.){port}(?![0-9A-Za-z])" for port in claim["ports"]]
    anything = re.compile("|".join(terms + ports), re.IGNORECASE)
    words = re.compile("|".join(terms) or "(?!)", re.IGNORECASE)
    found = Found([])
    for place, text in [
        *((f"unit {name}", name) for name in units),
        *commands.items(),
        *environments.items(),
    ]:
        if hit := anything.search(text):
            found.paths.append(f"{place}: {hit[0]}")
    found.paths += (
        f"a listener ({each.owner}): {each.port}" for each in listeners if each.port in claim["ports"]
    )

    paths: dict[str, str] = {}
    for glob in (*claim["files"], *unit_folders):
        matched = files.matching(glob, [*claim["exclude"], *own_files, *_CACHES])
        found.unread += matched.unread
        if not matched.paths and glob in claim["files"]:
            found.unread.append(f"{glob} matches no file")
        for path in matched.paths:  # only the part of a name that the glob left open can offend
            paths[path] = path[len(files.root_of(glob)) :]
    for path, name in paths.items():
        if hit := words.search(name):
            found.paths.append(f"{path} (its name): {hit[0]}")
        try:
            real = files.real(path)
            data = files.read(real) if real not in ("", "/dev/null") else b""
        except (OSError, CannotRead) as error:
            found.unread.append(str(error))
            continue
        if real in own_files or _OWN_OUTPUT.search(data[:600]):
            continue
        is_binary = b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff"))
        if is_binary:
            found.notes.append(f"{path} is binary, and was searched for terms only")
        text = data.replace(b"\0", b"").decode("utf-8", "replace")
        if hit := (words if is_binary else anything).search(text):
            line = text.count("\n", 0, hit.start()) + 1
            found.paths.append(f"{path}:{line}: {hit[0]}")
    found.searched = f"{len(units)} units, {len(commands)} processes and {len(paths)} files"
    return found
