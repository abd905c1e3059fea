"""The mark that a run leaves in its folder until it is saved, by which `notify` learns of one that never was.

The command imports this before anything slow, so that it imports little itself.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

MARK = ".unsaved"


class Attempt(NamedTuple):
    started: float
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
                mark = stack.enter_context(open(folder / MARK, "wb", buffering=0))
                stack.callback(_remove_if_saved, folder, set(folder.glob("*.json")))
                fcntl.flock(mark, fcntl.LOCK_SH)

        def note(error: str) -> None:
            with suppress(OSError):
                if mark:
                    mark.write(error.encode(errors="replace"))

        yield note


def _remove_if_saved(folder: Path, earlier: set[Path]) -> None:
    with suppress(OSError):
        if set(folder.glob("*.json")) - earlier:
            (folder / MARK).unlink()


def unsaved(folder: Path) -> Attempt | None:
    """The last run that began in the folder, if it has not been saved."""
    with suppress(FileNotFoundError), open(folder / MARK, "rb") as mark:
        started = os.fstat(mark.fileno()).st_mtime
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return Attempt(started, True, "")
        return Attempt(started, False, mark.read(1000).decode(errors="replace"))
    return None
