"""A SQLite connection that cannot write to a database, lock it, or create or delete a file beside it.

SQLite is never told where the database is: even with `mode=ro` it opens the write-ahead log for writing, and
deletes it if it believes that it is the last user. It opens an empty file in a private folder, beside a copy
of the log, and that file's descriptor is then replaced by a read-only one of the real database.

Without locks, the owner may write during a read. Such a read is thrown away and repeated.
"""

from __future__ import annotations

import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ..facts import CannotRead
from ..files import open_regular

T = TypeVar("T")
READ_SECONDS = 10
RETRY_SECONDS = 2
MAX_LOG = 256 * 1024 * 1024
_TICK = 0.011  # the kernel stamps files with a clock that moves at least this often
_SHARED_LOCK = 0x40000002  # the first byte of the range that SQLite locks


def reading(path: str, read: Callable[[sqlite3.Connection], T]) -> T:
    """What `read` makes of the database's last committed state."""
    if not os.path.isfile(path):
        raise CannotRead("it is not a regular file")
    deadline, tries = time.monotonic() + RETRY_SECONDS, 0
    while True:
        before = _version(path)
        if time.time() - os.stat(path).st_ctime < _TICK:
            time.sleep(_TICK)  # a write in the same tick would leave the same stamp
        if not (obstacle := _unfinished_write(path)):
            try:
                with _connect(path) as database:
                    answer = read(database)
                if _version(path) == before:
                    return answer
            except sqlite3.Error:
                if _version(path) == before:
                    raise
        tries += 1
        if tries >= 3 and time.monotonic() > deadline:
            raise CannotRead(obstacle or f"it was written to during each of {tries} reads")
        time.sleep(_TICK)


def _head(path: str, size: int) -> bytes | None:
    try:
        with open_regular(path) as file:
            return file.read(size)
    except FileNotFoundError:
        return None


def _version(path: str) -> tuple[object, ...]:
    """It changes when the main file is written or the log starts over. Appending to the log spoils no read."""
    status = os.stat(path)
    return status.st_ino, status.st_ctime_ns, _head(path, 100), _head(path + "-wal", 32) or b""


def _unfinished_write(path: str) -> str:
    """Why the main file may hold part of a transaction, if it may."""
    journal = _head(path + "-journal", 8)
    if journal is not None:
        return "its rollback journal holds an unfinished transaction" if any(journal) else ""
    with open_regular(path) as file:
        if file.read(19)[18:] == b"\2":  # WAL mode
            return ""
        os.lseek(file.fileno(), _SHARED_LOCK, os.SEEK_SET)
        try:
            os.lockf(file.fileno(), os.F_TEST, 1)  # asks about the lock, and does not take it
        except (BlockingIOError, PermissionError):
            return "its owner has locked it, and keeps no journal that would show an unfinished transaction"
    return ""


@contextmanager
def _connect(path: str) -> Iterator[sqlite3.Connection]:
    with ExitStack() as stack:
        with tempfile.TemporaryDirectory(prefix="fleetvet-") as folder, open_regular(path) as real:
            (placeholder := Path(folder, "database")).touch()
            _copy_log(path + "-wal", f"{placeholder}-wal")
            database = sqlite3.connect(f"{placeholder.as_uri()}?mode=ro&vfs=unix-none", uri=True)
            stack.enter_context(closing(database))
            os.dup2(real.fileno(), _descriptor(placeholder), inheritable=False)
            database.execute("PRAGMA locking_mode=EXCLUSIVE")  # the log is then indexed in memory
            database.execute("PRAGMA schema_version").fetchall()  # opens the log, so that the folder can go
        database.text_factory = bytes
        alarm = threading.Timer(READ_SECONDS, database.interrupt)
        alarm.start()
        stack.callback(alarm.cancel)
        yield database


def _copy_log(log: str, copy: str) -> None:
    if not os.path.isfile(log):
        return
    with suppress(FileNotFoundError), open_regular(log) as source, open(copy, "wb") as target:
        size = os.fstat(source.fileno()).st_size
        if size > MAX_LOG:
            raise CannotRead(f"its write-ahead log is larger than the limit of {MAX_LOG} bytes")
        while target.tell() < size and (block := source.read(1 << 20)):
            target.write(block)


def _descriptor(file: Path) -> int:
    """The descriptor by which this process has the file open."""
    wanted = file.stat()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), wanted):
                return descriptor
    raise CannotRead("this build of SQLite cannot be given a read-only descriptor")
