"""Stopping and starting units for a drill: the only code here that changes the host."""

from __future__ import annotations

import shutil
import time
from contextlib import suppress
from typing import Any

from .. import commands, procfs
from ..facts import CannotRead, Settled, attempt, is_inside
from ..python import next_start
from . import systemctl
from .boot import Boots

SETTLING, STARTING = 1.0, 30.0  # seconds that a restored unit must stay up, and may take to listen
_PASSES_A_STOP_TO = ("RequiredBy", "RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo")
_PULLS_IN = ("Wants", "Requires", "BindsTo", "Upholds", "OnFailure", "OnSuccess")
_DOWN = ("inactive", "failed")
_KINDS = (".service", ".socket", ".timer", ".path", ".target")  # others follow devices and logins


def stop(unit: str, guard: str, seconds: float) -> dict[str, Any]:
    """Stops the unit, but only after a timer named `guard` has been armed to start it again.

    Returns the ports that it listened on.
    """

    def act() -> list[int]:
        scope, name = systemctl.split(unit)
        [shown] = systemctl.show(scope, [name])
        if shown["ActiveState"] != "active":
            raise CannotRead(f"{unit} is {shown['ActiveState']} already, so there is nothing to stop")
        if shown["LoadState"] != "loaded" or shown.get("Transient") == "yes":
            raise CannotRead(f"{unit} has no unit file to be started from again, so it was not stopped")
        if obstacles := _obstacles(scope, shown):
            raise CannotRead(f"{unit} was not stopped, since it would not start again as it is: {obstacles}")
        related = _closure(scope, [shown["Id"]], _PASSES_A_STOP_TO)
        if up := [
            id for id, each in related.items() if each["ActiveState"] not in _DOWN and id != shown["Id"]
        ]:
            raise CannotRead(f"{unit} was not stopped, since that would stop {', '.join(up)} too")
        restart = [shutil.which("systemctl") or "/bin/systemctl", f"--{scope}", "start", "--", name]
        timer = [f"--unit={guard}", f"--on-active={seconds:.3f}", "--timer-property=AccuracySec=100ms"]
        commands.run("systemd-run", f"--{scope}", "--quiet", "--collect", *timer, "--", *restart)
        systemctl.systemctl(scope, "is-active", "--", f"{guard}.timer")
        ports = _ports(shown)
        systemctl.systemctl(
            scope, "reset-failed", "--", name
        )  # or a start limit that is used up keeps it down
        systemctl.systemctl(scope, "stop", "--", name)
        return sorted(ports)

    return attempt(act)


def _obstacles(scope: str, shown: dict[str, str]) -> str:
    found = Boots(scope, [shown["Id"]]).obstacles(shown["Id"])
    found += ["it refuses a manual start"] * (shown.get("RefuseManualStart") == "yes")
    with suppress(CannotRead, OSError):  # it has no process, or one that this user may not look at
        process = procfs.of_unit(systemctl.units(scope, [shown["Id"]])[0], procfs.cgroups())[0]
        if process.is_python and not found:
            found = next_start.lost_code(process, in_doubt=True) or next_start.changed_code(process)
    return "; ".join(found)


