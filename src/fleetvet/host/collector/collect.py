"""The collector: one read-only look at the host, as JSON."""

from __future__ import annotations

import fnmatch
import functools
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from . import files, procfs, residue
from .facts import (
    Boot,
    CannotRead,
    Copies,
    Database,
    Found,
    Module,
    Search,
    Site,
    Timer,
    Unit,
    Usage,
    Variable,
    attempt,
)
from .python import next_start
from .python.handlers import Handlers
from .python.imports import LiveCode
from .python.usage import Index
from .python.view import View
from .sqlite import databases, naming
from .systemd import boot, journal, systemctl

Claim = dict[str, Any]


class Collector:
    def __init__(self, host: dict[str, Any], units: dict[str, tuple[str, int]]) -> None:
        """`units` gives each unit's name, or a pattern of names and the port that picks one of them."""
        self._host, self._units = host, units
        self._scopes = sorted({systemctl.split(unit)[0] for unit in units}) or ["user"]
        self._indexes: dict[Any, Index] = {}
        # Each of these is asked for by several claims.
        self.shown = functools.cache(self._shown)
        self.boots = functools.cache(self._boots)
        self.processes = functools.cache(lambda unit: procfs.of_unit(self.unit(unit), self.cgroups()))
        self.code = functools.cache(self._code)
        self.cgroups = functools.cache(procfs.cgroups)
        self.listeners = functools.cache(procfs.listeners)
        self.states = functools.cache(systemctl.states)

    def _shown(self, scope: str) -> dict[str, Unit]:
        names = {unit: self._resolve(unit) for unit in self._units if systemctl.split(unit)[0] == scope}
        found = {unit: name for unit, name in names.items() if name}
        return dict(zip(found, systemctl.units(scope, list(found.values()))))

    def _resolve(self, unit: str) -> str:
        """The unit's own name. For a pattern, that of the unit which fits it and holds the port, if any."""
        pattern, port = self._units[unit]
        name = systemctl.split(pattern)[1]
        if not port:
            return name
        holders = (part for each in self.listeners() if each.port == port for part in each.cgroup.split("/"))
        return next(
            (part for part in holders if fnmatch.fnmatchcase(part, name) and not part.startswith("user@")), ""
        )

    def unit(self, unit: str) -> Unit:
        return self.shown(systemctl.split(unit)[0]).get(unit) or Unit(unit, "not-found", "inactive", "dead")

    def explained(self, unit: str) -> Unit:
        """With its last words, if it is down or has been restarted."""
        found = self.unit(unit)
        pids = [found.pid]
        with suppress(CannotRead, OSError):  # it has no process, or one that this user may not look at
            pids.append(self.processes(unit)[0].pid)  # the one behind a wrapper script
        found.paused = next(filter(procfs.is_stopped, pids), 0)
        if found.load != "not-found" and (found.restarts or not found.is_running):
            found.last_lines = journal.last_lines(found.name, self.boots(systemctl.split(unit)[0]).current)
        return found

    def _boots(self, scope: str) -> boot.Boots:
        named = [
            *(unit.name for unit in self.shown(scope).values()),
            *(each["unit"] for each in self._host["timers"]),
            *(each["unit"].removesuffix(".timer") + ".service" for each in self._host["timers"]),
        ]
        return boot.Boots(scope, [name for its, name in map(systemctl.split, named) if its == scope])

    def boot(self, unit: str) -> Boot:
        scope, name = systemctl.split(self.unit(unit).name)
        found = self.boots(scope).of(name)
        with suppress(CannotRead, OSError):  # it has no process, or one that this user may not look at
            process = self.processes(unit)[0]
            if process.is_python and next_start.would_start_alike(process, self.boots(scope).current, name):
                found.obstacles = found.obstacles or next_start.lost_code(process)
        return found

    def timer(self, claim: Claim) -> Timer:
        found = systemctl.timer(claim["unit"])
        scope, name = systemctl.split(found.unit.name)
        found.boot = self.boots(scope).of(name)
        outlook = self.boots(scope).outlook(systemctl.split(found.job.name)[1])
        found.job_obstacles = outlook.failures
        found.boot.not_checked += [f"of {found.job.name}, {each}" for each in outlook.not_checked]
        if found.job.ending or found.job.result not in ("", "success"):
            found.job.last_lines = journal.last_lines(found.job.name, self.boots(scope).current)
        return found

    def matching(self, pattern: str) -> dict[str, str]:
        """The state of each unit that fits the pattern and is up, or is down though the next boot would start it."""
        scope, wanted = systemctl.split(pattern)
        states, at_boot = self.states(scope), self.boots(scope).chains
        names = {*at_boot, *(systemctl.split(unit)[1] for unit in states)}
        found = {}
        for shown in systemctl.show(
            scope, sorted(name for name in names if fnmatch.fnmatchcase(name, wanted))
        ):
            unit = systemctl.qualify(scope, shown["Id"])
            state = states.get(unit, "inactive")
            is_job = (
                shown.get("Type") == "oneshot"
                or shown.get("TriggeredBy")
                or shown["LoadState"] == "not-found"
            )
            is_missed = (
                shown["Id"] in at_boot and not shown.get("TriggeredBy") and (state == "failed" or not is_job)
            )
            if state != "exited" and (state not in ("inactive", "failed") or is_missed):
                found[unit] = state
        return found

    def variable(self, claim: Claim, unit: str) -> Variable:
        """The declared names are the allow-list: no other value of an environment leaves the host."""
        process, key = self.processes(unit)[0], claim["name"]
        process.require_environment()
        found, (scope, name) = Variable(process.environment.get(key)), systemctl.split(self.unit(unit).name)
        on_disk = self.boots(scope).current
        sources = [*on_disk.sources(name), *on_disk.environment_files(name)]
        if any(os.stat(path).st_ctime > process.started + 0.05 for path in filter(None, sources)):
            found.next = on_disk.environment(name).get(key)
            found.is_changing = found.next is not None and "%" not in found.next
            # If no file sets it now, it stays only if the manager or a wrapper script supplies it.
            program = next(on_disk.commands(name, "ExecStart"), [""])[0]
            if (
                found.next is None
                and process.argv[0] == program
                and not on_disk.values(name, "User", "PassEnvironment")
            ):
                inherited = systemctl.systemctl(scope, "show-environment").splitlines()
                found.next = next(
                    (line[len(key) + 1 :] for line in inherited if line.startswith(f"{key}=")), None
                )
                found.is_changing = True
        return found

    def usage(self, claim: Claim, unit: str) -> Usage:
        processes = self.processes(unit)
        names = {os.path.basename(path) for path in (claim["path"], files.real(claim["path"]))}
        opened = {
            path if path.endswith(" (deleted)") else View(process.root).name(path)
            for process in processes
            for path in procfs.open_files(process.pid)
            if path.startswith("/")
        }
        home = processes[0].environment.get("HOME")
        alike = [
            path
            for path in opened
            if os.path.basename(re.sub(r" \((deleted|in its .*)\)$", "", path)) in names
        ]
        found = Usage(
            sorted(alike or (path for path in opened if databases.has_tables(path, list(claim["tables"])))),
            View(processes[0].root).name(os.path.join(home, claim["home_path"]))
            if home and claim["home_path"]
            else "",
        )
        if not (found.opened or found.inferred):
            with suppress(CannotRead):
                code = self.code(unit) if processes[0].is_python else None
                found.named = sorted(naming.databases_of(processes[0], code))
        return found

    def _code(self, unit: str) -> LiveCode:
        packages = {claim["module"].partition(".")[0] for claim in self._host["code"]}
        names = (unit, self.unit(unit).name)
        stated = [
            f for each in self._host["import_paths"] if {*names} & {*each["units"]} for f in each["folders"]
        ]
        return LiveCode(self.processes(unit)[0], packages, [os.path.expanduser(folder) for folder in stated])

    def module(self, claim: Claim, unit: str) -> Module:
        code = self.code(unit)
        source, (changed, swapped) = code.modules.get(claim["module"]), code.changed()
        if source and source.path:
            path, doubt = source.name, source.doubt or "; ".join(swapped)
        else:
            programs = {tuple(process.argv) for process in self.processes(unit) if process.is_python}
            others = [f"{code.entry} starts other Python programs"] if len(programs) > 1 else []
            path, doubt = "", "; ".join([*code.gaps, *others])
        return Module(code.entry, path, files.real(claim["path"]), doubt, changed)

    def _search(self, unit: str, find: Callable[[Index], list[Site]]) -> Search:
        code = self.code(unit)
        key = tuple(
            (name, source.name, source.doubt, id(source.tree))
            for name, source in code.modules.items()
            if source.tree
        )
        if key not in self._indexes:  # units mostly run the same code
            self._indexes[key] = Index(code)
        changed, swapped = code.changed()
        gaps = code.gaps if key else [f"{code.entry} leads to no code outside the libraries", *code.gaps]
        paths = [path for _, path, _, _ in key[:10]]
        return Search(len(key), find(self._indexes[key]), gaps, changed + swapped, paths)

    def use(self, claim: Claim, unit: str) -> Search:
        return self._search(unit, lambda index: _uses(index, claim["name"], claim["string"]))

    def fallback(self, claim: Claim, unit: str) -> Search:
        return self._search(
            unit, lambda index: _handlers(index, claim["call"], claim["string"], (*claim["reporters"],))
        )

    def retired(self, claim: Claim) -> Found:
        units = [unit for scope in self._scopes for unit in self.states(scope)]
        # The distribution's own unit files are not the fleet's.
        folders = [
            f
            for scope in self._scopes
            for f in systemctl.unit_path(scope)
            if not f.startswith(("/usr/lib", "/lib"))
        ]
        environments = {  # an EnvironmentFile shows nowhere else
            f"the environment of {self.unit(unit).name}": "\n".join(
                map("=".join, process.environment.items())
            )
            for unit in self._units
            for process in attempt(self.processes, unit).get("value", [])[:1]
        }
        found = residue.search(
            claim,
            self._host["own_files"],
            units,
            folders,
            procfs.command_lines(),
            environments,
            self.listeners() if claim["ports"] else [],
        )
        found.unread += (
            f"{self.unit(unit).name} has overwritten its /proc/PID/environ"
            for unit in self._units
            for process in attempt(self.processes, unit).get("value", [])[:1]
            if process.is_overwritten
        )
        return found


