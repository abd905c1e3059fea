from fleetvet import Agent, Verdict, agents, invariant, worst
from fleetvet.judges import answers, expect, traces


@invariant(
    over=agents,
    reasons=(
        *answers.OF_ANY_TURN,
        answers.ONLY_USER,
        answers.ONLY_THOUGHT,
        answers.ONLY_QUOTE,
        answers.MISSING,
    ),
    label="echo",
    how="one turn, polled to its end",
    shares_turn=True,
    order=140,
)
async def test_sentinel_echo(agent: Agent) -> Verdict:
    """The agent itself answers with a fresh token.

    This proves the whole path, from the port to the model and back. Looking for the token anywhere in the reply
    would not: servers return the user's own message in a task's history, and errors quote it. The registry's
    `echo` may ask for another answer or state.
    """
    interface, turn = await agent.interface(), await agent.echo()
    verdict = answers.judge(agent.declared, turn)
    if verdict.holds:
        verdict = expect.too_slow(turn.elapsed, agent.declared.echo.within, *turn.evidence) or verdict
    if verdict.holds and agent.fleet.registry.traces:
        expected = agent.declared.echo.trace
        verdict = worst([verdict, traces.judge(agent, await traces.read(agent, turn, expected), expected)])
    return verdict.timed(turn=turn.elapsed).noting({"interface": f"{interface.binding} {interface.version}"})
