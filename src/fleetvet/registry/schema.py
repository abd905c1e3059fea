"""The registry's JSON Schema, for editors."""

from typing import Any

import msgspec

from fleetvet.registry.base import EXTRA
from fleetvet.registry.model import RegistryFile
from fleetvet.registry.values import Scalar, Span, Timeout

_VARIABLE = {"type": "string", "pattern": r"\$\{"}


def schema() -> dict[str, Any]:
    generated = msgspec.json.schema(RegistryFile, schema_hook=_scalar)
    for definition in generated["$defs"].values():
        properties = definition["properties"]
        properties.pop(EXTRA, None)
        definition["patternProperties"] = {f"^{EXTRA}": {}}
        properties.update({key: _as_written(value) for key, value in properties.items()})
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}


def _scalar(kind: type[Scalar]) -> dict[str, Any]:
    written = ["string", "number"] if issubclass(kind, Span | Timeout) else "string"
    return {"type": written, "pattern": f"^({kind.pattern})$", "description": kind.example}


def _as_written(field: dict[str, Any]) -> dict[str, Any]:
    """Also allows what the loader allows: a variable for a value, and one item for a list of one."""
    if not field.get("default"):
        field.pop("default", None)
    if "anyOf" in field:  # `X | None`, where None means that the key is left out
        return _as_written(next(option for option in field["anyOf"] if option != {"type": "null"}))
    if field.get("type") == "array":
        item = _as_written(field["items"])
        return {"anyOf": [field | {"items": item}, item]}
    if field.get("additionalProperties") == {"type": "string"}:
        return field | {"additionalProperties": {"type": ["string", "number", "boolean"]}}
    if "$ref" in field:
        return {"$ref": field["$ref"]}
    is_open = field.get("type") in ("object", "string", None) and not field.keys() & {"enum", "pattern"}
    return field if is_open else {"anyOf": [field, _VARIABLE]}
