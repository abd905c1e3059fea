"""Whether a question reached a target of `via`, and that target did the work.

The caller's answer proves nothing here, since its model may have made it up. The evidence is a task that holds the
token in the callee's own list, or a call in the turn's trace.
"""

import asyncio
import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from fleetvet import STOPS, Kind, Status, Verdict, holds, quote, verdict_of, violation
from fleetvet.engine.verdict import NOT_OBSERVED, Hop
from fleetvet.judges import answers, echo
from fleetvet.judges.traces import Traced
from fleetvet.judges.wording import is_error
from fleetvet.registry import Service
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.listing import Listed, Listing, NoListing, recent_tasks
from fleetvet.wire.a2a.reply import RUNNING, WAITING
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import dig
from fleetvet.wire.traces.calls import Call, made_for_tools, not_made_good

NOT_DELEGATED = violation(
    "not_delegated",
    "Check the address and the credentials that the caller has for the callee, and that its model is given that tool. "
    "Its answer did not come from there.",
    Kind.MISS,
)
STORE_LAG = 0.3  # seconds by which a task store may be behind the reply
_TOKEN = re.compile(r"FV\d{8}")
_USE_TRACES = "Give the registry `traces`, so that the call is seen in the turn's trace."


@dataclass
class Watch:
    """A target's tasks before and after one turn. A verdict stands for a list that could not be had."""

    caller: Agent
    id: str
    before: Listing | Verdict
    after: Listing | Verdict
    is_list_lost: bool = False  # whether the callee may have a list, which could not be read this time

    @property
    def callee(self) -> Agent:
        return self.caller.fleet.agents[self.id]


async def prepare(caller: Agent, id: str) -> None:
    """Finds the callee's interface. That may wait for its turns, so it is done before the caller's are held up."""
    if callee := caller.fleet.agents.get(id):
        with suppress(*STOPS):
            await callee.interface()


async def look_before(caller: Agent, id: str) -> Watch:
    before, is_lost = await _list(caller, id)
    return Watch(caller, id, before, before, is_lost)


async def look_after(watch: Watch, turn: Turn) -> None:
    for pause in (0, STORE_LAG):
        if isinstance(watch.before, Listing) and not _by_tasks(watch, turn).holds:
            await asyncio.sleep(pause)
            after, is_lost = await _list(watch.caller, watch.id, watch.before)
            if isinstance(after, Listing) or not _by_tasks(watch, turn).hops:  # a task that was seen stays so
                watch.after, watch.is_list_lost = after, is_lost


async def _list(caller: Agent, id: str, earlier: Listing | None = None) -> tuple[Listing | Verdict, bool]:
    """The list, or why there is none; and whether it was lost this time."""
    if not (callee := caller.fleet.agents.get(id)):
        return _unclear(id, "it is a service, which lists no tasks"), False
    try:
        return await recent_tasks(callee.client.unqueued(), await callee.interface(), earlier), False
    except STOPS as stop:
        verdict = verdict_of(stop)
        if verdict.cause:
            return verdict, False
        return _unclear(id, verdict.seen), not isinstance(stop, NoListing)


async def by_tasks(watch: Watch, turn: Turn) -> Verdict:
    """What the callee's list shows. It may wait for other agents, so it comes after the caller's turns."""
    verdict, agents = _by_tasks(watch, turn), watch.caller.fleet.agents
    # Another agent that the caller needs, and that knows the same task, may be the one that did the work.
    for id in watch.caller.declared.needs if verdict.holds else ():
        if id in agents and id != watch.id:
            has_it = await _has_task(agents[id], _new_tasks(watch, turn)[0][0], turn.token)
            if has_it:
                return _unclear(watch.id, f"{id} has the same task, so they share a task store")
            if has_it is None:
                verdict = verdict.leaving_out(f"whether {id} shares a task store with {watch.id}")
    return verdict


