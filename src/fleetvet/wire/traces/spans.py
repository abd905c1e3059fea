"""Spans, from Jaeger's JSON or from OTLP JSON.

A span can hold prompts and headers, in its attributes, events, error message and even its name. Only the few values
below are kept, so that nothing else can reach an output.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fleetvet.common import plain
from fleetvet.common.errors import NotObserved
from fleetvet.wire.http.exchange import dig, objects

_MODEL_CALLS = ("chat", "generate_content", "text_completion")
# The names that OpenInference, LiteLLM and the older OpenLLMetry have for the operations of the GenAI conventions.
_OPERATIONS = {
    **dict.fromkeys(
        ("llm", "completion", "acompletion", "atext_completion", "responses", "aresponses"), "chat"
    ),
    **dict.fromkeys(("embedding", "aembedding"), "embeddings"),
    "tool": "execute_tool",
}
_OF_A_MODEL = re.compile(r"^llm\.|^gen_ai\.(request|response)\.model|usage\..{0,40}[tT]oken")
_JAEGER_CUT = re.compile(r"trace has more than \d+ spans")  # its warning for `max_trace_size`
_CUT = "the store says that it left out spans of the trace, as it does past its limit on a trace's size"
_ADK_MERGED = "(merged tools)"  # stands for several tool calls, each of which has a span too
_IDENTIFIER = re.compile(r"[\w./:-]{1,200}", re.ASCII)
_URL = re.compile(r"(https?://)(?:[^/?#]*@)?([^?#\s]{1,500})")  # without its password and query
_OTLP_SERVER, _OTLP_ERROR = (2, "SPAN_KIND_SERVER"), (2, "STATUS_CODE_ERROR")


@dataclass(frozen=True)
class Span:
    id: str
    parent: str = ""
    service: str = ""
    library: str = ""  # that recorded it
    name: str = ""  # empty unless it looks like a name in code
    start: float = 0.0  # seconds, by the clock of its own host
    end: float = 0.0
    is_error: bool = False
    error_type: str = ""
    method: str = ""  # of an HTTP request that it sent or served
    url: str = ""  # of one that it sent
    status: int = 0
    mcp_method: str = ""
    operation: str = ""
    mentions_a_model: bool = False  # by any convention, whether or not the span is known as a model call
    model: str = ""  # that served
    tool: str = ""
    tokens: int | None = None

    @property
    def is_model_call(self) -> bool:
        return self.operation in _MODEL_CALLS

    @property
    def is_tool_call(self) -> bool:
        return self.operation == "execute_tool" or self.mcp_method == "tools/call"

    @property
    def work(self) -> str:
        """What it did, in a few words."""
        if self.method or self.url:
            return f"{self.method} {self.url}".strip()
        return f"{self.mcp_method or self.operation} {self.tool}".strip() or self.name or "a span"

    @property
    def outcome(self) -> str:
        if self.status:
            return f"HTTP {self.status}"
        return (self.error_type or "an error") if self.is_error else "no error"

    def __str__(self) -> str:
        """Its address is masked where it is shown, since the registry's words are known there."""
        work = plain.line(self.work) if self.work == self.name else self.work
        return f"{work} ended with {plain.line(self.outcome)}"


def read(document: Any, trace_id: str) -> list[Span] | None:
    """That trace's spans, each once. None if the document is in neither format.

    Raises NotObserved if the store says that it left spans out.
    """
    inner = dig(document, "result") or dig(document, "trace") or document  # Jaeger and Tempo wrap OTLP
    resources = dig(inner, "resourceSpans") or dig(inner, "batches")
    if isinstance(resources, list):
        spans = _of_otlp(resources, trace_id)
    elif isinstance(dig(document, "data"), list):
        spans = _of_jaeger(document["data"], trace_id)
    else:
        return None
    if dig(document, "status") in ("PARTIAL", 1) or (dig(document, "data") and dig(document, "errors")):
        raise NotObserved(_CUT)
    return list({span.id: span for span in spans if span.id}.values())


def _of_jaeger(traces: Any, trace_id: str) -> Iterator[Span]:
    for trace in objects(traces):
        _require_whole(trace.get("warnings"))
        for span in objects(trace.get("spans")):
            if _id(span.get("traceID"), 32) != trace_id:
                continue
            _require_whole(span.get("warnings"))
            tags = {str(tag.get("key")): tag.get("value") for tag in objects(span.get("tags"))}
            own = [
                each for each in objects(span.get("references")) if _id(each.get("traceID"), 32) == trace_id
            ]
            parents = sorted(own, key=lambda each: each.get("refType") != "CHILD_OF")
            start = (_count(span.get("startTime")) or 0) / 1e6
            yield _span(
                tags,
                id=_id(span.get("spanID"), 16),
                parent=_id(parents[0].get("spanID"), 16) if parents else "",
                service=_text(dig(trace, "processes", str(span.get("processID")), "serviceName")),
                library=_text(tags.get("otel.scope.name") or tags.get("otel.library.name")),
                name=span.get("operationName"),
                times=(start, start + (_count(span.get("duration")) or 0) / 1e6),
                is_server=tags.get("span.kind") == "server",
                is_error=tags.get("error", False) not in (False, "false")
                or tags.get("otel.status_code") == "ERROR",
            )


