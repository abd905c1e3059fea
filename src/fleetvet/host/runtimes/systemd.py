"""systemd as a Runtime. It reads the host's snapshot, so all its units cost one call to the host."""

import asyncio
import shlex

from fleetvet.host.collector import facts, resources
from fleetvet.host.collector.systemd import disturb, journal
from fleetvet.host.programs import Instance, NextStart, Phase, Socket, State
from fleetvet.host.remote import Remote
from fleetvet.host.runtimes import Runtime

_HINTS = {
    "unit_missing": "Check the unit's name, and whether it is a user unit or a `system/` one.",
    "unit_not_running": "Read its journal with `journalctl {scope}-u {unit}`, then start it.",
    "crash_looping": "Read its journal with `journalctl {scope}-u {unit}`, for why it keeps exiting.",
    "no_unit_file": "Install its unit file, then enable it.",
    "unit_masked": "Unmask it, then enable it.",
    "runtime_only": "Enable it without --runtime.",
    "not_wanted_at_boot": (
        "Enable it. A user unit needs WantedBy=default.target; multi-user.target does nothing there."
    ),
    "linger_off": "Run `loginctl enable-linger` for the user.",
    "wrong_environment": "Correct the unit or its environment file, then restart it.",
    "environment_would_change": "Correct the unit or its environment file before it next starts.",
    "unregistered_unit": "Stop and disable it, or add it to the registry.",
}


class Systemd(Runtime):
    def __init__(self, host: Remote) -> None:
        self._host = host

    async def state(self, name: str) -> State:
        return state_of((await self._host.snapshot()).unit(name))

    async def next_start(self, name: str) -> NextStart:
        snapshot = await self._host.snapshot()
        unit, boot = snapshot.unit(name), snapshot.boot(name)
        obstacles = boot.obstacles
        if not obstacles and boot.unasked and unit.load == "bad-setting":
            obstacles = [f"systemd calls it {unit.load}"]
        unasked = [f"whether systemd can load it: {boot.unasked}"] if boot.unasked else []
        return NextStart(
            starters=tuple(boot.chain),
            why_unwanted=(
                f"nothing that default.target starts wants {unit.name}; systemd calls it {unit.file_state}"
            ),
            temporary_starters=tuple(boot.runtime_chain),
            is_masked=boot.is_masked,
            is_defined=boot.has_file,
            obstacles=tuple(obstacles),
            needs_login=boot.lacks_linger,
            not_checked=(*unasked, *boot.not_checked),
        )

    async def sockets(self, name: str) -> list[Socket]:
        """All of the host's. They are matched by cgroup, which also covers wrapper scripts and workers."""
        snapshot = await self._host.snapshot()
        unit = snapshot.unit(name) if name else None

        def is_own(listener: facts.Listener) -> bool:
            return unit is not None and (
                facts.is_inside(listener.cgroup, unit.cgroup) or listener.port in unit.socket_ports
            )

        return [
            Socket(each.address, each.port, each.owner, each.cgroup, is_own(each), program=each.program)
            for each in snapshot.listeners()
        ]

    async def matching(self, pattern: str) -> dict[str, State]:
        found = (await self._host.snapshot()).matching(pattern)
        return {
            unit: State(unit, Phase.STOPPED if state in ("inactive", "failed") else Phase.RUNNING, state)
            for unit, state in found.items()
        }

    async def variable(self, name: str, claim: str) -> facts.Variable:
        return (await self._host.snapshot()).variable(claim, name)

    async def count_lines(self, name: str, text: str, since: float, wait: float) -> int:
        """The host gives ages, so that its own clock need not be right."""
        now, unit = asyncio.get_running_loop().time, (await self.state(name)).name
        ages = await self._host.ask(journal.sightings, unit, text, now() - since, wait)
        return sum(now() - age >= since for age in ages)

    async def error_lines(self, name: str, since: float) -> list[str]:
        unit, seconds = (await self.state(name)).name, asyncio.get_running_loop().time() - since
        return await self._host.ask(journal.errors, unit, seconds)

    async def gauges(self, name: str, data: list[str]) -> facts.Gauges:
        unit = (await self.state(name)).name
        return await self._host.ask(resources.of_unit, unit, data)

    async def stop(self, name: str, guard: str, seconds: float) -> list[int]:
        return await self._host.ask(disturb.stop, name, guard, float(seconds))

    async def restore(self, name: str, guard: str, ports: list[int] | None, seconds: float) -> bool:
        return await self._host.ask(disturb.restore, name, guard, ports, float(seconds))

    def inside(self, name: str) -> Remote:
        return self._host

    def hint(self, reason: str, name: str) -> str:
        scope = "" if name.startswith("system/") else "--user "
        return _HINTS.get(reason, "").format(scope=scope, unit=shlex.quote(name.removeprefix("system/")))


def state_of(unit: facts.Unit) -> State:
    summary, hint = f"{unit.name} is {unit.active} ({unit.sub})", ""
    if unit.sub.startswith("auto-restart"):
        phase = Phase.RESTARTING
    elif not unit.is_running and unit.load == "not-found":
        phase, summary = Phase.MISSING, f"there is no {unit.name}"
    elif not unit.is_running:
        phase, summary = Phase.STOPPED, f"{summary}; its last result was {unit.result}"
    elif unit.paused:
        phase, summary = Phase.UNFIT, f"{summary}, but a signal has paused its process {unit.paused}"
        hint = "Find out who paused it, then send it SIGCONT."
    else:
        phase = Phase.RUNNING
    return State(
        name=unit.name,
        phase=phase,
        summary=summary,
        ending=unit.ending,
        restarts=unit.restarts,
        uptime=unit.uptime,
        last_lines=tuple(f"journal: {line}" for line in unit.last_lines),
        instances=(Instance(unit.name),) if unit.is_running else (),
        hint=hint,
    )
