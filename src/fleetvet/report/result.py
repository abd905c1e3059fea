"""A whole run, as it is shown and saved. All its text is already scrubbed."""

import datetime
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from fleetvet.common.errors import InputError
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.report import outputs

T = TypeVar("T")
FORMAT, VERSION = "fleetvet-run", 1
MAX_BYTES = 128 * 1024 * 1024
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


class Header(msgspec.Struct, kw_only=True):
    format: object = None
    version: object = None


def load(path: Path) -> Run:
    return load_as(Run, path)


def load_as(kind: type[T], path: Path) -> T:
    """`kind` may have only some of a run's fields, which is quicker. A Header is quicker still: it takes one pass."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise RunFileError(f"{path}: larger than the limit of {MAX_BYTES} bytes")
        text = data.decode("utf-8-sig")
        if issubclass(kind, Header):
            with suppress(msgspec.ValidationError):  # the header may tell the cause better
                found = msgspec.json.decode(text, type=kind)
                if (found.format, found.version) == (FORMAT, VERSION):
                    return found
        header = msgspec.json.decode(text, type=Header)
        if header.format != FORMAT:
            raise RunFileError(f"{path}: not a run saved by fleetvet")
        if header.version != VERSION:
            raise RunFileError(
                f"{path}: saved in format version {header.version!r}, and this fleetvet reads version {VERSION}; "
                "a newer format needs a newer fleetvet"
            )
        return msgspec.json.decode(text, type=kind)
    except OSError as error:
        raise RunFileError(f"{path}: cannot read it: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RunFileError(f"{path}: damaged, or not a run saved by fleetvet: {error}") from None
