"""Values and durations as they are written in messages."""

import datetime
import json
from typing import Any


def quote(value: Any, *, sort_keys: bool = False) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=sort_keys)


def span(seconds: float) -> str:
    for unit, size, below in (("ms", 0.001, 1), ("s", 1, 120), ("min", 60, 7200), ("h", 3600, 172800)):
        if abs(seconds) < below:
            return f"{round(seconds / size, 0 if unit == 'ms' else 1):g} {unit}"
    return f"{round(seconds / 86400, 1):g} days"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def timestamp(moment: datetime.datetime) -> str:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")
