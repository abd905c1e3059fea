"""Reading a container's log."""

from __future__ import annotations

import time

from .. import secrets
from ..facts import CannotRead
from . import inspected
from .client import Client, Json


def last_lines(client: Client, raw: Json) -> list[str]:
    try:
        return inspected.masked(raw, _lines(client, raw["Id"], f"--tail={secrets.LAST_LINES}"))
    except CannotRead:
        return []


def count(program: str, ids: list[str], text: str, since: float, wait: float, seconds: float) -> int:
    """How many of their lines from the time `since` on hold `text`. It waits a little for the first."""
    client, deadline = Client(program, time.monotonic() + seconds), time.monotonic() + wait
    while True:
        found = sum(text in line for id in ids for line in _lines(client, id, f"--since={since:.6f}"))
        if found or time.monotonic() >= deadline:
            break
        time.sleep(0.1)
    # Podman prints nothing, and succeeds, for a container whose log is turned off.
    if not found and not all(_lines(client, id, "--tail=1") for id in ids):
        raise CannotRead("its log is empty, so there is no sign that its output reaches the engine")
    return found


def errors(program: str, ids: list[str], since: float, seconds: float) -> list[str]:
    client, found = Client(program, time.monotonic() + seconds), []
    for raw in client.inspect("container", ids):
        lines = filter(secrets.ERROR.search, _lines(client, raw["Id"], f"--since={since:.6f}"))
        found += inspected.masked(raw, list(lines)[-secrets.LAST_LINES :])
    return found[-secrets.LAST_LINES :]


def _lines(client: Client, id: str, option: str) -> list[str]:
    """The command passes the container's output and errors on as its own."""
    status, output, errors = client.execute("logs", option, id)
    if status:
        raise client.failure("logs", status, errors)
    return [line for line in (*output.splitlines(), *errors.splitlines()) if line.strip()]
