from collections.abc import AsyncIterator

from fleetvet import Verdict, agents, invariant
from fleetvet.engine.result import Role
from fleetvet.judges import answers, echo
from fleetvet.targets import Agent


@invariant(
    over=agents,
    reasons=(*answers.OF_ANY_TURN, *answers.OF_THE_TOKEN),
    label="echo",
    how="one turn, polled to its end, and more after a miss",
    shares_turn=True,
    order=140,
    role=Role.ECHO,
)
async def test_sentinel_echo(agent: Agent) -> AsyncIterator[Verdict]:
    """The agent itself answers with a fresh token.

    The agent is sent "Repeat after me: FV12345678". This proves the whole path, from the port to the model and back.

        holds      its task completed, or it sent a message, with the token in the agent's own words
        violated   no answer: a dead connection, an error, a malformed reply, a task that failed or never ended
                   a wrong answer: a provider's error, no token, or the token only in a quotation or a thought

    Servers return the user's own message, and errors quote it, so a token just anywhere in the reply proves nothing.
    One miss in five tries holds. The registry's `echo` may ask for another answer, or limit the turn's trace.
    """
    interface, echoed = await agent.interface(), await echo.shared(agent)  # judged by `answers.judge`
    yield echoed.verdict.noting({"interface": f"{interface.binding} {interface.version}"})

    if echoed.verdict.holds:  # keep the values that the registry's `record` selects, for the inventory
        yield answers.recorded(agent.declared.echo, await echo.turn(agent))

    if agent.fleet.registry.traces and echoed.verdict.holds:
        from fleetvet.judges import traces  # most fleets send none

        expected = agent.declared.echo.trace
        yield traces.judge(agent, await traces.read(agent, await echo.turn(agent), expected), expected)
