"""Judging whether a declared database is there, with its tables and rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fleetvet import Halt, Verdict, blocked, holds, unknown, violation, worst
from fleetvet.registry import Database

if TYPE_CHECKING:
    from fleetvet.host.collector import facts
    from fleetvet.host.snapshot import Snapshot

MISSING = violation("database_missing", "Correct `path`, or restore the database.")
UNREADABLE = unknown(
    "database_unreadable", "Check the file's permissions, and run PRAGMA integrity_check on a copy."
)
TABLE_MISSING = violation(
    "table_missing", "Check that this is the right database, and that its migrations ran."
)
TOO_FEW_ROWS = violation("too_few_rows", "Check whether the database was replaced or emptied.")


def judge(declared: Database, database: facts.Database) -> Verdict:
    if not database.path:
        return MISSING(f"there is no {declared.path}")
    if database.error:
        return UNREADABLE(f"{database.path}: {database.error}")
    if unread := [f"{table}: {why}" for table, why in database.unread.items() if declared.tables.get(table)]:
        return UNREADABLE(f"{database.path} cannot count {'; '.join(unread)}")
    counts = dict.fromkeys(database.unread, 0) | database.rows
    seen = f"{database.path} has {rows(database.rows)}"
    findings = [holds(seen).noting({f"rows in {table}": count for table, count in database.rows.items()})]
    if missing := [table for table in declared.tables if table not in counts]:
        findings.append(TABLE_MISSING(f"{database.path} has no table {', '.join(missing)}"))
    elif not counts:
        findings.append(TABLE_MISSING(f"{database.path} has no tables at all"))
    if short := {
        table: least for table, least in declared.tables.items() if counts.get(table, least) < least
    }:
        findings.append(TOO_FEW_ROWS(seen, expected=f"at least {rows(short)}"))
    return worst(findings).leaving_out(
        *(f"the rows of {table}: {why}" for table, why in database.unread.items())
    )


def require(snapshot: Snapshot, declared: Database) -> facts.Database:
    database = snapshot.database(declared.id)
    if not database.path:
        raise Halt(blocked(f"test_database_tables[{declared.id}]", judge(declared, database)))
    return database


def rows(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} rows in {table}" for table, count in counts.items()) or "no such tables"
