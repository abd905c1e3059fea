"""One turn's spans as a tree, and the small summary that a registry can make claims about."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from fleetvet.common import plain
from fleetvet.common.errors import NotObserved
from fleetvet.wire.traces.models import ModelCalls
from fleetvet.wire.traces.spans import Span

OF_MODELS = ("model_calls", "models", "tokens")
_UNRECORDED = {
    "tools": "no span of the trace records a tool call, or the agent that would make one",
    "model_calls": "no span of the trace records a model call",
    "models": "the trace does not say which model served each call, by `gen_ai.response.model`",
    "tokens": "the trace does not give the tokens of each model call, by `gen_ai.usage`",
}


class Summary(dict[str, Any]):
    """It lacks what the spans do not record. Reading such a key is could-not-tell, where a zero would pass a limit."""

    def __init__(self, **known: Any) -> None:
        super().__init__(known)
        self.why_not = dict(_UNRECORDED)

    def __missing__(self, key: str) -> Any:
        raise NotObserved(self.why_not[key]) if key in self.why_not else KeyError(key)

    def withhold(self, keys: Iterable[str], why: str) -> None:
        for key in keys:
            self.pop(key, None)
            self.why_not[key] = why


@dataclass(frozen=True)
class Trace:
    id: str
    caller: str  # the id of fleetvet's own span, which is in no store
    spans: tuple[Span, ...]

    @functools.cached_property
    def children(self) -> dict[str, list[Span]]:
        """By the parent's id, the earliest first."""
        children = defaultdict[str, list[Span]](list)
        for span in sorted(self.spans, key=lambda span: span.start):
            children[span.parent].append(span)
        return children

    def walk(self) -> Iterator[Span]:
        """The spans that descend from the turn's own requests, each after its parent."""
        pending = list(reversed(self.children[self.caller]))
        while pending:
            if (span := pending.pop()).id != self.caller:  # which would close a loop
                yield span
                pending += reversed(self.children[span.id])

    @functools.cached_property
    def detached(self) -> int:
        """How many spans lack an ancestor. A span is exported when it ends, so that one may still be running."""
        return len(self.spans) - sum(1 for _ in self.walk())

    @property
    def seconds(self) -> float:
        """From the turn's first request to the end of the last span."""
        start = min((span.start for span in self.children[self.caller]), default=0.0)
        return max((span.end for span in self.spans), default=start) - start

    @functools.cached_property
    def summary(self) -> Summary:
        failed = (span for span in self.walk() if span.is_error)
        summary = Summary(
            services=sorted({span.service for span in self.spans} - {""}),
            errors=[plain.addresses(f"{span.service}: {span}") for span in failed],
        )
        # What traces only a model's client would not show a tool call.
        if any(span.operation == "invoke_agent" or span.is_tool_call for span in self.spans):
            summary["tools"] = sorted({span.tool for span in self.spans if span.is_tool_call} - {""})
        found = ModelCalls(list(self.walk()))
        calls = found.calls
        served = [call for call in calls if not call.is_error]
        if calls:
            summary["model_calls"] = len(calls)
        if served and all(call.model for call in served):
            summary["models"] = sorted({call.model for call in served})
        if served and all(call.tokens is not None for call in served):
            summary["tokens"] = sum(call.tokens or 0 for call in calls)
        if doubt := found.doubt():
            summary.withhold(OF_MODELS, doubt)
        return summary
