import sqlite3
from contextlib import closing

from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.databases import COMMON, database
from tests_unit.controls.plants import NO_SSH, claim, file, link, table, with_findings


def sql(script, *names):
    def plant(world):
        for name in names:
            world.host.database(name, notes=[])
            with closing(sqlite3.connect(world.host.home / name)) as connection:
                connection.executescript(script)

    return plant


BOTH = ("data/main.db", "old/main.db")
INDEXED = sql("CREATE VIRTUAL TABLE docs USING fts5(body); CREATE TABLE docs_archive (body)", *BOTH)

test_controls = table(
    "no_database_copies",
    healthy("a link, and near names", link("alias/main.db", "data/main.db"), file("old/domain.db")),
    healthy(
        "an excluded backup",
        database("backups/main.db", notes=[1]),
        claim("databases", exclude=["~/backups"]),
    ),
    NO_SSH,
    violated("copy_behind", "an older copy", database("old/main.db", notes=[1, 2]), says="2 rows in notes"),
    violated("copy_behind", "an equal copy", database("old/main.db", notes=[1, 2, 3]), says="is equal"),
    violated("copy_forked", "fewer rows, but one of its own", database("old/main.db", notes=[9, 2])),
    violated("copy_forked", "in an undeclared table", database("old/main.db", notes=[1], users=[1])),
    violated("copy_forked", "more rows", database("old/main.db", notes=[1, 2, 3, 4]), says="is forked"),
    violated(
        "copy_forked",
        "in a table named like an index's own",
        INDEXED,
        sql("INSERT INTO docs_archive VALUES (1)", BOTH[1]),
    ),
    violated(
        "copy_forked", "in the text of an index", INDEXED, sql("INSERT INTO docs VALUES ('own')", BOTH[1])
    ),
    violated(
        "copy_behind",
        "an index that has grown",
        INDEXED,
        sql("INSERT INTO docs VALUES ('a')", *BOTH),
        sql("INSERT INTO docs VALUES ('b')", BOTH[0]),
    ),
    violated(
        "copy_not_compared",
        "a corrupt copy",
        file("old/main.db", "x" * 200),
        says="old/main.db",
        shows="so keep it",
    ),
    unknown("search_incomplete", "a folder that does not exist", claim("databases", search=["~/nowhere"])),
    with_findings(
        "copy_forked copy_behind",
        "one copy of each kind",
        database("old/main.db", notes=[9]),
        database("older/main.db", notes=[1]),
    ),
    common=COMMON,
)
