"""What the callee's task list shows of a hand-over.

A new task that holds the token is proof, whatever else is in the list. The lack of one counts only if the list is known
to show every call.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from fleetvet import STOPS, Halt, NotObserved, quote, verdict_of
from fleetvet.judges import echo
from fleetvet.judges.via.sighting import Seen, Sighting
from fleetvet.judges.wording import is_error
from fleetvet.targets import Agent, Endpoint
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.listing import Listed, Listing, NoListing, read_tasks
from fleetvet.wire.a2a.reply import RUNNING, WAITING
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import dig

STORE_LAG = 0.3  # seconds by which a task store may be behind the reply
CONNECTIONS = 8  # behind a balancer that picks at random, all of them reach one of two stores 1 time in 256
NEIGHBOURS = 20  # the most other agents that are asked whether they share the callee's store


@dataclass
class Watch:
    """A callee's tasks around one turn."""

    callee: Endpoint
    sighting: Sighting | None = None  # once there is one
    before: Listing = field(default_factory=Listing)
    task: Listed | None = None  # of the hand-over


async def look_before(callee: Endpoint) -> Watch:
    if not isinstance(callee, Agent):
        return Watch(callee, Sighting(Seen.NOTHING, "it is a service, which lists no tasks"))
    try:
        return Watch(callee, before=await _read(callee, lambda listing: listing.is_newest_first))
    except STOPS as stop:
        return Watch(callee, _unread(stop, is_lost=not isinstance(stop, NoListing)))


async def look_after(watch: Watch, turn: Turn) -> None:
    if watch.sighting:
        return
    try:
        watch.sighting = await _look(watch, turn)
        if watch.sighting.what is not Seen.DONE:
            await asyncio.sleep(STORE_LAG)
            watch.sighting = await _look(watch, turn)
    except STOPS as stop:
        if not watch.task:  # a task that was seen stays so
            watch.sighting = _unread(stop, is_lost=True)


async def confirm(watch: Watch, caller: Endpoint, turn: Turn) -> Sighting:
    """What was seen, if the list can be trusted for it. This may take a turn, so it comes after the caller's."""
    callee, sighting = watch.callee, watch.sighting
    assert sighting
    if isinstance(callee, Agent) and sighting.what is Seen.ABSENT:
        try:
            return await callee.fleet.once(("list", callee.id), lambda: _why_blind(callee)) or sighting
        except STOPS as stop:
            return _unread(stop, is_lost=True)
    if not (task := watch.task):
        return sighting
    # The agents that the caller is known to call come first. Any of them may be the one that did the work.
    agents = callee.fleet.agents
    others = [id for id in dict.fromkeys([caller.id, *caller.declared.needs, *agents]) if id in agents]
    others.remove(callee.id)
    answers = await asyncio.gather(*(_knows(agents[id], task, turn) for id in others[:NEIGHBOURS]))
    if True in answers:
        why = f"{others[answers.index(True)]} has the same task, so they share a task store"
        return Sighting(Seen.NOTHING, why, may_hide_failure=sighting.what is not Seen.DONE)
    if None in answers or others[NEIGHBOURS:]:
        return replace(
            sighting, untried=(f"whether every other agent keeps its tasks apart from {callee.id}",)
        )
    return sighting


def _unread(stop: Halt | NotObserved, *, is_lost: bool) -> Sighting:
    verdict = verdict_of(stop)
    return Sighting(Seen.NOTHING, verdict.seen, "", is_lost, blocked=verdict if verdict.cause else None)


async def _read(agent: Agent, is_enough: Callable[[Listing], bool]) -> Listing:
    return await read_tasks(agent.client.unqueued(), await agent.interface(), is_enough)


