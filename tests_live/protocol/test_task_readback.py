from fleetvet import Verdict, inapplicable, invariant
from fleetvet.judges import echo, readback
from fleetvet.targets import Agent

NO_TASK = inapplicable("no_task", "An agent that answers with a message keeps no task.")


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "task_readback" in agent.extra_checks],
    reasons=(readback.NOT_FOUND, readback.UNREADABLE, readback.DIFFERS, NO_TASK),
    label="read",
    how=f"GetTask for the echo's task, {readback.READS} times, each on a new connection",
    shares_turn=True,
    key="extra_checks: task_readback",
    order=175,
)
async def test_task_readback(agent: Agent) -> Verdict:
    """The echo's task can be read back with the same answer, on any connection.

    Replicas that share no store each know only their own tasks. A balancer that always sends one client to one
    replica hides that, unless the runtime lists the replicas: then each is asked by itself.
    """
    interface, turn = await agent.interface(), await echo.require(agent, answered=True)
    if turn.state == "message":
        return NO_TASK("it answered with a message")
    return await readback.read_back(agent, interface, turn)
