"""One fault, one root cause: pointing each red result at the result that explains it. No verdict changes.

It works on a whole run, since a cause may be judged later than its effects, or by another worker.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from fleetvet.engine import catalog
from fleetvet.engine.invariant import Case
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Cause, Status
from fleetvet.registry import Registry
from fleetvet.report.one_run import needs
from fleetvet.report.one_run.targets import Targets
from fleetvet.report.result import Run
from fleetvet.report.words import shortened

_STOPPED = {"unit_not_running", "unit_missing", "crash_looping"}
_NO_REPLY = {"not_listening", "connection_failed", "timed_out"}
# The ways in which a turn or a request ends when something that it needs is broken. A defect of the target's own,
# such as a malformed reply or a call that was let in without credentials, is never put down to another.
_FAILED_CALL = {
    *("deadline_exceeded", "too_slow", "connection_failed", "timed_out", "http_error", "rpc_error"),
    *("task_failed", "no_answer", "provider_error", "token_missing", "token_only_in_user_message"),
    *("wrong_text", "wrong_value", "nothing_selected", "stream_answer_wrong"),
    *(
        "turn_failed",
        "background_turn_failed",
        "push_turn_failed",
        "overlapping_turn_failed",
        "follow_up_failed",
    ),
    *("wrong_status", "handshake_failed", "tool_missing", "call_failed", "tool_error"),
}
# These are defects of its own, unless the agent ended the stream with an error.
_CUT_SHORT = {"stream_cut", "stream_refused", "subscription_incomplete"}
_OF_ITS_WORK = ("sentinel_echo", "request", "mcp_tools", "mcp_call", "ask")  # the most telling first
_OF_A_TRACE = re.compile(r"(step \d+ of \d+: )?in its trace, ")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"?')


def explain(run: Run) -> Run:
    """Of `unselected_causes`, only those that explain something are kept."""
    owner, by_target = Targets(run).owner, defaultdict[str, list[Result]](list)
    for result in (*run.results, *run.unselected_causes):
        by_target[owner(result)].append(result)
    by_target.pop("", None)
    changed = {each.case: each for results in by_target.values() for each in _within_target(results)}
    changed |= {each.case: each for each in _across_targets(_graph(run), by_target)}
    results = tuple(changed.get(result.case, result) for result in run.results)
    named = {result.cause.case for result in results if result.cause}
    others = tuple(changed.get(each.case, each) for each in run.unselected_causes if each.case in named)
    return replace(run, results=results, unselected_causes=others)


def unselected_cases(run: Run, registry: Registry) -> list[Case]:
    """The cases that were left out and could explain a failed turn. They spend no turn and change nothing."""
    owner, judged = Targets(run).owner, {result.case for result in run.results}
    failed = {owner(result) for result in run.results if result.status.is_red and _is_failed_call(result)}
    lost = [hop.callee for each in run.results if each.status.is_red for hop in each.hops if not hop.is_seen]
    graph = _graph(run)
    needed = needs.reach(graph, [*lost, *(id for caller in failed for id in graph.get(caller, ()))])

    def is_harmless(case: Case) -> bool:
        if case.invariant.name == "request":
            return case.target.what.method in ("GET", "HEAD")
        if case.invariant.name == "unit_running":  # with no port, nothing else shows that it is down
            return not case.target.port
        return case.invariant.name in ("listening", "card_name", "mcp_tools")

    return [
        case
        for case in (catalog.cases(registry) if needed else ())
        if case.endpoint and case.endpoint.id in needed and case.name not in judged and is_harmless(case)
    ]


def _graph(run: Run) -> needs.Graph:
    """A call that was seen is a need, whether or not the registry declares it."""
    graph = defaultdict[str, list[str]](list)
    for (caller, callee), call in needs.calls(run.needs, run.results).items():
        if call is needs.Call.SEEN or callee in run.needs.get(caller, ()):
            graph[caller].append(callee)
    return graph


def _within_target(results: list[Result]) -> Iterator[Result]:
    """A stopped unit, a missing credential and a model that does not answer each fail several cases of a target."""
    red = [result for result in results if result.status.is_red and not result.cause]
    if echo := _why_failing([result for result in red if result.invariant == "sentinel_echo"]):
        # An ask or an effect expects more than an answer, so it may fail for a reason of its own.
        turns = (each for each in red if _is_failed_call(each) and each is not echo)
        alike = (
            each for each in turns if each.reason == echo.reason or each.invariant not in ("ask", "effect")
        )
        yield from (_caused(each, echo, "its echo turn fails too") for each in alike)
    if refused := _refused(red):
        yield from (_caused(each, refused[0], "it does not let fleetvet in") for each in refused[1:])
    if confined := next((each for each in red if each.reason == "bound_to_loopback"), None):
        yield from (_caused(each, confined, "no caller can reach it") for each in red if _is_silence(each))
    if unit := _stopped_unit(red):
        silent = (each for each in red if _is_silence(each) or each.reason == "unit_missing")
        yield from (_caused(each, unit, "it is not running") for each in silent if each is not unit)


def _across_targets(graph: needs.Graph, by_target: dict[str, list[Result]]) -> Iterator[Result]:
    callers = needs.callers_of(graph)
    down = {id: fault for id in callers if (fault := _why_down(by_target.get(id, [])))}
    failing = {id: fault for id in callers if (fault := _why_failing(by_target.get(id, [])))}
    faults = failing | down
    # A target that is down is a cause of its own. One that is failing is so only if nothing that it needs is.
    order = sorted(down, key=lambda id: down[id].status is Status.WAIVED)
    order += needs.deepest_first(callers, (id for id in failing if id not in down))
    roots, explained = set[str](), set(down)
    for root in order:
        if root in explained and root not in down:
            continue
        roots.add(root)
        reached = needs.reach(callers, [root], avoiding=explained)
        explained.update(reached)
        for id in list(reached)[1:]:
            way = "" if reached[id] == root else f"{reached[id]}, and so "
            why = f"it needs {way}{root}, which is {'down' if root in down else 'failing'}"
            failed = (each for each in by_target.get(id, ()) if each.status.is_red and _is_failed_call(each))
            yield from (_caused(each, faults[root], why) for each in failed)

    # An answer that came without a hand-over is explained by the callee alone, whatever else the caller needs.
    for result in (each for results in by_target.values() for each in results if each.status.is_red):
        for id in (hop.callee for hop in result.hops if not hop.is_seen):
            if fault := _why_down(by_target.get(id, [])):
                yield _caused(result, fault, f"it needs {id}, which is down")

    answering = {id for id, results in by_target.items() if _still_answers(results)}
    for root in roots:
        if at_risk := tuple(id for id in needs.reach(callers, [root], avoiding=roots) if id in answering):
            yield replace(faults[root], at_risk=at_risk)


def _caused(result: Result, cause: Result, why: str) -> Result:
    """The cause's hint replaces the result's own, which would send the reader elsewhere."""
    return replace(
        result,
        cause=Cause(cause.case, cause.reason),
        because=f"{why} ({cause.case}: {cause.reason}: {shortened(cause.seen, 200)})",
        hint=f"Fix {cause.case} first, then run this case again. {cause.hint}",
    )


def _first(results: list[Result], invariant: str) -> Result | None:
    return next((result for result in results if result.invariant == invariant), None)


def _is_open(result: Result) -> bool:
    return result.status in (Status.VIOLATED, Status.WAIVED) and not result.cause


def _http_status(result: Result) -> int:
    """That which fleetvet was given. One in quotes is the target's own text, and one beside hops may be a callee's."""
    found = re.search(r"\bHTTP (\d{3})\b", _QUOTED.sub("", result.seen))
    return int(found[1]) if found and not result.hops else 0


def _is_silence(result: Result) -> bool:
    """No reply, or only that of a proxy in front of it."""
    is_direct = result.invariant in ("listening", "card_name", *_OF_ITS_WORK)
    return is_direct and (result.reason in _NO_REPLY or _http_status(result) in (502, 503, 504))


def _is_failed_call(result: Result) -> bool:
    if result.reason == "blocked" and result.cause and result.cause.case.startswith("test_sentinel_echo["):
        reason = result.cause.reason
    else:
        reason = result.reason
    is_call = result.grid != "host" and not result.invariant.startswith(("card_", "oauth"))
    has_error = "error" in result.seen.lower() or _http_status(result) >= 500
    has_failed = reason in _FAILED_CALL or (reason in _CUT_SHORT and has_error)
    if (result.invariant, reason) == (
        "ask",
        "follow_up_failed",
    ):  # it answered, but in another task or context
        return False
    return is_call and has_failed and _http_status(result) not in (401, 403)


def _refused(red: list[Result]) -> list[Result]:
    """The cases in which fleetvet was not let in. That whose hint says so comes first."""
    first = next((result for result in red if result.reason == "unauthorized"), None)
    refusal = first.seen.partition(": ")[2] if first else ""  # it need not be an HTTP status, as over gRPC
    rest = [
        result
        for result in red
        if result is not first
        and result.grid != "host"
        and (_http_status(result) in (401, 403) or (refusal and refusal in result.seen))
    ]
    return [first, *rest] if first else rest


def _stopped_unit(results: list[Result]) -> Result | None:
    unit = _first(results, "unit_running")
    return unit if unit and unit.reason in _STOPPED and _is_open(unit) else None


def _why_down(results: list[Result]) -> Result | None:
    """A target that serves without its unit, as when it was started by hand, is not down."""
    port, card, unit = _first(results, "listening"), _first(results, "card_name"), _stopped_unit(results)
    if unit and (not port or any(_is_open(each) and _is_silence(each) for each in results)):
        return unit
    if port and _is_open(port) and port.reason == "not_listening":
        return port
    is_unusable = card and (
        _is_silence(card) or card.reason.startswith(("card_http", "certificate_", "tls_"))
    )
    return card if card and is_unusable and _is_open(card) and _http_status(card) not in (401, 403) else None


def _why_failing(results: list[Result]) -> Result | None:
    """A target that is only slow, fails an optional feature or has an unexpected trace still does its work."""
    failed = [each for each in results if _is_open(each) and _is_failed_call(each)]
    failed = [each for each in failed if each.reason != "too_slow" and not _OF_A_TRACE.match(each.seen)]
    return next(filter(None, (_first(failed, invariant) for invariant in _OF_ITS_WORK)), None)


def _still_answers(results: list[Result]) -> bool:
    if _why_down(results) or _why_failing(results):
        return False
    return any(each.status is Status.HOLDS and each.invariant in _OF_ITS_WORK for each in results)