async def _look(watch: Watch, turn: Turn) -> Sighting:
    callee, before = watch.callee, watch.before
    assert isinstance(callee, Agent)
    # A later message of a conversation may lack the token, which an earlier task of that context then holds.
    contexts = {t.reply.context_id for t in before.tasks if turn.token in t.text and not t.is_own} - {""}

    def new(listing: Listing) -> list[Listed]:
        """A caller may forward fleetvet's message with its id."""
        return [t for t in listing.since(before) if not t.is_own or turn.message_id in t.message_ids]

    def handed(listing: Listing) -> list[Listed]:
        return [task for task in new(listing) if turn.token in task.text or task.reply.context_id in contexts]

    after = await _read(callee, lambda listing: bool(handed(listing)) or listing.reaches_back_to(before))
    if tasks := handed(after):
        task = next((task for task in tasks if _ending(task, turn).what is Seen.DONE), tasks[0])
        watch.task = task
        return _ending(task, turn)
    if others := new(after):  # they may be a customer's, so nothing of them is shown
        has_failed = any(_ending(task, turn).what is not Seen.DONE for task in others)
        if turn.token in f"{turn.prompt} {[part.data for part in turn.parts]} {turn.metadata}":
            why = f"of its new tasks ({len(others)}), none holds {turn.token}, which the caller may have dropped"
        else:
            why = "the question has no `{token}` by which to tell its task from others"
        hint = "Put `{token}` where the question needs it, such as in an order number."
        return Sighting(Seen.NOTHING, why, hint, may_hide_failure=has_failed)
    if not after.reaches_back_to(before):
        why = f"the first {len(after.tasks)} tasks of its list do not reach back to the turn's start"
        return Sighting(Seen.NOTHING, why, may_hide_failure=True)
    return Sighting(Seen.ABSENT, "it has no new task from this turn")


def _ending(task: Listed, turn: Turn) -> Sighting:
    state, said = task.reply.state, "\n".join(task.reply.final or task.reply.history[-1:])
    its_task = f"its task {quote(task.reply.task_id)}"
    if state in RUNNING:
        return Sighting(Seen.RUNNING, f"{its_task} was still {state} after the turn")
    is_passed_on = state == turn.state and state in (*WAITING, "rejected")  # a question back, or a refusal
    if state != "completed" and not is_passed_on:
        return Sighting(Seen.FAILED, f"{its_task} ended as {state}: {quote(said)}")
    if state == "completed" and (not said or is_error(said)):
        return Sighting(Seen.FAILED, f"{its_task} completed, but said {quote(said) if said else 'nothing'}")
    return Sighting(Seen.DONE, f"{its_task} is {state}")


async def _why_blind(callee: Agent) -> Sighting | None:
    """Why its list might lack a caller's task. None if it is known to show every call."""
    entry, card = callee.declared, await callee.parsed_card()
    if entry.credential_headers or entry.oauth or entry.client_cert or card.credentials:
        why = "it has no new task, but it takes credentials, and so may hide the tasks of other callers"
        return Sighting(Seen.NOTHING, why, may_hide_failure=True)
    echoed = (await echo.apart(callee)).turn
    own_id = echoed.reply.task_id if echoed and echoed.reply else ""
    if not own_id:
        return Sighting(Seen.NOTHING, "it has no new task, but its echo left none either")

    def has_echo(listing: Listing) -> bool:
        return any(task.reply.task_id == own_id for task in listing.tasks)

    # Each call opens a new connection. A runtime's route may always lead to one replica, so each is asked too.
    replicas = await callee.session.replicas(entry)
    clients = [AgentClient(session, entry) for session in replicas.values()]
    for client in (*clients, *[callee.client.unqueued()] * CONNECTIONS):
        if not has_echo(await read_tasks(client, await callee.interface(), has_echo)):
            why = "it has no new task, but not every connection lists the task of its echo either"
            return Sighting(Seen.NOTHING, why, f"If {callee.id} has replicas, give them one task store.")
    return None


async def _knows(agent: Agent, task: Listed, turn: Turn) -> bool | None:
    """None if it did not say. Two stores may number their tasks alike, so the id alone is not enough."""
    task_id = task.reply.task_id
    if turn.reply and turn.reply.task_id == task_id and turn in agent.client.taken:
        return True
    with suppress(*STOPS):
        answer = await agent.client.unqueued().call(await agent.interface(), "get", {"id": task_id})
        if answer.refusal is Refusal.TASK_NOT_FOUND or dig(answer.result, "status"):
            return turn.token in json.dumps(answer.result)
    return None
