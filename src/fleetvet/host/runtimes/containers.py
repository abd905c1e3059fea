"""Docker and Podman as a Runtime. A name stands for one container, or for all the replicas of a Compose service."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from fleetvet.common.addresses import netloc
from fleetvet.common.errors import NotObserved
from fleetvet.host.collector.containers import logs
from fleetvet.host.collector.containers.container_facts import Container, Engine
from fleetvet.host.collector.containers.engine import survey
from fleetvet.host.collector.facts import Gauges, Variable
from fleetvet.host.programs import Changes, Instance, NextStart, Phase, Process, Route, Socket, State, gravest
from fleetvet.host.remote import Remote
from fleetvet.host.runtimes import Runtime
from fleetvet.host.runtimes import container_routes as routes
from fleetvet.host.runtimes.inside import gauges, inside
from fleetvet.host.runtimes.site import Site
from fleetvet.registry.values import CONTAINER

_RECREATE = "make it anew, as `docker compose up -d` does"
_HINTS = {
    "unit_missing": "Check `container`: it is PROJECT/SERVICE, or a name that `docker ps -a` lists.",
    "unit_not_running": "Read its log with `{logs}`, then start it.",
    "crash_looping": "Read its log with `{logs}`, for why it keeps exiting.",
    "not_wanted_at_boot": "Give it `restart: always`. Under Podman, also enable podman-restart.service, "
    "or instead a unit of its own.",
    "linger_off": "Run `loginctl enable-linger` for the user whose engine it is.",
    "wrong_environment": f"Correct its `environment`, then {_RECREATE}.",
    "code_changed": f"A restart keeps the old image and settings: {_RECREATE}.",
    "image_differs": f"A replica keeps the image that it was made from: {_RECREATE}.",
    "exposed": "Publish it on 127.0.0.1 alone, as in `127.0.0.1:8000:8000`, or not at all.",
    "wrong_owner": "Stop what holds the port, or correct `container`. Without `url`, its own port is found.",
    "unregistered_unit": "Remove the container, or add it to the registry.",
}


@dataclass(frozen=True)
class _Seen:
    engine: Engine
    by_name: dict[str, list[Container]]
    clock_offset: float  # the host's time, less that of the event loop


class Containers(Runtime):
    why_no_drills = "a container engine has nothing that would start it again if fleetvet died meanwhile"

    def __init__(self, site: Site) -> None:
        self._site = site

    async def _seen(self) -> _Seen:
        return await self._site.once(("containers", self._site.id), self._survey)

    async def _survey(self) -> _Seen:
        site = self._site
        engine = await site.host.ask(
            survey,
            wanted=[_bare(name) for name in site.registry.programs_on(site.id) if name.startswith(CONTAINER)],
            compared=[_bare(name) for claim in site.declared.code for name in claim.units],
            variables=[claim.name for claim in site.declared.environment],
            seconds=site.seconds,
        )
        by_name = defaultdict(list)
        for container in engine.containers:
            for name in filter(None, [container.name, container.service]):
                by_name[name].append(container)
        return _Seen(engine, dict(by_name), engine.now - asyncio.get_running_loop().time())

    async def _replicas(self, name: str) -> list[Container]:
        """Those that are running come first."""
        found = (await self._seen()).by_name.get(_bare(name), [])
        return sorted(found, key=lambda each: each.status != "running")

    async def _existing(self, name: str) -> list[Container]:
        if not (found := await self._replicas(name)):
            raise NotObserved(f"there is no {name}")
        return found

    async def state(self, name: str) -> State:
        seen, replicas = await self._seen(), await self._replicas(name)
        if not replicas:
            return State(name, Phase.MISSING, f"{seen.engine.program} has no {name}")
        states = [_state_of(each, seen.engine.is_podman) for each in replicas]
        worst = gravest(states, self._site.declared.stable_after)
        instances = tuple(
            Instance(each.name, each.image[:12]) for each in replicas if each.status == "running"
        )
        return replace(worst, name=name, instances=instances)

    async def next_start(self, name: str) -> NextStart:
        engine, replicas = (await self._seen()).engine, await self._replicas(name)
        starts = [_next_start(engine, each) for each in replicas]
        return min(starts, key=lambda each: bool(each.starters), default=NextStart(()))

    async def route(self, name: str, port: int, instance: str = "", host: str = "") -> Route:
        seen = await self._seen()
        if not (replicas := await self._replicas(instance or name)):
            return Route("", 0, port, refusal=f"there is no {name}")
        first = replicas[0]
        route = routes.route(seen.engine, first, port, self._site.address)
        return replace(
            route,
            known_as=netloc(host, route.own_port) if host else "",
            process=Process(first.pid, first.id, f"container {first.name}") if first.pid else None,
        )

    async def known_as(
        self, name: str, port: int, callers: list[str], host: str = ""
    ) -> list[tuple[str, int]]:
        calling = [each for caller in callers for each in await self._replicas(caller)]
        own_names = [self._site.address, *(await self._seen()).engine.host_names]
        replicas = await self._existing(name)
        port = port or routes.only_port(replicas[0])
        return [place for each in replicas for place in routes.known_as(each, port, calling, own_names)]

    async def sockets(self, name: str) -> list[Socket]:
        """The published ports of all containers, and the sockets inside its own."""
        engine, own = (await self._seen()).engine, await self._replicas(name)
        if why := next((each.why_unseen for each in own if each.why_unseen), ""):
            raise NotObserved(f"the sockets inside {name} cannot be read: {why}")
        own_ids = {each.id for each in own}
        shared = {(each.address, each.port) for container in own for each in container.published}
        found = [
            Socket(each.address, each.port, f"container {other.name}", other.runs_as, False, program="docker")
            for other in engine.containers
            if other.status == "running" and other.id not in own_ids
            for each in other.published
            if (each.address, each.port) not in shared  # a sidecar may hold the network that it uses
        ]
        return found + [each for container in own for each in routes.sockets(container)]

    async def matching(self, pattern: str) -> dict[str, State]:
        """A job that has finished is left out, as is a container that was stopped and would stay so."""
        seen, wanted, found = await self._seen(), _bare(pattern), {}
        registered = self._site.registry.programs_on(self._site.id)
        for each in seen.engine.containers:
            is_up = each.status in ("running", "restarting", "paused")
            if fnmatchcase(each.service if "/" in wanted else each.name, wanted) and (
                is_up or each.policy == "always"
            ):
                name = CONTAINER + (each.name if CONTAINER + each.name in registered else each.runs_as)
                found[name] = State(name, Phase.RUNNING if is_up else Phase.STOPPED, each.status)
        return found

    async def changes(self, name: str) -> Changes:
        replicas = await self._existing(name)
        first = replicas[0]
        same = f"it runs the image that {first.tag} names"
        if first.service and not first.uncompared:
            same += ", and its settings in the Compose file have not changed"
        return Changes(
            same,
            tuple(dict.fromkeys(change for each in replicas for change in each.changes)),
            next((each.doubt for each in replicas if each.doubt), ""),
            tuple({f"its Compose file: {each.uncompared}" for each in replicas if each.uncompared}),
            image=first.tag,
        )

    async def variable(self, name: str, claim: str) -> Variable:
        """Of several replicas, one whose value is not the claimed one, if there is such."""
        [declared] = (each for each in self._site.declared.environment if each.id == claim)
        replicas = await self._existing(name)
        if any(declared.name in each.unread_variables for each in replicas):
            raise NotObserved(f"its command sets {declared.name}, and its process cannot be read from here")
        values = [each.variables.get(declared.name) for each in replicas]
        return Variable(next((value for value in values if value != declared.value), declared.value))

    async def count_lines(self, name: str, text: str, since: float, wait: float) -> int:
        site, seen, ids = self._site, await self._seen(), [each.id for each in await self._existing(name)]
        since += seen.clock_offset
        return await site.host.ask(logs.count, seen.engine.program, ids, text, since, wait, site.seconds)

    async def error_lines(self, name: str, since: float) -> list[str]:
        site, seen, ids = self._site, await self._seen(), [each.id for each in await self._existing(name)]
        since += seen.clock_offset
        return await site.host.ask(logs.errors, seen.engine.program, ids, since, site.seconds)

    def inside(self, name: str) -> Remote:
        async def enter() -> list[str]:
            first = (await self._existing(name))[0]
            if first.sandbox:
                raise NotObserved(f"what the runtime {first.sandbox} shows inside {name} may not be true")
            return [(await self._seen()).engine.program, "exec", "--interactive", first.id]

        return inside(self._site, name, enter)

    async def gauges(self, name: str, data: list[str]) -> Gauges:
        return await gauges(await self.state(name), {name: self.inside(name)}, data)

    def hint(self, reason: str, name: str) -> str:
        project, _, service = _bare(name).rpartition("/")
        logs = f"docker compose -p {project} logs {service}" if project else f"docker logs {service}"
        return _HINTS.get(reason, "").format(logs=logs)


def _bare(name: str) -> str:
    return name.removeprefix(CONTAINER)


def _state_of(container: Container, is_podman: bool) -> State:
    endings = [f"exit code {container.exit_code}"] if container.exit_code else []
    if container.unit_ending and not endings:
        endings.append(container.unit_ending)
    if container.is_out_of_memory:
        endings.append("killed for memory")
    elif is_podman and container.exit_code == 137:
        endings.append("as after a kill for memory or a forced stop")  # before 5.0, Podman does not say which
    phase, said, hint, not_checked = Phase.RUNNING, container.status, "", tuple[str, ...]()
    if container.is_between_restarts:
        phase, said = Phase.RESTARTING, "restarting"
    elif container.status == "paused":
        phase, hint = Phase.UNFIT, "Find out who paused it, then unpause it."
    elif container.status != "running":
        phase = Phase.STOPPED
        if container.uptime and not endings:
            endings = ["exit code 0"]
    elif container.health == "unhealthy":
        phase, said = Phase.UNFIT, "running, but unhealthy"
        hint = "Find out why its health check fails. The engine does not restart it for that."
    elif container.health == "starting" and is_podman and not container.has_been_checked:
        not_checked = ("its health check, which Podman runs only under systemd",)
    elif container.health == "starting":
        phase, said = Phase.CHANGING, "running, but its health check has not passed yet"
    return State(
        name=container.name,
        phase=phase,
        summary=f"container {container.name} is {said}",
        ending=", ".join(endings),
        restarts=container.restarts,
        uptime=container.uptime,
        last_lines=tuple(container.last_lines),
        hint=hint,
        are_restarts_hidden=container.are_restarts_hidden,
        not_checked=not_checked,
    )


def _next_start(engine: Engine, container: Container) -> NextStart:
    name, policy, started = f"container {container.name}", container.policy, engine.started_at_boot
    if started is not None and container.unit in started:
        return NextStart((container.unit, name), needs_login=engine.needs_login)
    if policy not in engine.boot_policies:
        if container.unit and started is None and engine.needs_login:
            return NextStart((container.unit, name), needs_login=True)
        if container.unit and started is None:
            raise NotObserved(f"systemd cannot be asked whether {container.unit} starts {name} at boot")
        if container.unit:
            return NextStart(
                (), f"nothing starts {container.unit} at boot, and {name} has the restart policy `{policy}`"
            )
        needed = " or ".join(engine.boot_policies)
        return NextStart(
            (), f"{name} has the restart policy `{policy}`, and only {needed} outlasts a reboot here"
        )
    starter = engine.boot_unit or "the engine"
    if started is not None and starter not in started:
        return NextStart((), f"{name} has the restart policy `{policy}`, but {starter} is not enabled")
    return NextStart(
        (starter, f"the restart policy `{policy}`", name),
        needs_login=engine.needs_login,
        not_checked=(f"whether {starter} is started at boot",) if started is None else (),
    )