async def judge(watch: Watch, turn: Turn, verdict: Verdict, traced: Traced | Verdict | None) -> Verdict:
    """`verdict` is that of `by_tasks`. `traced` is None without `traces`, and a verdict if it could not be read."""
    log = [] if verdict.hops else await _error_lines(watch.caller, turn)
    if verdict.reason == NOT_DELEGATED.code:
        verdict = await _doubt(watch, log) or verdict
    if isinstance(traced, Traced):
        verdict = verdict if verdict.hops else _by_trace(watch, turn, traced, verdict)
    elif traced and verdict.status is Status.UNKNOWN and not (verdict.cause or verdict.hops):
        verdict = traced if traced.cause else replace(traced, seen=f"{verdict.seen}; and {traced.seen}")
    if verdict.holds:
        return verdict
    return replace(
        verdict,
        expected=f"{watch.id} does the work of the turn",
        evidence=(*verdict.evidence, *(f"log of {watch.caller.id}: {line}" for line in log)),
        hops=verdict.hops or (Hop(watch.caller.id, watch.id, False, verdict.seen.partition(": ")[2]),),
    )


def explains(watch: Watch, verdict: Verdict, turn: Turn, traced: Traced | Verdict | None) -> bool:
    """Whether this is why the turn itself failed. A caller whose own model is down makes no call either."""
    is_tried = isinstance(traced, Traced) and any(call.callee == watch.id for call in traced.calls)
    return verdict.status is Status.VIOLATED and (
        verdict.hops[0].is_seen or is_tried or _is_named(watch, turn.text)
    )


def _is_named(watch: Watch, text: str) -> bool:
    url = watch.caller.fleet.registry.endpoint(watch.id).url
    return bool(re.search(rf"(?<![\w-]){re.escape(watch.id)}(?![\w-])|{re.escape(url)}\b", text))


def _arrived(watch: Watch, verdict: Verdict, detail: str) -> Verdict:
    """Until `judge` has ended, only a verdict on a call that was seen to arrive has a hop."""
    return replace(
        verdict, hops=(Hop(watch.caller.id, watch.id, True, detail, verdict.status is Status.VIOLATED),)
    )


def _done(watch: Watch, how: str) -> Verdict:
    return _arrived(watch, holds(f"{watch.id} did the work: {how}"), how)


async def _error_lines(caller: Agent, turn: Turn) -> list[str]:
    registry = caller.fleet.registry
    if caller.declared.runs_as and registry.host_of(caller.declared) in registry.all_hosts:
        with suppress(*STOPS):
            return await caller.runtime.error_lines(caller.declared.runs_as, turn.started)
    return []


def _unclear(id: str, why: str, remedy: str = "") -> Verdict:
    verdict = NOT_OBSERVED(f"whether the question reached {id} is not known: {why}")
    return verdict.hinting(f"{remedy} Or: {_USE_TRACES}" if remedy else _USE_TRACES)


def _failed(watch: Watch, how: str) -> Verdict:
    is_agent = watch.id in watch.caller.fleet.agents
    case = f"test_sentinel_echo[{watch.id}]" if is_agent else f"the requests and tool calls of {watch.id}"
    verdict = _arrived(watch, answers.FAILED(f"the call reached {watch.id}, and failed there: {how}"), how)
    return verdict.hinting(
        f"The fault is in {watch.id}: see {case}, and read its log at the time of observation."
    )


def _by_tasks(watch: Watch, turn: Turn) -> Verdict:
    """A `not_delegated` from here says only that the list has no such task. `_doubt` weighs that."""
    if isinstance(watch.after, Verdict):
        return watch.after
    if owner := _shares_store_with(watch, watch.after, turn):
        return _unclear(watch.id, f"it lists a task of {owner}, so they share a task store")
    handed, unexplained = _new_tasks(watch, turn)
    if handed:
        endings = [_ending(watch, task, turn) for task in handed]
        return next((ending for ending in endings if ending.holds), endings[0])
    if unexplained:
        why = f"of its new tasks ({len(unexplained)}), none holds {turn.token}, which the caller may have dropped"
        return _unclear(
            watch.id, why, "Put `{token}` where the question needs it, such as in an order number."
        )
    return NOT_DELEGATED(f"no call reached {watch.id}: it has no new task from this turn")


