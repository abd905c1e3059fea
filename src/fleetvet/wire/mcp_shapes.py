"""The shapes that MCP's results must have for the official client to read them."""

from typing import Any, Literal

import msgspec

from fleetvet.common.errors import NotObserved
from fleetvet.wire.shapes import Object, Shape, describe


class Server(Shape, kw_only=True):
    name: str
    version: str


class Offers(Shape, kw_only=True):
    experimental: Object = None
    prompts: dict[str, bool | None] | None = None
    resources: dict[str, bool | None] | None = None
    tools: Object = None


class Initialized(Shape, kw_only=True):
    protocol_version: str
    capabilities: Offers
    server_info: Server


class Discovered(Shape, kw_only=True):
    supported_versions: list[str]
    capabilities: Offers


class InputSchema(Shape, kw_only=True):
    type: Literal["object"]
    properties: Object = None
    required: list[str] | None = None


class Tool(Shape, kw_only=True):
    name: str
    input_schema: InputSchema
    output_schema: Object = None
    description: str | None = None


class Tools(Shape, kw_only=True):
    tools: list[Tool]
    next_cursor: str | None = None


class CachedTools(Tools, kw_only=True):
    ttl_ms: int
    cache_scope: Literal["public", "private"]


class Content(Shape, kw_only=True):
    type: Literal["text", "image", "audio", "resource", "resource_link"]
    text: str | None = None

    def __post_init__(self) -> None:
        if self.type == "text" and self.text is None:
            raise ValueError("Object missing required field `text`")


class Called(Shape, kw_only=True):
    content: list[Content]
    is_error: bool | None = None


_RESULTS: dict[str, type] = {
    "server/discover": Discovered,
    "initialize": Initialized,
    "tools/list": Tools,
    "tools/call": Called,
}


def flaw(method: str, response: dict[str, Any], *, is_stateless: bool) -> str:
    if response.get("jsonrpc") != "2.0":
        return '`jsonrpc` is not "2.0"'
    try:
        msgspec.convert(
            response["result"], CachedTools if is_stateless and method == "tools/list" else _RESULTS[method]
        )
    except msgspec.ValidationError as error:
        return describe(error, "result")
    return ""


def output_flaw(tool: dict[str, Any], result: dict[str, Any]) -> str:
    """How a result differs from its tool's `outputSchema`."""
    if (schema := tool.get("outputSchema")) is None:
        return ""
    if "structuredContent" not in result:
        return "the tool declares an `outputSchema`, and returned no `structuredContent`"
    import jsonschema
    import referencing

    # An empty registry, so that no reference in the server's schema is ever fetched. Its patterns are not run.
    base = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    unrun = dict.fromkeys(
        ("pattern", "patternProperties", "additionalProperties" * ("patternProperties" in str(schema))),
        _passes,
    )
    try:
        validator = jsonschema.validators.extend(base, unrun)(schema, registry=referencing.Registry())  # type: ignore[no-untyped-call]
        error = next(validator.iter_errors(result["structuredContent"]), None)
    except Exception as failure:
        raise NotObserved(f"the tool's `outputSchema` cannot be applied: {type(failure).__name__}") from None
    return (
        f"`structuredContent` does not fit the tool's `outputSchema` at {error.json_path}: {error.message}"
        if error
        else ""
    )


def _passes(*_: object) -> None:
    return None
