"""The echo turn, which an agent's cases share together with its tries."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from msgspec import structs

from fleetvet import STOPS, Halt, Kind, NotObserved, Verdict, blocked, worst
from fleetvet.engine import tries
from fleetvet.judges import answers, expect
from fleetvet.registry import Echo
from fleetvet.targets import Agent
from fleetvet.wire.a2a.sampled import sampled_turn
from fleetvet.wire.a2a.turn import Turn


@dataclass(frozen=True)
class Echoed:
    verdict: Verdict  # on all its tries
    turn: Turn | None  # the first that held, or else the last that was answered, or else the last


async def shared(agent: Agent) -> Echoed:
    async def take_and_tell() -> Echoed:
        outcome = agent.fleet.echoes[agent.id] = asyncio.get_running_loop().create_future()
        try:
            echoed = await _take(agent, agent.declared.echo, is_sampled=agent.id in agent.session.sampled)
            outcome.set_result(echoed.verdict)
        finally:
            outcome.cancel()
        return echoed

    await agent.interface()
    return await agent.session.once(("echo", agent.id), take_and_tell)


async def apart(agent: Agent) -> Echoed:
    """The same, for a case with `via`. If the echo has not begun, it waits until no hand-over could overlap it."""
    async with agent.session.reserving(() if agent.id in agent.fleet.echoes else [agent.id]):
        return await shared(agent)


async def does_hold(agent: Agent) -> bool:
    with suppress(*STOPS):
        return (await apart(agent)).verdict.holds
    return False


async def turn(agent: Agent) -> Turn:
    """The shared turn, however it ended."""
    echoed = await shared(agent)
    if not echoed.turn:  # the tries and the misses are those of the echo's own case
        raise Halt(replace(echoed.verdict, kind=Kind.UNSEEN, tries=0, misses=()))
    return echoed.turn


async def require(agent: Agent, *, answered: bool) -> Turn:
    """The shared turn, if it was handled at all; with `answered`, if it ran to its end."""
    taken = await turn(agent)
    if not taken.reply or (answered and not answers.has_ended(agent.declared.echo.state, taken)):
        raise Halt(blocking(agent, (await shared(agent)).verdict))
    return taken


def blocking(agent: Agent, failure: Verdict) -> Verdict:
    """The verdict of a case that needs an echo which has failed."""
    return blocked(f"test_sentinel_echo[{agent.id}]", failure)


async def for_drill(agent: Agent) -> Echoed:
    """An echo that no other case shares. It only has to be answered, so it has no time limit and no pass rate."""
    declared = agent.declared.echo
    asked = structs.replace(declared, within=None, pass_rate=None, tries=1 if declared.tries == 1 else None)
    return await _take(agent, asked, is_sampled=False)


async def _take(agent: Agent, asked: Echo, *, is_sampled: bool) -> Echoed:
    interface, client, declared = await agent.interface(), agent.client, agent.declared
    held, answered, missed = list[Turn](), list[Turn](), list[Turn]()

    async def attempt() -> Verdict:
        taken = await (sampled_turn(client, interface) if is_sampled else client.send_message(interface))
        _require_unthrottled(agent, taken)
        verdict = answers.judge(declared, taken)
        if expect.is_answered(verdict):
            answered.append(taken)
            verdict = worst([verdict, expect.timely(taken.elapsed, asked.within, *taken.evidence)])
        (held if verdict.holds else missed).append(taken)
        return verdict.timed(turn=taken.elapsed)

    verdict = await tries.take(attempt, asked, declared.timeout)
    return Echoed(verdict, next(iter([*held, *reversed(answered), *reversed(missed)]), None))


def _require_unthrottled(agent: Agent, taken: Turn) -> None:
    exchange = taken.last.exchange
    is_refused = exchange.status == 429 or (exchange.status == 503 and exchange.json is None)
    if is_refused and agent.client.is_throttled:
        raise NotObserved(
            f"HTTP {exchange.status} for the turn, after the card was refused: the samples of the event loop may "
            "have used up a rate limit. Exempt the card from it, or leave them out with -k 'not event_loop'"
        )
