"""Units as their files on disk describe them, which is what the next boot reads.

The manager answers from memory: it still says `enabled` after the link was removed by hand.
"""

from __future__ import annotations

import functools
import glob
import os
import pwd
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from .. import files
from ..facts import CannotRead

_DEPENDENCY = "Wants|Requires|Requisite|BindsTo|Upholds|PartOf|Conflicts|Before|After"
# systemd ignores a key outside its own section. One that is not named here belongs to that of the unit's type.
_SECTIONS = {
    "Unit": re.compile(
        rf"""{_DEPENDENCY}|Description|Documentation|SourcePath|DefaultDependencies|CollectMode|RebootArgument
        |(Condition|Assert|Job|RefuseManual|OnFailure|OnSuccess|StartLimit|FailureAction|SuccessAction)\w*
        |\w*Propagate\w+|JoinsNamespaceOf|\w+MountsFor|StopWhenUnneeded|\w+Isolate""",
        re.X,
    ),
    "Install": re.compile("WantedBy|RequiredBy|UpheldBy|Alias|Also|DefaultInstance"),
}
_ASSIGNMENT = re.compile(
    r"""^[ \t]*([A-Za-z_]\w*)[ \t]*=[ \t]*((?:"(?:[^"\\]|\\.)*"|'[^']*')?(?:\\.|[^\n])*)""", re.M | re.S
)


class UnitFiles:
    def __init__(self, folders: list[str], scope: str) -> None:
        self.folders, self.scope = folders, scope
        self.file, self.settings = functools.cache(self._file), functools.cache(self._settings)

    def _file(self, name: str) -> str:
        """The real path of the unit's file, or of its template's."""
        paths = (os.path.join(folder, n) for n in (name, _template(name)) for folder in self.folders)
        return next((os.path.realpath(path) for path in paths if os.path.exists(path)), "")

    def is_masked(self, name: str) -> bool:
        return bool(self.file(name)) and not os.path.getsize(self.file(name))

    def entries(self, names: list[str], *suffixes: str) -> list[str]:
        """What lies in the folders such as `NAME.wants`, in order. The first of each file name hides the others."""
        found: dict[tuple[str, str], str] = {}
        for folder in self.folders:
            for name, suffix in ((name, suffix) for name in names for suffix in suffixes):
                with suppress(OSError):
                    for entry in os.listdir(os.path.join(folder, name + suffix)):
                        found.setdefault((entry, suffix), os.path.join(folder, name + suffix, entry))
        return [found[key] for key in sorted(found)]

    def links(self, name: str) -> list[str]:
        """The units that are linked into its `.wants` and the like."""
        links = self.entries([name, _template(name)], ".wants", ".requires", ".upholds")
        return [
            os.path.basename(link)
            for link in links
            if os.path.islink(link) and os.path.realpath(link) != os.devnull
        ]

    def sources(self, name: str) -> list[str]:
        """Its file and its drop-ins. Those of `a-.service` and of `service` apply to `a-b.service` too."""
        stem, kind = os.path.splitext(name)
        prefixes = [stem[: found.end()] + kind for found in re.finditer("-", stem.partition("@")[0])]
        names = [name, _template(name), *reversed(prefixes), kind[1:]]
        return [self.file(name), *(path for path in self.entries(names, ".d") if path.endswith(".conf"))]

    def _settings(self, name: str) -> dict[str, list[str]]:
        """Each key's values. An empty one starts the list afresh, except that dependencies can only be added."""
        found: dict[str, list[str]] = {}
        for path in self.sources(name):
            for key, value in _assignments(read(path), name.rpartition(".")[2].title()):
                if value or re.fullmatch(_DEPENDENCY, key):
                    found.setdefault(key, []).append(value)
                elif kind := re.match("Condition|Assert", key):  # which drops all of its kind
                    found = {
                        other: values for other, values in found.items() if not other.startswith(kind[0])
                    }
                else:
                    found[key] = []
        return found

    def values(self, name: str, *keys: str) -> list[str]:
        """With specifiers such as `%h` filled in. One that is not known here stays as it is."""
        return [
            re.sub(r"%(.)", lambda found: self._specifiers(name).get(found[1], found[0]), value)
            for key in keys
            for value in self.settings(name).get(key, [])
        ]

    def _specifiers(self, name: str) -> dict[str, str]:
        stem = os.path.splitext(name)[0]
        prefix, _, instance = stem.partition("@")
        user = pwd.getpwuid(os.getuid() if self.scope == "user" else 0)
        return {
            "%": "%",
            "n": name,
            "N": stem,
            "p": prefix,
            "i": instance,
            "h": user.pw_dir,
            "u": user.pw_name,
            "U": str(user.pw_uid),
            "t": f"/run/user/{user.pw_uid}" if self.scope == "user" else "/run",
        }

    def last(self, name: str, key: str) -> str:
        return "".join(self.values(name, key)[-1:])

    def names(self, name: str, *keys: str) -> list[str]:
        """The units that these keys list."""
        return " ".join(self.values(name, *keys)).split()

    def commands(self, name: str, *keys: str) -> Iterator[list[str]]:
        for line in self.values(name, *keys):
            with suppress(ValueError):
                yield shlex.split(line) or [""]

    def environment_files(self, name: str) -> list[str]:
        return [
            path
            for each in self.values(name, "EnvironmentFile")
            for path in sorted(glob.glob(each.lstrip("-")))
        ]

    def environment(self, name: str) -> dict[str, str]:
        """What the unit's files would set at its next start. An environment file outranks `Environment=`."""
        words = (word.partition("=") for command in self.commands(name, "Environment") for word in command)
        found = {key: value for key, _, value in words}
        for path in self.environment_files(name):
            if os.path.realpath(path) == os.devnull:
                continue
            with files.open_regular(path) as file:
                text = file.read(1 << 20).decode(errors="replace").replace("\r\n", "\n")
            found.update((key, _unquoted(value)) for key, value in _ASSIGNMENT.findall(text))
        return found


def _assignments(text: str, own_section: str) -> Iterator[tuple[str, str]]:
    """Those that stand in the section where systemd looks for them."""
    text, section = re.sub(r"^\s*[#;].*\n", "", text, flags=re.M).replace("\\\n", " "), ""
    for heading, key, value in re.findall(r"^[ \t]*(?:\[(.*)\]|(\w+)[ \t]*=[ \t]*(.*?))\s*?$", text, re.M):
        section = heading or section
        if key and section == next((s for s, keys in _SECTIONS.items() if keys.fullmatch(key)), own_section):
            yield key, value


def _unquoted(value: str) -> str:
    """Quotes count only at the start, and `#` starts no comment within a line."""
    value = value.strip()
    if quoted := re.match(r"""'([^']*)'|"((?:[^"\\]|\\.)*)\"""", value, re.S):
        inner = quoted[1] or re.sub(r'\\(["\\`$])', r"\1", (quoted[2] or "").replace("\\\n", ""))
        return inner + _unquoted(value[quoted.end() :])
    return re.sub(r"\\(.)", r"\1", value.replace("\\\n", ""))


def _template(name: str) -> str:
    return re.sub(r"@.+(\.\w+)$", r"@\1", name)


def read(path: str) -> str:
    try:
        with files.open_regular(path) as file:
            return file.read(1 << 20).decode("utf-8-sig", "replace").replace("\r\n", "\n") + "\n"
    except (CannotRead, OSError):  # masked, or another service's private drop-in, which can add no way in
        return ""
