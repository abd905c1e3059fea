"""What discovery has found, and the provisional registry by which it is dialled."""

import json
from dataclasses import dataclass, field
from typing import Any

from fleetvet import registry as registries
from fleetvet.host.collector.facts import Claim
from fleetvet.registry import Registry


@dataclass
class Seen:
    """An agent or a service. `entry` holds its keys in the registry, but for its id."""

    entry: dict[str, Any]
    is_agent: bool = False
    name: str = ""  # its card's, unless that is not fit to pin
    flags: list[str] = field(default_factory=list)  # what needs a person's decision
    offers: list[str] = field(
        default_factory=list
    )  # the extra checks that its card allows, and that cost turns


@dataclass
class Survey:
    top: dict[str, Any]  # `address`, `watch_ports` and `host`
    seen: list[Seen] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # units that do not seem to belong to the fleet
    dormant: list[str] = field(default_factory=list)  # units that have no process, and are not meant to


def draft(top: dict[str, Any], entries: list[dict[str, Any]], section: str = "agents") -> Registry:
    """The arguments and findings become a registry of their own, so that they are validated and dialled as one."""
    listed = [{"id": f"target-{n}", **entry} for n, entry in enumerate(entries, 1)]
    timed = [entry | {"timeout": "5s"} for entry in listed]
    text = json.dumps(top | {section: timed}).replace("${", "$${")
    return registries.parse(text.encode(), "the arguments", {})
