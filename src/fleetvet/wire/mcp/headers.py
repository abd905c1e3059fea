"""The arguments of a tool that must also be sent as headers, as its schema says with `x-mcp-header`."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from fleetvet.common.text import quote
from fleetvet.wire.http.exchange import dig

_MARK = "x-mcp-header"
_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# JSON Schema's other places for a schema. No argument has one fixed path through them.
_HOLD_SCHEMAS = {
    *(
        "items",
        "prefixItems",
        "contains",
        "unevaluatedItems",
        "additionalProperties",
        "unevaluatedProperties",
    ),
    *("propertyNames", "contentSchema", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
}
_NAME_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
Path = tuple[str, ...]


def flaw(schema: Any) -> str:
    """Why a client must drop the tool that has this input schema."""
    taken = set[str]()
    for path, marked in _marked(schema):
        name = marked[_MARK]
        if not path:
            return f"`{_MARK}` stands elsewhere than on a property that `properties` alone leads to"
        where = f"the `{_MARK}` of {quote('.'.join(path))}"
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            return f"{where} is {quote(name)}, which is no header's name"
        if marked.get("type") not in ("string", "integer", "boolean"):
            return f"{where} needs the type string, integer or boolean, not {quote(marked.get('type'))}"
        if name.lower() in taken:
            return f"{where} repeats {quote(name)}"
        taken.add(name.lower())
    return ""


def of_call(tool: str, schema: Any, arguments: dict[str, Any]) -> dict[str, str]:
    """`schema` has no flaw."""
    headers = {"Mcp-Name": _encoded(tool)}
    for path, marked in _marked(schema):
        if isinstance(value := dig(arguments, *path), str | int | float):
            headers[f"Mcp-Param-{marked[_MARK]}"] = _encoded(value)
    return headers


def _marked(root: Any) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each schema that has the mark, with the path of its argument. The path is empty if it has none."""
    pending: list[tuple[Path | None, Any]] = [((), root)]
    while pending:
        path, schema = pending.pop()
        if not isinstance(schema, dict):
            continue
        if _MARK in schema:
            yield path or (), schema
        for keyword, inner in schema.items():
            if keyword == "properties" and path is not None and isinstance(inner, dict):
                pending += (((*path, name), each) for name, each in inner.items())
            elif keyword in _NAME_SCHEMAS and isinstance(inner, dict):
                pending += ((None, each) for each in inner.values())
            elif keyword in _HOLD_SCHEMAS:
                pending += ((None, each) for each in (inner if isinstance(inner, list) else [inner]))


def _encoded(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    is_plain = text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?")
    return text if is_plain else f"=?base64?{base64.b64encode(text.encode()).decode()}?="
