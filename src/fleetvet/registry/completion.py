"""Filling in what a registry leaves to be understood: defaults, addresses, files and units."""

import os
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from msgspec.structs import asdict, replace

from fleetvet.common.addresses import Place, canonical, is_loopback, netloc
from fleetvet.registry import secrets
from fleetvet.registry.base import EXTRA, Section
from fleetvet.registry.document import Document, Where
from fleetvet.registry.host import OF_UNITS, Host, NamedHost
from fleetvet.registry.model import EXTRA_CHECKS, Agent, Endpoint, RegistryFile, Service
from fleetvet.registry.programs import Programs
from fleetvet.registry.turns import Ask, Echo
from fleetvet.registry.values import ON_PORT, Address, Id, UnitPattern, Url

S = TypeVar("S", bound=Section)
Q = TypeVar("Q", bound=Echo)
H = TypeVar("H", bound=Host)
_CLAIMS = (*OF_UNITS[:-1], "timers", "folders", "retired", "documents")


def apply_defaults(document: Document, plain: dict[str, Any]) -> set[int]:
    """Gives the positions of the agents whose `unit` came from `defaults`."""
    defaults, inheriting = plain.get("defaults", {}), set()
    for n, agent in enumerate(plain.get("agents", [])):
        owner: Where = ("agents", n) if "headers" in agent else ("defaults",)
        inheriting |= set() if "unit" in agent else {n}
        if "container" in agent or "workload" in agent:
            agent.setdefault("unit", None)  # whatever `defaults` says
        agent.update(defaults | agent | {EXTRA: defaults.get(EXTRA, {}) | agent.get(EXTRA, {})})
        for key in [key for key, value in agent.items() if value is None]:
            del agent[key]
        # Each call gives its own version: a fixed one would make a server that serves 0.3 seem to refuse it.
        agent["headers"] = {k: v for k, v in agent.get("headers", {}).items() if k.lower() != "a2a-version"}
        inferred = secrets.credential_headers(document, (*owner, "headers"), agent["headers"])
        agent.setdefault("credential_headers", inferred)
        if "all" in agent.get("extra_checks", ()):
            agent["extra_checks"] = EXTRA_CHECKS
    return inheriting


def complete(document: Document, file: RegistryFile, inheriting: set[int]) -> dict[str, Any]:
    """The fields of the Registry."""
    fields, hosts = asdict(file), {host.id: host for host in file.hosts}
    for group in ("agents", "services"):
        fields[group] = tuple(
            _endpoint(document, (group, n), entry, file, hosts) for n, entry in enumerate(fields[group])
        )
    agents = _without_foreign_units(file, fields["agents"], inheriting)
    targets = (*agents, *fields["services"])
    programs = {id: Programs(each for each in targets if each.host == id) for id in (None, *hosts)}
    agents = fields["agents"] = tuple(programs[agent.host].resolve(agent) for agent in agents)
    # Only its runtime knows where a container is, so naming one turns the host on.
    own = file.host or (Host() if any(each.network_name and not each.host for each in targets) else None)
    fields["host"] = own and _host(programs[None].resolve(own), agents)
    fields["hosts"] = tuple(
        _host(programs[host.id].resolve(replace(host, address=_address(host, file))), agents)
        for host in file.hosts
    )
    on = {agent.id: agent.host for agent in agents}
    placed = (replace(each, host=each.host or on.get(each.agent)) for each in file.drills.outages)
    outages = tuple(programs.get(each.host, programs[None]).resolve(each) for each in placed)
    return fields | {"drills": replace(file.drills, outages=outages)}


def _ssh_address(host: Host) -> str:
    try:
        return urlsplit("//" + (host.ssh or "").removeprefix("ssh://")).hostname or ""
    except ValueError:
        return ""


def _address(host: NamedHost, file: RegistryFile) -> Address:
    return host.address or Address(_ssh_address(host) or (file.address if host.local else host.id))


