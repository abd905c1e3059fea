"""The files that a command writes. Each is this run's, and whole, or is absent.

The command imports this before anything slow, so that it imports little itself.
"""

import itertools
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fleetvet.common.errors import InputError

if TYPE_CHECKING:
    from fleetvet.registry import Registry

_DESCRIPTOR = re.compile(r"/dev/(stdin|stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+")
_given_up: list[OSError] = []


def expand(name: str) -> str:
    """As pytest reads the name of its JUnit file."""
    return os.path.expanduser(os.path.expandvars(name))


def is_folder(name: str) -> bool:
    return name.endswith("/") or os.path.isdir(name)


def clear(registry: str | None, junit: str | None, save: str | None, prometheus: str | None) -> None:
    """Removes what an earlier run left. Raises InputError if this run could not write one of them."""
    taken = {os.path.realpath(os.path.expanduser(registry)): "the registry"} if registry else {}
    problems = []
    for option, name in (("junit", junit), ("save", save), ("prometheus", prometheus)):
        if not name:
            continue
        path = Path(name := expand(name))
        if other := taken.get(real := os.path.realpath(path)):
            problems.append(f"{path} is {other}, and will not be overwritten")
            continue
        taken[real] = "another output"
        try:
            _prepare(
                path / "run.json" if option == "save" and is_folder(name) else path,
                remove=not is_folder(name),
            )
        except OSError as error:
            problems.append(f"cannot write {path}: {error.strerror}")
    if problems:  # only now, so that one bad name leaves no other file stale
        raise InputError(problems[0])


def _prepare(path: Path, *, remove: bool) -> None:
    if is_stream(path) and not path.is_dir():
        return
    path = Path(os.path.realpath(path))
    if path.is_dir():
        raise IsADirectoryError(0, "it is a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    if remove and path.exists():
        try:
            path.unlink()
        except OSError:  # such as a file that is mounted into a container
            os.truncate(path, 0)
            return
    _partial(path).touch()
    _partial(path).unlink(missing_ok=True)  # runs in two containers can have one process id


def publish_dated(folder: Path, started: float, data: bytes) -> Path:
    """Writes a new file in the folder, and gives its path. The names sort by time."""
    stem = time.strftime("run-%Y%m%dT%H%M%SZ", time.gmtime(started))
    for number in itertools.count(1):
        path = folder / (f"{stem}.json" if number == 1 else f"{stem}_{number}.json")
        # Of several runs that end together, only one can make this file. It then has the name to itself.
        reservation = path.with_name(f".{path.name}.reserved")
        try:
            reservation.touch(exist_ok=False)
        except FileExistsError:
            continue
        try:
            if not os.path.lexists(path):
                publish(path, data)
                break
        finally:
            reservation.unlink()
    return path


def remove_earlier_page(path: Path) -> None:
    """Only a page that fleetvet wrote is removed, so that arguments in the wrong order cost no file."""
    if is_stream(path) or not path.exists():
        return
    with path.open("rb") as file:
        start = file.read(300)
    if start.startswith(b"# Evidence pack") or b'<meta name="generator" content="fleetvet">' in start:
        _prepare(path, remove=True)


def publish(path: Path, data: bytes) -> None:
    """A reader sees all of the file, or none of it."""
    if is_stream(path):
        if _given_up and _DESCRIPTOR.fullmatch(os.path.abspath(path)) and path.samefile(os.devnull):
            raise _given_up[0]
        with path.open("ab") as file:
            file.write(data)
        return
    partial = _partial(path := Path(os.path.realpath(path)))
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if not path.is_file() or path.stat().st_size:
            raise OSError(error.errno, error.strerror, str(path)) from None
        _write_in_place(path, data)  # `clear` could only empty it
    finally:
        with suppress(OSError):
            partial.unlink()


def give_up(descriptor: int, error: OSError) -> None:
    """Discards the rest of an output that has failed. A file that was to go there is then not taken as written."""
    _given_up.append(error)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


def _write_in_place(path: Path, data: bytes) -> None:
    try:
        path.write_bytes(data)
    except OSError:
        os.truncate(path, 0)
        raise


def is_stream(path: Path) -> bool:
    """Such as /dev/stdout or a pipe, which must not be replaced."""
    return bool(_DESCRIPTOR.fullmatch(os.path.abspath(path))) or (path.exists() and not path.is_file())


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name[:200]}.{os.getpid()}.partial")


def with_own_files(registry: "Registry", *named: str | None) -> "Registry":
    """The registry, told of its own file and of the run's outputs, which no search of a host should find."""
    from msgspec.structs import replace

    return replace(
        registry, own_files=tuple(os.path.realpath(expand(each)) for each in (registry.path, *named) if each)
    )