class Inside(Collector):
    """In a container, whose main process and its descendants stand for the unit."""

    def __init__(self, host: dict[str, Any], units: dict[str, tuple[str, int]]) -> None:
        super().__init__(host, units)
        self.processes = functools.cache(
            lambda unit: procfs.of_unit(self.unit(unit), dict.fromkeys(procfs.of_this_container(), "/own"))
        )

    def unit(self, unit: str) -> Unit:
        return Unit(unit, "loaded", "active", "running", cgroup="/own")


@functools.cache
def _uses(index: Index, name: str | None, string: str) -> list[Site]:
    return index.reads(name) if name else index.uses(string)


@functools.cache
def _handlers(index: Index, call: str | None, string: str, reporters: tuple[str, ...]) -> list[Site]:
    handlers = Handlers(index, list(reporters))
    return handlers.of_call(call) if call else handlers.of_string(string)


def database(claim: Claim) -> Database:
    return databases.describe(claim["path"], list(claim["tables"]))


def database_copies(finder: files.Finder, claim: Claim, live: Callable[[], dict[str, Any]]) -> Copies:
    found = files.copies(
        finder, claim["path"], (os.path.basename(claim["path"]),), claim["search"], claim["exclude"]
    )
    original = live().get("value") or Database("")
    return Copies(
        [databases.describe_copy(path, original, list(claim["tables"])) for path in found.paths], found.unread
    )


