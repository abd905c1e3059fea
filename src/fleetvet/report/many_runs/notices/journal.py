"""What `notify` remembers of a folder: the files that it has read, their record, and who has been told what."""

import datetime
import fcntl
import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from fleetvet.report import outputs
from fleetvet.report.many_runs.fleets import Identity
from fleetvet.report.many_runs.record import Record

FILE, _LOCK = ".notified", ".notifying"
MEMORY = Path("/dev/shm")
_KEPT = 100  # ended incidents that stay after all have been told, for a destination that is listed again


class Trouble(NamedTuple):
    """Something wrong with the runs themselves, and not with the fleet. With no reason, they are in order."""

    reason: str = ""
    text: str = ""


class Told(msgspec.Struct):
    """What one destination knows of one fleet."""

    step: int  # of the record; a later change is news
    is_new: bool = True  # so the incidents that were open before that step are news too
    doubted: int = 0  # the last step of a notice that failed, but may have arrived
    times_due: int = 0  # since that notice was first sent


class Watched(msgspec.Struct):
    """One fleet. A run of another fleet in the same folder ends none of its incidents."""

    fleet: Identity | None = None  # None until there is a run
    record: Record = msgspec.field(default_factory=Record)
    troubles: list[tuple[int, Trouble]] = []  # each with its step
    finished: datetime.datetime | None = None  # of the run that was read last
    tally: str = ""
    told: dict[str, Told] = {}  # by the digest of each destination's URL

    @property
    def trouble(self) -> Trouble:
        return self.troubles[-1][1] if self.troubles else Trouble()

    def note(self, trouble: Trouble) -> None:
        if trouble.reason != self.trouble.reason:
            self.record.step += 1
            self.troubles.append((self.record.step, trouble))

    def forget_until(self, step: int) -> None:
        ended, troubles = self.record.ended, self.troubles
        ended[:-_KEPT] = [incident for incident in ended[:-_KEPT] if incident.changed > step]
        troubles[:-_KEPT] = [(at, trouble) for at, trouble in troubles[:-_KEPT] if at > step]


class Journal(msgspec.Struct):
    fleets: list[Watched]  # the one that ran last comes first
    read: dict[str, tuple[int, str]] = {}  # by file name: when it last changed, and a digest of what it held


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        descriptor = os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o666)  # NFS can lock only a file
    except OSError:
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def load(folder: Path) -> Journal:
    """If the journal is lost, the runs are read again, and whatever is open is told again."""
    for path in filter(None, [_spare(folder), folder / FILE]):
        with suppress(OSError, msgspec.DecodeError, UnicodeError):
            return msgspec.json.decode(path.read_bytes(), type=Journal)
    return Journal([Watched()])


def save(journal: Journal, folder: Path) -> None:
    """While the folder cannot be written, a spare place keeps the journal, so that no notice is repeated."""
    data = msgspec.json.encode(journal)
    try:
        outputs.publish(folder / FILE, data)
    except OSError:
        with suppress(OSError):
            _spare_folder().mkdir(mode=0o700)
        if not (spare := _spare(folder)):
            raise
        outputs.publish(spare, data)
    else:
        if spare := _spare(folder):
            spare.unlink(missing_ok=True)


def _spare_folder() -> Path:
    """In memory where that can be had, since the disk that is full may be the only one."""
    return Path(MEMORY if MEMORY.is_dir() else tempfile.gettempdir(), f"fleetvet-{os.getuid()}")


def _spare(folder: Path) -> Path | None:
    """None unless the spare folder exists, and is this user's alone."""
    with suppress(OSError):
        found = _spare_folder().lstat()
        if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
            return _spare_folder() / digest(os.fsencode(folder.resolve()))
    return None
