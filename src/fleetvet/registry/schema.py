"""The registry's JSON Schema, for editors. It allows the spellings that the loader allows."""

import re
from typing import Any

import msgspec

from fleetvet.registry.base import EXTRA
from fleetvet.registry.model import Agent, RegistryFile
from fleetvet.registry.values import Scalar

Schema = dict[str, Any]
_SCALAR = ["string", "number", "boolean"]
_NULL = {"type": "null"}
_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_ADDRESSES = ("port", "url", "container", "workload")
_EXACTLY_ONE = {
    "Use": ["name", "string"],
    "Fallback": ["call", "string"],
    "Folder": ["entries", "count"],
    "Outage": ["journal", "metric"],
    "Step": ["request", "call"],
    "Part": ["data", "file"],
    "Effect": ["journal", "grows", "table"],
}


def schema() -> Schema:
    generated = msgspec.json.schema(RegistryFile, schema_hook=_scalar)
    definitions = generated["$defs"]
    for name, definition in definitions.items():
        properties = definition["properties"]
        properties.pop(EXTRA, None)
        definition["patternProperties"] = {f"^{EXTRA}": {}}
        for key, field in properties.items():
            is_nullable = name == "Agent" and key in Agent.nullable
            properties[key] = _any_of([*_spellings(field, definitions), *[_NULL] * is_nullable])
        if name in _EXACTLY_ONE:
            definition["oneOf"] = _needing(*_EXACTLY_ONE[name])
    for name, keys in (("Agent", _ADDRESSES), ("Service", (*_ADDRESSES, "unit"))):
        definitions[name] |= {"anyOf": _needing(*keys), "not": {"required": ["port", "url"]}}
    definitions["RegistryFile"]["anyOf"] = _needing("agents", "services")
    named = definitions["NamedHost"] | {"type": ["object", "null"], "required": []}
    hosts = definitions["RegistryFile"]["properties"]["hosts"]["anyOf"]
    hosts[1] = {"type": "object", "additionalProperties": named}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}


def _needing(*keys: str) -> list[Schema]:
    return [{"required": [key]} for key in keys]


def _any_of(options: list[Schema]) -> Schema:
    return options[0] if len(options) == 1 else {"anyOf": options}


def _scalar(kind: type[Scalar]) -> Schema:
    """YAML reads `7` and `true` as a number and a truth value, and the loader as the text that was typed."""
    others = [
        name for name, text in (("number", "200"), ("boolean", "true")) if re.fullmatch(kind.pattern, text)
    ]
    bounds = {"StatusRange": (100, 599), "PortRange": (1, 65535), "Timeout": (0.001, 10**9 - 1)}.get(
        kind.__name__
    )
    return {
        "type": ["string", *others],
        "pattern": rf"^\s*({kind.pattern})\s*$",
        "description": kind.example,
        **(dict(zip(("minimum", "maximum"), bounds, strict=True)) if bounds else {}),
    }


def _any_case(words: list[Any]) -> Schema:
    spelt = (
        "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else f"[{c}]" for c in str(word)) for word in words
    )
    return {"type": "string", "pattern": f"^({'|'.join(spelt)})$"}


def _spellings(field: Schema, definitions: Schema) -> list[Schema]:
    field = {key: value for key, value in field.items() if key != "default" or value}
    if "anyOf" in field:  # `X | None`, where None means that the key is left out
        return _spellings(next(option for option in field["anyOf"] if option != _NULL), definitions)
    kind = field.get("type")
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        may_be_empty = not definitions[name]["required"] and name not in _EXACTLY_ONE
        short = [{"type": _SCALAR, "minLength": 1}] if name.startswith("Text") else [_NULL] * may_be_empty
        return [{"$ref": field["$ref"]}, *short]
    if kind == "array":  # one item stands for a list of one
        item = _any_of(_spellings(field["items"], definitions))
        return [field | {"items": item}, item, *[_NULL] * ("minItems" not in field)]
    if kind == "object":
        values = field.get("additionalProperties")
        return [
            field | ({"additionalProperties": _any_of(_spellings(values, definitions))} if values else {}),
            _NULL,
        ]
    if "enum" in field:
        return [field, _any_case(field["enum"]), _VARIABLE]
    if kind == "boolean":
        return [field, _any_case(["true", "false", "yes", "no", "on", "off"]), _VARIABLE]
    if kind == "integer":
        digits = "0*[1-9][0-9]*" if field.get("minimum") else "[0-9]+"
        return [field, {"type": "string", "pattern": f"^{digits}$"}, _VARIABLE]
    if field.get("format") == "date":
        return [field | {"pattern": r"^\d{4}-\d\d-\d\d$"}, _VARIABLE]
    if kind == "string":
        return [field | {"type": _SCALAR}]
    return [field, _VARIABLE] if kind else [field]