def _closure(scope: str, names: list[str], relations: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """These units and all that the relations lead to. systemd passes a job on even through a unit that is down."""
    found: dict[str, dict[str, str]] = {}
    while names:
        found.update(zip(names, systemctl.show(scope, names)))
        onwards = (other for name in names for other in systemctl.names_in(found[name], *relations))
        names = [name for name in dict.fromkeys(onwards) if name not in found]
    return found


def _ports(shown: dict[str, str]) -> set[int]:
    return {each.port for each in procfs.listeners() if is_inside(each.cgroup, shown.get("ControlGroup", ""))}


def restore(unit: str, guard: str, ports: list[int] | None, seconds: float = STARTING) -> dict[str, Any]:
    """Starts the unit again, waits until it listens on as many `ports`, and returns whether it had stayed down.

    Without `ports`, `stop` is not known to have finished. It may still be at work, so its guard is left armed.
    """

    def act() -> bool:
        scope, name = systemctl.split(unit)
        shown, timer = systemctl.show(scope, [name, f"{guard}.timer"])
        is_armed = timer["SubState"] == "waiting"
        if ports is not None or is_armed:
            _start(scope, name, ports or [], seconds)
        if ports is not None and is_armed:
            systemctl.systemctl(scope, "stop", "--", f"{guard}.timer")
        return is_armed and shown["ActiveState"] in ("inactive", "failed")

    return attempt(act)


def _start(scope: str, name: str, ports: list[int], seconds: float) -> None:
    """A simple unit is `active` from the moment that it is forked, even if it is about to crash.

    One that systemd restarts after a crash has all of `seconds` to come up.
    """
    try:
        systemctl.systemctl(scope, "start", "--", name)
    except CannotRead:
        if systemctl.show(scope, [name])[0]["ActiveState"] != "activating":
            raise
    started = up_since = time.monotonic()
    while True:
        [shown], now = systemctl.show(scope, [name]), time.monotonic()
        is_late = now - started >= max(seconds, SETTLING)
        if shown["ActiveState"] != "active":
            if is_late or shown["ActiveState"] in _DOWN:
                raise CannotRead(f"it was started, and is now {shown['ActiveState']}")
            up_since = now
        elif len(_ports(shown)) >= len(ports) and (ports or now - up_since >= SETTLING):
            return
        elif is_late:
            missing = f"listen on {', '.join(map(str, ports))} again" if ports else "stay up"
            raise CannotRead(f"it was started, and does not {missing}")
        time.sleep(0.1)


def states(scopes: list[str]) -> dict[str, Any]:
    def look() -> dict[str, str]:
        listed = ((unit, state) for scope in scopes for unit, state in systemctl.states(scope).items())
        return {
            unit: state for unit, state in listed if unit.endswith(_KINDS) and "fleetvet-restore-" not in unit
        }

    return attempt(look)


def settle(scopes: list[str], before: dict[str, str], drilled: str, registered: list[str]) -> dict[str, Any]:
    """Puts back the units that the drill took down or brought up. The `drilled` one is `restore`'s to put back."""

    def act() -> Settled:
        settled = Settled()
        for scope in scopes:
            _settle(scope, before, drilled, registered, settled)
        return settled

    return attempt(act)


def _settle(
    scope: str, before: dict[str, str], drilled: str, registered: list[str], settled: Settled
) -> None:
    now = systemctl.states(scope)
    was_up = [
        u for u, state in before.items() if state in ("active", "exited") and systemctl.split(u)[0] == scope
    ]
    fell = [unit for unit in was_up if now.get(unit, "inactive") in _DOWN and unit != drilled]
    started = [systemctl.split(drilled)[1]] if drilled and systemctl.split(drilled)[0] == scope else []
    pulled = _closure(scope, started, _PULLS_IN)
    for unit, shown in zip(fell, systemctl.show(scope, [systemctl.split(unit)[1] for unit in fell])):
        is_meant_to_run = (
            unit in registered or shown["Id"] in pulled or shown.get("UnitFileState") == "enabled"
        )
        if _is_job(shown) or not is_meant_to_run:
            settled.ended.append(unit)
        else:
            _put_back(unit, "start", settled.restarted, settled)
            started.append(shown["Id"])
    for name, shown in _closure(scope, started, _PULLS_IN).items():
        unit = systemctl.qualify(scope, name)
        came_up = before.get(unit, "inactive") in _DOWN and shown["ActiveState"] == "active"
        if came_up and name.endswith(".service") and shown.get("Type") != "oneshot":
            needing = _closure(scope, [name], _PASSES_A_STOP_TO)
            if any(each["ActiveState"] not in _DOWN for other, each in needing.items() if other != name):
                settled.left.append(f"{unit}, which is now up and needed")
            else:
                _put_back(unit, "stop", settled.stopped, settled)


def _is_job(shown: dict[str, str]) -> bool:
    """Starting one of these again would do its work twice."""
    is_timed = ".timer" in shown.get("TriggeredBy", "") and shown["ActiveState"] != "failed"
    return (
        is_timed
        or shown.get("Transient") == "yes"
        or (shown.get("Type"), shown.get("RemainAfterExit")) == ("oneshot", "no")
    )


def _put_back(unit: str, verb: str, done: list[str], settled: Settled) -> None:
    scope, name = systemctl.split(unit)
    try:
        if verb == "start":
            _start(scope, name, [], SETTLING)
        else:
            systemctl.systemctl(scope, "stop", "--", name)
        done.append(unit)
    except CannotRead as error:
        settled.left.append(f"{unit} ({error})")
