"""The mark that a run leaves in its folder until it is saved, by which `notify` learns of one that never was.

The command imports this before anything slow, so that it imports little itself.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

MARKS = ".unsaved-*"
MOST_MARKS = 20  # older ones are removed


class Attempt(NamedTuple):
    is_running: bool
    error: str


@contextmanager
def marked(folder: Path | None) -> Iterator[Callable[[str], None]]:
    """Holds a lock on the mark while the run lives. It gives a function that notes why the run cannot start."""
    with ExitStack() as stack:
        mark = None
        with suppress(OSError):  # a folder that cannot be written is reported with the other outputs
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
                for old in sorted(folder.glob(MARKS))[:-MOST_MARKS]:
                    old.unlink(missing_ok=True)
                # It gets its name only once it is locked, since a mark without a lock stands for a dead run.
                path = folder / f".unsaved-{time.time_ns()}-{os.getpid()}"
                unlocked = path.with_name(f".{path.name}")
                mark = stack.enter_context(open(unlocked, "wb", buffering=0))
                fcntl.flock(mark, fcntl.LOCK_EX)
                unlocked.rename(path)
                stack.callback(_remove_if_saved, path, set(folder.glob("*.json")))

        def note(error: str) -> None:
            with suppress(OSError):
                if mark:
                    mark.write(error.encode(errors="replace"))

        yield note


def _remove_if_saved(mark: Path, earlier: set[Path]) -> None:
    with suppress(OSError):
        if set(mark.parent.glob("*.json")) - earlier:
            mark.unlink()


def read(path: Path) -> Attempt | None:
    """None if the run has been saved meanwhile."""
    with suppress(FileNotFoundError), open(path, "rb") as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return Attempt(True, "")
        if path.exists():
            return Attempt(False, mark.read(1000).decode(errors="replace"))
    return None
