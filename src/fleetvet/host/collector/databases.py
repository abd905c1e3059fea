"""Reading SQLite databases without creating, changing or holding up anything."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from . import files
from .facts import CannotRead, Database

T = TypeVar("T")
READ_SECONDS = 10
COMPARE_SECONDS = 0.5


@contextmanager
def _connect(path: str, has_log: bool) -> Iterator[sqlite3.Connection]:
    # With no write-ahead log, `immutable` takes no lock and leaves no file. With one it would miss rows.
    options = "immutable=1"
    if has_log and os.path.exists(path + "-shm"):
        if os.geteuid() not in (0, os.stat(path).st_uid):
            raise CannotRead("it belongs to another user, whose writes a reader could break")
        options = "readonly_shm=1"
    elif has_log:  # a copy that nobody has open: its log is indexed in memory
        options = "vfs=unix-none"
    with closing(
        sqlite3.connect(f"{Path(path).as_uri()}?mode=ro&{options}", uri=True, timeout=1)
    ) as database:
        database.text_factory = bytes
        if options == "vfs=unix-none":
            database.execute("PRAGMA locking_mode=EXCLUSIVE")
        alarm = threading.Timer(READ_SECONDS, database.interrupt)
        alarm.start()
        try:
            yield database
        finally:
            alarm.cancel()


def _state(path: str) -> tuple[bool, int, bool]:
    """Whether it has a write-ahead log, when it last changed, and whether a rollback journal is in use."""
    has_log = os.path.exists(path + "-wal") and (
        os.path.exists(path + "-shm") or os.path.getsize(path + "-wal") > 0
    )
    return (
        has_log,
        os.stat(path).st_mtime_ns,
        os.path.exists(path + "-journal") and _is_hot(path + "-journal"),
    )


def _is_hot(journal: str) -> bool:
    try:
        with open(journal, "rb") as file:
            return any(file.read(8))
    except FileNotFoundError:
        return False


def reading(path: str, read: Callable[[sqlite3.Connection], T]) -> T:
    """A read that takes no lock is repeated if the file changed beneath it."""
    if not os.path.isfile(path):
        raise CannotRead("it is not a regular file")
    for _ in range(10):
        before = has_log, _, is_writing = _state(path)
        if not is_writing:
            try:
                with _connect(path, has_log) as database:
                    answer = read(database)
                if has_log or _state(path) == before:
                    return answer
            except sqlite3.Error:
                if _state(path) == before:
                    raise
        time.sleep(0.02)
    raise CannotRead("it was being written at each of ten tries")


def _name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _tables(database: sqlite3.Connection, wanted: list[str]) -> list[str]:
    """Those of `wanted` that exist; or, if none is named, all."""
    listed = database.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    )
    names = [row[0].decode("utf-8", "replace") for row in listed]
    return [name for name in wanted if name.lower() in map(str.lower, names)] if wanted else names


def describe(path: str, tables: list[str]) -> Database:
    def count(database: sqlite3.Connection) -> dict[str, int]:
        return {
            t: database.execute(f"SELECT count(*) FROM {_name(t)}").fetchone()[0]
            for t in _tables(database, tables)
        }

    real = files.real(path)
    try:
        return Database(real, reading(real, count) if real else {})
    except (sqlite3.Error, OSError, CannotRead) as error:
        return Database(real, error=str(error))


def is_database(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path) and not path.startswith(("/proc/", "/sys/")):
            with open(path, "rb") as file:
                return file.read(16) == b"SQLite format 3\0"
    return False


def has_tables(path: str, tables: list[str]) -> bool:
    return bool(tables) and is_database(path) and len(describe(path, tables).rows) == len(tables)


def describe_copy(path: str, live: Database, tables: list[str]) -> Database:
    copy = describe(path, tables)
    copy.relation = "not compared"
    if not copy.error and live.path and not live.error:
        try:
            copy.relation = reading(
                path, lambda old: reading(live.path, lambda new: _relate(old, new, copy, live))
            )
        except (sqlite3.Error, OSError, CannotRead) as error:
            copy.relation = f"not compared ({error})"
    return copy


def _relate(old: sqlite3.Connection, new: sqlite3.Connection, copy: Database, live: Database) -> str:
    """Looks each of the copy's rows up in the live database, newest first, for as long as time allows.

    Undeclared tables count too, since "behind" invites deleting the copy. A search index is derived, and does not.
    """
    virtual = old.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'")
    derived = tuple(row[0].decode("utf-8", "replace") + "_" for row in virtual)
    tables, caveat = [table for table in _tables(old, []) if not f"{table}_".startswith(derived)], ""
    for table in tables:
        if not old.execute(f"SELECT 1 FROM {_name(table)} LIMIT 1").fetchall():
            continue
        if not _tables(new, [table]) or copy.rows.get(table, 0) > live.rows.get(table, 0):
            return f"forked: {table} has rows that the live database lacks"
        info = old.execute(f"PRAGMA table_info({_name(table)})").fetchall()
        columns = ", ".join(_name(row[1].decode()) for row in info)
        keys = ["rowid"]
        try:
            old.execute(f"SELECT rowid FROM {_name(table)} LIMIT 0")
        except sqlite3.OperationalError:  # WITHOUT ROWID
            keys = [_name(row[1].decode()) for row in info if row[5]]
        select = f"SELECT {', '.join(keys)}, {columns} FROM {_name(table)}"
        lookup = f"{select} WHERE " + " AND ".join(
            f"{key} IN (?{n}, CAST(?{n} AS TEXT))" for n, key in enumerate(keys, 1)
        )
        deadline = time.monotonic() + COMPARE_SECONDS / len(tables)
        for row in old.execute(f"{select} ORDER BY {keys[0]} DESC"):
            if new.execute(lookup, row[: len(keys)]).fetchall() != [row]:
                return f"forked: {table} has rows that the live database lacks"
            if time.monotonic() > deadline:
                caveat = ", as far as its newest rows show"
                break
    return ("equal" if copy.rows == live.rows else "behind") + caveat


def trace(path: str, tables: list[str], token: str) -> dict[str, Any]:
    """For each table that exists: how many rows hold the token, and a digest of all its rows."""

    def scan(database: sqlite3.Connection) -> dict[str, Any]:
        found = {}
        for table in _tables(database, tables):
            marked = digest = 0
            for row in database.execute(f"SELECT * FROM {_name(table)}"):
                marked += any(isinstance(value, bytes) and token.encode() in value for value in row)
                digest += int.from_bytes(hashlib.sha256(repr(row).encode()).digest()[:8], "big")
            found[table] = [marked, f"{digest:x}"]
        return found

    try:
        return reading(files.real(path), scan)
    except (sqlite3.Error, CannotRead) as error:
        raise CannotRead(f"{path}: {error}") from None