def _of_otlp(resources: Any, trace_id: str) -> Iterator[Span]:
    for resource in objects(resources):
        service = _text(_attributes(resource.get("resource")).get("service.name"))
        scopes = objects(resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans"))
        for scope, span in ((each, span) for each in scopes for span in objects(each.get("spans"))):
            if _id(span.get("traceId"), 32) == trace_id:
                start, end = (_count(span.get(f"{side}TimeUnixNano")) or 0 for side in ("start", "end"))
                yield _span(
                    _attributes(span),
                    id=_id(span.get("spanId"), 16),
                    parent=_id(span.get("parentSpanId"), 16),
                    service=service,
                    library=_text(dig(scope.get("scope") or scope.get("instrumentationLibrary"), "name")),
                    name=span.get("name"),
                    times=(start / 1e9, end / 1e9),
                    is_server=span.get("kind") in _OTLP_SERVER,
                    is_error=dig(span, "status", "code") in _OTLP_ERROR,
                )


def _require_whole(warnings: Any) -> None:
    if _JAEGER_CUT.search(str(warnings)):
        raise NotObserved(_CUT)


def _attributes(owner: Any) -> dict[str, Any]:
    """OTLP wraps each value in an object that names its type."""
    return {
        str(each.get("key")): next(iter(each["value"].values()), None)
        for each in objects(dig(owner, "attributes"))
        if isinstance(each.get("value"), dict)
    }


def _span(
    attributes: dict[str, Any],
    *,
    id: str,
    parent: str,
    service: str,
    library: str,
    name: Any,
    times: tuple[float, float],
    is_server: bool,
    is_error: bool,
) -> Span:
    def first(*keys: str) -> Any:
        """The conventions have renamed some attributes. The current name is given first."""
        return next((attributes[key] for key in keys if key in attributes), None)

    _require_whole(attributes.get("@jaeger@warnings"))
    if attributes.get("aggregation.is_summary") in (True, "true"):  # Tempo's pruning put it in place of many
        raise NotObserved(_CUT)
    url = None if is_server else _URL.match(str(first("url.full", "http.url")))
    mcp_method = _identifier(attributes.get("mcp.method.name"))
    sent = _count(first("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"))
    received = _count(
        first("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
    )
    operation = _operation(attributes, library, str(name))
    may_generate = operation not in ("execute_tool", "create_agent", "embeddings")
    model = first("gen_ai.response.model", "llm.response.model_name")
    if library == "openinference.instrumentation.openai":  # its others may give the model that was asked for
        model = model or attributes.get("llm.model_name")
    return Span(
        id=id,
        parent=parent,
        service=service,
        library=library,
        name=_identifier(name),
        start=times[0],
        end=times[1],
        is_error=is_error,
        error_type=_identifier(attributes.get("error.type")),
        method=_identifier(first("http.request.method", "http.method")).upper(),
        url=url[1] + url[2] if url else "",
        status=_count(first("http.response.status_code", "http.status_code")) or 0,
        mcp_method=mcp_method,
        operation=operation,
        mentions_a_model=may_generate and any(map(_OF_A_MODEL.search, attributes)),
        model=_text(model),
        tool=_text(first("gen_ai.tool.name", "tool.name")).removeprefix(_ADK_MERGED),
        # Some libraries write zero if the model gave no figure.
        tokens=None if sent is None or received is None else sent + received or None,
    )


def _operation(attributes: dict[str, Any], library: str, name: str) -> str:
    """As the GenAI conventions name it."""
    # By default LiteLLM writes on its caller's span, where each call overwrites the one before.
    is_overwritten = "hidden_params" in attributes and library and "litellm" not in library
    if is_overwritten and not name.startswith(_MODEL_CALLS):
        return ""
    operation = _identifier(attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type"))
    kind = _identifier(attributes.get("openinference.span.kind")).lower()
    return _OPERATIONS.get(operation or kind, operation)


def _id(value: Any, digits: int) -> str:
    """In hex. Jaeger leaves leading zeros out, and protobuf's own JSON has base64."""
    if not isinstance(value, str):
        return ""
    if re.fullmatch(rf"[0-9A-Fa-f]{{1,{digits}}}", value):
        return value.lower().zfill(digits)
    try:
        return base64.b64decode(value, validate=True).hex()
    except ValueError:
        return ""


def _count(value: Any) -> int | None:
    """Exporters write a whole number as text, or with a fraction of zero."""
    found = re.fullmatch(r"([0-9]{1,20})(\.0)?", str(value))
    return int(found[1]) if found else None


def _text(value: Any) -> str:
    return value[:200] if isinstance(value, str) else ""


def _identifier(value: Any) -> str:
    return value if isinstance(value, str) and _IDENTIFIER.fullmatch(value) else ""
