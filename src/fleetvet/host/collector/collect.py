"""The collector: one read-only look at the host, as JSON."""

from __future__ import annotations

import fnmatch
import functools
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import boot, databases, files, procfs, residue, systemd
from .facts import Boot, Copies, Database, Found, Module, Search, Site, Unit, Usage, attempt
from .handlers import Handlers
from .imports import LiveCode
from .usage import Index

Claim = dict[str, Any]


class Collector:
    def __init__(self, host: dict[str, Any], units: dict[str, tuple[str, int]]) -> None:
        """`units` gives each unit's name, or a pattern of names and the port that picks one of them."""
        self._host, self._units = host, units
        self._scopes = sorted({systemd.split(unit)[0] for unit in units}) or ["user"]
        self._indexes: dict[Any, Index] = {}
        # Each of these is asked for by several claims.
        self.shown = functools.cache(self._shown)
        self.boots = functools.cache(lambda scope: boot.Boots(scope, systemd.unit_path(scope)))
        self.processes = functools.cache(lambda unit: procfs.of_unit(self.unit(unit), self.cgroups()))
        self.code = functools.cache(self._code)
        self.cgroups = functools.cache(procfs.cgroups)
        self.listeners = functools.cache(procfs.listeners)
        self.loaded = functools.cache(systemd.loaded)

    def _shown(self, scope: str) -> dict[str, Unit]:
        names = {unit: self._resolve(unit) for unit in self._units if systemd.split(unit)[0] == scope}
        found = {unit: name for unit, name in names.items() if name}
        return dict(zip(found, systemd.units(scope, list(found.values()))))

    def _resolve(self, unit: str) -> str:
        """The unit's own name. For a pattern, that of the unit which fits it and holds the port, if any."""
        pattern, port = self._units[unit]
        name = systemd.split(pattern)[1]
        if not port:
            return name
        holders = (part for each in self.listeners() if each.port == port for part in each.cgroup.split("/"))
        return next(
            (part for part in holders if fnmatch.fnmatchcase(part, name) and not part.startswith("user@")), ""
        )

    def unit(self, unit: str) -> Unit:
        return self.shown(systemd.split(unit)[0]).get(unit) or Unit(unit, "not-found", "inactive", "dead")

    def boot(self, unit: str) -> Boot:
        scope, name = systemd.split(self.unit(unit).name)
        return self.boots(scope).of(name)

    def running(self, pattern: str) -> list[str]:
        scope, name = systemd.split(pattern)
        up = (unit for unit, is_up in self.loaded(scope).items() if is_up)
        return sorted(unit for unit in up if fnmatch.fnmatchcase(systemd.split(unit)[1], name))

    def variable(self, claim: Claim, unit: str) -> str | None:
        """The declared names are the allow-list: no other value of an environment leaves the host."""
        return self.processes(unit)[0].environment.get(claim["name"])

    def usage(self, claim: Claim, unit: str) -> Usage:
        processes = self.processes(unit)
        names = {os.path.basename(path) for path in (claim["path"], files.real(claim["path"]))}
        opened = {path for process in processes for path in procfs.open_files(process.pid)}
        home = processes[0].environment.get("HOME")
        alike = [path for path in opened if os.path.basename(path.removesuffix(" (deleted)")) in names]
        return Usage(
            sorted(alike or (path for path in opened if databases.has_tables(path, list(claim["tables"])))),
            os.path.realpath(os.path.join(home, claim["home_path"])) if home and claim["home_path"] else "",
        )

    def _code(self, unit: str) -> LiveCode:
        packages = {claim["module"].partition(".")[0] for claim in self._host["code"]}
        return LiveCode(self.processes(unit)[0], packages)

    def module(self, claim: Claim, unit: str) -> Module:
        code = self.code(unit)
        source, (changed, swapped) = code.modules.get(claim["module"]), code.changed()
        if source and source.path:
            path, doubt = os.path.realpath(source.path), source.doubt or "; ".join(swapped)
        else:
            programs = {tuple(process.argv) for process in self.processes(unit) if process.is_python}
            others = [f"{code.entry} starts other Python programs"] if len(programs) > 1 else []
            path, doubt = "", "; ".join([*code.gaps, *others])
        return Module(code.entry, path, files.real(claim["path"]), doubt, changed)

    def _search(self, unit: str, find: Callable[[Index], list[Site]]) -> Search:
        code = self.code(unit)
        key = tuple((name, source.path, source.doubt) for name, source in code.modules.items() if source.tree)
        if key not in self._indexes:  # units mostly run the same code
            self._indexes[key] = Index(code)
        changed, swapped = code.changed()
        gaps = code.gaps if key else [f"{code.entry} leads to no code outside the libraries", *code.gaps]
        return Search(len(key), find(self._indexes[key]), gaps, changed + swapped)

    def use(self, claim: Claim, unit: str) -> Search:
        return self._search(unit, lambda index: _uses(index, claim["name"], claim["string"]))

    def fallback(self, claim: Claim, unit: str) -> Search:
        return self._search(
            unit, lambda index: _handlers(index, claim["call"], claim["string"], (*claim["reporters"],))
        )

    def retired(self, claim: Claim) -> Found:
        units = [unit for scope in self._scopes for unit in self.loaded(scope)]
        # The distribution's own unit files are not the fleet's.
        folders = [
            f
            for scope in self._scopes
            for f in systemd.unit_path(scope)
            if not f.startswith(("/usr/lib", "/lib"))
        ]
        environments = {  # an EnvironmentFile shows nowhere else
            f"the environment of {self.unit(unit).name}": "\n".join(
                map("=".join, process.environment.items())
            )
            for unit in self._units
            for process in attempt(self.processes, unit).get("value", [])[:1]
        }
        return residue.search(
            claim,
            units,
            folders,
            procfs.command_lines(),
            environments,
            self.listeners() if claim["ports"] else [],
        )


