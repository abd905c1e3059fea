"""One turn's spans as a tree, and the small summary that a registry can make claims about."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from fleetvet.common import plain
from fleetvet.common.errors import NotObserved
from fleetvet.wire.traces.spans import Span

_UNRECORDED = {
    "tools": "no span of the trace records a model call or a tool call, by `gen_ai.operation.name`",
    "model_calls": "no span of the trace records a model call, by `gen_ai.operation.name`",
    "models": "the trace does not say which model served each call, by `gen_ai.response.model`",
    "tokens": "the trace does not give the tokens of each model call, by `gen_ai.usage`",
}


class Summary(dict[str, Any]):
    """It lacks what the spans do not record. Reading such a key is could-not-tell, where a zero would pass a limit."""

    def __missing__(self, key: str) -> Any:
        raise NotObserved(_UNRECORDED[key]) if key in _UNRECORDED else KeyError(key)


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
        if any(span.operation or span.is_tool_call for span in self.spans):
            summary["tools"] = sorted({span.tool for span in self.spans if span.is_tool_call} - {""})
        calls = self._model_calls()
        served = [call for call in calls if not call.is_error]
        if calls:
            summary["model_calls"] = len(calls)
        if served and all(call.model for call in served):
            summary["models"] = sorted({call.model for call in served})
        if served and all(call.tokens is not None for call in served):
            summary["tokens"] = sum(call.tokens or 0 for call in calls)
        return summary

    def _model_calls(self) -> list[Span]:
        """A framework, its model's client and a gateway may each record the same call, one inside the other.

        The innermost stands for it, being nearest to the model, and takes what it lacks from the one around it.
        """
        calls: dict[str, Span] = {}
        around: dict[str, Span | None] = {}  # the model call that a span is part of
        for span in self.walk():
            outer = around.get(span.parent)
            if span.is_model_call:
                if outer and _is_same_call(outer, span):
                    calls.pop(outer.id, None)
                    if not span.is_error:
                        tokens = outer.tokens if span.tokens is None else span.tokens
                        span = replace(span, model=span.model or outer.model, tokens=tokens)
                calls[span.id] = around[span.id] = span
            else:  # some frameworks run a tool inside the span of the call that chose it
                around[span.id] = None if span.operation else outer
        return list(calls.values())


def _is_same_call(outer: Span, inner: Span) -> bool:
    if outer.tokens is None or inner.tokens is None:
        return outer.service == inner.service
    return outer.tokens == inner.tokens