def snapshot(
    host: dict[str, Any],
    units: dict[str, tuple[str, int]],
    dials: dict[str, tuple[str, int]],
    is_inside: bool = False,
) -> dict[str, Any]:
    """Each section maps keys to `{"value": ...}` or `{"error": why}`."""
    collector = (Inside if is_inside else Collector)(host, units)
    names = {ending for claim in host["code"] for ending in files.endings_of(claim["module"])}
    finder = files.Finder(names | {os.path.basename(claim["path"]) for claim in host["databases"]})

    def lookalikes(claim: Claim) -> Found:
        return files.copies(
            finder, claim["path"], files.endings_of(claim["module"]), claim["search"], claim["exclude"]
        )

    def each(section: str, look: Callable[[Claim], Any]) -> dict[str, Any]:
        return {claim["id"]: attempt(look, claim) for claim in host[section]}

    def each_unit(section: str, look: Callable[[Claim, str], Any]) -> dict[str, Any]:
        return {f"{c['id']} {unit}": attempt(look, c, unit) for c in host[section] for unit in c["units"]}

    with ThreadPoolExecutor(4) as pool:  # SQLite and the disk release the interpreter while they work
        live = {claim["id"]: pool.submit(attempt, database, claim) for claim in host["databases"]}
        copies = pool.submit(
            each, "databases", lambda claim: database_copies(finder, claim, live[claim["id"]].result)
        )
        trees = pool.submit(each, "code", lookalikes)
        return {
            "now": time.time(),
            "dial": {key: attempt(procfs.dial, *address) for key, address in dials.items()},
            "listeners": {"": attempt(collector.listeners)},
            "unit": {unit: attempt(collector.explained, unit) for unit in units},
            "boot": {unit: attempt(collector.boot, unit) for unit in units},
            "matching": {pattern: attempt(collector.matching, pattern) for pattern in host["unit_patterns"]},
            "module": each_unit("code", collector.module),
            "use": each_unit("uses", collector.use),
            "fallback": each_unit("fallbacks", collector.fallback),
            "usage": each_unit("databases", collector.usage),
            "variable": each_unit("environment", collector.variable),
            "timer": each("timers", collector.timer),
            "folder": each("folders", lambda claim: files.entries(claim["path"], claim["match"])),
            "retired": each("retired", collector.retired),
            "stamp": each("documents", lambda claim: files.stamp(claim["path"], claim["stamp"])),
            "database": {key: future.result() for key, future in live.items()},
            "copies": copies.result(),
            "lookalikes": trees.result(),
        }
