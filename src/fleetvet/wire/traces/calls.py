"""The calls from one program to another in a trace, tied to the registry's ids."""

import bisect
import itertools
import re
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from fleetvet.common.addresses import Place
from fleetvet.registry import Registry
from fleetvet.wire.traces.spans import Span
from fleetvet.wire.traces.trace import Trace

_PROBE = re.compile(r"/(healthz?(/\w+)?|healthcheck|livez|readyz|ping|v1/models)/?$")


@dataclass
class Call:
    caller: str
    callee: str  # empty if no target is known to be there
    span: Span  # of the request, or else the callee's first
    within: Span | None  # the tool call or model call that made it
    is_by_name: bool = False  # only the name of its service or of its tool ties it to the callee
    work: list[Span] = field(default_factory=list)  # the callee's own spans

    @property
    def is_discovery(self) -> bool:
        """A client fetches a card, checks health, or lists tools or models, whether or not it then asks for work."""
        span = self.span
        is_for_card = re.search(r"/(\.well-known/.*|[\w-]*card\.json)$", span.url) or "AgentCard" in span.name
        is_probe = span.method in ("GET", "HEAD") and _PROBE.search(span.url)
        return bool(is_for_card or is_probe) or span.mcp_method not in ("", "tools/call")

    @property
    def is_answered(self) -> bool:
        span = self.span
        has_reply = 200 <= span.status < 300 if span.status else bool(self.work or span.mcp_method)
        return has_reply and not span.is_error

    @property
    def is_turned_away(self) -> bool:
        """Whether it was refused or got no further than a proxy, so that no work began."""
        status = self.span.status
        return not self.is_answered and (300 <= status < 500 or (status != 500 and not self.work))

    @property
    def failure(self) -> Span | None:
        """The first error in the callee's work that no later try of the same thing made good."""
        succeeded = {span.work: span.start for span in self.work if not span.is_error}
        failed = (span for span in self.work if span.is_error and span.method not in ("GET", "DELETE"))
        lasting = [span for span in failed if succeeded.get(span.work, 0.0) < span.end]
        return min(lasting, key=lambda span: span.end, default=None)

    @property
    def calls_a_model(self) -> bool:
        return any(span.is_model_call for span in self.work)

    @property
    def went_wrong(self) -> bool:
        """A redirect, or a 4xx such as "not found", may be a step on a client's usual way."""
        status = self.span.status
        is_refused = status in (401, 403, 429) or status >= 500 or (not status and self.span.is_error)
        return is_refused or bool(self.failure)


def not_made_good(failed: list[Call], done: list[Call]) -> list[Call]:
    """Those that no later try made good. A poll has the same address as a send, but runs no model."""
    done = sorted(done, key=lambda call: call.span.start)
    last_try = {call.span.work: call.span.start for call in done}
    last_with_model = {call.span.work: call.span.start for call in done if call.calls_a_model}
    return [
        call
        for call in failed
        if (last_with_model if call.calls_a_model else last_try).get(call.span.work, -1.0) < call.span.start
    ]


def made_for_tools(calls: list[Call], trace: Trace, tools: Container[str]) -> list[Call]:
    """Those made in a tool call, or while one of `tools` ran: an MCP client may send from a task of its own."""
    uses = sorted((span.start, span.end) for span in trace.spans if span.is_tool_call and span.tool in tools)
    busy_until = [-1.0, *itertools.accumulate((end for _, end in uses), max)]  # by how many have started
    return [
        call
        for call in calls
        if call.span.is_tool_call
        or (call.within and call.within.is_tool_call)
        or call.span.start <= busy_until[bisect.bisect(uses, call.span.start, key=lambda use: use[0])]
    ]


class _Context(NamedTuple):
    """What a span passes on to its children."""

    owner: str  # the target that it runs in
    service: str = ""
    serving: Call | None = None
    sending: Call | None = None
    within: Span | None = None


def calls_of(trace: Trace, registry: Registry, asked: str, aliases: Mapping[str, str]) -> list[Call]:
    """`aliases` gives the id for further URLs, such as those on a card."""
    named = {endpoint.id.lower(): str(endpoint.id) for endpoint in registry.servers}
    calls, contexts = list[Call](), dict[str, _Context]()
    for span in trace.walk():
        here = contexts.get(span.parent) or _Context(asked, span.service)
        name, sent = named.get(span.service.lower(), ""), here.sending
        if sent and (span.service != here.service or (span.method and not span.url)):  # it has arrived
            if not sent.callee and name and name != here.owner:
                sent.callee, sent.is_by_name = name, True
            here = _Context(sent.callee or here.owner, span.service, serving=sent)
        elif span.service != here.service and name != here.owner:  # as by gRPC or a queue
            calls.append(call := Call(here.owner, name, span, here.within, is_by_name=True))
            here = _Context(name or here.owner, span.service, serving=call)
        elif span.mcp_method == "tools/call" and not sent:  # MCP's own span, which has no address
            callee = _server_of(span.tool or (here.within.tool if here.within else ""), registry)
            calls.append(call := Call(here.owner, callee, span, here.within, is_by_name=True))
            here = here._replace(sending=call)
        if here.serving:
            here.serving.work.append(span)
        if span.url:
            calls.append(call := Call(here.owner, _target_at(span.url, registry, aliases), span, here.within))
            here = here._replace(sending=call)
        if span.is_tool_call or span.is_model_call:
            here = here._replace(within=span)
        contexts[span.id] = here._replace(service=span.service)
    return calls


def _server_of(tool: str, registry: Registry) -> str:
    """The MCP server that alone declares that tool."""
    ids = [str(service.id) for service in registry.services if service.mcp and tool in service.mcp.tools]
    return ids[0] if len(ids) == 1 else ""


def _target_at(url: str, registry: Registry, aliases: Mapping[str, str]) -> str:
    """The one with the longest path. Targets that only a header or a tenant tells apart give none."""
    try:
        place = Place.of(url)
    except ValueError:
        return ""
    found = registry.around(place)
    for alias, id in () if found else aliases.items():
        with suppress(ValueError):
            found += [(Place.of(alias), id)] if Place.of(alias).contains(place) else []
    longest = max((len(known.path) for known, _ in found), default=0)
    ids = {str(id) for known, id in found if len(known.path) == longest}
    return ids.pop() if len(ids) == 1 else ""
