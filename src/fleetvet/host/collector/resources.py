"""How much a unit uses of each thing that can run out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from . import files, procfs
from .facts import CannotRead, Gauge, Gauges, is_inside
from .systemd import systemctl

CGROUPS = "/sys/fs/cgroup"
_UNLIMITED = 2**62


def of_unit(unit: str, data: list[str]) -> Gauges:
    """`data` names files that are known to be the unit's."""
    scope, name = systemctl.split(unit)
    [shown] = systemctl.units(scope, [name])
    pids = [pid for pid, cgroup in procfs.cgroups().items() if is_inside(cgroup, shown.cgroup)]
    if not pids:
        raise CannotRead(f"{unit} has no process")
    return measure(pids, shown.cgroup, data)


def of_container(data: list[str]) -> Gauges:
    """From inside it, where its own cgroup is the top one."""
    return measure(procfs.descendants(1), "/", data)


def measure(pids: list[int], cgroup: str, data: list[str]) -> Gauges:
    gauges = Gauges()
    for what, found in (
        ("descriptors", _descriptors(pids)),
        ("tasks", _tasks(cgroup)),
        ("the memory of its cgroup", _memory(cgroup)),
        ("the host's memory", _host_memory()),
        ("the disks of its registered files", _disks(filter(None, map(files.real, data)))),
        ("the disks that it writes to", _disks(_written(pids))),
    ):
        try:
            gauges.found += found
        except (CannotRead, OSError) as error:
            gauges.unread.append(f"{what}: {error}")
    return gauges


def _read(path: str) -> str:
    return files.read(path).decode(errors="replace")


def _number(text: str, label: str) -> int:
    if not (found := re.search(rf"^{label}\s+(\d+)", text, re.M)):
        raise CannotRead(f"the kernel gives no number for `{label}`")
    return int(found[1])


def _descriptors(pids: list[int]) -> Iterator[Gauge]:
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):  # it has ended since
            limit = _number(_read(f"{procfs.PROC}/{pid}/limits"), "Max open files")
            yield Gauge("descriptors", len(os.listdir(f"{procfs.PROC}/{pid}/fd")), limit, f"process {pid}")


def _limits(cgroup: str, controller: str, *names: str) -> Iterator[tuple[str, int]]:
    """Each cgroup from this one upwards that has a limit, and the lowest of those that it has."""
    is_seen = False
    while True:
        with suppress(FileNotFoundError):
            values = [_read(f"{CGROUPS}{cgroup}/{controller}.{name}").strip() for name in names]
            is_seen = True
            if limits := [int(value) for value in values if value != "max"]:
                yield cgroup, min(limits)
        if cgroup == "/":
            break
        cgroup = os.path.dirname(cgroup)
    if not is_seen:
        raise CannotRead(f"its cgroup has no {controller} controller of version 2")


def _tasks(cgroup: str) -> Iterator[Gauge]:
    if cgroup == "/" and os.path.exists(f"{CGROUPS}/pids/pids.max"):  # a container's own, of version 1
        cgroup = "/pids"
    for path, limit in _limits(cgroup, "pids", "max"):
        yield Gauge(
            "tasks",
            int(_read(f"{CGROUPS}{path}/pids.current")),
            limit,
            os.path.basename(path) or "its cgroup",
        )


def _memory(cgroup: str) -> Iterator[Gauge]:
    """The page cache fills any limit, and is given back on demand. Shared memory is counted in it, and is not."""
    if cgroup == "/" and os.path.exists(
        own := f"{CGROUPS}/memory/memory.stat"
    ):  # a container's, of version 1
        parts = _read(own)
        used = _number(parts, "total_rss") + _number(parts, "total_shmem")
        if (limit := _number(parts, "hierarchical_memory_limit")) < _UNLIMITED:
            yield Gauge("memory", used, limit, "its cgroup")
        return
    for path, limit in _limits(cgroup, "memory", "max", "high"):
        parts = _read(f"{CGROUPS}{path}/memory.stat")
        cache = _number(parts, "file") - _number(parts, "shmem") + _number(parts, "slab_reclaimable")
        used = int(_read(f"{CGROUPS}{path}/memory.current")) - cache
        yield Gauge("memory", max(used, 0), limit, os.path.basename(path) or "its cgroup")


def _host_memory() -> Iterator[Gauge]:
    text = _read(f"{procfs.PROC}/meminfo")
    total, available = (1024 * _number(text, label) for label in ("MemTotal:", "MemAvailable:"))
    yield Gauge("memory", total - available, total, "the host")


def _written(pids: list[int]) -> Iterator[str]:
    """Links to each process's working folder, and to the files that it has open for writing."""
    for pid in pids:
        yield f"{procfs.PROC}/{pid}/cwd"
        with suppress(FileNotFoundError, ProcessLookupError):
            for entry in os.scandir(f"{procfs.PROC}/{pid}/fd"):
                with suppress(FileNotFoundError):
                    if os.lstat(entry.path).st_mode & 0o200 and os.path.isfile(entry.path):
                        yield entry.path


def _disks(paths: Iterator[str]) -> Iterator[Gauge]:
    """Blocks that are kept for root count as used."""
    seen = set()
    for path in paths:
        with suppress(FileNotFoundError, ProcessLookupError):
            device, disk = os.stat(path).st_dev, os.statvfs(path)
            if device in seen or disk.f_flag & os.ST_RDONLY:
                continue
            seen.add(device)
            where = os.readlink(path) if os.path.islink(path) else path
            if disk.f_blocks:
                used = disk.f_blocks - disk.f_bavail
                yield Gauge("disk", used * disk.f_frsize, disk.f_blocks * disk.f_frsize, where)
            if disk.f_files:
                yield Gauge("inodes", disk.f_files - disk.f_favail, disk.f_files, where)
