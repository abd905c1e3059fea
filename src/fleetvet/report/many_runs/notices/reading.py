"""Bringing the journal up to date with a folder: its new runs, and whether runs are still being made."""

import datetime
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from fleetvet.common.scrub import printable
from fleetvet.common.text import span, timestamp
from fleetvet.report import result
from fleetvet.report.many_runs import attempts, fleets
from fleetvet.report.many_runs.notices.journal import Journal, Told, Trouble, Watched, digest
from fleetvet.report.result import Run, RunFileError

LOOK_BACK = 24 * 3600  # seconds. To a new destination, what ended longer before the newest run is no news


def update(journal: Journal, folder: Path, destinations: list[str], max_age: float) -> None:
    # The marks are read first: a run that ends meanwhile has then been saved.
    marks = {path: attempt for path in folder.glob(attempts.MARKS) if (attempt := attempts.read(path))}
    running = [path for path, attempt in marks.items() if attempt.is_running]
    files = {printable(path.name): path for path in (*marks, *folder.glob("*.json")) if path not in running}
    known = {content for _, content in journal.read.values()}
    journal.read = {name: entry for name, entry in journal.read.items() if name in files}
    is_awaited = any(time.time() - _modified(path) < max_age for path in running)

    unread = sorted(_unread(journal, files))
    for ended, name, changed in unread:
        found = _unsaved(marks[files[name]], ended) if files[name] in marks else _load(files[name])
        content = name if files[name] in marks else digest(msgspec.json.encode(found))
        journal.read[name] = changed, content
        if content in known:  # it was only copied or touched
            continue
        known.add(content)
        watched = _fleet_of(found, journal) if isinstance(found, Run) else journal.fleets[0]
        if ended > unread[-1][0] - LOOK_BACK:
            _enrol(watched, destinations)
        if isinstance(found, Trouble):
            watched.note(found)
            continue
        watched.record.add(found, name)
        watched.finished, watched.tally = found.finished, found.tally()
        if name != unread[-1][1] or not _too_old(
            watched, folder, max_age
        ):  # else runs are still not in order
            watched.note(_trouble_of(found))

    for watched in journal.fleets:
        _enrol(watched, destinations)
    latest = journal.fleets[0]
    is_explained = latest.trouble.reason in ("not_started", "unreadable")
    if (too_old := _too_old(latest, folder, max_age)) and not is_awaited and not is_explained:
        latest.note(too_old)


def _unread(journal: Journal, files: dict[str, Path]) -> Iterator[tuple[float, str, int]]:
    """When each ended, its name, and when its file last changed."""
    for name, path in files.items():
        with suppress(FileNotFoundError):  # it has just been pruned
            changed = path.lstat().st_ctime_ns
            if name not in journal.read or journal.read[name][0] != changed:
                try:
                    yield result.dates(path)[0].timestamp(), name, changed
                except RunFileError:
                    yield path.lstat().st_mtime, name, changed


def _modified(path: Path) -> float:
    with suppress(FileNotFoundError):
        return path.lstat().st_mtime
    return time.time()


def _load(path: Path) -> Run | Trouble:
    try:
        result.dates(path)
        return result.load(path)
    except RunFileError as error:
        return Trouble("unreadable", printable(f"A run cannot be read: {error}"))


def _unsaved(attempt: attempts.Attempt, at: float) -> Trouble:
    why = f"could not start: {attempt.error}" if attempt.error else "was killed, or could not save its result"
    began = timestamp(datetime.datetime.fromtimestamp(at, datetime.UTC))
    return Trouble("not_started", f"The run of {began} {why}")


def _fleet_of(run: Run, journal: Journal) -> Watched:
    fleet = fleets.identity(run)
    alike = (n for n, known in enumerate(journal.fleets) if not known.fleet or known.fleet.is_same(fleet))
    watched = Watched() if (place := next(alike, None)) is None else journal.fleets.pop(place)
    watched.fleet = fleet
    journal.fleets = [watched, *journal.fleets[: fleets.MOST_FLEETS]]
    return watched


def _enrol(watched: Watched, destinations: list[str]) -> None:
    for destination in destinations:
        watched.told.setdefault(destination, Told(watched.record.step))


def _trouble_of(run: Run) -> Trouble:
    which = f"The run of {timestamp(run.finished)}"
    if not run.has_ended:
        return Trouble("unfinished", f"{which} did not check all that it should: it {run.how_it_stopped}")
    if run.has_failed_outside_cases:
        return Trouble("failed", f"{which} failed outside its cases; see its JUnit file")
    return Trouble()


def _too_old(watched: Watched, folder: Path, max_age: float) -> Trouble | None:
    if not watched.finished:
        return Trouble("too_old", printable(f"No run is saved in {folder}"))
    age, ended = time.time() - watched.finished.timestamp(), timestamp(watched.finished)
    if age > max_age:
        limit = f"the limit is {span(max_age)}"
        return Trouble("too_old", f"The newest run is too old: {span(age)}, from {ended}; {limit}")
    if -age > max_age:
        return Trouble("too_old", f"The newest run is dated {ended}, in the future, so a clock is wrong")
    return None
