"""Whether a unit would be started at the next boot, and whether that start would work."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from .. import secrets
from ..facts import Boot, CannotRead
from . import analyze, systemctl
from .settings import Outlook, Settings
from .unit_files import UnitFiles

LINGER = "/var/lib/systemd/linger"


def lingers(user: int) -> bool:
    """Whether the manager of that user is started at boot, and not only at a login."""
    return os.path.exists(f"{LINGER}/{pwd.getpwuid(user).pw_name}")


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
    yield from files.names(name, "Wants", "Requires", "BindsTo", "Upholds")
    if kind == ".socket":
        yield files.last(name, "Service") or stem + ".service"
    if kind == ".timer" and files.values(name, "OnBootSec", "OnStartupSec", "OnActiveSec"):
        yield files.last(name, "Unit") or stem + ".service"


class Boots:
    """`names` are the units that will be asked about, so that systemd loads them all in one call.

    Without `at_boot`, the question is whether a start would work now, with what a reboot would discard.
    """

    def __init__(self, scope: str, names: Collection[str] = (), *, at_boot: bool = True) -> None:
        folders = systemctl.unit_path(scope)
        runtime = ("/run/", os.environ.get("XDG_RUNTIME_DIR", "/run") + "/")
        # What a generator wrote is written again at boot.
        lasting = [f for f in folders if not f.startswith(runtime) or "/generator" in f]
        self.current, self._at_boot = UnitFiles(folders, scope), at_boot
        self.files = UnitFiles(lasting, scope) if at_boot else self.current
        self.chains, self._runtime_chains = chains(self.files), chains(self.current)
        self._complaints: dict[str, list[str]] = {}
        self.unasked, asked, broken = "", set[str](), set[str]()
        names = [each for name in names for each in (name, *self._required(name))]
        while wanted := {step for name in names for step in (name, *self.chains.get(name, []))} - asked:
            asked |= wanted
            broken |= self._verify(
                sorted(name for name in wanted if not name.endswith(".target") and self.files.file(name))
            )
            if broken:
                self.chains, self._runtime_chains = chains(self.files, broken), chains(self.current, broken)
        self._lacks_linger = scope == "user" and not lingers(os.getuid())

    def _verify(self, names: list[str]) -> set[str]:
        """Has systemd load the files, and gives the units that it refuses outright."""
        try:
            found = analyze.complaints(self.files.scope, self.files.folders, names) if names else {}
        except CannotRead as error:
            self.unasked, found = str(error), {}
        self._complaints.update(found)
        return {name for name, why in found.items() if not all(each.startswith("Command") for each in why)}

    def _required(self, name: str) -> list[str]:
        """The services whose failure to start would keep this unit from starting, however indirectly."""
        found = [name]
        for each in found:
            after = self.files.names(each, "After")
            required = self.files.names(each, "Requires", "BindsTo")
            found += [other for other in required if other in after and other not in found]
        return [each for each in found[1:] if each.endswith(".service") and self.files.file(each)]

    def outlook(self, name: str) -> Outlook:
        """What would refuse its start at boot, in its own settings or in those of what it requires."""
        found = self.own_outlook(name)
        for other in self._required(name):
            found.obstacles += [f"it requires {other}: {each}" for each in self.own_outlook(other).failures]
            found.unsure.append(f"{other}, which it requires, comes up")
        found.obstacles += [
            f"nothing starts its Requisite={other}"
            for other in self.files.names(name, "Requisite")
            if other.endswith(".service")
            and other not in self.chains
            and other in self.files.names(name, "After")
        ]
        return found

    def own_outlook(self, name: str) -> Outlook:
        settings = Settings(self.files, name, at_boot=self._at_boot)
        # A command may fail if it is marked so, and one that stops or reloads the unit does not start it.
        needed = {
            words[0].lstrip("@+!:")
            for words in self.files.commands(name, "ExecStart", "ExecStartPre", "ExecStartPost")
        }
        found = settings.outlook()
        found.obstacles[:0] = [
            each
            for each in self._complaints.get(name, [])
            if not each.startswith("Command ")
            or (
                not settings.has_own_root
                and each.split()[1] in needed
                and not self._is_for_another_user(each)
            )
        ]
        for n, obstacle in enumerate(found.obstacles):  # these quote more of the unit's files than a path
            if re.search(r"^Command (?!/\S+ is not executable)|Environment=", obstacle):
                found.obstacles[n] = secrets.mask(obstacle, self._secrets(name))
        return found

    def _secrets(self, name: str) -> list[str]:
        environment = {}
        with suppress(CannotRead, OSError):  # what cannot be read here is in no complaint either
            environment = self.files.environment(name)
        return secrets.of(
            environment, self.files.commands(name, "ExecStart", "ExecStartPre", "ExecStartPost")
        )

    def _is_for_another_user(self, complaint: str) -> bool:
        """A system unit's user may be able to run a program that this one may not, unless nobody can."""
        if "denied" not in complaint or self.files.scope == "user":
            return False
        with suppress(OSError):
            return bool(os.stat(complaint.split()[1]).st_mode & 0o111)
        return True

    def of(self, name: str) -> Boot:
        outlook = self.outlook(name)
        for trigger in self.chains.get(name, [])[-2:-1]:
            if trigger.endswith(
                (".timer", ".socket")
            ):  # unlike a unit that wants it, this must itself come up
                theirs = self.own_outlook(trigger)
                outlook.obstacles += [f"{trigger} starts it, but {each}" for each in theirs.obstacles]
                outlook.unsure.append(f"{trigger}, which starts it, comes up")
        return Boot(
            chain=self.chains.get(name, []),
            runtime_chain=self._runtime_chains.get(name, []),
            is_masked=self.files.is_masked(name),
            has_file=bool(self.files.file(name)),
            lacks_linger=self._lacks_linger,
            obstacles=outlook.obstacles,
            unasked=self.unasked,
            not_checked=outlook.not_checked,
        )
