"""Files as one process sees them: through its own mounts, and inside the archives on its import path."""

from __future__ import annotations

import errno
import glob
import os
import re
import zipfile
from contextlib import suppress

from .. import files
from ..facts import CannotRead

OWN_MOUNTS = " (in its own mount namespace)"
_MAX_LINKS = 40


class View:
    """`root` is the process's /proc/PID/root if its mounts differ from ours, and empty otherwise."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._archives: dict[str, set[str]] = {}

    def real(self, path: str) -> str:
        """The kernel would resolve an absolute link against our own root, so links are followed by hand."""
        if not self.root:
            return os.path.realpath(path)
        pending, done, links = path.split("/")[::-1], "", 0
        while pending:
            if (part := pending.pop()) == "..":
                done = done.rpartition("/")[0]
            elif os.path.islink(f"{self.root}{done}/{part}") and part not in ("", "."):
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                target = os.readlink(f"{self.root}{done}/{part}")
                done = "" if target.startswith("/") else done
                pending += target.split("/")[::-1]
            elif part not in ("", "."):
                done += f"/{part}"
        return done or "/"

    def outside(self, path: str) -> str:
        """The path by which we can open it."""
        return self.root + self.real(path) if self.root else path

    def name(self, path: str) -> str:
        """The real path, with a remark if that names another file for us."""
        real = self.real(path)
        with suppress(OSError):
            if not self.root or os.path.samefile(self.root + real, real):
                return real
        return real + OWN_MOUNTS

    def lstat(self, path: str) -> os.stat_result:
        folder, name = os.path.split(path)
        return os.lstat(os.path.join(self.outside(folder), name))

    def glob(self, folder: str, pattern: str) -> list[str]:
        outside = self.outside(folder)
        return sorted(
            folder + found[len(outside) :] for found in glob.glob(f"{glob.escape(outside)}/{pattern}")
        )

    def is_file(self, path: str) -> bool:
        archive, member = self._in_archive(path)
        return member in self._archives[archive] if archive else os.path.isfile(self.outside(path))

    def is_folder(self, path: str) -> bool:
        archive, member = self._in_archive(path)
        return f"{member}/" in self._archives[archive] if archive else os.path.isdir(self.outside(path))

    def read(self, path: str, limit: int = files.MAX_FILE) -> bytes:
        archive, member = self._in_archive(path)
        if not archive:
            return files.read(self.outside(path), limit)
        with files.open_regular(self.outside(archive)) as file, zipfile.ZipFile(file) as opened:
            if opened.getinfo(member).file_size > limit:
                raise CannotRead(f"{path} is larger than the limit of {limit} bytes")
            return opened.read(member)

    def note_archive(self, entry: str) -> bool:
        """Whether an entry of the import path is a zip file, or a folder within one."""
        for step in (entry[: found.start()] for found in re.finditer(r"(?<=.)/|$", entry)):
            if step not in self._archives and os.path.isfile(self.outside(step)):
                with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(self.outside(step)) as archive:
                    self._archives[step] = set(archive.namelist())
            if step in self._archives:
                return True
        return False

    def _in_archive(self, path: str) -> tuple[str, str]:
        archive = next((each for each in self._archives if path.startswith(f"{each}/")), "")
        return archive, path[len(archive) + 1 :]
