"""How long a timer may go between two runs, as systemd reads its settings."""

from __future__ import annotations

import calendar
import re
import time

from .. import commands
from .unit_files import UnitFiles

_ITERATIONS = 2500  # more than a week of a timer that fires every five minutes


def longest_wait(files: UnitFiles, name: str) -> float:
    """0 if its settings do not say."""
    waits = [_seconds(span) for span in files.values(name, "OnUnitActiveSec", "OnUnitInactiveSec")]
    series = [times for times in map(_elapses, files.values(name, "OnCalendar")) if times]
    known_until = min((times[-1] for times in series if len(times) == _ITERATIONS), default=float("inf"))
    merged = sorted({at for times in series for at in times if at <= known_until})
    waits.append(max((later - earlier for earlier, later in zip(merged, merged[1:])), default=0))
    shortest = min(filter(None, waits), default=0)
    return shortest and shortest + _seconds(files.last(name, "RandomizedDelaySec") or "0")


def _seconds(span: str) -> float:
    found = re.search(r"s: (\d+)$", commands.execute("systemd-analyze", "timespan", "--", span)[1], re.M)
    return int(found[1]) / 1e6 if found else 0


def _elapses(expression: str) -> list[int]:
    said = commands.execute("systemd-analyze", "calendar", f"--iterations={_ITERATIONS}", "--", expression)[1]
    dates = re.findall(r"^ *(?:Next elapse|Iter\w*\.? #\d+): \w+ (\S+ \S+) UTC$", said, re.M)
    return [calendar.timegm(time.strptime(date, "%Y-%m-%d %H:%M:%S")) for date in dates]
