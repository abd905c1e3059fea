"""Judging a turn's trace: its summary against `trace`, with the facts and the hops that it gives."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from fleetvet import STOPS, Kind, Verdict, holds, verdict_of
from fleetvet.engine.verdict import NOT_OBSERVED, Hop
from fleetvet.judges import expect
from fleetvet.registry.matchers import conditions
from fleetvet.registry.turns import summary_keys
from fleetvet.targets import Endpoint, traces
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.traces.calls import Call, calls_of
from fleetvet.wire.traces.spans import Span
from fleetvet.wire.traces.trace import OF_MODELS, Trace

_UNREAD = (
    "Check that the agent and its callees trace their HTTP server and client, and export to the store in `traces`. "
    "If spans take longer to get there, raise `traces.delay`."
)
_UNRECORDED = (
    "Instrument each agent's framework and model client by OpenTelemetry's GenAI conventions, or by OpenInference. "
    "For LiteLLM's own callback, set USE_OTEL_LITELLM_REQUEST_SPAN=true."
)
_DIFFERS = "Open the trace in its store, to see what the turn did. Fix that, or the expectation in `trace`."


@dataclass(frozen=True)
class Traced:
    trace: Trace
    calls: list[Call]

    @property
    def hops(self) -> tuple[Hop, ...]:
        """One for each pair of targets. Discovery counts only if it failed."""
        pairs: dict[tuple[str, str], list[Call]] = {}
        for call in self.calls:
            if call.callee not in ("", call.caller) and not (call.is_discovery and call.is_answered):
                pairs.setdefault((call.caller, call.callee), []).append(call)
        return tuple(
            Hop(*pair, any(not call.is_turned_away for call in calls), _last_of(calls))
            for pair, calls in pairs.items()
        )


def _last_of(calls: list[Call]) -> str:
    return f"{len(calls)} calls; the last: {calls[-1].span}" if calls[1:] else str(calls[0].span)


async def read(
    agent: Endpoint,
    turn: Turn,
    expected: Mapping[str, Any],
    via: Iterable[str] = (),
    *,
    is_needed: bool = False,
) -> Traced | Verdict:
    """The turn's trace, or the could-not-tell that says why there is none."""
    registry, aliases = agent.fleet.registry, dict[str, str]()
    callees = {*via, *agent.declared.needs} if expected else set(via)
    for callee in (agent.fleet.agents[id] for id in sorted(callees) if id in agent.fleet.agents):
        with suppress(*STOPS):
            aliases |= {each.url: callee.id for each in (await callee.parsed_card()).interfaces}

    def lacks_an_agent(trace: Trace) -> bool:
        return bool(_limits(expected) and _silent(agent, calls_of(trace, registry, agent.id, aliases)))

    try:
        trace = await traces.read(agent.fleet, turn, is_needed or bool(expected), lacks_an_agent)
    except STOPS as stop:
        verdict = verdict_of(stop)
        return verdict if verdict.cause else verdict.hinting(_UNREAD)
    return Traced(trace, calls_of(trace, registry, agent.id, aliases))


def _limits(expected: Mapping[str, Any]) -> list[str]:
    """The selectors that more spans could overturn, unlike a `min` or a `contains`."""
    return [
        selector
        for selector, wanted in expected.items()
        if summary_keys(selector) != ["services"]
        and conditions(wanted).keys() - {"min", "contains", "matches", "present"}
    ]


def _silent(agent: Endpoint, calls: list[Call]) -> list[str]:
    """The agents that answered a call, and sent no span of it."""
    unseen = (call for call in calls if call.is_answered and not call.work and not call.is_discovery)
    return sorted({call.callee for call in unseen if call.callee in agent.fleet.agents})


def without_model_calls(agent: Endpoint, traced: Traced) -> list[str]:
    """The agents that worked, and of which no span shows that a model call would have been recorded."""
    work = {call.callee: list[Span]() for call in traced.calls if call.is_answered and not call.is_discovery}
    of_callees = {span.id for call in traced.calls for span in call.work}
    work[agent.id] = [span for span in traced.trace.spans if span.id not in of_callees]
    for call in traced.calls:  # a gateway's record counts for the agent that called it
        owner = call.callee if call.callee in agent.fleet.agents else call.caller
        work.get(owner, []).extend(call.work)
    return sorted(
        id
        for id, spans in work.items()
        if id in agent.fleet.agents
        and not any(span.is_model_call or span.operation == "invoke_agent" for span in spans)
    )


def judge(agent: Endpoint, traced: Traced | Verdict, expected: Mapping[str, Any]) -> Verdict:
    if isinstance(traced, Verdict):
        return (
            traced if expected else holds("").leaving_out("what the turn did, since its trace was not read")
        )
    summary = traced.trace.summary
    try:
        known = {key: summary[key] for selector in expected for key in summary_keys(selector)}
        verdict = expect.of_json(expected, known)
    except STOPS as stop:
        verdict = verdict_of(stop).hinting(_UNRECORDED)
    else:
        verdict = verdict if verdict.holds else verdict.hinting(_DIFFERS).of_kind(Kind.SLOW)
    silent = _silent(agent, traced.calls)
    if verdict.holds and silent and (limits := _limits(expected)):
        seen = f"{' and '.join(silent)} answered a call but sent no spans, so {', '.join(limits)} may leave work out"
        verdict = NOT_OBSERVED(seen).hinting(_UNREAD)
    totals = [limit for limit in _limits(expected) if set(summary_keys(limit)) & set(OF_MODELS)]
    if verdict.holds and totals and (unseen := without_model_calls(agent, traced)):
        seen = (
            f"no model call of {' or '.join(unseen)} is recorded, so {', '.join(totals)} may leave some out"
        )
        verdict = NOT_OBSERVED(seen).hinting(_UNRECORDED)
    facts = {key: summary[key] for key in ("model_calls", "tokens") if key in summary}
    facts |= {"models": ", ".join(summary["models"])} if "models" in summary else {}
    seen = verdict.seen and f"in its trace, {verdict.seen}"
    verdict = replace(verdict, seen=seen, evidence=(f"trace {traced.trace.id}",), hops=traced.hops).noting(
        facts
    )
    return verdict.leaving_out(*(f"what {id} did, since it sent no spans" for id in silent))
