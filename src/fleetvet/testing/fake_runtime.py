"""A runtime whose programs are made up, for the controls of a host check."""

import fnmatch
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector import facts
from fleetvet.host.programs import Changes, Instance, NextStart, Phase, Route, Socket, State
from fleetvet.host.remote import Remote
from fleetvet.host.runtimes import Runtime
from fleetvet.registry.values import CONTAINER

# How systemd would describe each phase, for a check that reads the host's snapshot.
_AS_UNIT = {
    Phase.RUNNING: ("loaded", "active", "running"),
    Phase.CHANGING: ("loaded", "activating", "start"),
    Phase.STUCK: ("loaded", "active", "running"),
    Phase.UNFIT: ("loaded", "active", "running"),
    Phase.RESTARTING: ("loaded", "activating", "auto-restart"),
    Phase.STOPPED: ("loaded", "inactive", "dead"),
    Phase.MISSING: ("not-found", "inactive", "dead"),
}


@dataclass
class FakeProgram:
    phase: str = "running"  # or changing, stuck, restarting, unfit, stopped or missing
    restarts: int = 0
    uptime: float = 600.0
    ending: str = ""  # how it last failed
    starts_at_boot: bool = True
    sockets: list[tuple[str, int]] = field(default_factory=list)  # addresses and ports
    environment: dict[str, str] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)  # each line counts as written just now
    gauges: facts.Gauges = field(default_factory=facts.Gauges)
    # The rest is for a target that the registry gives a `container`.
    replicas: list[tuple[int, str]] = field(
        default_factory=list
    )  # the port of each in the World, and its image
    published: list[tuple[str, int]] = field(
        default_factory=list
    )  # addresses and ports that lead to its first socket
    is_confined: bool = False  # to its own loopback
    unproven: str = ""  # as in Route
    network_doubt: str = ""  # as `doubt` in Socket
    are_restarts_hidden: bool = False  # as in State
    changes: Changes = field(default_factory=lambda: Changes("nothing has changed"))


class FakeRuntime(Runtime):
    """`programs` holds a FakeProgram for each agent and service, by its id."""

    def __init__(self, declared: dict[str, Any]) -> None:
        self._declared = declared
        self.programs = {
            entry["id"]: FakeProgram(sockets=[("127.0.0.1", entry["port"])] if "port" in entry else [])
            for entry in (*declared["agents"], *declared["services"])
        }

    def _program(self, name: str) -> FakeProgram:
        return self.programs.get(name.removesuffix(".service").removeprefix(CONTAINER)) or FakeProgram(
            "missing"
        )

    async def state(self, name: str) -> State:
        program = self._program(name)
        phase = Phase(program.phase)
        replicas = tuple(Instance(f"replica {port}", image) for port, image in program.replicas)
        instances = () if phase in (Phase.STOPPED, Phase.MISSING) else replicas or (Instance(name),)
        summary, log = f"{name} is {phase}", tuple(program.log)
        state = State(name, phase, summary, program.ending, program.restarts, program.uptime, log, instances)
        return replace(state, are_restarts_hidden=program.are_restarts_hidden)

    async def next_start(self, name: str) -> NextStart:
        starters = ("the fake runtime", name) if self._program(name).starts_at_boot else ()
        return NextStart(starters, f"nothing starts {name}")

    async def sockets(self, name: str) -> list[Socket]:
        own, found = self._program(name), []
        for id, program in self.programs.items():
            is_own, is_private = program is own, program is own and name.startswith(CONTAINER)
            for address, port in program.sockets:
                socket = Socket(address, port, id, id, is_own, port, is_private, program.is_confined)
                found.append(replace(socket, doubt=program.network_doubt))
            for address, port in program.published:
                found.append(
                    Socket(address, port, id, id, is_own, program.sockets[0][1], False, program.is_confined)
                )
        return found

    async def route(self, name: str, port: int, instance: str = "", host: str = "") -> Route:
        program = self._program(name)
        port = port or next((each for _, each in program.sockets), 0)
        if not port or program.is_confined or program.phase in ("stopped", "missing"):
            return Route("", 0, port, refusal=f"{name} cannot be reached")
        return Route(
            "127.0.0.1",
            int(instance.removeprefix("replica ") or port),
            port,
            own_address="127.0.0.1",
            unproven=program.unproven,
            known_as=f"{host}:{port}",
        )

    async def known_as(
        self, name: str, port: int, callers: list[str], host: str = ""
    ) -> list[tuple[str, int]]:
        port = (await self.route(name, port)).own_port
        return [(name.removeprefix(CONTAINER), port), *([] if callers else [("localhost", port)])]

    async def changes(self, name: str) -> Changes | None:
        return self._program(name).changes if name.startswith(CONTAINER) else None

    def inside(self, name: str) -> Remote:
        return Remote(_no_collector, _no_collector)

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

    async def gauges(self, name: str, data: list[str]) -> facts.Gauges:
        return self._program(name).gauges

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


async def _no_collector(*_: object) -> Any:
    raise NotObserved("the fake runtime's programs have no files")
