"""YAML to a validated, frozen model."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from fleetvet.common.plain import SECRET_NAME, words
from fleetvet.common.scrub import Scrubber
from fleetvet.registry import completion, rules, secrets
from fleetvet.registry.contracts import Expectation, Outage, Request, Restart, Sequence, Step, ToolCall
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
from fleetvet.registry.matchers import TextMatch, meets
from fleetvet.registry.model import Agent, Endpoint, Registry, RegistryFile, Service, Waiver
from fleetvet.registry.turns import Ask, Echo, Effect
from fleetvet.registry.values import PortRange, StatusRange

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
    try:
        return _parse(document, data, more_rules)
    except RegistryError as error:  # it may quote a value
        raise RegistryError(Scrubber(secrets.of_variables(document.variables)).mask(str(error))) from None


def _parse(document: Document, data: bytes, more_rules: Iterable[Rule]) -> Registry:
    plain = document.read(data, RegistryFile)
    _convert(document, {"defaults": plain.get("defaults")})  # so that a bad default is reported where it is
    inheriting = completion.apply_defaults(document, plain)
    fields = completion.complete(document, _convert(document, plain), inheriting)
    fields |= {"secrets": secrets.secrets(document, plain), "words": frozenset(words(str(plain)))}
    registry = Registry(**fields, path=document.path)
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
