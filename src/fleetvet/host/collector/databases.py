"""Reading SQLite databases without creating, changing or holding up anything."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import time
from contextlib import suppress
from typing import Any

from . import files
from .facts import CannotRead, Database
from .readonly import reading

COMPARE_SECONDS = 0.5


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
