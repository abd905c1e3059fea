"""The code, databases and fallbacks of running units, proposed as claims."""

from __future__ import annotations

import ast
import difflib
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from . import files, procfs
from .facts import CannotRead, Claim, Unit
from .procfs import Running
from .python.handlers import SETTLED, SILENT, Handlers
from .python.imports import LiveCode, Source
from .python.usage import Index
from .sqlite import databases, lasting, naming

# Other copies of a module or a database are normal in these.
_SKIPPED = ["site-packages", "dist-packages", ".cache", ".local/share/Trash"]
_SERVERS = {"uvicorn", "gunicorn", "hypercorn"}
_DATABASE = re.compile(r"[^\0]*\.(db|sqlite3?)")
_DELETED = re.compile(r"(/.*\.(?:db|sqlite3?))(?:-wal)? \(deleted\)")
_DELETION = re.compile(r"\b(?:delete\s+from|drop\s+table(?:\s+if\s+exists)?)\s+\W?(\w+)", re.I)
_LOOKS, _BETWEEN_LOOKS = 5, 0.05  # to tell a connection that is kept from one that is made for a request
_BACKUP = re.compile(r"/\.?backups?/", re.I)
_PORT = re.compile(r"^(?:\w+://)?[\w.\[\]:-]+:(\d{2,5})(?:/|$)")


