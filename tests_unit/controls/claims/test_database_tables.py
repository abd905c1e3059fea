import sqlite3
from contextlib import closing

from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.databases import COMMON, GONE, database
from tests_unit.controls.plants import NO_SSH, claim, file, table, with_findings


def has_vectors(world):
    with closing(sqlite3.connect(world.host.home / "data/main.db")) as connection:
        connection.executescript("""PRAGMA writable_schema=ON;
            INSERT INTO sqlite_master
            VALUES ('table', 'vectors', 'vectors', 0, 'CREATE VIRTUAL TABLE vectors USING vec0(v)')""")


test_controls = table(
    "database_tables",
    healthy("exactly the minimum", says="3 rows in notes"),
    healthy(
        "a question mark in its path",
        database("a?b/x.db", notes=[1, 2, 3]),
        claim("databases", path="~/a?b/x.db"),
    ),
    NO_SSH,
    violated(
        "database_missing",
        "and it is not created",
        GONE,
        then=lambda w: not any((w.host.home / "data").iterdir()),
    ),
    violated("table_missing", "one letter more", claim("databases", tables={"notess": 0})),
    violated("table_missing", "an empty file", file("data/main.db"), claim("databases", tables={})),
    violated("too_few_rows", "one row short", claim("databases", tables={"notes": 4})),
    unknown("database_unreadable", "corrupt", file("data/main.db", "x" * 200), says="main.db"),
    healthy(
        "a virtual table whose module is not loaded",
        has_vectors,
        claim("databases", tables={}),
        shows="no such module",
    ),
    unknown(
        "database_unreadable",
        "its rows are asked for",
        has_vectors,
        claim("databases", tables={"vectors": 1}),
    ),
    healthy("it need only be there", has_vectors, claim("databases", tables={"vectors": 0})),
    with_findings(
        "table_missing too_few_rows",
        "one table is missing, and another is short",
        claim("databases", tables={"users": 0, "notes": 4}),
    ),
    common=COMMON,
)
