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
    return measure(pids, _tasks(shown.cgroup), _memory(shown.cgroup), data)


def of_container(data: list[str]) -> Gauges:
    """From inside it."""
    pids = procfs.of_this_container()
    if os.path.isdir(f"{CGROUPS}/memory"):
        gauges = measure(pids, _tasks_v1(), _memory_v1(), data)
    else:  # this is `/`, unless the container shares the host's cgroup namespace
        cgroup = procfs.cgroup_of(pids[0]) or "/"
        gauges = measure(pids, _tasks(cgroup), _memory(cgroup), data)
    gauges.unread.append("limits that it shares with other containers, such as those of a pod")
    return gauges


def measure(pids: list[int], tasks: Iterator[Gauge], memory: Iterator[Gauge], data: list[str]) -> Gauges:
    gauges = Gauges()
    for what, found in (
        ("descriptors", _descriptors(pids)),
        ("tasks", tasks),
        ("the memory of its cgroup", memory),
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
    for path, limit in _limits(cgroup, "pids", "max"):
        used = int(_read(f"{CGROUPS}{path}/pids.current"))
        yield Gauge("tasks", used, limit, os.path.basename(path) or "its cgroup")


def _memory(cgroup: str) -> Iterator[Gauge]:
    """The page cache fills any limit, and is given back on demand, so it does not count as used.

    The line `file` would not do for that, since it includes shared memory and locked files, which are kept.
    """
    for path, limit in _limits(cgroup, "memory", "max", "high"):
        stat = _read(f"{CGROUPS}{path}/memory.stat")
        cache = sum(_number(stat, line) for line in ("active_file", "inactive_file", "slab_reclaimable"))
        used = int(_read(f"{CGROUPS}{path}/memory.current")) - cache
        yield Gauge("memory", max(used, 0), limit, os.path.basename(path) or "its cgroup")


def _read_v1(controller: str, name: str) -> str:
    """A file of the container's own cgroup of version 1. Some containers are shown the host's cgroups instead."""
    if str(os.getpid()) not in _read(f"{CGROUPS}/{controller}/cgroup.procs").split():
        raise CannotRead(f"{CGROUPS}/{controller} is not the container's own cgroup")
    return _read(f"{CGROUPS}/{controller}/{controller}.{name}")


def _tasks_v1() -> Iterator[Gauge]:
    limit = _read_v1("pids", "max").strip()
    if limit != "max":
        yield Gauge("tasks", int(_read_v1("pids", "current")), int(limit), "its cgroup")


def _memory_v1() -> Iterator[Gauge]:
    """Shared memory is on the lists of anonymous pages, and whatever is locked is `unevictable`."""
    stat = _read_v1("memory", "stat")
    used = sum(_number(stat, f"total_{line}") for line in ("active_anon", "inactive_anon", "unevictable"))
    limit = _number(stat, "hierarchical_memory_limit")
    if limit < _UNLIMITED:
        yield Gauge("memory", used, limit, "its cgroup")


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
