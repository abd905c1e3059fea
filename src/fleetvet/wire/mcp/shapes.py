"""The shapes that MCP's results must have for the official client to read them."""

from typing import Any, Literal

import msgspec

from fleetvet.common.errors import NotObserved
from fleetvet.wire.a2a.shapes import Object, Shape, describe


class Server(Shape, kw_only=True):
    name: str
    version: str


class Result(Shape, kw_only=True):
    meta: Object = msgspec.field(default=None, name="_meta")


class Offers(Shape, kw_only=True):
    experimental: dict[str, dict[str, Any]] | None = None
    prompts: Object = None
    resources: Object = None
    tools: Object = None


class Initialized(Result, kw_only=True):
    protocol_version: str
    capabilities: Offers
    server_info: Server


class Discovered(Result, kw_only=True):
    supported_versions: list[str]
    capabilities: Offers
    result_type: str = ""
    ttl_ms: int = 0
    cache_scope: Literal["public", "private"] = "private"


class Schema(Shape, kw_only=True):
    type: Literal["object"]


class OldSchema(Schema, kw_only=True):
    properties: dict[str, dict[str, Any] | bool] | None = None
    required: list[str] | None = None


class Tool(Shape, kw_only=True):
    name: str
    input_schema: Schema
    output_schema: Object = None
    description: str | None = None


class OldTool(Shape, kw_only=True):
    name: str
    input_schema: OldSchema
    output_schema: OldSchema | None = None
    description: str | None = None


class OldTools(Result, kw_only=True):
    tools: list[OldTool]
    next_cursor: str | None = None


class Tools(Result, kw_only=True):
    tools: list[Tool]
    result_type: str
    ttl_ms: int
    cache_scope: Literal["public", "private"]
    next_cursor: str | None = None


class Content(Shape, kw_only=True):
    type: Literal["text", "image", "audio", "resource", "resource_link"] = "text"
    text: str | None = None

    def __post_init__(self) -> None:
        if self.type == "text" and self.text is None:
            raise ValueError("Object missing required field `text`")


class OldContent(Content, kw_only=True):
    type: Literal["text", "image", "audio", "resource", "resource_link"]


class OldCalled(Result, kw_only=True):
    content: list[OldContent]
    is_error: bool = False


class Called(Result, kw_only=True):
    content: list[Content]
    result_type: str
    is_error: bool = False


_RESULTS: dict[str, tuple[type, type]] = {  # after a handshake, and without one
    "server/discover": (Discovered, Discovered),
    "initialize": (Initialized, Initialized),
    "tools/list": (OldTools, Tools),
    "tools/call": (OldCalled, Called),
}


def flaw(method: str, response: dict[str, Any], *, is_stateless: bool) -> str:
    if response.get("jsonrpc") != "2.0":
        return '`jsonrpc` is not "2.0"'
    try:
        msgspec.convert(response["result"], _RESULTS[method][is_stateless], strict=False)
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
        base.check_schema(schema)
        validator = jsonschema.validators.extend(base, unrun)(schema, registry=referencing.Registry())  # type: ignore[no-untyped-call]
        error = next(validator.iter_errors(result["structuredContent"]), None)
    except jsonschema.SchemaError as invalid:
        return f"the tool's `outputSchema` is no valid schema at {invalid.json_path}: {invalid.message}"
    except Exception as failure:
        raise NotObserved(f"the tool's `outputSchema` cannot be applied: {type(failure).__name__}") from None
    return (
        f"`structuredContent` does not fit the tool's `outputSchema` at {error.json_path}: {error.message}"
        if error
        else ""
    )


def _passes(*_: object) -> None:
    return None
