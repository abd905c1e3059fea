"""YAML to a validated, frozen model."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from fleetvet.common.addresses import Place, netloc
from fleetvet.registry import rules, secrets
from fleetvet.registry.base import EXTRA
from fleetvet.registry.contracts import Expectation, Outage, Request, Sequence, Step, ToolCall
from fleetvet.registry.document import MAX_BYTES, Document, RegistryError, Where
from fleetvet.registry.host import (
    Code,
    Database,
    Fallback,
    Folder,
    Host,
    OfUnits,
    Retired,
    Stamped,
    Timer,
    Use,
    Variable,
)
from fleetvet.registry.matchers import meets
from fleetvet.registry.model import Agent, Endpoint, Registry, RegistryFile, Service, Waiver
from fleetvet.registry.secrets import SECRET_NAME
from fleetvet.registry.values import ON_PORT, PortRange, StatusRange, UnitPattern, Url

__all__ = [
    "SECRET_NAME",
    "Agent",
    "Code",
    "Database",
    "Endpoint",
    "Expectation",
    "Fallback",
    "Folder",
    "OfUnits",
    "Outage",
    "PortRange",
    "Registry",
    "RegistryError",
    "Request",
    "Retired",
    "Sequence",
    "Service",
    "Stamped",
    "StatusRange",
    "Step",
    "Timer",
    "ToolCall",
    "Use",
    "Variable",
    "Waiver",
    "load",
    "meets",
    "parse",
    "select",
]

Rule = Callable[[Registry], Iterable[tuple[Where, str]]]


def load(path: str | Path, *more_rules: Rule) -> Registry:
    """Reads a registry file, or raises RegistryError."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RegistryError(f"{path}: cannot read the registry: {error.strerror}") from None
    return parse(data, str(path), os.environ, *more_rules)


def parse(data: bytes, path: str, environment: Mapping[str, str], *more_rules: Rule) -> Registry:
    document = Document(path, environment)
    plain = document.read(data, RegistryFile)
    _convert(document, {"defaults": plain.get("defaults")})  # so that a bad default is reported where it is
    _apply_defaults(document, plain)
    file = _convert(document, plain)
    fields = msgspec.structs.asdict(file)
    for group in ("agents", "services"):
        fields[group] = tuple(_complete(document, (group, n), e, file) for n, e in enumerate(fields[group]))
    fields["host"] = file.host and _with_default_units(file.host, fields["agents"])
    registry = Registry(**fields, path=path, secrets=secrets.secrets(document, plain))
    for rule in (rules.problems, *more_rules):
        for where, problem in rule(registry):
            raise document.error(where, problem)
    return registry


def select(selector: str, document: Any) -> Any:
    """The value that a JMESPath selector picks, or None if it matches nothing."""
    from fleetvet.registry import jsonmatch  # most runs have no selector

    return jsonmatch.select(selector, document)


def _convert(document: Document, plain: dict[str, Any]) -> RegistryFile:
    try:
        return msgspec.convert(plain, RegistryFile, dec_hook=lambda kind, text: kind.parse(text))
    except msgspec.ValidationError as error:
        problem, _, at = str(error).partition(" - at `$")
        where = tuple(key or int(index) for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", at))
        raise document.error(where, problem.replace("Object missing required field", "missing")) from None


def _apply_defaults(document: Document, plain: dict[str, Any]) -> None:
    defaults = plain.get("defaults", {})
    for n, agent in enumerate(plain.get("agents", [])):
        owner: Where = ("agents", n) if "headers" in agent else ("defaults",)
        agent.update(defaults | agent | {EXTRA: defaults.get(EXTRA, {}) | agent.get(EXTRA, {})})
        # Each call gives its own version: a fixed one would make a server that serves 0.3 seem to refuse it.
        agent["headers"] = {k: v for k, v in agent.get("headers", {}).items() if k.lower() != "a2a-version"}
        inferred = secrets.credential_headers(document, (*owner, "headers"), agent["headers"])
        agent.setdefault("credential_headers", inferred)


def _complete(document: Document, where: Where, endpoint: Endpoint, file: RegistryFile) -> Endpoint:
    """Fills in whichever of `url` and `port` was left out, and anchors file names at the registry."""
    try:
        endpoint.exactly_one("port", "url")
        host = "127.0.0.1" if endpoint.loopback_only else file.address
        url = endpoint.url or Url.parse(f"http://{netloc(host, endpoint.port)}")
    except ValueError as error:
        raise document.error(where, str(error)) from None
    files = {
        key: str(Path(document.path).absolute().parent / os.path.expanduser(name))
        for key in ("ca_file", "client_cert", "client_key")
        if (name := getattr(endpoint, key))
    }
    port, unit = Place.of(url).port, endpoint.unit
    if unit and "*" in unit:
        unit = UnitPattern(f"{unit}{ON_PORT}{endpoint.unit_port or port}")
    return msgspec.structs.replace(endpoint, url=url, port=port, unit=unit, **files)


def _with_default_units(host: Host, agents: tuple[Agent, ...]) -> Host:
    units = tuple(dict.fromkeys(agent.unit for agent in agents if agent.unit))
    lists = {
        key: tuple(msgspec.structs.replace(claim, units=claim.units or units) for claim in getattr(host, key))
        for key in ("code", "uses", "fallbacks", "databases", "environment")
    }
    return msgspec.structs.replace(host, **lists)
