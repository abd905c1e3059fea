"""A whole run, as it is shown and saved. All its text is already scrubbed."""

import datetime
from collections import Counter
from pathlib import Path
from typing import TypeVar

import msgspec

from fleetvet.common.errors import InputError
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report import outputs

FORMAT, VERSION = "fleetvet-run", 1
MAX_BYTES = 128 * 1024 * 1024
MAX_SECONDS = 1e12  # more than any certificate has left
YEARS = range(1970, 2200)
NOT_SELECTED, NOT_REACHED = "not selected", "the run ended before it"
NOT_LOADED, SKIPPED_FILE = "this file of checks could not be imported", "this file of checks skipped itself"
NO_DRILLS = "a drill that was not asked for"
LEFT_OUT = (NOT_SELECTED, NOT_REACHED, NOT_LOADED, SKIPPED_FILE)  # these make a run partial


class Gap(msgspec.Struct, frozen=True, omit_defaults=True):
    """Something that a run did not check."""

    what: str
    why: str
    targets: tuple[str, ...] = ()  # the agents and services that it concerns
    key: str = ""  # the registry key that would close it


class Fleet(msgspec.Struct, frozen=True, omit_defaults=True):
    """What tells a run's fleet from others."""

    name: str = ""
    machine: str = ""  # the one that it was checked from, if its addresses are local to that
    agents: dict[str, str] = {}  # where each is, by its id
    services: dict[str, str] = {}


class Run(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    # These two are always written, which a plain default would not be.
    format: str = msgspec.field(default_factory=lambda: FORMAT)
    version: int = msgspec.field(default_factory=lambda: VERSION)
    fleetvet: str
    registry: str
    started: datetime.datetime
    finished: datetime.datetime
    exit_code: int
    interrupted: bool
    turns: int
    results: tuple[Result, ...]
    not_checked: tuple[Gap, ...]
    needs: dict[str, tuple[str, ...]] = {}  # by the id of each target that declares any
    unselected_causes: tuple[Result, ...] = ()  # cases outside the run, that explain a failure within it
    fleet: Fleet | None = None
    only: tuple[str, ...] = ()  # the ids that `--only` named

    @property
    def has_ended(self) -> bool:
        return self.exit_code in (0, 1) and not self.interrupted

    @property
    def how_it_stopped(self) -> str:
        return "was interrupted" if self.interrupted else f"ended with exit code {self.exit_code}"

    @property
    def has_failed_outside_cases(self) -> bool:
        return self.exit_code == 1 and not any(result.status.is_red for result in self.results)

    @property
    def left_out(self) -> int:
        """The cases of a whole run that this one did not select or reach."""
        return sum(gap.why in LEFT_OUT for gap in self.not_checked)

    def tally(self) -> str:
        counts = Counter(result.status for result in self.results)
        words = ("hold", "violated", "could not tell", "do not apply", "waived")
        parts = [f"{counts[s]} {word}" for s, word in zip(Status, words, strict=True) if counts[s]]
        return ", ".join([*parts, *([f"{self.left_out} left out"] if self.left_out else [])]) or "none"


class RunFileError(InputError):
    """A saved run cannot be read. The message names the file and the cause."""


def encode(run: Run) -> bytes:
    return msgspec.json.format(msgspec.json.encode(run, enc_hook=str), indent=1) + b"\n"


def save(run: Run, path: Path) -> None:
    outputs.publish(path, encode(run))


class _Header(msgspec.Struct):
    format: object = None
    version: object = None


class _Dates(msgspec.Struct):
    started: datetime.datetime
    finished: datetime.datetime


T = TypeVar("T", Run, _Dates)


def load(path: Path) -> Run:
    run = _load_as(Run, path)
    for result in (*run.results, *run.unselected_causes):
        for name, seconds in result.seconds.items():
            if abs(seconds) > MAX_SECONDS or (name == "turn" and seconds < 0):
                raise RunFileError(f"{path}: damaged: {result.case} has an impossible time, {seconds:g} s")
    return run


def dates(path: Path) -> tuple[datetime.datetime, datetime.datetime]:
    """When a run finished and started, which is how runs are sorted. It is quicker than loading the run."""
    if path.exists() and not path.is_file():  # opening a named pipe would wait for a writer
        raise RunFileError(f"{path}: not a regular file")
    found = _load_as(_Dates, path)
    return found.finished, found.started


def _load_as(kind: type[T], path: Path) -> T:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise RunFileError(f"{path}: larger than the limit of {MAX_BYTES} bytes")
        text = data.decode("utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise RunFileError(f"{path}: not a run saved by fleetvet")
        if header.version != VERSION:
            raise RunFileError(
                f"{path}: saved in format version {header.version!r}, and this fleetvet reads version {VERSION}; "
                "a newer format needs a newer fleetvet"
            )
        found = msgspec.json.decode(text, type=kind)
    except OSError as error:
        raise RunFileError(f"{path}: cannot read it: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RunFileError(f"{path}: damaged, or not a run saved by fleetvet: {error}") from None
    for date in (found.started, found.finished):
        if not date.tzinfo or date.year not in YEARS:
            raise RunFileError(f"{path}: damaged: {date.isoformat()} is no date that a run can have")
    return found
