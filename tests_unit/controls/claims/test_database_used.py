from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.databases import COMMON, GONE, database
from tests_unit.controls.plants import NO_SSH, claim, environment, file, table


def holds_open(*names):
    return lambda world: world.host.open_files.update(
        {"a.service": [f"{world.host.home}/{name}" for name in names]}
    )


READS_DB = file("lib/core/app.py", "import os\nPATH = os.getenv('DB', 'data/main.db')")

test_controls = table(
    "database_used",
    healthy("an open descriptor", holds_open("data/main.db", "data/main.db-wal", "cache.db")),
    healthy("inferred from HOME", claim("databases", home_path="data/main.db"), says="inferred"),
    healthy("named in its code", file("lib/core/app.py", "DB = 'data/main.db'"), says="inferred"),
    healthy("named by a variable that it reads", READS_DB, environment(DB="sqlite:///$HOME/data/main.db")),
    unknown("database_not_open", "a variable that it does not read", environment(DB="$HOME/data/main.db")),
    unknown("database_not_open", "a default that is overridden", READS_DB, environment(DB="staging.db")),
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
    common=COMMON,
)
