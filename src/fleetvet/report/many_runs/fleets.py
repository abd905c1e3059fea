"""Telling whether two runs are of one fleet. Production and staging often give their agents the same ids.

A fleet is known by its `name`, or else by where its targets are. The registry's path says little, since a registry may
lie in a temporary folder, and one file may serve several fleets through its variables.
"""

import os
import re
import socket
from collections.abc import Iterable, Mapping
from pathlib import PurePath

import msgspec

from fleetvet import earlier_runs
from fleetvet.common.addresses import is_loopback, netloc
from fleetvet.common.scrub import printable
from fleetvet.registry import Endpoint, Host, Registry
from fleetvet.report.result import Fleet, Run
from fleetvet.report.words import listed

MOST_FLEETS = 200  # that a run is compared with, in case every run has addresses of its own
_CONTAINER_ID = re.compile(r"[0-9a-f]{12}")


class Identity(msgspec.Struct, frozen=True):
    """What one run shows of the fleet that it checked."""

    file: str  # the registry's name, without its folder
    declared: Fleet | None  # runs of earlier releases lack this
    dialled: Fleet  # from its findings, for a comparison with such a run

    def is_same(self, other: "Identity") -> bool:
        if self == other:
            return True
        ours, theirs = self._comparable(other)
        if ours.name and theirs.name:
            return ours.name == theirs.name
        if ours.machine and theirs.machine and ours.machine != theirs.machine:
            return False
        # Services come second, since two fleets may well share their gateway or their trace store.
        lead = _lead(ours.agents, theirs.agents)
        lead = _lead(ours.services, theirs.services) if lead is None else lead
        return lead > 0 if lead else self.file == other.file

    def _comparable(self, other: "Identity") -> tuple[Fleet, Fleet]:
        if self.declared and other.declared:
            return self.declared, other.declared
        return self.dialled, other.dialled

    @property
    def name(self) -> str:
        return (self.declared and self.declared.name) or self.file

    def __str__(self) -> str:
        fleet = self.declared or self.dialled
        if fleet.name:
            return fleet.name
        places = [f"{id} at {place}" for id, place in (fleet.agents or fleet.services).items()]
        details = listed(places, 2) + (f", on {fleet.machine}" if fleet.machine else "")
        return f"{self.file} ({details})" if places else self.file


def _lead(ours: Mapping[str, str], theirs: Mapping[str, str]) -> int | None:
    """Of the ids that both have, how many more are in the same place than are not. None if they share no id."""
    shared = ours.keys() & theirs.keys()
    return sum(1 if ours[id] == theirs[id] else -1 for id in shared) if shared else None


def identity(run: Run) -> Identity:
    machine, agents, services = earlier_runs.dialled(run.results)
    dialled = Fleet("", "" if _CONTAINER_ID.fullmatch(machine) else machine, agents, services)
    return Identity(PurePath(run.registry).name, run.fleet, dialled)


def declared(registry: Registry) -> Fleet:
    def host(target: Endpoint) -> Host:
        return registry.all_hosts.get(registry.host_of(target)) or Host()

    def places(targets: Iterable[Endpoint]) -> dict[str, str]:
        return {str(each.id): printable(_place(each, host(each))) for each in targets}

    is_here = all(
        _is_relative(each) and not each.workload and not host(each).ssh
        for each in registry.agents or registry.services
    )
    return Fleet(
        name=printable(registry.name or ""),
        machine=_lasting_name() if is_here else "",
        agents=places(registry.agents),
        services=places(registry.services),
    )


def _is_relative(target: Endpoint) -> bool:
    """Whether its address means something else on another machine or in another cluster."""
    return not target.url or target.is_routed or is_loopback(target.place.host)


def _place(target: Endpoint, host: Host) -> str:
    if target.is_routed or not target.url:
        place = target.runs_as
    else:
        place = netloc(target.place.host, target.place.port) + target.place.path
    within = [host.ssh, *((host.context, host.namespace) if target.workload else ())]
    where = "/".join(filter(None, within)) if _is_relative(target) else ""
    return f"{place} on {where}" if where else place


def _lasting_name() -> str:
    """This machine's name. A CI job, a pod or a container has a new one each time, which tells nothing."""
    name = socket.gethostname()
    is_passing = os.environ.get("CI") or os.environ.get("KUBERNETES_SERVICE_HOST")
    return "" if is_passing or _CONTAINER_ID.fullmatch(name) else printable(name)
