import asyncio
import math

from fleetvet import (
    Agent,
    Declared,
    Fleet,
    Halt,
    NotObserved,
    Verdict,
    holds,
    invariant,
    quote,
    violation,
    wire,
)
from fleetvet.registry import Effect, select
from fleetvet.wire import Turn

from . import _answers, _effects, _expect

MISSING = violation(
    "effect_missing", "The turn bypassed this, or it is recorded later than 2 s after the turn."
)
APPEARED = violation("effect_appeared", "Read the unit's journal at the time of observation.")


async def before(fleet: Fleet, target: Declared[Effect]) -> list[float]:
    agent = fleet.agents[target.endpoint.id]
    return await fleet.once(("before", target.id), lambda: _measure(agent, target.what, None))


@invariant(
    over=lambda registry: [
        Declared(f"{agent.id}.{effect.id}", agent, wire.fill(effect, "{agent}", agent.id))
        for agent in registry.agents
        for effect in agent.effects
    ],
    reasons=(MISSING, APPEARED, _expect.NOTHING_SELECTED),
    label="effect",
    how="the journal, number or table, before and after the echo turn",
    shares_turn=True,
    before=before,
    key="effects",
    order=145,
)
async def test_effect(agent: Agent, effect: Effect, fleet: Fleet) -> Verdict:
    """The echo turn leaves the declared trace, or leaves none.

    Whatever else happens at the same time counts too: another caller's turn can write the line, or raise the number.
    """
    await agent.interface()
    first = await before(fleet, Declared(f"{agent.id}.{effect.id}", agent.declared, effect))
    turn = await _answers.require(agent, answered=True)
    if effect.journal:
        return await _in_journal(agent, effect, turn)
    deadline = wire.now() + _effects.LAG
    while not _has_grown(first, last := await _measure(agent, effect, turn)) and wire.now() < deadline:
        await asyncio.sleep(_effects.LAG / 4)
    what = effect.grows or f"the rows of {effect.table}" + f" with {turn.token}" * effect.with_token
    seen = f"{what} went from {first[0]:.15g} to {last[0]:.15g}"
    if not _has_grown(first, last):
        return MISSING(seen, expected=f"{what} grows during the turn")
    is_own = effect.with_token or (
        effect.grows and (not effect.service or agent.id in f"{effect.grows} {effect.path} {effect.query}")
    )
    return holds(seen).leaving_out(*["whether this turn raised it, or another agent's"] * (not is_own))


def _has_grown(first: list[float], last: list[float]) -> bool:
    return any(after > earlier for earlier, after in zip(first, last, strict=False))


async def _in_journal(agent: Agent, effect: Effect, turn: Turn) -> Verdict:
    unit, text = effect.unit or agent.declared.runs_as, str(effect.journal).replace("{token}", turn.token)
    await asyncio.sleep(0 if effect.appears else _effects.QUIET)
    host = agent.fleet.host(agent.declared)
    lines = await host.journal_lines(unit, text, turn.evidence[0].started, _effects.LAG * effect.appears)
    seen = (
        f"{lines} lines of {(await host.runtime(unit).state(unit)).name} held {quote(text)} during the turn"
    )
    if bool(lines) == effect.appears:
        return holds(seen)
    return (
        MISSING(seen, expected="such a line") if effect.appears else APPEARED(seen, expected="no such line")
    )


async def _measure(agent: Agent, effect: Effect, turn: Turn | None) -> list[float]:
    """Numbers of which any may grow. `turn` is None before it."""
    if effect.journal or (effect.with_token and not turn):
        return [0]
    if effect.table:
        database, token = (
            agent.fleet.registry.database(str(effect.database)),
            turn.token if turn and effect.with_token else "",
        )
        host = agent.fleet.host(database)
        return await host.ask(
            list[float], "collect.growth", path=str(database.path), table=effect.table, token=token
        )
    source = agent.fleet.endpoint(effect.service or agent.id)
    accepted = {"Accept": "application/json, text/plain"}
    exchange = await source.request("GET", effect.path or "/metrics", query=effect.query, headers=accepted)
    if not exchange.ok:
        raise NotObserved(f"{exchange.request}: {exchange.outcome}")
    if exchange.json is None:
        value = effect.series and wire.series_total(exchange.text, *effect.series)
    else:  # a count that starts with the first turn may not be there before it
        value = select(str(effect.grows), exchange.json)
        value = 0 if value is None and not turn else value
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise Halt(_expect.NOTHING_SELECTED(f"{effect.grows} is {quote(value)}, and no number", exchange))
    return [value]
