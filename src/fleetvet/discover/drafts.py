"""What discovery has found, and the provisional registry by which it is dialled."""

import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

import yaml

from fleetvet import registry as registries
from fleetvet.common.addresses import Place
from fleetvet.common.errors import NotObserved
from fleetvet.host.access import Access
from fleetvet.host.collector.facts import Claim
from fleetvet.host.collector.references import Reference
from fleetvet.registry import Registry, RegistryError

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class Seen:
    """An agent or a service. `entry` holds its keys in the registry, but for its id."""

    entry: dict[str, Any]
    is_agent: bool = False
    name: str = ""  # its card's, unless that is not fit to pin
    flags: list[str] = field(default_factory=list)  # what needs a person's decision
    offers: list[str] = field(default_factory=list)  # extra checks that its card allows
    example: str = ""  # of a request, from its card's skills
    credentials: dict[str, Any] = field(default_factory=dict)  # keys to fill in, if it lets nobody in without
    request: dict[str, Any] = field(default_factory=dict)  # by which a service is asked a question
    preparation: dict[str, Any] = field(default_factory=dict)  # a request that must come before that one
    serves_v03: bool = False
    label: str = ""  # what its id is made from, if it has no name and its runtime's name does not serve

    # Its runtime's discovery gives these three, from which `needs.link` works out who calls whom.
    refers_to: list[Reference] = field(default_factory=list)
    known_as: list[tuple[str, int]] = field(default_factory=list)  # hosts and ports; 0 stands for any port
    networks: set[str] = field(default_factory=set)  # if two have some, they must share one to meet
    pid: int = 0  # of a plain process that was read

    id: str = ""  # given once all are found
    hands_over_to: list["Seen"] = field(default_factory=list)  # the agents that it is offered a `via` for

    @property
    def runs_as(self) -> str:
        """The name by which its runtime knows it, if it has one."""
        return str(self.entry.get("unit") or self.entry.get("container") or self.entry.get("workload") or "")

    def leave_unidentified(self, why: str = "") -> None:
        """It may be an agent, so each run is to look at it again. A reason makes that a person's decision too."""
        self.entry = self.entry | {"unidentified": True}
        self.flags = [*self.flags, f"it may be an agent: {why}"] if why else self.flags


def port_of(seen: Seen) -> int:
    return int(seen.entry.get("port") or (Place.of(seen.entry["url"]).port if "url" in seen.entry else 0))


def give_ids(targets: list[Seen]) -> None:
    def label(seen: Seen) -> str:
        names = (seen.name, seen.label, seen.runs_as.rpartition("/")[2])
        fallback = f"{'agent' if seen.is_agent else 'service'}-{port_of(seen)}"
        return next((name for name in names if re.search(r"[A-Za-z0-9]", name)), fallback)

    for seen, id in zip(targets, unique_ids([label(each) for each in targets]), strict=True):
        seen.id = id


def unique_ids(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40] or "entry"
        id, n = stem, 1
        while id in taken or id == "null":
            n += 1
            id = f"{stem}-{n}"
        taken[id] = None
    return list(taken)


@dataclass
class Survey:
    top: dict[str, Any]  # `address`, `watch_ports` and `host`
    seen: list[Seen] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # units that do not seem to belong to the fleet
    dormant: list[str] = field(default_factory=list)  # units that have no process, and are not meant to
    tried: list[str] = field(default_factory=list)  # what was looked at first, and why it was passed over
    listening: set[int] = field(
        default_factory=set
    )  # all the ports of the host, if a plain process is a target

    @property
    def agents(self) -> list[Seen]:
        return [each for each in self.seen if each.is_agent]


def draft(top: dict[str, Any], entries: list[dict[str, Any]], section: str = "agents") -> Registry:
    """The arguments and findings become a registry of their own, so that they are validated and dialled as one."""
    listed = [{"id": f"target-{n}", **entry} for n, entry in enumerate(entries, 1)]
    timed = [entry | {"timeout": "5s"} for entry in listed]
    return registries.parse(as_yaml(top | {section: timed}).encode(), "the arguments", {})


def as_yaml(value: Any) -> str:
    """One line that a registry reads back as exactly this value."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_yaml, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"[A-Za-z0-9/][\w./@-]*", value, re.ASCII) and value.lower() != "null":
        return value
    text = value.replace("${", "$${")
    return yaml.dump(text, default_style='"', allow_unicode=text.isprintable(), width=sys.maxsize).strip()


async def ask(host: Access, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
    try:
        return await host.ask(function, *arguments, **keywords)
    except NotObserved as error:
        raise RegistryError(f"cannot look at the host: {error}") from None
