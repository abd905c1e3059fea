"""The user's own services and timers, and what could be claimed of them."""

from __future__ import annotations

import glob
import math
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import suppress

from . import commands, procfs
from .facts import CannotRead, Claim, Overview, Sighting, Unit, is_inside
from .proposals import Proposals
from .systemd import schedules, systemctl
from .systemd.boot import Boots
from .systemd.settings import INTERPRETER
from .systemd.unit_files import UnitFiles

_DISTRIBUTION = ("/usr/lib/", "/lib/", "/usr/share/", "/run/", "/etc/xdg/", "/etc/systemd/user/")
_PROGRAMS = (
    "/usr/bin/",
    "/usr/sbin/",
    "/bin/",
    "/sbin/",
    "/usr/lib",
    "/lib/",
    "/usr/share/",
    "/snap/",
    "/var/lib/flatpak/",
)
_STARTING_TAKES = 60  # seconds, as the default of `stable_after`
_DESKTOP = re.compile(r"graphical|gnome|plasma|xdg-desktop|\b(WAYLAND_)?DISPLAY\b")


def _own(kind: str) -> Iterator[tuple[str, str, Boots]]:
    """Each unit of that kind which someone here wrote: its scope, its name, and what that scope would boot."""
    failures = []
    for scope in ("user", "system"):
        try:
            boots, loaded = Boots(scope), [systemctl.split(unit)[1] for unit in systemctl.states(scope)]
        except (CannotRead, OSError) as error:
            failures.append(str(error))
            continue
        written = (
            os.path.basename(path)
            for folder in boots.current.folders
            for path in glob.glob(f"{glob.escape(folder)}/*[!@]{kind}")
        )
        for name in sorted({*loaded, *boots.chains, *written}):
            file = boots.current.file(name)
            is_alias = "@" not in name and os.path.basename(file) != name
            is_own = (
                file
                and not file.startswith(_DISTRIBUTION)
                and not is_alias
                and not name.startswith(("fleetvet", "snap."))
            )
            if name.endswith(kind) and is_own:
                yield scope, name, boots
    if len(failures) == 2:
        raise CannotRead("; ".join(failures))


def _runs_own_code(files: UnitFiles, name: str) -> bool:
    """As opposed to a desktop's program, or one of the distribution's."""
    program = next(files.commands(name, "ExecStart"), [""])[0].lstrip("-@+!:")
    is_own = (program.startswith("/") and not program.startswith(_PROGRAMS)) or INTERPRETER.fullmatch(
        os.path.basename(program)
    )
    settings = " ".join(
        files.values(name, "PartOf", "After", "WantedBy", "Requisite", "Environment", "ConditionEnvironment")
    )
    return bool(is_own or os.path.basename(program) in ("env", "uv")) and not _DESKTOP.search(settings)


def _traits(files: UnitFiles, name: str) -> list[str]:
    prefix = re.match(r"[^-_@.]+[-_@]", name)
    paths = [word for words in files.commands(name, "ExecStart") for word in words if word.startswith("/")]
    folders = {os.path.dirname(path) for path in paths if not path.startswith(_PROGRAMS)}
    folders |= set(files.values(name, "EnvironmentFile", "WorkingDirectory"))
    common = {os.path.expanduser(each) for each in ("~", "~/bin", "~/.local/bin", "/usr/local/bin", "/")}
    return [*([prefix[0]] if prefix else []), *sorted(folders - common)]


def overview() -> Overview:
    listeners, sightings = procfs.listeners(), []
    for scope, name, boots in _own(".service"):
        [unit], files = systemctl.units(scope, [name]), boots.current
        is_timed = any(step.endswith(".timer") for step in boots.chains.get(name, [])[-2:]) or files.file(
            f"{name[:-8]}.timer"
        )
        is_job = files.last(name, "Type") == "oneshot" or (is_timed and not unit.is_running)
        is_conditional = (
            any(key.startswith("Condition") for key in files.settings(name)) and unit.active == "inactive"
        )
        is_waiting = unit.active == "inactive" and (unit.socket_ports or name not in boots.chains)
        held = [
            e
            for e in listeners
            if is_inside(e.cgroup, unit.cgroup) or (unit.is_running and e.port in unit.socket_ports)
        ]
        stays = files.last(name, "RemainAfterExit") and not unit.is_running and name in boots.chains
        if held or stays or not (is_job or is_conditional):
            sighting = Sighting(unit.name, unit.is_running, traits=_traits(files, name), listeners=held)
            sighting.is_dormant = bool(is_waiting or is_job) and not held
            sighting.is_of_fleet = name in boots.chains and _runs_own_code(files, name)
            sighting.is_fresh = unit.uptime < _STARTING_TAKES
            command = "" if unit.is_running else " ".join(files.values(name, "ExecStart", "Environment"))
            sighting.named_ports = [int(port) for port in re.findall(r"(?<=[ =:])\d{4,5}\b", command)]
            sightings.append(sighting)
    return Overview(sightings, listeners, _names(), os.getuid())


def _names() -> list[str]:
    addresses = []
    with suppress(CannotRead, OSError):
        addresses = re.findall(r" inet6? ([^/ ]+)", commands.run("ip", "-o", "address"))
    return [socket.gethostname().lower(), *addresses]


def claims(agents: list[str], others: list[str], ports: list[int], traits: list[str]) -> list[Claim]:
    """`agents` and `others` are units, `ports` are theirs, and `traits` are what makes a timer one of them."""
    units: dict[str, Unit] = {}
    for unit in dict.fromkeys([*agents, *others]):
        [units[unit]] = systemctl.units(systemctl.split(unit)[0], [systemctl.split(unit)[1]])
    return [*Proposals(units, agents, ports).all(), *_timers(traits)]


def _timers(traits: list[str]) -> Iterator[Claim]:
    for scope, name, boots in _own(".timer"):
        timer, files = systemctl.timer(systemctl.qualify(scope, name)), boots.current
        job = systemctl.split(timer.job.name)[1]
        repeats = files.values(name, "OnCalendar", "OnUnitActiveSec", "OnUnitInactiveSec")
        is_wanted = timer.unit.active == "active" or name in boots.chains
        if not (repeats and is_wanted):
            continue
        period = max(schedules.longest_wait(files, name), timer.next - time.time(), 60)
        claim = Claim(
            "timers", name[:-6], {"unit": timer.unit.name, "within": f"{math.ceil(period * 1.1 / 60) + 2}m"}
        )
        claim.note = (
            f"`within` is the longest time between two runs, and a little: it repeats by {', '.join(repeats)}"
        )
        is_broken = timer.job.active == "failed" or boots.outlook(job).failures
        if timer.next and not (timer.job_ended and timer.fired) and not is_broken:
            claim.doubt = "its job has not finished a run since its manager started"
        is_related = _runs_own_code(files, job) or any(
            f"{own}/".startswith(f"{trait}/") for own in _traits(files, job) for trait in traits
        )
        if not is_related and (is_broken or timer.job.ending or not timer.next or name not in boots.chains):
            claim.doubt = "it is not in order, but seems unrelated to the fleet"
        yield claim