class Proposals:
    def __init__(self, units: dict[str, Unit], agents: list[str], ports: list[int]) -> None:
        self._agents, self._ports = agents, set(ports)
        self._processes: dict[str, list[Running]] = {}
        self._code: dict[str, LiveCode] = {}
        self._unread: list[Claim] = []
        cgroups = procfs.cgroups()
        for name, unit in units.items():
            try:
                if unit.is_running:
                    process, *_ = self._processes[name] = procfs.of_unit(unit, cgroups)
                    if process.is_python:
                        self._code[name] = live_code(process)
            except (CannotRead, OSError) as error:
                if name in agents:
                    self._unread.append(Claim("code", name, {}, f"{name} cannot be read: {error}"))

    def all(self) -> list[Claim]:
        code, stores = list(self._modules()), list(self._databases())
        searched: list[tuple[Claim, tuple[str, ...]]] = [
            (claim, files.endings_of(claim.fields["module"]))
            for claim in code
            if claim.fields["module"] != "__main__"
        ]
        searched += ((claim, (os.path.basename(claim.fields["path"]),)) for claim in stores)
        finder = files.Finder({ending for _, endings in searched for ending in endings})
        live = {claim.fields["path"] for claim in (*code, *stores)}
        live |= {source.name for each in self._code.values() for source in each.sources}
        live |= {  # a unit's own database need not be open
            os.path.realpath(os.path.join(self._processes[unit][0].cwd, text))
            for unit, each in self._code.items()
            for text in filter(_DATABASE.fullmatch, naming.texts(each))
            if not text.startswith(("/", "~"))
        }
        for claim, endings in searched:
            _add_search(
                claim, endings, finder, live, _is_like_code if claim.section == "code" else _is_like_database
            )
        return [*code, *self._unread, *self._fallbacks(), *stores]

    def _modules(self) -> Iterator[Claim]:
        claims: dict[tuple[str, str, str], Claim] = {}
        for unit in filter(self._code.__contains__, self._agents):
            code = self._code[unit]
            own = [(name, source) for name, source in code.modules.items() if source.tree]
            if not own:
                continue
            name, source = min(own, key=lambda pair: _rank(code, *pair))
            doubt = (
                source.doubt
                or "; ".join(code.changed()[1])
                or ("" if os.path.exists(source.name) else source.name)
            )
            fields = {"module": name, "path": source.name, "units": []}
            label = os.path.basename(source.name)[:-3] if name == "__main__" else name
            claims.setdefault((name, source.name, doubt), Claim("code", label, fields, doubt)).fields[
                "units"
            ].append(unit)
        for (name, path, _), claim in claims.items():
            if "." in name and any(other == name and its != path for other, its, _ in claims):
                claim.note = f"the units do not agree on which {name} they use"
            yield claim

    def _databases(self) -> Iterator[Claim]:
        """A claim lists the units that a run can tie to the file: by a descriptor that stays, or by its name."""
        held, glimpsed = self._open_files()
        named: dict[str, set[str]] = {}
        at_home: dict[str, str] = {}  # the path under a HOME, by the real one
        for unit, (process, *_) in self._processes.items():
            for path in naming.databases_of(process, self._code.get(unit)):
                named.setdefault(path, set()).add(unit)
            home = process.environment.get("HOME", "")
            texts = naming.texts(self._code[unit]) if unit in self._code and home else ()
            for text in (each for each in texts if each.startswith("~/") and _DATABASE.fullmatch(each)):
                path = os.path.realpath(home + text[1:])
                named.setdefault(path, set()).add(unit)
                at_home.setdefault(path, text[2:])
        deleted = {gone[1]: users for path, users in held.items() if (gone := _DELETED.fullmatch(path))}
        held |= deleted
        for path in sorted({*deleted, *filter(databases.is_database, {*glimpsed, *named})}):
            fields: dict[str, Any] = {"path": path} | (
                {"home_path": at_home[path]} if path in at_home else {}
            )
            units, found = held.get(path, set()) | named.get(path, set()), databases.describe(path, [])
            if path in deleted or "malformed" in found.error:
                doubt = ""
            elif not units:
                doubt = "it is open only now and then, and nothing shows who uses it. Give `home_path`"
            else:
                doubt = found.error or ("" if found.rows else "it has no tables")
            if not found.error and (pins := lasting.least_rows(found, self._deleted_from())):
                fields["tables"] = pins
            fields["units"] = sorted(units or glimpsed[path])
            yield Claim("databases", os.path.basename(path), fields, doubt)

    def _open_files(self) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
        """The units that have each file open at every one of several looks, and those that have at any."""
        looks = []
        for n in range(_LOOKS):
            time.sleep(_BETWEEN_LOOKS if n else 0)
            looks.append(pairs := set[tuple[str, str]]())
            for unit, processes in self._processes.items():
                with suppress(OSError):
                    pairs |= {(path, unit) for each in processes for path in procfs.open_files(each.pid)}
        held: dict[str, set[str]] = {}
        glimpsed: dict[str, set[str]] = {}
        for path, unit in set.union(*looks):
            glimpsed.setdefault(path, set()).add(unit)
            if all((path, unit) in pairs for pairs in looks):
                held.setdefault(path, set()).add(unit)
        return held, glimpsed

    def _deleted_from(self) -> set[str]:
        texts = (text for code in self._code.values() for text in naming.texts(code))
        return {table.lower() for text in texts for table in _DELETION.findall(text)}

    def _fallbacks(self) -> Iterator[Claim]:
        """An address of another service, in the code or in a variable that the code reads, marks a call to it."""
        claims: dict[tuple[str, str], Claim] = {}
        listeners = procfs.listeners()
        for unit in filter(self._code.__contains__, self._agents):
            code, process = self._code[unit], self._processes[unit][0]
            others = self._ports - {
                each.port for each in listeners if each.cgroup.endswith("/" + unit.rpartition("/")[2])
            }
            handlers, covered = None, set[str]()
            for string, port in _addresses(code, process):
                if port not in others:
                    continue
                handlers = handlers or Handlers(Index(code), [])
                sites = handlers.of_string(string)
                if {
                    site.where for site in sites
                } <= covered:  # a variable and its default mark the same calls
                    continue
                covered |= {site.where for site in sites}
                unsure = [
                    *code.gaps,
                    *(f"{s.where} cannot be settled" for s in sites if s.doubt or s.kind not in SETTLED),
                ]
                is_silent = any(site.kind == SILENT and not site.doubt for site in sites)
                doubt = (
                    "the code is newer than the process"
                    if any(code.changed())
                    else ""
                    if is_silent
                    else "; ".join(unsure)
                )
                claim = claims.setdefault(
                    (string, doubt),
                    Claim("fallbacks", f"port-{port}", {"string": string, "units": []}, doubt),
                )
                if unit not in claim.fields["units"]:
                    claim.fields["units"].append(unit)
        yield from claims.values()


