"""The model calls in a trace, each once, and the signs of calls that were not recorded as such."""

import re
from collections import defaultdict
from dataclasses import replace

from fleetvet.wire.traces.spans import Span

# Of OpenAI and the many that copy it, Anthropic, Gemini, Bedrock and Ollama.
_MODEL_API = re.compile(
    r"(/completions|/responses|/v1/messages|[gG]enerateContent|/converse(-stream)?|/api/(chat|generate))/?$"
)


class ModelCalls:
    def __init__(self, spans: list[Span]) -> None:
        """Each of `spans` comes after its parent."""
        self._spans = spans
        self._around: dict[str, Span | None] = {}  # the model call that a span is, or is part of
        self.calls = _without_copies(self._innermost())

    def _innermost(self) -> list[Span]:
        """A framework, its model's client and a gateway may each record the same call, one inside the other.

        The innermost stands for it, being nearest to the model, and takes what it lacks from the one around it.
        """
        calls: dict[str, Span] = {}
        for span in self._spans:
            outer = self._around.get(span.parent)
            if span.is_model_call:
                if outer and _is_same_call(outer, span):
                    calls.pop(outer.id, None)
                    if not span.is_error:
                        tokens = outer.tokens if span.tokens is None else span.tokens
                        span = replace(span, model=span.model or outer.model, tokens=tokens)
                calls[span.id] = self._around[span.id] = span
            else:  # some frameworks run a tool inside the span of the call that chose it
                self._around[span.id] = None if span.operation else outer
        return list(calls.values())

    def doubt(self) -> str:
        """Why `calls` may not be all of them, if there is a sign of that."""
        has_call = {span.id for span in self._spans if span.is_model_call}  # in it, or anywhere below it
        for span in reversed(self._spans):
            if span.id in has_call:
                has_call.add(span.parent)
            elif span.mentions_a_model and not self._around[span.id]:
                return f"a span of {span.service} tells of a model, in a form that is not known as one call"
        if (requests := self._requests()) > len(self.calls):
            return (
                f"the trace has {requests} requests to a model, and records {len(self.calls)} as model calls"
            )
        return ""

    def _requests(self) -> int:
        """How many were answered. One that a gateway passes on counts once."""
        answered = [span for span in self._spans if span.method == "POST" and 200 <= span.status < 300]
        # A call may fetch a credential first, so only its last request is known to go to the model.
        last = {call.id: span.url for span in answered if span.url and (call := self._around[span.id])}
        known = set(last.values())
        requests = {span.id for span in answered if span.url in known or _MODEL_API.search(span.url)}
        passed_on = set[str]()
        for span in self._spans:
            if span.parent in requests or span.parent in passed_on:
                passed_on.add(span.id)
        return len(requests - passed_on)


def _is_same_call(outer: Span, inner: Span) -> bool:
    if outer.tokens is None or inner.tokens is None:
        return outer.service == inner.service
    return outer.tokens == inner.tokens


def _without_copies(calls: list[Span]) -> list[Span]:
    """Two libraries may also record one call side by side: at the same time, and with the same tokens."""
    kept: dict[str, Span] = {}
    unpaired = defaultdict[tuple[str, int | None], list[Span]](list)
    for call in sorted(calls, key=lambda call: call.start):
        alike = unpaired[call.service, call.tokens]
        if call.tokens and alike and alike[-1].library != call.library and call.start < alike[-1].end:
            outer = kept.pop(alike.pop().id)
            kept[call.id] = replace(call, model=call.model or outer.model)
        else:
            kept[call.id] = call
            alike.append(call)
    return list(kept.values())
