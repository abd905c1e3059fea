import asyncio

from fleetvet import Verdict, holds, inapplicable, invariant, span, violation, worst
from fleetvet.judges import echo, readback
from fleetvet.registry import Registry, Restart
from fleetvet.targets import Agent, Fleet, drills
from fleetvet.wire.http.exchange import now

NOT_BACK = violation(
    "not_back_in_time", "Read the unit's journal. If it does take this long to start, raise `within`."
)
TASK_LOST = violation(
    "task_lost", "Keep tasks in a store that outlasts the process, or declare `keeps_tasks: false`."
)
NO_TASK = inapplicable(
    "no_task", "Declare `keeps_tasks: false`: an agent that answers with a message keeps none."
)


def announce(registry: Registry, restart: Restart) -> str:
    return f"send {restart.agent} a turn, RESTART its unit, and read the task back; turns that it is taking are lost"


@invariant(
    over=lambda registry: registry.drills.restarts,
    reasons=(NOT_BACK, TASK_LOST, NO_TASK, drills.DISTURBED),
    label="restart",
    how="one turn, a stop and a start of the unit, then the card and the task",
    kind="drill",
    turns=1,
    announce=announce,
    key="drills.restarts",
    order=705,
)
async def test_restart(restart: Restart, fleet: Fleet) -> Verdict:
    """After a restart of its unit, the agent is back in time, and its task can still be read.

    A unit that would not start again, or whose stop would take others down, is not touched. The unit must hold
    the agent's port, and give it up when it is stopped. Otherwise the same process could answer before and after.
    """
    agent = fleet.agents[restart.agent]
    await agent.interface()
    await agent.require("port_owner")
    unit = (await agent.state()).name
    return await drills.undisturbed(fleet, agent.declared, unit, lambda: _drill(restart, agent, unit))


async def _drill(restart: Restart, agent: Agent, unit: str) -> Verdict:
    interface, expected = await agent.interface(), f"its card within {span(restart.within)}"
    echoed = await echo.for_drill(agent)
    if not (turn := echoed.turn) or not echoed.verdict.holds:
        return echo.blocking(agent, echoed.verdict)
    if restart.keeps_tasks and turn.state == "message":
        return NO_TASK("it answered with a message, so there is no task to read, and it was not restarted")
    async with drills.stopped(
        agent.fleet.host(agent.declared), unit, drills.MARGIN, restart.within
    ) as downtime:
        started = now()
    if downtime.failure:
        return NOT_BACK(downtime.failure, expected=expected)
    while not (card := await agent.client.card_again()).ok and now() - started < restart.within:
        await asyncio.sleep(0.2)
    took = now() - started
    seen = f"{unit} was back in {span(took)}"
    if card.ok and took <= restart.within:
        back = holds(seen, card).timed(restart=took)
    else:
        back = NOT_BACK(
            f"{span(took)} after its start, the card gave {card.outcome}", card, expected=expected
        )
    if not card.ok or not restart.keeps_tasks:
        return back
    if not (read := await readback.read_back(agent, interface, turn)).holds:
        return worst([back, TASK_LOST(f"{seen}, but {read.seen}", *read.evidence)])
    return worst([back, holds("it still has its task", *read.evidence)])
