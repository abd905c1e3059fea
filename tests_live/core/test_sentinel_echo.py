from collections.abc import AsyncIterator

from fleetvet import Verdict, agents, invariant
from fleetvet.engine.result import Role
from fleetvet.judges import answers, echo, expect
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

    The agent is sent "Repeat after me: FV12345678". That tries the whole path, from the port to the model and back.

        holds      its task completed, or it sent a message, with the token in the agent's own words
        violated   no answer: a dead connection, an error, a malformed reply, a task that failed or never ended
                   a wrong answer: a provider's error, no token, or the token only in a quotation or a thought

    Servers return the user's own message, and errors quote it, so a token just anywhere in the reply proves nothing.
    After a wrong answer the agent gets up to four more tries, and a second wrong answer is red.
    The registry's `echo` may ask for another answer, or limit the turn's trace.
    """
    interface, echoed = await agent.interface(), await echo.shared(agent)  # judged by `answers.judge`
    yield echoed.verdict.noting({"interface": f"{interface.binding} {interface.version}"})

    if not expect.is_answered(echoed.verdict):
        return
    turn, declared = await echo.turn(agent), agent.declared.echo
    yield answers.recorded(declared, turn)  # the values that the registry's `record` selects must be there

    if agent.fleet.registry.traces:
        from fleetvet.judges import traces  # most fleets send none

        yield traces.judge(agent, await traces.read(agent, turn, declared.trace), declared.trace)
