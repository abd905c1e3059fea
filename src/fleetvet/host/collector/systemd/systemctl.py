"""Units and timers. `name` is a user unit and `system/name` a system unit."""

from __future__ import annotations

import calendar
import json
import re
import shlex
import time

from .. import commands, procfs
from ..facts import CannotRead, Timer, Unit, is_inside

OLDEST = 247  # the oldest systemd that is supported
_PROPERTIES = (
    "Id LoadState ActiveState SubState Result UnitFileState NRestarts MainPID ControlGroup TriggeredBy "
    "Triggers Listen ExecMainStartTimestampMonotonic ExecMainExitTimestamp ExecMainCode ExecMainStatus Type "
    "ExecStartPre ExecStart ExecStartPost SuccessExitStatus Transient RemainAfterExit StandardOutput StandardError "
    "LogNamespace RequiredBy RequisiteOf BoundBy ConsistsOf PropagatesStopTo Wants Requires BindsTo Upholds "
    "OnFailure OnSuccess RefuseManualStart RefuseManualStop NeedDaemonReload Requisite KillMode KillSignal "
    "ExecStop SuccessAction FailureAction InactiveExitTimestampMonotonic"
)


def split(unit: str) -> tuple[str, str]:
    scope, _, name = unit.rpartition("/")
    return scope or "user", name


def qualify(scope: str, name: str) -> str:
    return name if scope == "user" else f"{scope}/{name}"


def names_in(shown: dict[str, str], *keys: str) -> list[str]:
    """The units that these properties list. A name with an escape in it comes in quotes."""
    return [name for key in keys for name in shlex.split(shown.get(key, ""))]


def systemctl(scope: str, *arguments: str) -> str:
    return commands.run("systemctl", f"--{scope}", *arguments)


def show(scope: str, names: list[str]) -> list[dict[str, str]]:
    """Each unit's properties, in the order asked. A key that repeats has its values joined."""
    if not names:
        return []
    blocks = []
    for text in systemctl(scope, "show", "-p", _PROPERTIES.replace(" ", ","), "--", *names).split("\n\n"):
        block: dict[str, str] = {}
        for line in text.splitlines():
            key, _, value = line.partition("=")
            block[key] = f"{block[key]} {value}" if key in block else value
        blocks.append(block)
    if len(blocks) != len(names):
        raise CannotRead(f"systemctl described {len(blocks)} units when asked for {len(names)}")
    return blocks


def closure(scope: str, names: list[str], relations: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """These units and all that the relations lead to. systemd passes a job on even through a unit that is down."""
    found: dict[str, dict[str, str]] = {}
    while names:
        found.update(zip(names, show(scope, names)))
        onwards = (other for name in names for other in names_in(found[name], *relations))
        names = [name for name in dict.fromkeys(onwards) if name not in found]
    return found


def units(scope: str, names: list[str]) -> list[Unit]:
    return [_unit(scope, shown) for shown in show(scope, names)]


def _unit(scope: str, shown: dict[str, str]) -> Unit:
    sockets = [name for name in names_in(shown, "TriggeredBy") if name.endswith(".socket")]
    listens = " ".join(
        socket.get("Listen", "") for socket in show(scope, sockets) if socket["ActiveState"] == "active"
    )
    return Unit(
        name=qualify(scope, shown["Id"]),
        load=shown["LoadState"],
        active=shown["ActiveState"],
        sub=shown["SubState"],
        result=shown.get("Result", ""),
        file_state=shown.get("UnitFileState", ""),
        restarts=int(shown.get("NRestarts") or 0),
        uptime=time.monotonic() - int(shown.get("ExecMainStartTimestampMonotonic") or 0) / 1e6,
        pid=int(shown.get("MainPID") or 0),
        cgroup=shown.get("ControlGroup", ""),
        socket_ports=[int(port) for port in re.findall(r":(\d+) \(Stream\)", listens)],
        ending=_ending(shown),
        runs_on=_runs_on(shown),
    )


def _runs_on(shown: dict[str, str]) -> bool:
    """With RemainAfterExit, systemd says `exited` whether or not the command left a server running."""
    own = shown.get("ControlGroup", "") if shown["SubState"] == "exited" else ""
    return bool(own) and any(is_inside(cgroup, own) for cgroup in procfs.cgroups().values())


def _ending(shown: dict[str, str]) -> str:
    """`reset-failed` clears `Result`, but not how the commands ended."""
    commands = " ".join(shown.get(key, "") for key in ("ExecStartPre", "ExecStart", "ExecStartPost"))
    endings = re.findall(
        r"ignore_errors=no ;[^{}]*; code=(exited|killed|dumped) ; status=(\d+)/?(\w*)", commands
    )
    if shown.get("ExecMainCode", "0") != "0" and "ignore_errors=yes" not in shown.get("ExecStart", ""):
        endings.append(("exited" if shown["ExecMainCode"] == "1" else "killed", shown["ExecMainStatus"], ""))
    accepted = shown.get("SuccessExitStatus", "").split()
    for code, status, signal in endings:
        if code == "exited" and status not in ("0", *accepted):
            return f"status {status}"
        if code != "exited" and signal not in accepted and (signal or not any(map(str.isalpha, accepted))):
            return f"signal {status}"
    return ""


def states(scope: str) -> dict[str, str]:
    """Each unit that the manager has loaded, as `active`, `failed` and so on, or `exited` if no process is left."""
    listed = systemctl(scope, "list-units", "--all", "--plain", "--no-legend", "--full")
    rows = [row for row in map(str.split, listed.splitlines()) if len(row) >= 4]
    if not rows:  # a manager always has some
        raise CannotRead(f"systemctl listed no unit of the {scope} manager")
    exited = [row[0] for row in rows if row[3] == "exited"]
    ended = {name for name, shown in zip(exited, show(scope, exited)) if not _runs_on(shown)}
    return {
        qualify(scope, row[0]): "exited" if row[0] in ended else row[2]
        for row in rows
        if row[1] != "not-found" or row[2] != "inactive"
    }


def unit_path(scope: str) -> list[str]:
    return systemctl(scope, "show", "-p", "UnitPath", "--value").split()


def timer(unit: str) -> Timer:
    scope, name = split(unit)
    [shown] = show(scope, [name])
    [job] = show(scope, names_in(shown, "Triggers")[:1] or [name[: -len(".timer")] + ".service"])
    # `show` counts an interval timer from boot; only this listing gives a date for both kinds.
    try:
        listed = json.loads(systemctl(scope, "list-timers", "--all", "--output=json"))
    except ValueError:  # systemd 245 ignores the option, and prints a table
        raise CannotRead(f"systemctl lists no timers as JSON: this needs systemd {OLDEST} or later") from None
    due, last = next(((r["next"], r.get("last")) for r in listed if r["unit"] == shown["Id"]), (0, 0))
    ended = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", job.get("ExecMainExitTimestamp", ""))
    when = calendar.timegm(time.strptime(ended[0], "%Y-%m-%d %H:%M:%S")) if ended else 0
    return Timer(_unit(scope, shown), _unit(scope, job), (due or 0) / 1e6, when, (last or 0) / 1e6)