def _addresses(code: LiveCode, process: Running) -> Iterator[tuple[str, int]]:
    """Each port that the code names, with the string that marks it: an address, or a variable that holds it."""
    for text in (each for each in naming.texts(code) if "@" not in each):
        value = process.environment.get(text, text)
        if address := _PORT.match(value):
            yield text if text in process.environment else address[0].rstrip("/"), int(address[1])
        elif "PORT" in text.upper() and re.fullmatch(r"[0-9]{2,5}", value):
            yield text, int(value)


def live_code(process: Running) -> LiveCode:
    """A package that is installed among the libraries is the unit's own if it is the one that was started."""
    code = LiveCode(process, set())
    started = [*code.served, *(name for name in code.main if name != "__main__")]
    if (
        re.search(r"/bin/[^/.]+$", code.entry) and len(code.sources) == 1 and (tree := code.sources[0].tree)
    ):  # a console script
        started += (str(node.module) for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    packages = {name.partition(".")[0] for name in started} - _SERVERS
    return LiveCode(process, packages) if packages & code.libraries else code


def _rank(code: LiveCode, name: str, source: Source) -> tuple[bool, ...]:
    """The module that is the agent comes first: it is certain, speaks A2A, and is neither a runner nor empty."""
    assert source.tree
    imports = " ".join(
        ast.unparse(n) for n in ast.walk(source.tree) if isinstance(n, (ast.Import, ast.ImportFrom))
    )
    is_empty = not any(
        isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Assign))
        for node in source.tree.body
    )
    return bool(source.doubt), is_empty, name == "__main__", "a2a" not in imports, name not in code.served


def _add_search(
    claim: Claim,
    endings: tuple[str, ...],
    finder: files.Finder,
    live: set[str],
    is_like: Callable[[Claim, str], bool],
) -> None:
    """Searches the home folder from now on, less what only shares the name and what cannot be read."""
    path = claim.fields["path"]
    if claim.doubt or re.search(r"/(site|dist)-packages/", path):  # its source lies elsewhere by design
        return
    found = files.copies(finder, path, endings, ["~"], _SKIPPED)
    if any(not each.startswith("/") for each in found.unread):
        claim.note = f"no search for copies is declared: {found.unread[0]}"
        return
    home = os.path.expanduser("~")
    namesakes = [
        each for each in found.paths if each in live or "/build/lib" in each or not is_like(claim, each)
    ]
    closed = [each.rpartition(": ")[0] for each in found.unread]
    claim.fields |= {
        "search": ["~"],
        "exclude": [*_SKIPPED, *(re.sub(f"^{re.escape(home)}/", "~/", p) for p in (*closed, *namesakes))],
    }


def _is_like_code(claim: Claim, other: str) -> bool:
    """Many unrelated files are called `app.py`. A package's name in the path is evidence enough."""
    try:
        ours, theirs = (
            [line for line in files.read(p, 1 << 20).splitlines() if line.strip()]
            for p in (claim.fields["path"], other)
        )
    except (OSError, CannotRead):
        return False
    return "." in claim.fields["module"] or difflib.SequenceMatcher(None, ours, theirs).quick_ratio() > 0.5


def _is_like_database(claim: Claim, other: str) -> bool:
    return not _BACKUP.search(other) and bool(
        databases.describe(claim.fields["path"], []).rows.keys() & databases.describe(other, []).rows.keys()
    )
