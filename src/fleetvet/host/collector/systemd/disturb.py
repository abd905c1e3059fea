"""Stopping and starting units for a drill: the only code here that changes the host."""

from __future__ import annotations

import math
import shutil
import time
from contextlib import suppress

from .. import commands, procfs
from ..facts import CannotRead, Listener, Settled, attempt, is_inside
from . import refusals, systemctl
from .refusals import DOWN, PASSES_A_STOP_TO

SETTLING, STARTING = 1.0, 30.0  # seconds that a restored unit must stay up, and may take to listen
ENDING = 5.0  # seconds that the processes of a stopped unit may take to give up its ports
_PULLS_IN = ("Wants", "Requires", "BindsTo", "Upholds", "OnFailure", "OnSuccess")
_KINDS = (".service", ".socket", ".timer", ".path", ".target")  # others follow devices and logins


def stop(unit: str, guard: str, seconds: float) -> list[int]:
    """Stops the unit, but only after a timer named `guard` has been armed to start it again.

    Returns the ports that it listened on. After an error the unit is up, or the error says that it may be down.
    """
    scope, name = systemctl.split(unit)
    [shown] = systemctl.show(scope, [name])
    if why := refusals.of(scope, shown):
        raise CannotRead(f"{unit} was not stopped, since {why}")
    ports = sorted(_ports(shown))
    _arm(scope, name, guard, seconds)
    try:
        _stop(scope, shown, guard)
    except Exception as error:
        if failure := attempt(restore, unit, guard, ports).get("error"):
            warning = f"{unit} MAY STILL BE DOWN; {guard}.timer will try to start it: {failure}"
            raise CannotRead(f"{warning}; before that: {error}") from None
        raise
    return ports


def _arm(scope: str, name: str, guard: str, seconds: float) -> None:
    """The timer has two triggers. A reload of the manager restarts a countdown, and setting the clock moves a date."""
    program = [shutil.which("systemctl") or "/bin/systemctl", f"--{scope}"]
    date = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(math.ceil(time.time() + seconds)))
    timer = [f"--on-active={seconds:.3f}", f"--on-calendar={date}", "--timer-property=AccuracySec=100ms"]
    only_once = f"--property=ExecStopPost={' '.join(program)} stop {guard}.timer"
    options = ["--quiet", "--collect", f"--unit={guard}", *timer, only_once]
    commands.run("systemd-run", f"--{scope}", *options, "--", *program, "start", "--", name)


def _stop(scope: str, shown: dict[str, str], guard: str) -> None:
    """The guard must be waiting before the stop and after it. On a stalled host it can fire in between."""
    name = shown["Id"]
    systemctl.systemctl(scope, "reset-failed", "--", name)  # or a start limit that is used up keeps it down
    _require_armed(scope, guard)
    systemctl.systemctl(scope, "stop", "--", name)
    deadline = time.monotonic() + ENDING
    while kept := _listeners(shown):
        if time.monotonic() > deadline:
            raise CannotRead(f"stopping {name} did not end {kept[0].owner}, which kept port {kept[0].port}")
        time.sleep(0.1)
    _require_armed(scope, guard)


def _require_armed(scope: str, guard: str) -> None:
    if systemctl.show(scope, [f"{guard}.timer"])[0]["SubState"] != "waiting":
        raise CannotRead(f"{guard}.timer is not waiting, so nothing would guard the stop")


def _listeners(shown: dict[str, str]) -> list[Listener]:
    return [each for each in procfs.listeners() if is_inside(each.cgroup, shown.get("ControlGroup", ""))]


def _ports(shown: dict[str, str]) -> set[int]:
    return {each.port for each in _listeners(shown)}


def restore(unit: str, guard: str, ports: list[int] | None, seconds: float = STARTING) -> bool:
    """Starts the unit again, waits until it listens on as many `ports`, and returns whether it had stayed down.

    Without `ports`, `stop` is not known to have finished. It may still be at work, so its guard is left armed.
    """
    scope, name = systemctl.split(unit)
    shown, timer = systemctl.show(scope, [name, f"{guard}.timer"])
    is_armed = timer["SubState"] == "waiting"
    if ports is not None or is_armed:
        _start(scope, name, ports or [], seconds)
    if ports is not None and is_armed:
        with suppress(CannotRead):  # it has fired since, or an earlier try has disarmed it
            systemctl.systemctl(scope, "stop", "--", f"{guard}.timer")
    return is_armed and shown["ActiveState"] in DOWN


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
            if is_late or shown["ActiveState"] in DOWN:
                raise CannotRead(f"it was started, and is now {shown['ActiveState']}")
            up_since = now
        elif len(_ports(shown)) >= len(ports) and (ports or now - up_since >= SETTLING):
            return
        elif is_late:
            missing = f"listen on {', '.join(map(str, ports))} again" if ports else "stay up"
            raise CannotRead(f"it was started, and does not {missing}")
        time.sleep(0.1)


def states(scopes: list[str]) -> dict[str, str]:
    listed = ((unit, state) for scope in scopes for unit, state in systemctl.states(scope).items())
    return {
        unit: state for unit, state in listed if unit.endswith(_KINDS) and "fleetvet-restore-" not in unit
    }


def settle(scopes: list[str], before: dict[str, str], drilled: str, registered: list[str]) -> Settled:
    """Puts back the units that the drill took down or brought up. The `drilled` one is `restore`'s to put back."""
    settled = Settled()
    for scope in scopes:
        _settle(scope, before, drilled, registered, settled)
    return settled


def _settle(
    scope: str, before: dict[str, str], drilled: str, registered: list[str], settled: Settled
) -> None:
    now = systemctl.states(scope)
    was_up = [
        u for u, state in before.items() if state in ("active", "exited") and systemctl.split(u)[0] == scope
    ]
    fell = [unit for unit in was_up if now.get(unit, "inactive") in DOWN and unit != drilled]
    # systemd does not notice the end of what a command with RemainAfterExit left running.
    lost = [u for u in was_up if (before[u], now.get(u)) == ("active", "exited") and u in registered]
    settled.left += [f"{unit}, whose processes have ended" for unit in lost if unit != drilled]
    started = [systemctl.split(drilled)[1]] if drilled and systemctl.split(drilled)[0] == scope else []
    pulled = systemctl.closure(scope, started, _PULLS_IN)
    for unit, shown in zip(fell, systemctl.show(scope, [systemctl.split(unit)[1] for unit in fell])):
        is_meant_to_run = (
            unit in registered or shown["Id"] in pulled or shown.get("UnitFileState") == "enabled"
        )
        if _is_job(shown) or not is_meant_to_run:
            settled.ended.append(unit)
        else:
            _put_back(unit, "start", settled.restarted, settled)
            started.append(shown["Id"])
    for name, shown in systemctl.closure(scope, started, _PULLS_IN).items():
        unit = systemctl.qualify(scope, name)
        came_up = before.get(unit, "inactive") in DOWN and shown["ActiveState"] == "active"
        if came_up and name.endswith(".service") and shown.get("Type") != "oneshot":
            needing = systemctl.closure(scope, [name], PASSES_A_STOP_TO)
            if any(each["ActiveState"] not in DOWN for other, each in needing.items() if other != name):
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
