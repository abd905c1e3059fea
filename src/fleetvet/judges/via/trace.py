"""What the turn's trace shows of a hand-over.

A call counts only at an address that is known to be the callee's, since another deployment may have its name. A2A gives
its errors and its failed tasks with HTTP 200, so an agent's success must show in its own spans.
"""

import re

from fleetvet import Verdict
from fleetvet.judges.traces import Traced
from fleetvet.judges.via.sighting import Seen, Sighting
from fleetvet.registry import Endpoint, Service
from fleetvet.wire.traces.calls import Call, made_for_tools, not_made_good
from fleetvet.wire.traces.spans import Span

_MODEL_API = re.compile(
    r"(/(completions|messages|responses|embeddings|api/chat|converse)|[gG]enerateContent)$"
)


def sighting(callee: Endpoint, traced: Traced | Verdict) -> Sighting:
    if isinstance(traced, Verdict):
        return Sighting(Seen.NOTHING, traced.seen, traced.hint, blocked=traced if traced.cause else None)
    # MCP's own span has no address, so its tool must do.
    sent = [c for c in traced.calls if c.callee == callee.id and (c.span.mcp_method or not c.is_by_name)]
    asked = _requests_for_work(callee, sent, traced)
    done = [call for call in asked if call.is_answered and not call.failure]
    if failed := not_made_good([call for call in asked if call.went_wrong], done) if done else asked:
        return _of_failed(callee, failed)
    if done:
        return _of_answered(callee, done)
    return _of_no_request(callee, sent, traced)


def _requests_for_work(callee: Endpoint, sent: list[Call], traced: Traced) -> list[Call]:
    requests = [call for call in sent if not call.is_discovery]
    posts = [call for call in requests if call.span.method in ("POST", "")]
    if not isinstance(callee, Service):
        return posts
    return made_for_tools(posts, traced.trace, callee.mcp.tools) if callee.mcp else requests


def _own_calls(call: Call) -> list[Span]:
    """The callee's calls of a model, a tool or anything else."""
    return [span for span in call.work if span.is_model_call or span.is_tool_call or span.url]


def _of_failed(callee: Endpoint, failed: list[Call]) -> Sighting:
    for call in reversed(failed):
        what = str(call.failure or call.span)
        if call.is_answered and not _own_calls(call):
            return Sighting(Seen.REFUSED, what)
        if not call.is_turned_away:
            return Sighting(Seen.FAILED, what)
        if isinstance(callee, Service) and not callee.mcp and call.span.status in (400, 404, 409, 410, 422):
            return Sighting(Seen.REFUSED, str(call.span))
    return Sighting(Seen.ABSENT, str(failed[-1].span))


def _of_answered(callee: Endpoint, done: list[Call]) -> Sighting:
    last, untried = done[-1].span, (f"what {callee.id} answered, which no trace shows",)
    if isinstance(callee, Service):
        return Sighting(Seen.DONE, str(last), untried=untried)
    if any(not span.is_error and span.method != "GET" for call in done for span in _own_calls(call)):
        return Sighting(Seen.DONE, f"{last}, and its own calls ended well", untried=untried)
    hint = f"Trace the HTTP server and client of {callee.id} too."
    return Sighting(Seen.ANSWERED, f"{last}, as a failed task does too, and no span shows it at work", hint)


def _of_no_request(callee: Endpoint, sent: list[Call], traced: Traced) -> Sighting:
    if refused := [call for call in sent if not call.is_answered]:  # such as the fetch of its card
        return Sighting(Seen.ABSENT, str(refused[-1].span))
    strays = [
        call
        for call in traced.calls
        if (not call.callee or (call.callee == callee.id and call.is_by_name))
        and not (call.within and call.within.is_model_call)
        and not _MODEL_API.search(call.span.url)
    ]
    if unplaced := [call for call in strays if call.is_answered and not call.is_discovery]:
        hint = f"If that address is {callee.id}'s, give it as `public_url`."
        return Sighting(
            Seen.NOTHING, f"the trace has no call to it, unless it is this: {unplaced[-1].span}", hint
        )
    if lost := [call for call in strays if not call.is_answered]:
        return Sighting(Seen.ABSENT, str(lost[-1].span))
    if not any(call.span.url for call in traced.calls):
        hint = "If the caller does make calls, instrument its HTTP client."
        return Sighting(Seen.NOTHING, "the trace records no outgoing request at all", hint)
    hint = (
        f"Check that the caller's model is given that tool, and chooses it. If it does call {callee.id}, then the "
        "client library with which it does so is not instrumented."
    )
    return Sighting(Seen.ABSENT, "the trace has no request for work to it", hint)
