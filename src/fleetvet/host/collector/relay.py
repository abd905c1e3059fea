"""Running the collector inside a container or a pod, by the Python that is there."""

from __future__ import annotations

import json
import subprocess
from typing import Any

from . import commands
from .facts import CannotRead


def call(enter: list[str], script: str, marker: str, seconds: float) -> Any:
    """`enter` is the command that runs another one in there. The script prints its answer between two markers."""
    try:
        status, output, errors = commands.execute(
            *enter, "python3", "-I", "-B", "-", input=script, seconds=seconds
        )
    except subprocess.TimeoutExpired:
        raise CannotRead(f"`{enter[0]} exec` gave no answer within the host's `timeout`") from None
    if len(parts := output.split(marker)) != 3:
        said = " / ".join((errors or output).strip().splitlines()[-2:]) or f"status {status}"
        raise CannotRead(f"this needs Python 3.9 or later inside it, as `python3`: {said[:400]}")
    return json.loads(parts[1])
