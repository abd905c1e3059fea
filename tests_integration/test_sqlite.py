"""Reading a real SQLite database in each of its states creates nothing, changes nothing and sees every row."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

READ = "import sys; from fleetvet.host.collector.databases import describe; print(describe(sys.argv[1], []).rows)"


def contents(folder):
    """Through another process: closing a file here would drop the writer's locks."""
    return subprocess.run("sha256sum *", shell=True, cwd=folder, capture_output=True, check=True).stdout


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
@pytest.mark.parametrize(
    "state", ["closed", "open", "in a transaction", "copied", "copied without its index"]
)
def test_reading(tmp_path, mode, state):
    (folder := tmp_path / "live ?#%").mkdir()
    with closing(sqlite3.connect(folder / "a.db", isolation_level=None, timeout=0)) as writer:
        writer.executescript(f"PRAGMA journal_mode={mode}; CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)")
        if state == "closed":
            writer.close()
        elif state == "in a transaction":
            writer.executescript("BEGIN IMMEDIATE; INSERT INTO t VALUES (3)")
        elif state.startswith("copied"):
            ignored = shutil.ignore_patterns("*-shm") if "without" in state else None
            folder = shutil.copytree(folder, tmp_path / "copy", ignore=ignored)
        before = contents(folder)
        read = subprocess.run(
            [sys.executable, "-c", READ, folder / "a.db"], capture_output=True, text=True, check=True
        )
        assert (read.stdout, contents(folder)) == ("{'t': 2}\n", before)
