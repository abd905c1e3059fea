"""Whether a unit would be started at the next boot, and whether that start would work."""

from __future__ import annotations

import os
import pwd
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress

from .. import commands
from ..facts import Boot
from . import systemctl
from .unit_files import UnitFiles

LINGER = "/var/lib/systemd/linger"
INTERPRETER = re.compile(r"(python|pypy|node|ruby|perl|php|bash|dash|zsh|sh)[\d.]*")
_OWN_ROOT = (
    "RootDirectory",
    "RootImage",
    "BindPaths",
    "BindReadOnlyPaths",
    "TemporaryFileSystem",
    "MountImages",
)
# What `systemd-analyze verify` says of a unit that cannot be loaded, and of one that cannot be started.
_UNLOADABLE = re.compile(r"^Unit (\S+) (has a bad unit file setting|failed to load.*)", re.M)
_UNSTARTABLE = re.compile(
    r"^(\S+): (Failed to create \S+/start: .*|Command .* is not executable.*|.*Refusing\.)$", re.M
)


def chains(files: UnitFiles, broken: Collection[str] = ()) -> dict[str, list[str]]:
    """The way from `default.target` to each unit that it pulls in. One that is `broken` pulls nothing in."""
    found = {"default.target": ["default.target"]}
    pending = ["default.target"]
    for name in pending:
        for wanted in _wanted_by(files, name) if name not in broken and files.file(name) else ():
            if wanted not in found and not files.is_masked(wanted):
                found[wanted] = [*found[name], wanted]
                pending.append(wanted)
    return found


def _wanted_by(files: UnitFiles, name: str) -> Iterator[str]:
    (stem, kind), file = os.path.splitext(name), files.file(name)
    if "@." not in os.path.basename(file) and file.endswith(kind):
        yield os.path.basename(file)  # what it is an alias of
    yield from files.links(name)
    yield from " ".join(files.values(name, "Wants", "Requires", "BindsTo", "Upholds")).split()
    if kind == ".socket":
        yield files.last(name, "Service") or stem + ".service"
    if kind == ".timer" and files.values(name, "OnBootSec", "OnStartupSec", "OnActiveSec"):
        yield files.last(name, "Unit") or stem + ".service"


