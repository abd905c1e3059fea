"""An outage: the only code here that changes the host."""

from __future__ import annotations

import json
import shutil
import time
from typing import Any

from . import procfs, systemd
from .facts import CannotRead, attempt, is_inside

SETTLING, STARTING = 1.0, 30.0  # seconds that a restored unit must stay up, and may take to listen


def stop(unit: str, guard: str, seconds: float) -> dict[str, Any]:
    """Stops the unit, but only after a timer named `guard` has been armed to start it again.

    Returns the ports that it listened on.
    """

    def act() -> list[int]:
        scope, name = systemd.split(unit)
        [shown] = systemd.show(scope, [name])
        if shown["ActiveState"] != "active":
            raise CannotRead(f"{unit} is {shown['ActiveState']} already, so there is nothing to stop")
        if shown["LoadState"] != "loaded" or shown.get("Transient") == "yes":
            raise CannotRead(f"{unit} has no unit file to be started from again, so it was not stopped")
        bound = " ".join(shown.get(key, "") for key in ("RequiredBy", "BoundBy", "ConsistsOf")).split()
        if up := [each["Id"] for each in systemd.show(scope, bound) if each["ActiveState"] == "active"]:
            raise CannotRead(f"{unit} was not stopped, since that would stop {', '.join(up)} too")
        restart = [shutil.which("systemctl") or "/bin/systemctl", f"--{scope}", "start", "--", name]
        timer = [f"--unit={guard}", f"--on-active={seconds:.3f}", "--timer-property=AccuracySec=100ms"]
        systemd.run("systemd-run", f"--{scope}", "--quiet", "--collect", *timer, "--", *restart)
        systemd.systemctl(scope, "is-active", "--", f"{guard}.timer")
        ports = _ports(shown)
        systemd.systemctl(scope, "stop", "--", name)
        return sorted(ports)

    return attempt(act)


def _ports(shown: dict[str, str]) -> set[int]:
    return {each.port for each in procfs.listeners() if is_inside(each.cgroup, shown.get("ControlGroup", ""))}


def restore(unit: str, guard: str, ports: list[int] | None) -> dict[str, Any]:
    """Starts the unit again, waits until it listens on as many `ports`, and returns whether it had stayed down.

    Without `ports`, `stop` is not known to have finished. It may still be at work, so its guard is left armed.
    """

    def act() -> bool:
        scope, name = systemd.split(unit)
        shown, timer = systemd.show(scope, [name, f"{guard}.timer"])
        is_armed = timer["SubState"] == "waiting"
        if ports is not None or is_armed:
            systemd.systemctl(scope, "start", "--", name)
            _await(scope, name, ports or [])
        if ports is not None and is_armed:
            systemd.systemctl(scope, "stop", "--", f"{guard}.timer")
        return is_armed and shown["ActiveState"] in ("inactive", "failed")

    return attempt(act)


def _await(scope: str, name: str, ports: list[int]) -> None:
    """A simple unit is `active` from the moment that it is forked, even if it is about to crash."""
    started = time.monotonic()
    while True:
        [shown] = systemd.show(scope, [name])
        if shown["ActiveState"] != "active":
            raise CannotRead(f"it was started, and is now {shown['ActiveState']}")
        waited = time.monotonic() - started
        if len(_ports(shown)) >= len(ports) and (ports or waited >= SETTLING):
            return
        if waited >= STARTING:
            raise CannotRead(f"it was started, and does not listen on {', '.join(map(str, ports))} again")
        time.sleep(0.1)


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
