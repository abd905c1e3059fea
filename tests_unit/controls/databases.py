"""SQLite databases and their copies."""

from tests_unit.controls.rows import (
    NO_SSH,
    claim,
    environment,
    file,
    healthy,
    link,
    remove,
    table,
    unknown,
    violated,
)


def database(name="data/main.db", **tables):
    return lambda world: world.host.database(name, **tables)


def holds_open(*names):
    return lambda world: world.host.open_files.update(
        {"a.service": [f"{world.host.home}/{name}" for name in names]}
    )


COMMON = [
    database(notes=[1, 2, 3]),
    claim("databases", path="~/data/main.db", units=["a"], tables={"notes": 3}, search=["~"]),
]
GONE = remove("data/main.db")

CONTROLS = [
    *table(
        "database_tables",
        COMMON,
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
    ),
    *table(
        "database_used",
        COMMON,
        healthy("an open descriptor", holds_open("data/main.db", "data/main.db-wal", "cache.db")),
        healthy("inferred from HOME", claim("databases", home_path="data/main.db"), says="inferred"),
        NO_SSH,
        unknown("blocked", "no database", GONE),
        unknown("database_not_open", "no descriptor, and nothing to infer from"),
        violated(
            "other_database",
            "a descriptor outranks HOME",
            claim("databases", home_path="data/main.db"),
            holds_open("old/main.db"),
        ),
        violated(
            "other_database",
            "the same tables under another name",
            claim("databases", home_path="data/main.db"),
            database("staging.db", notes=[]),
            holds_open("staging.db"),
        ),
        healthy(
            "other tables under another name",
            claim("databases", home_path="data/main.db"),
            database("cache.db", pages=[]),
            holds_open("cache.db"),
        ),
        violated("other_database", "both are open", holds_open("data/main.db", "old/main.db")),
        violated("other_database", "a file that was replaced", holds_open("data/main.db (deleted)")),
        violated(
            "other_database",
            "another HOME",
            claim("databases", home_path="data/main.db"),
            environment(HOME="$HOME/old"),
            says="inferred",
        ),
    ),
    *table(
        "no_database_copies",
        COMMON,
        healthy("a link, and near names", link("alias/main.db", "data/main.db"), file("old/domain.db")),
        healthy(
            "an excluded backup",
            database("backups/main.db", notes=[1]),
            claim("databases", exclude=["~/backups"]),
        ),
        NO_SSH,
        violated(
            "copy_behind", "an older copy", database("old/main.db", notes=[1, 2]), says="2 rows in notes"
        ),
        violated("copy_behind", "an equal copy", database("old/main.db", notes=[1, 2, 3])),
        violated("copy_forked", "fewer rows, but one of its own", database("old/main.db", notes=[9, 2])),
        violated("copy_forked", "in an undeclared table", database("old/main.db", notes=[1], users=[1])),
        violated("copy_forked", "more rows", database("old/main.db", notes=[1, 2, 3, 4])),
        violated("copy_not_compared", "a corrupt copy", file("old/main.db", "x" * 200), says="old/main.db"),
        unknown(
            "search_incomplete", "a folder that does not exist", claim("databases", search=["~/nowhere"])
        ),
    ),
]
