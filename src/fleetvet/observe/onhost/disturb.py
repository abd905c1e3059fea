"""An outage: the only code here that changes the host."""

from __future__ import annotations

import json
import shutil
import time
from typing import Any

from . import systemd
from .facts import Unseen, attempt


def stop(unit: str, guard: str, seconds: float) -> dict[str, Any]:
    """Stops the unit, but only after a timer named `guard` has been armed to start it again."""

    def act() -> float:
        scope, name = systemd.split(unit)
        [shown] = systemd.show(scope, [name])
        if shown["ActiveState"] != "active":
            raise Unseen(f"{unit} is {shown['ActiveState']} already, so there is nothing to stop")
        if shown["LoadState"] != "loaded" or shown.get("Transient") == "yes":
            raise Unseen(f"{unit} has no unit file to be started from again, so it was not stopped")
        bound = " ".join(shown.get(key, "") for key in ("RequiredBy", "BoundBy", "ConsistsOf")).split()
        if up := [each["Id"] for each in systemd.show(scope, bound) if each["ActiveState"] == "active"]:
            raise Unseen(f"{unit} was not stopped, since that would stop {', '.join(up)} too")
        restart = [shutil.which("systemctl") or "/bin/systemctl", f"--{scope}", "start", "--", name]
        timer = [f"--unit={guard}", f"--on-active={seconds:.3f}", "--timer-property=AccuracySec=100ms"]
        systemd.run("systemd-run", f"--{scope}", "--quiet", "--collect", *timer, "--", *restart)
        systemd.systemctl(scope, "is-active", "--", f"{guard}.timer")
        systemd.systemctl(scope, "stop", "--", name)
        return time.time()

    return attempt(act)


def restore(unit: str, guard: str, was_stopped: bool) -> dict[str, Any]:
    """Starts the unit again, and returns whether it had stayed down.

    Unless `stop` is known to have finished, it may still be at work, so its guard is left armed.
    """

    def act() -> bool:
        scope, name = systemd.split(unit)
        shown, timer = systemd.show(scope, [name, f"{guard}.timer"])
        is_armed = timer["SubState"] == "waiting"
        if was_stopped or is_armed:
            systemd.systemctl(scope, "start", "--", name)
            systemd.systemctl(scope, "is-active", "--", name)
        if was_stopped and is_armed:
            systemd.systemctl(scope, "stop", "--", f"{guard}.timer")
        return is_armed and shown["ActiveState"] in ("inactive", "failed")

    return attempt(act)


def journal(unit: str, text: str, since: float, wait: float) -> dict[str, Any]:
    """The host's time, and how many of the unit's lines from `since` on hold `text`. No line leaves the host."""

    def count() -> tuple[float, int]:
        scope, name = systemd.split(unit)
        deadline = time.monotonic() + wait
        command = ["journalctl", f"--{scope}", "--quiet", "--all", f"--unit={name}", "--output=json"]
        while since:
            lines = systemd.run(*command, f"--since=@{since:.6f}").splitlines()
            found = sum(text in _message(json.loads(line).get("MESSAGE")) for line in lines)
            if found or time.monotonic() > deadline:
                return time.time(), found
            time.sleep(0.1)
        return time.time(), 0

    return attempt(count)


def _message(value: Any) -> str:
    """A line with control characters, such as colour codes, comes as a list of bytes."""
    return bytes(value).decode("utf-8", "replace") if isinstance(value, list) else str(value)
