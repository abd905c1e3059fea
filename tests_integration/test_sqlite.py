"""Reading a real SQLite database, in each of its states, changes nothing and never gives a wrong count."""

import itertools
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress

import pytest

from fleetvet.host.collector.sqlite import databases, readonly

# The owner is another process, as on a host: SQLite's locks do not show within one process.
OWNER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
for line in sys.stdin:
    for statement in line.split(";"):
        database.execute(statement).fetchall()
    print("done", flush=True)
"""
ROWS = (
    "INSERT INTO t WITH RECURSIVE c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c LIMIT {}) "
    "SELECT zeroblob(99) FROM c"
)
# What the owner has done when it is read, and how many rows it has committed.
STATES = {
    "only read": ("SELECT * FROM t", 2),
    "idle": (ROWS.format(3), 5),
    "in its first transaction": (f"BEGIN; {ROWS.format(1)}", 2),
    "in a transaction": (f"{ROWS.format(3)}; BEGIN; {ROWS.format(1)}", 5),
    "in a transaction that spilled": (
        f"{ROWS.format(3)}; PRAGMA cache_size=5; BEGIN; {ROWS.format(2000)}",
        5,
    ),
}


@pytest.fixture(autouse=True)
def _few_retries(monkeypatch):
    monkeypatch.setattr(readonly, "RETRY_SECONDS", 0)


@pytest.fixture
def path():
    """In memory, since the matrix makes hundreds of synchronous commits."""
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="live ?#%") as folder:
        yield f"{folder}/a.db"


def create(path, journal):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA journal_mode={journal}; CREATE TABLE t (n); {ROWS.format(2)}")


@contextmanager
def owner(path):
    """Gives a function that runs SQL in the owner, which is killed at the end."""

    def run(sql):
        print(sql, file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"

    command = [sys.executable, "-IS", "-c", OWNER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield run
        finally:
            process.kill()


def contents(path):
    folder = os.path.dirname(path)
    found = {".": os.stat(folder).st_mtime_ns}
    for entry in os.scandir(folder):
        with open(entry, "rb") as file:
            found[entry.name] = entry.inode(), entry.stat().st_ctime_ns, file.read()
    return found


def count(path):
    """The rows that the collector sees, or None if it cannot tell."""
    before = contents(path)
    found = databases.describe(path, [])
    assert contents(path) == before
    return None if found.error else found.rows["t"]


@pytest.mark.parametrize(
    ("journal", "locking", "state"),
    list(
        itertools.product(
            ["WAL", "DELETE", "TRUNCATE", "PERSIST", "MEMORY", "OFF"], ["NORMAL", "EXCLUSIVE"], STATES
        )
    ),
)
def test_a_live_owner_and_a_killed_one_lose_nothing(path, journal, locking, state):
    sql, committed = STATES[state]
    has_spilled = "spilled" in state and journal != "WAL"
    has_no_journal = journal in ("MEMORY", "OFF")
    is_locked_blind = has_no_journal and locking == "EXCLUSIVE" and sql.startswith("INSERT")
    create(path, journal)
    with owner(path) as run:
        run(f"PRAGMA locking_mode={locking}; PRAGMA journal_mode={journal}; {sql}")
        assert count(path) == (None if has_spilled or is_locked_blind else committed)
        run(("COMMIT; " if "BEGIN" in sql else "") + ROWS.format(3000))
    total = committed + 3000 + (2000 if "spilled" in state else "BEGIN" in sql)
    assert count(path) == total
    with closing(sqlite3.connect(path)) as survivor:
        assert survivor.execute("SELECT count(*) FROM t").fetchone() == (total,)

    os.remove(path)
    create(path, journal)
    with owner(path) as run:
        run(f"PRAGMA locking_mode={locking}; PRAGMA journal_mode={journal}; {sql}")
    seen = count(path)
    if not (has_spilled and has_no_journal):  # there the kill itself corrupts the file
        assert seen == (None if has_spilled else committed)
        with closing(sqlite3.connect(path)) as survivor:
            assert survivor.execute("SELECT count(*) FROM t").fetchone() == (committed,)


@pytest.mark.parametrize("left_out", ["nothing", "*-shm"])
def test_a_copy_is_read_with_its_log(path, tmp_path, left_out):
    create(path, "WAL")
    with owner(path) as run:
        run(ROWS.format(3))
        shutil.copytree(os.path.dirname(path), tmp_path / "copy", ignore=shutil.ignore_patterns(left_out))
    assert count(f"{tmp_path}/copy/a.db") == 5


@pytest.mark.parametrize(
    "sql", ["DELETE FROM t", "PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA journal_mode=OFF"]
)
def test_even_a_statement_that_writes_changes_nothing(path, sql):
    create(path, "WAL")
    with owner(path) as run:
        run(ROWS.format(3))
    before = contents(path)
    with suppress(sqlite3.Error):
        readonly.reading(path, lambda database: database.execute(sql).fetchall())
    assert contents(path) == before


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_read_holds_up_no_write_and_is_repeated_after_one(path, journal):
    create(path, journal)
    writes = [f"{ROWS.format(3)}; PRAGMA wal_checkpoint(TRUNCATE)"]

    def read(database):
        rows = database.execute("SELECT 1 FROM t")
        if writes:
            run(writes.pop())  # the owner waits for no lock, so one would end it
        return len(rows.fetchall())

    with owner(path) as run:
        assert readonly.reading(path, read) == 5


def test_a_log_past_the_limit_is_refused_and_no_copy_stays(path, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(readonly, "MAX_LOG", 100_000)
    create(path, "WAL")
    with owner(path) as run:
        run(ROWS.format(3))
        assert readonly.reading(path, lambda _: os.listdir(tmp_path)) == []
        run(ROWS.format(3000))
        assert "larger than the limit" in databases.describe(path, []).error
    assert os.listdir(tmp_path) == []
