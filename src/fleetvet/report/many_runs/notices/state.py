"""What a folder of saved runs says now: its newest run, and whether runs are still being made."""

import datetime
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from fleetvet.common.text import span, timestamp
from fleetvet.report import result
from fleetvet.report.many_runs import attempts
from fleetvet.report.result import Run, RunFileError

_DATED = re.compile(r"run-\d{8}T\d{6}Z")


class Trouble(NamedTuple):
    """Something wrong with the runs themselves, and not with the fleet."""

    reason: str
    text: str


@dataclass
class State:
    run: Run | None
    trouble: Trouble | None = None
    is_running: bool = False  # a run is under way, whose end will settle whether runs are in order


class _Started(msgspec.Struct):
    started: datetime.datetime


def read(folder: Path, max_age: float) -> State:
    # The attempt is read first: one that ends meanwhile has then been saved.
    attempt, (run, damage) = attempts.unsaved(folder), _newest(folder)
    if attempt and attempt.is_running and time.time() - attempt.started < max_age:
        return State(run, is_running=True)
    if attempt and not attempt.is_running and not (run and run.started.timestamp() > attempt.started):
        began = timestamp(datetime.datetime.fromtimestamp(attempt.started, datetime.UTC))
        why = f"could not start: {attempt.error}" if attempt.error else "ended without saving a result"
        return State(run, Trouble("not_started", f"The run of {began} {why}"))
    if damage:
        return State(run, Trouble("unreadable", f"The newest run cannot be read: {damage}"))
    return State(
        run, _trouble_of(run, max_age) if run else Trouble("too_old", f"No run is saved in {folder}")
    )


def _trouble_of(run: Run, max_age: float) -> Trouble | None:
    age, ended = time.time() - run.finished.timestamp(), timestamp(run.finished)
    if age > max_age:
        return Trouble(
            "too_old", f"The newest run is too old: {span(age)}, from {ended}; the limit is {span(max_age)}"
        )
    if -age > max_age:
        return Trouble("too_old", f"The newest run is dated {ended}, in the future, and hides any later one")
    if run.interrupted or run.exit_code not in (0, 1):
        how = "was interrupted" if run.interrupted else f"ended with exit code {run.exit_code}"
        return Trouble("unfinished", f"The run of {ended} did not check all that it should: it {how}")
    if run.exit_code and not any(each.status.is_red for each in run.results):
        return Trouble("failed", f"The run of {ended} failed outside its cases; see its JUnit file")
    return None


def _newest(folder: Path) -> tuple[Run | None, str]:
    """The newest run that can be read, and what is wrong with a newer file that cannot."""
    files = list(folder.glob("*.json"))
    # The names that `--save` gives sort by time, so the months of earlier runs need not be read.
    dates = {file: found[0] for file in files if (found := _DATED.match(file.name))}
    last = max(dates.values(), default="")
    candidates = [file for file in files if dates.get(file, last) == last]
    damage = ""
    for file in sorted(candidates, key=_started, reverse=True):
        try:
            return result.load(file), damage
        except RunFileError as error:
            damage = damage or str(error)
    return None, damage


def _started(file: Path) -> float:
    try:
        return result.load_as(_Started, file).started.timestamp()
    except RunFileError:
        return file.lstat().st_mtime
