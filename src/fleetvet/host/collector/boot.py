"""Whether a unit would start at the next boot.

This reads the unit files, because the manager answers from memory: it still says `enabled` after the link
was removed by hand, and `enabled` for a unit that only a target outside the boot wants.
"""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Iterator

from .facts import Boot

LINGER = "/var/lib/systemd/linger"
_PULLS_IN = re.compile(r"^\s*(?:Wants|Requires|BindsTo|Upholds)\s*=(.*)$", re.MULTILINE)


class Graph:
    """What `default.target` pulls in, by the unit files in `folders`."""

    def __init__(self, folders: list[str]) -> None:
        self._folders = folders
        self.chains = {"default.target": ["default.target"]}
        pending = ["default.target"]
        for name in pending:
            for wanted in self._wanted_by(name):
                if wanted not in self.chains and not self.is_masked(wanted):
                    self.chains[wanted] = [*self.chains[name], wanted]
                    pending.append(wanted)

    def file(self, name: str) -> str:
        """The real path of the unit's file, or of its template's."""
        paths = (os.path.join(folder, n) for n in (name, _template(name)) for folder in self._folders)
        return next((os.path.realpath(path) for path in paths if os.path.exists(path)), "")

    def is_masked(self, name: str) -> bool:
        return bool(self.file(name)) and not os.path.getsize(self.file(name))

    def _entries(self, name: str, *suffixes: str) -> Iterator[str]:
        for folder in self._folders:
            for path in {os.path.join(folder, n + s) for n in (name, _template(name)) for s in suffixes}:
                if os.path.isdir(path):
                    yield from (os.path.join(path, entry) for entry in sorted(os.listdir(path)))

    def _wanted_by(self, name: str) -> Iterator[str]:
        file = self.file(name)
        if not file:
            return
        stem, kind = os.path.splitext(name)
        if "@." not in os.path.basename(file) and file.endswith(kind):
            yield os.path.basename(file)  # what it is an alias of
        for link in self._entries(name, ".wants", ".requires", ".upholds"):
            if os.path.islink(link) and os.path.realpath(link) != os.devnull:
                yield os.path.basename(link)
        drop_ins = (path for path in self._entries(name, ".d") if path.endswith(".conf"))
        text = "\n".join(map(_read, [file, *drop_ins])).replace("%i", stem.partition("@")[2])
        yield from " ".join(_PULLS_IN.findall(text)).split()
        if kind == ".socket":
            named = re.findall(r"^\s*Service\s*=\s*(\S+)", text, re.MULTILINE)
            yield named[-1] if named else stem + ".service"


class Boots:
    def __init__(self, scope: str, folders: list[str]) -> None:
        runtime = ("/run/", os.environ.get("XDG_RUNTIME_DIR", "/run") + "/")
        # What a generator wrote is written again at boot.
        lasting = [f for f in folders if not f.startswith(runtime) or "/generator" in f]
        self._lasting, self._now = Graph(lasting), Graph(folders)
        self._lacks_linger = scope == "user" and not os.path.exists(
            f"{LINGER}/{pwd.getpwuid(os.getuid()).pw_name}"
        )

    def of(self, name: str) -> Boot:
        return Boot(
            chain=self._lasting.chains.get(name, []),
            runtime_chain=self._now.chains.get(name, []),
            is_masked=self._lasting.is_masked(name),
            has_file=bool(self._lasting.file(name)),
            lacks_linger=self._lacks_linger,
        )


def _template(name: str) -> str:
    return re.sub(r"@.+(\.\w+)$", r"@\1", name)


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(1 << 20).replace("\\\n", " ")
    except OSError:  # another service's private drop-in; at worst it hides a way in, never adds one
        return ""