@functools.cache
def _uses(index: Index, name: str | None, string: str) -> list[Site]:
    return index.reads(name) if name else index.uses(string)


@functools.cache
def _handlers(index: Index, call: str | None, string: str, reporters: tuple[str, ...]) -> list[Site]:
    handlers = Handlers(index, list(reporters))
    return handlers.of_call(call) if call else handlers.of_string(string)


def lookalikes(claim: Claim) -> Found:
    stem = "/" + claim["module"].replace(".", "/")
    return files.copies(
        claim["path"], (f"{stem}.py", f"{stem}/__init__.py"), claim["search"], claim["exclude"]
    )


def database(claim: Claim) -> Database:
    return databases.describe(claim["path"], list(claim["tables"]))


def database_copies(claim: Claim, live: Callable[[], dict[str, Any]]) -> Copies:
    found = files.copies(
        claim["path"], ("/" + os.path.basename(claim["path"]),), claim["search"], claim["exclude"]
    )
    original = live().get("value") or Database("")
    return Copies(
        [databases.describe_copy(path, original, list(claim["tables"])) for path in found.paths], found.unread
    )


def snapshot(
    host: dict[str, Any], units: dict[str, tuple[str, int]], dials: dict[str, tuple[str, int]]
) -> dict[str, Any]:
    """Each section maps keys to `{"value": ...}` or `{"error": why}`."""
    collector = Collector(host, units)

    def each(section: str, look: Callable[[Claim], Any]) -> dict[str, Any]:
        return {claim["id"]: attempt(look, claim) for claim in host[section]}

    def each_unit(section: str, look: Callable[[Claim, str], Any]) -> dict[str, Any]:
        return {f"{c['id']} {unit}": attempt(look, c, unit) for c in host[section] for unit in c["units"]}

    with ThreadPoolExecutor(4) as pool:  # SQLite and the disk release the interpreter while they work
        live = {claim["id"]: pool.submit(attempt, database, claim) for claim in host["databases"]}
        copies = pool.submit(
            each, "databases", lambda claim: database_copies(claim, live[claim["id"]].result)
        )
        trees = pool.submit(each, "code", lookalikes)
        return {
            "now": time.time(),
            "dial": {key: attempt(procfs.dial, *address) for key, address in dials.items()},
            "listeners": {"": attempt(collector.listeners)},
            "unit": {unit: attempt(collector.unit, unit) for unit in units},
            "boot": {unit: attempt(collector.boot, unit) for unit in units},
            "running": {pattern: attempt(collector.running, pattern) for pattern in host["unit_patterns"]},
            "module": each_unit("code", collector.module),
            "use": each_unit("uses", collector.use),
            "fallback": each_unit("fallbacks", collector.fallback),
            "usage": each_unit("databases", collector.usage),
            "variable": each_unit("environment", collector.variable),
            "timer": each("timers", lambda claim: systemd.timer(claim["unit"])),
            "folder": each("folders", lambda claim: files.entries(claim["path"], claim["match"])),
            "retired": each("retired", collector.retired),
            "stamp": each("documents", lambda claim: files.stamp(claim["path"], claim["stamp"])),
            "database": {key: future.result() for key, future in live.items()},
            "copies": copies.result(),
            "lookalikes": trees.result(),
        }


def trace(path: str, tables: list[str], token: str) -> dict[str, Any]:
    return attempt(databases.trace, path, tables, token)