def _endpoint(
    document: Document, where: Where, entry: Endpoint, file: RegistryFile, hosts: dict[Id, NamedHost]
) -> Endpoint:
    """Fills in whichever of `url` and `port` was left out, and anchors file names at the registry."""
    if entry.host and entry.host not in hosts:
        raise document.error((*where, "host"), "names no entry of `hosts`")
    # `defaults` may name an agent, which then does not need itself.
    entry = replace(entry, needs=tuple(id for id in dict.fromkeys(entry.needs) if id != entry.id))
    if isinstance(entry, Service) and entry.unit and not entry.port and not entry.url:
        return entry
    try:
        if entry.network_name and not entry.url:
            port_part = f":{entry.port}" if entry.port else ""
            entry = replace(entry, url=Url.parse(f"http://{entry.network_name}{port_part}"), port=0)
        entry.exactly_one("port", "url")
        address = _address(hosts[entry.host], file) if entry.host else file.address
        url = entry.url or Url.parse(
            f"http://{netloc('127.0.0.1' if entry.loopback_only else address, entry.port)}"
        )
    except ValueError as error:
        raise document.error(where, str(error)) from None
    port, unit = Place.of(url).port, entry.unit
    if unit and "*" in unit:
        unit = UnitPattern(f"{unit}{ON_PORT}{entry.unit_port or port}")
    if isinstance(entry, Agent) and (entry.asks or entry.echo.parts):
        asks = tuple(_with_part_files(document, ask) for ask in entry.asks)
        entry = replace(entry, asks=asks, echo=_with_part_files(document, entry.echo))
    oauth = entry.oauth and _with_files(document, entry.oauth)
    return _with_files(document, replace(entry, url=url, port=port, unit=unit, oauth=oauth))


def _with_part_files(document: Document, question: Q) -> Q:
    anchored = replace(question, parts=tuple(_with_files(document, part) for part in question.parts))
    if isinstance(question, Ask):
        return replace(anchored, then=tuple(_with_part_files(document, step) for step in question.then))
    return anchored


def _with_files(document: Document, section: S) -> S:
    files = {
        key: str(Path(document.path).absolute().parent / os.path.expanduser(name))
        for key in ("ca_file", "client_cert", "client_key", "card_keys", "file")
        if (name := getattr(section, key, None))
    }
    return replace(section, **files) if files else section


def _without_foreign_units(
    file: RegistryFile, agents: tuple[Agent, ...], inheriting: set[int]
) -> tuple[Agent, ...]:
    """`defaults.unit` does not reach an agent at another address: a unit here says nothing of it."""
    if not file.host:
        return agents
    here = {canonical(file.address), canonical(_ssh_address(file.host))}
    elsewhere = {
        n
        for n, agent in enumerate(agents)
        if not (agent.host or agent.unit_port or is_loopback(agent.place.host) or agent.place.host in here)
    }
    is_placed = file.host.ssh or file.host.local or not is_loopback(file.address)
    if is_placed and len(elsewhere) == len(agents):  # then they are all on that host, under another name
        return agents
    foreign = elsewhere & inheriting
    return tuple(replace(agent, unit=None) if n in foreign else agent for n, agent in enumerate(agents))


def _host(host: H, agents: tuple[Agent, ...]) -> H:
    """A claim concerns the units of the host's agents by default. On a named host, its id starts with that name."""
    name = getattr(host, "id", None)
    units = tuple(dict.fromkeys(agent.runs_as for agent in agents if agent.runs_as and agent.host == name))
    lists = {key: tuple(replace(c, units=c.units or units) for c in getattr(host, key)) for key in OF_UNITS}
    for key in _CLAIMS if name else ():
        lists[key] = tuple(replace(c, id=Id(f"{name}.{c.id}")) for c in lists.get(key, getattr(host, key)))
    return replace(host, **lists)