def _new_tasks(watch: Watch, turn: Turn) -> tuple[list[Listed], list[Listed]]:
    """Those that came from this turn, and those that are not known to come from another."""
    assert isinstance(watch.before, Listing) and isinstance(watch.after, Listing)
    new = watch.after.since(watch.before)
    unexplained = [
        task
        for task in new  # a caller may forward fleetvet's message with its id
        if (not task.is_own or turn.message_id in task.message_ids)
        and not _has_another_token(task, turn.token)
    ]
    # A later message of a conversation may lack the token, which the first one in that context then holds.
    oldest = {task.reply.context_id: task for task in watch.before.tasks}
    contexts = {context for context, task in oldest.items() if context and turn.token in task.text}
    handed = [
        task
        for task in new
        if turn.token in task.text or (task.reply.context_id in contexts and task in unexplained)
    ]
    return handed, unexplained


async def _has_task(agent: Agent, task: Listed, token: str) -> bool | None:
    """None if it did not say."""
    with suppress(*STOPS):
        answer = await agent.client.unqueued().call(
            await agent.interface(), "get", {"id": task.reply.task_id}
        )
        if answer.refusal is Refusal.TASK_NOT_FOUND or dig(answer.result, "status"):
            return token in json.dumps(answer.result)
    return None


def _shares_store_with(watch: Watch, listing: Listing, turn: Turn) -> str:
    """The other agent, if any, on which fleetvet started one of these tasks."""
    listed = {task.reply.task_id: task for task in listing.tasks}
    for other in watch.caller.fleet.agents.values():
        for sent in other.client.taken if other.id != watch.id else ():
            task = sent.reply and listed.get(sent.reply.task_id)
            if task and (sent.message_id in task.message_ids or sent.token == turn.token):
                return other.id
    return ""


def _has_another_token(task: Listed, token: str) -> bool:
    """It is then from another of fleetvet's turns. A token with a digit or two wrong may be ours, miscopied."""
    found = _TOKEN.findall(task.text)
    return bool(found) and all(sum(map(str.__ne__, each, token)) > 2 for each in found)


def _ending(watch: Watch, task: Listed, turn: Turn) -> Verdict:
    state, said = task.reply.state, "\n".join(task.reply.final or task.reply.history[-1:])
    is_ours = task in _new_tasks(watch, turn)[0]  # any other may be a customer's, so nothing of it is shown
    what = f"its task {quote(task.reply.task_id)}" if is_ours else "a task"
    shown = quote(said) if is_ours else "a text that is not shown"
    if state in RUNNING:
        how = f"{what} was still {state} after the turn"
        hint = f"The answer did not wait for {watch.id}. Check the caller's time limit for that call."
        return _arrived(watch, NOT_OBSERVED(f"the call reached {watch.id}, but {how}").hinting(hint), how)
    # The caller may pass on a question or a refusal.
    if state != "completed" and not (state == turn.state and state in (*WAITING, "rejected")):
        return _failed(watch, f"{what} ended as {state}: {shown}")
    if state == "completed" and (not said or is_error(said)):
        return _failed(watch, f"{what} completed, but said {shown if said else 'nothing'}")
    return _done(watch, f"{what} is {state}")


async def _doubt(watch: Watch, log: list[str]) -> Verdict | None:
    """Why the list might lack the caller's task, though there was one."""
    callee, listing = watch.callee, watch.after
    assert isinstance(listing, Listing)
    if not listing.tasks:  # a task of our own shows that it keeps any
        with suppress(*STOPS):
            await echo.turn(callee)
        listing, watch.is_list_lost = await _list(watch.caller, watch.id)
        if isinstance(listing, Verdict):
            return listing
        if not listing.tasks:
            return _unclear(watch.id, "it lists no tasks, not even that of its echo")
    if replica := await _replica_without(callee, listing.tasks[0]):
        why = f"{replica} does not know the tasks that were listed, so it has a store of its own"
        return _unclear(watch.id, why, f"Give all replicas of {watch.id} one task store.")
    entry, card = callee.declared, await callee.parsed_card()
    knows_callers = entry.credential_headers or entry.oauth or entry.client_cert or card.credentials
    shows_others = any(task.message_ids and not task.is_own for task in listing.tasks)
    if knows_callers and not shows_others and not any(_is_named(watch, line) for line in log):
        why = "it has no new task, but it lists only fleetvet's own, and may hide those of other callers"
        return _unclear(
            watch.id, why, f"Give {watch.id} the `headers` with which {watch.caller.id} calls it."
        )
    return None