class Boots:
    """`names` are the units that will be asked about, so that systemd loads them all in one call."""

    def __init__(self, scope: str, names: Collection[str] = ()) -> None:
        folders = systemctl.unit_path(scope)
        runtime = ("/run/", os.environ.get("XDG_RUNTIME_DIR", "/run") + "/")
        # What a generator wrote is written again at boot.
        self.files = UnitFiles([f for f in folders if not f.startswith(runtime) or "/generator" in f], scope)
        self.current = UnitFiles(folders, scope)
        self.chains, self._runtime_chains = chains(self.files), chains(self.current)
        self._complaints: dict[str, list[str]] = {}
        self._unasked, asked, broken = "", set[str](), set[str]()
        while wanted := {step for name in names for step in (name, *self.chains.get(name, []))} - asked:
            asked |= wanted
            broken |= self._verify(
                sorted(name for name in wanted if not name.endswith(".target") and self.files.file(name))
            )
            if broken:
                self.chains, self._runtime_chains = chains(self.files, broken), chains(self.current, broken)
        self._lacks_linger = scope == "user" and not os.path.exists(
            f"{LINGER}/{pwd.getpwuid(os.getuid()).pw_name}"
        )

    def _verify(self, names: list[str]) -> set[str]:
        """Has systemd load the files, in a process and a runtime folder of its own. Gives those that it refuses."""
        if not names:
            return set()
        try:
            with tempfile.TemporaryDirectory(prefix="fleetvet-") as folder:
                private = {"XDG_RUNTIME_DIR": folder, "SYSTEMD_UNIT_PATH": ":".join(self.files.folders)}
                command = ["systemd-analyze", f"--{self.files.scope}", "verify", "--man=no", "--", *names]
                said = commands.execute(*command, folder=folder, SYSTEMD_LOG_TARGET="console", **private)[2]
        except OSError as error:
            said = f"Failed to run systemd-analyze: {error.strerror}"
        if failure := re.search(r"^Failed to (run|initialize|start ?up|lookup|prepare).*", said, re.M):
            self._unasked = failure[0]
        for name, complaint in _UNSTARTABLE.findall(said) + _UNLOADABLE.findall(said):
            self._complaints.setdefault(name, []).append(complaint.rstrip("."))
        return {
            name
            for name, why in _UNLOADABLE.findall(said) + _UNSTARTABLE.findall(said)
            if not why.startswith("Command")
        }

    def obstacles(self, name: str) -> list[str]:
        files = self.files
        has_own_root = files.values(name, *_OWN_ROOT)
        # A command may fail if it is marked so, and one that stops or reloads the unit does not start it.
        needed = {
            words[0].lstrip("@+!:")
            for words in files.commands(name, "ExecStart", "ExecStartPre", "ExecStartPost")
        }
        complaints = [
            each
            for each in self._complaints.get(name, [])
            if not each.startswith("Command ")
            or (not has_own_root and each.split()[1] in needed and not self._is_for_another_user(each))
        ]
        return complaints + ([] if has_own_root else list(self._missing_files(name)))

    def _is_for_another_user(self, complaint: str) -> bool:
        """A system unit's user may be able to run a program that this one may not, unless nobody can."""
        if "denied" not in complaint or self.files.scope == "user":
            return False
        with suppress(OSError):
            return bool(os.stat(complaint.split()[1]).st_mode & 0o111)
        return True

    def _missing_files(self, name: str) -> Iterator[str]:
        """systemd looks for these only once it starts the unit."""
        files, folder = self.files, self.files.last(name, "WorkingDirectory")
        wanted = [("its EnvironmentFile", path) for path in files.values(name, "EnvironmentFile")]
        wanted.append(("its WorkingDirectory", folder))
        wanted += (
            ("the path of its condition", p)
            for p in files.values(name, "ConditionPathExists", "AssertPathExists")
        )
        for output in (files.last(name, key) for key in ("StandardOutput", "StandardError")):
            if log := re.fullmatch(r"(?:file|append|truncate):(.+)", output):
                wanted.append(("the folder of its output", os.path.dirname(log[1])))
        for program, *arguments in files.commands(name, "ExecStart"):
            wanted.append(("the interpreter of its program", _interpreter_of(program.lstrip("@+!:"))))
            if os.path.basename(program) == "env" and arguments:
                program, *arguments = arguments
            script = next((word for word in arguments if not re.fullmatch(r"-[uBEIOPsSx]+", word)), "")
            if INTERPRETER.fullmatch(os.path.basename(program)) and re.search(r"^[^-].*[./]|^/", script):
                wanted.append(("its script", os.path.join(folder, script)))
        for what, path in wanted:
            if path.startswith("/") and not re.search(r"[$%*?\[]|^/run/", path) and is_gone(path):
                yield f"{what}, {path}, does not exist"

    def of(self, name: str) -> Boot:
        return Boot(
            chain=self.chains.get(name, []),
            runtime_chain=self._runtime_chains.get(name, []),
            is_masked=self.files.is_masked(name),
            has_file=bool(self.files.file(name)),
            lacks_linger=self._lacks_linger,
            obstacles=self.obstacles(name),
            unasked=self._unasked,
        )


def _interpreter_of(program: str) -> str:
    """What its `#!` line names. That of a console script goes with its virtual environment's Python."""
    with suppress(OSError):
        if program.startswith("/") and os.path.isfile(program):
            with open(program, "rb") as file:
                return os.fsdecode(b"".join(re.findall(rb"\A#! *(/\S+)", file.read(256))))
    return ""


def is_gone(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, (FileNotFoundError, NotADirectoryError))
    return False
