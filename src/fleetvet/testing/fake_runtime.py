"""A runtime whose programs are made up, for the controls of a host check."""

import fnmatch
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from fleetvet.host.collector import facts
from fleetvet.host.runtimes import Instance, NextStart, Phase, Socket, State

# How systemd would describe each phase, for a check that reads the host's snapshot.
_AS_UNIT = {
    Phase.RUNNING: ("loaded", "active", "running"),
    Phase.UNFIT: ("loaded", "active", "running"),
    Phase.RESTARTING: ("loaded", "activating", "auto-restart"),
    Phase.STOPPED: ("loaded", "inactive", "dead"),
    Phase.MISSING: ("not-found", "inactive", "dead"),
}


@dataclass
class FakeProgram:
    phase: str = "running"  # or restarting, unfit, stopped or missing
    restarts: int = 0
    uptime: float = 600.0
    starts_at_boot: bool = True
    sockets: list[tuple[str, int]] = field(default_factory=list)  # addresses and ports
    environment: dict[str, str] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)  # each line counts as written just now


class FakeRuntime:
    """`programs` holds a FakeProgram for each agent and service, by its id."""

    def __init__(self, declared: dict[str, Any]) -> None:
        self._declared = declared
        self.programs = {
            entry["id"]: FakeProgram(sockets=[("127.0.0.1", entry["port"])] if "port" in entry else [])
            for entry in (*declared["agents"], *declared["services"])
        }

    def _program(self, name: str) -> FakeProgram:
        return self.programs.get(name.removesuffix(".service")) or FakeProgram("missing")

    async def state(self, name: str) -> State:
        program = self._program(name)
        phase = Phase(program.phase)
        instances = (Instance(name),) if phase is Phase.RUNNING else ()
        summary, log = f"{name} is {phase}", tuple(program.log)
        return State(name, phase, summary, "", program.restarts, program.uptime, log, instances)

    async def next_start(self, name: str) -> NextStart:
        starters = ("the fake runtime", name) if self._program(name).starts_at_boot else ()
        return NextStart(starters, f"nothing starts {name}")

    async def sockets(self, name: str) -> list[Socket]:
        return [
            Socket(address, port, id, id, program is self._program(name))
            for id, program in self.programs.items()
            for address, port in program.sockets
        ]

    async def matching(self, pattern: str) -> dict[str, State]:
        names = fnmatch.filter((f"{id}.service" for id in self.programs), pattern)
        return {name: await self.state(name) for name in names}

    async def variable(self, name: str, claim: str) -> facts.Variable:
        [key] = (each["name"] for each in self._declared["host"]["environment"] if each["id"] == claim)
        return facts.Variable(self._program(name).environment.get(key))

    async def count_lines(self, name: str, text: str, since: float, wait: float) -> int:
        return sum(text in line for line in self._program(name).log)

    async def error_lines(self, name: str, since: float) -> list[str]:
        return [line for line in self._program(name).log if "error" in line.lower()]

    async def stop(self, name: str, guard: str, seconds: float) -> list[int]:
        self._program(name).phase = "stopped"
        return []

    async def restore(self, name: str, guard: str, ports: list[int] | None, seconds: float) -> bool:
        program = self._program(name)
        stayed_down, program.phase = program.phase == "stopped", "running"
        return stayed_down

    def hint(self, reason: str, name: str) -> str:
        return ""

    def snapshot(self, units: list[str]) -> dict[str, Any]:
        """The units and the listeners of the host's snapshot. Any other part of it is could-not-tell."""
        described = {}
        for name in units:
            program = self._program(name)
            unit = facts.Unit(name, *_AS_UNIT[Phase(program.phase)], cgroup=f"/{name}")
            unit.restarts, unit.uptime, unit.last_lines = program.restarts, program.uptime, program.log
            described[name] = {"value": asdict(unit)}
        listeners = [
            asdict(facts.Listener(address, port, f"/{id}.service"))
            for id, program in self.programs.items()
            for address, port in program.sockets
        ]
        return {"now": time.time(), "unit": described, "listeners": {"": {"value": listeners}}}
