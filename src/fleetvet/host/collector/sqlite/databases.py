"""Reading SQLite databases without creating, changing or holding up anything."""

from __future__ import annotations

import hashlib
import os
import re
import sqlite3
import time
from contextlib import suppress

from .. import files
from ..facts import CannotRead, Database
from .readonly import reading

COMPARE_SECONDS = 3
_INDEX_OF = {"fts5": ("data", "idx", "docsize", "config"), "fts4": ("segments", "segdir", "stat", "docsize")}
_INDEX_OF["fts3"] = _INDEX_OF["fts4"]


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
    def count(database: sqlite3.Connection) -> Database:
        found = Database(real)
        for table in _tables(database, tables):
            try:
                found.rows[table] = database.execute(f"SELECT count(*) FROM {_name(table)}").fetchone()[0]
            except sqlite3.OperationalError as error:
                if table.lower() not in map(str.lower, _virtual(database)):
                    raise
                found.unread[table] = str(error)  # its module, or its tokenizer, is the owner's
        return found

    real = files.real(path)
    try:
        return reading(real, count) if real else Database("")
    except (sqlite3.Error, OSError, CannotRead) as error:
        return Database(real, error=str(error))


def _virtual(database: sqlite3.Connection) -> dict[str, str]:
    """Each virtual table, with the statement that made it."""
    rows = database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table' AND NOT rootpage")
    return {name.decode("utf-8", "replace"): sql.decode("utf-8", "replace").lower() for name, sql in rows}


def _stored(database: sqlite3.Connection) -> list[str]:
    """The tables that hold data. A virtual table keeps its own in plain ones, and a search index is derived.

    The index of a table without content is all that there is of it, and so counts.
    """
    virtual, derived = _virtual(database), set()
    for name, sql in virtual.items():
        module = re.search(r"\busing\s+(\w+)", sql)
        if module and not re.search(r"""content\s*=\s*(''|""|[,)])""", sql):
            derived |= {f"{name}_{suffix}" for suffix in _INDEX_OF.get(module[1], ())}
    return [table for table in _tables(database, []) if table not in virtual and table not in derived]


def is_database(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path) and not path.startswith(("/proc/", "/sys/")):
            with files.open_regular(path) as file:
                return file.read(16) == b"SQLite format 3\0"
    return False


def has_tables(path: str, tables: list[str]) -> bool:
    return bool(tables) and is_database(path) and len(describe(path, tables).rows) == len(tables)


def describe_copy(path: str, live: Database, tables: list[str]) -> Database:
    copy = describe(path, tables)
    copy.uncompared = copy.error or (live.error and f"the live database cannot be read: {live.error}")
    if not copy.uncompared:
        try:
            copy.forked_in, copy.uncompared = reading(
                path, lambda old: reading(live.path, lambda new: _compare(old, new))
            )
        except (sqlite3.Error, OSError, CannotRead) as error:
            copy.uncompared = str(error)
    return copy


def _compare(old: sqlite3.Connection, new: sqlite3.Connection) -> tuple[str, str]:
    """Looks each of the copy's rows up in the live database, newest first, for as long as time allows.

    Gives a table with a row that is missing there, and why rows were left out. Undeclared tables count too.
    """
    tables, unfinished, end = _stored(old), [], time.monotonic() + COMPARE_SECONDS
    for n, table in enumerate(tables):
        if not old.execute(f"SELECT 1 FROM {_name(table)} LIMIT 1").fetchall():
            continue
        if not _tables(new, [table]):
            return table, ""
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
        deadline = time.monotonic() + (end - time.monotonic()) / min(2, len(tables) - n)
        for row in old.execute(f"{select} ORDER BY {keys[0]} DESC"):
            if new.execute(lookup, row[: len(keys)]).fetchall() != [row]:
                return table, ""
            if time.monotonic() > deadline:
                unfinished.append(table)
                break
    return "", f"only the newest rows of {', '.join(unfinished)} were compared in time" if unfinished else ""


def trace(path: str, tables: list[str], token: str) -> dict[str, tuple[int, str]]:
    """For each table that exists: how many rows hold the token, and a digest of all its rows."""

    def scan(database: sqlite3.Connection) -> dict[str, tuple[int, str]]:
        found = {}
        for table in _tables(database, tables):
            marked = digest = 0
            for row in database.execute(f"SELECT * FROM {_name(table)}"):
                marked += any(isinstance(value, bytes) and token.encode() in value for value in row)
                digest += int.from_bytes(hashlib.sha256(repr(row).encode()).digest()[:8], "big")
            found[table] = marked, f"{digest:x}"
        return found

    try:
        return reading(files.real(path), scan)
    except (sqlite3.Error, CannotRead) as error:
        raise CannotRead(f"{path}: {error}") from None


def growth(path: str, table: str, token: str) -> list[int]:
    """The table's row count and highest row id, or with a token how many of its rows hold it."""

    def measure(database: sqlite3.Connection) -> list[int]:
        if not _tables(database, [table]):
            raise CannotRead(f"it has no table {table}")
        if token:
            rows = database.execute(f"SELECT * FROM {_name(table)}")
            return [sum(any(isinstance(v, bytes) and token.encode() in v for v in row) for row in rows)]
        marks = [database.execute(f"SELECT count(*) FROM {_name(table)}").fetchone()[0]]
        with suppress(sqlite3.OperationalError):  # WITHOUT ROWID. The id rises even if old rows are pruned.
            marks.append(database.execute(f"SELECT max(rowid) FROM {_name(table)}").fetchone()[0] or 0)
        return marks

    try:
        return reading(files.real(path), measure)
    except (sqlite3.Error, CannotRead) as error:
        raise CannotRead(f"{path}: {error}") from None