async def _replica_without(agent: Agent, task: Listed) -> str:
    """The name of a replica that says that it has no such task, if there is one."""
    with suppress(*STOPS):
        for name, session in (await agent.session.replicas(agent.declared)).items():
            client = AgentClient(session, agent.declared)
            answer = await client.call(await agent.interface(), "get", {"id": task.reply.task_id})
            if answer.refusal is Refusal.TASK_NOT_FOUND:
                return name
    return ""


def _by_trace(watch: Watch, turn: Turn, traced: Traced, listed: Verdict) -> Verdict:
    """`listed` is what the list gave: no such task, or could-not-tell."""
    id, is_unlisted = watch.id, listed.reason == NOT_DELEGATED.code
    sent = [call for call in traced.calls if call.callee == id]
    asked = _requests_for_work(watch, sent, traced)
    if done := [call for call in asked if call.is_answered and not call.failure]:
        lasting = not_made_good([call for call in asked if call.went_wrong], done)
        if not lasting:
            return _by_answered_calls(watch, turn, done, listed)
        if all(call.is_turned_away for call in lasting):
            return NOT_DELEGATED(f"a call did not reach {id}: {lasting[-1].span}")
        asked = lasting
    if arrived := [call for call in asked if not call.is_turned_away]:
        return _failed(watch, str(arrived[-1].failure or arrived[-1].span))
    strays = [
        call for call in traced.calls if not call.callee and not (call.within and call.within.is_model_call)
    ]
    refused = [call for call in (*strays, *sent) if not call.is_answered]
    unplaced = [call for call in strays if call.is_answered and not call.is_discovery]
    if refused and (is_unlisted or refused[-1].callee or not unplaced):
        return NOT_DELEGATED(f"no call reached {id}: {refused[-1].span}")
    if is_unlisted:
        return listed
    if unplaced:
        return NOT_OBSERVED(f"the trace has no call to {id}, unless it is this: {unplaced[-1].span}").hinting(
            f"If that address is {id}'s, give it as `public_url`, or give its spans the service name {id}."
        )
    if not any(call.span.url for call in traced.calls):
        return NOT_OBSERVED(f"{listed.seen}; and the trace records no outgoing request at all").hinting(
            "If the caller does make calls, instrument its HTTP client, so that they are seen."
        )
    return NOT_DELEGATED(f"no call reached {id}: the trace has no request for work to it").hinting(
        f"Check that the caller's model is given that tool, and chooses it. If it does call {id}, then the client "
        "library with which it does so is not instrumented."
    )


def _by_answered_calls(watch: Watch, turn: Turn, done: list[Call], listed: Verdict) -> Verdict:
    """A2A gives its errors and its failed tasks with HTTP 200, so whatever the list says against it counts."""
    id, last = watch.id, done[-1].span
    # Another deployment may have the same service name.
    has_worked = any(call.calls_a_model and not call.is_by_name for call in done)
    unexplained = _new_tasks(watch, turn)[1] if isinstance(watch.after, Listing) else []
    endings = [_ending(watch, task, turn) for task in unexplained]
    if endings and not any(ending.holds for ending in endings):
        return NOT_OBSERVED(
            f"{last}, but no new task of {id} ended well: {endings[0].hops[0].detail}"
        ).hinting(
            f"Read the log of {id}. Put `{{token}}` where the question needs it, to tell its task from others."
        )
    if has_worked:
        return _done(watch, str(last))
    if watch.is_list_lost:
        return NOT_OBSERVED(f"{last}, as a failed task does too, and {listed.seen}").hinting(
            f"Read the log of {id} for why its tasks could not be listed, and run it again."
        )
    if listed.reason == NOT_DELEGATED.code:
        return NOT_OBSERVED(f"{last}, but {id} lists no task for it").hinting(
            f"Read the log of {id}: it may have refused the call with an A2A error, or the call went elsewhere."
        )
    return _done(watch, str(last)).leaving_out(f"what {id} answered, which no trace shows")


def _requests_for_work(watch: Watch, sent: list[Call], traced: Traced) -> list[Call]:
    entry = watch.caller.fleet.registry.endpoint(watch.id)
    requests = [call for call in sent if not call.is_discovery]
    posts = [call for call in requests if call.span.method in ("POST", "")]
    if not isinstance(entry, Service):
        return posts
    return made_for_tools(posts, traced.trace, entry.mcp.tools) if entry.mcp else requests
