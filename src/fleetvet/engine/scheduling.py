"""Which cases run when. An agent's cases run together, and a limited number of agents at once."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from fleetvet.engine.invariant import Case
from fleetvet.registry import Agent

Group = list[Case]
_TURNS_HAVE_ENDED = ContextVar[asyncio.Event]("turns_have_ended")


def make_room() -> None:
    """Says that the running case now only waits, as for a trace, so that the next agent need not wait for it."""
    if ended := _TURNS_HAVE_ENDED.get(None):
        ended.set()


async def run(
    cases: Sequence[Case],
    check: Callable[[Case], Coroutine[Any, Any, None]],
    look_before: Callable[[Case], Awaitable[object]],
    agents_at_once: int,
) -> None:
    async def until_its_turns_end(case: Case) -> None:
        _TURNS_HAVE_ENDED.set(ended := asyncio.Event())
        checks.create_task(check(case)).add_done_callback(lambda _: ended.set())
        await ended.wait()

    async def together(group: Group) -> None:
        await asyncio.gather(*map(until_its_turns_end, group))

    async def of_one_agent(group: Group) -> None:
        # Run the `before` hooks before any message is sent. Errors are ignored here; the check raises them again.
        # Those checks then run ahead of the agent's others, so that no other turn leaves a trace meanwhile.
        comparing = [case for case in group if case.invariant.before]
        await asyncio.gather(*map(look_before, comparing), return_exceptions=True)
        await together(comparing)
        await together([case for case in group if not case.invariant.before])

    async def take_in_turn(waiting: Iterator[Group]) -> None:
        for group in waiting:
            await of_one_agent(group)

    async def a_few_at_once(groups: list[Group]) -> None:
        waiting = iter(groups)
        await asyncio.gather(*(take_in_turn(waiting) for _ in groups[:agents_at_once]))

    alone, others = _alone(cases)
    by_agent, rest = _by_agent([case for case in others if not case.callees])
    # Hand-overs come last, so that no other message of fleetvet's reaches a callee during one.
    handing_over = defaultdict[str, Group](list)
    for case in others:
        if case.callees:
            handing_over[case.owner].append(case)
    async with asyncio.TaskGroup() as checks:
        for group in alone:
            await of_one_agent(group)
        on_the_wire = [checks.create_task(a_few_at_once(by_agent))]
        for case in rest:
            task = checks.create_task(check(case))
            if case.endpoint and case.invariant.kind == "wire":
                on_the_wire.append(task)
        await asyncio.wait(on_the_wire)
        await a_few_at_once(list(handing_over.values()))


def _agent_on_the_wire(case: Case) -> str:
    """The id of the agent that the case talks to, if there is one."""
    return case.endpoint.id if isinstance(case.endpoint, Agent) and case.invariant.kind == "wire" else ""


def _alone(cases: Sequence[Case]) -> tuple[list[Group], Group]:
    """The groups of cases that run while nothing else does, and all the other cases.

    Cases with a `before` go first, each agent's together, because they watch its one echo turn.
    """
    alone = [case for case in cases if case.invariant.alone(case.target)]
    watched = set(map(_agent_on_the_wire, alone)) - {""}
    groups, _ = _by_agent([c for c in cases if c.invariant.before and _agent_on_the_wire(c) in watched])
    taken = {case for group in groups for case in group}
    groups += [[case] for case in alone if case not in taken]
    taken.update(alone)
    return groups, [case for case in cases if case not in taken]


def _by_agent(cases: Group) -> tuple[list[Group], Group]:
    """The wire cases of each agent, and all the others."""
    groups: dict[str, Group] = {}
    for case in cases:
        groups.setdefault(_agent_on_the_wire(case), []).append(case)
    rest = groups.pop("", [])
    return list(groups.values()), rest
