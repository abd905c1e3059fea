"""Whether a turn left the declared effect: a line in a log, a greater number or a new row."""

import asyncio
import math

from fleetvet import STOPS, Halt, Kind, Verdict, holds, quote, verdict_of, violation
from fleetvet.engine.verdict import NOT_OBSERVED
from fleetvet.judges import expect
from fleetvet.registry import Effect, select
from fleetvet.targets import Agent
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import Exchange, now
from fleetvet.wire.http.metrics import series_total
from fleetvet.wire.http.services import fill

LAG = 2.0  # seconds that an effect may take to show after the turn
_REHEARSALS = 3  # another caller's turn may fall within one, but hardly within each
MISSING = violation(
    "effect_missing", "The turn bypassed this, or it is recorded later than 2 s after the turn."
)
APPEARED = violation("effect_appeared", "Read the unit's journal at the time of observation.")


async def before_ask(agent: Agent, effects: list[Effect], token: str) -> list[list[float]]:
    return await asyncio.gather(*(before(agent, effect, token) for effect in effects))


async def before(agent: Agent, effect: Effect, token: str = "") -> list[float]:
    """Measures it, once the late effects of all that fleetvet has sent so far have shown."""
    await agent.interface()
    effect = fill(effect, "{agent}", agent.id)
    if agent.client.taken or not effect.has_token:
        await asyncio.sleep(LAG)
    first = await measure(agent, effect, token, is_before=True)
    if effect.journal or effect.has_token:
        return first
    # During the turn, fleetvet also reads the number and samples the card. Neither may raise it.
    for _ in range(_REHEARSALS):
        await agent.client.card_again()
        earlier, first = first, await measure(agent, effect, token, is_before=True)
        if not _has_grown(earlier or [0], first):
            return first
    seen = f"{effect.grows or effect.table} grew {_REHEARSALS} times in a row with no turn"
    raise Halt(NOT_OBSERVED(seen).hinting("Choose a number that only turns raise, not every request."))


async def of_ask(agent: Agent, effect: Effect, first: list[float], turn: Turn) -> Verdict:
    """As `judge`, for one of several in a case."""
    try:
        verdict = await judge(agent, effect, first, turn)
    except STOPS as stop:
        verdict = verdict_of(stop)
    is_miss = verdict.reason == MISSING.code  # a model may skip a tool
    return verdict.about(f"effect {effect.id}").of_kind(Kind.MISS if is_miss else None)


async def judge(agent: Agent, effect: Effect, first: list[float], turn: Turn) -> Verdict:
    """`first` is what was measured before the turn."""
    is_own, effect = _is_own(agent, effect), fill(effect, "{agent}", agent.id)
    if effect.journal:
        return await _in_journal(agent, effect, turn)
    untried = (
        [] if first else [f"what {effect.grows} was before the turn: it was not there, and was taken as 0"]
    )
    first, deadline = first or [0], now() + LAG
    await asyncio.sleep(LAG if effect.max else 0)  # an upper bound holds only once all has been counted
    while not _has_grown(first, last := await measure(agent, effect, turn.token)) and now() < deadline:
        await asyncio.sleep(LAG / 4)
    what = effect.grows or f"the rows of {effect.table}" + (
        f" with {turn.token}" if effect.with_token else ""
    )
    seen = f"{what} went from {first[0]:.15g} to {last[0]:.15g}"
    if not _has_grown(first, last):
        return MISSING(seen, expected=f"{what} grows during the turn")
    if effect.max and round(last[0] - first[0], 9) > effect.max:
        return expect.WRONG_VALUE(seen, expected=f"{what} grows by at most {effect.max:.15g}").hinting(
            "Look for a loop or a retry in the turn. Other callers count too, unless the number is this agent's own."
        )
    if not is_own:
        untried.append("whether this turn raised it, or another caller's")
    return holds(seen).leaving_out(*untried)


def _is_own(agent: Agent, effect: Effect) -> bool:
    """Whether it counts this turn alone, or this agent's turns. A name that happens to hold the id says nothing."""
    if not effect.grows:
        return effect.with_token
    labels = effect.series[1] if effect.series else {}
    return (
        effect.service in (None, agent.id)
        or agent.id in (*effect.query.values(), *labels.values())
        or "{agent}" in f"{effect.grows} {effect.path} {effect.query}"
    )


def _has_grown(first: list[float], last: list[float]) -> bool:
    return any(after > earlier for earlier, after in zip(first, last, strict=False))


async def count_lines(agent: Agent, unit: str, text: str, since: float, *, is_expected: bool) -> int:
    """The lines of a unit's log that hold the text. One is known to be absent only once it is overdue."""
    host = agent.fleet.host(agent.declared)
    if is_expected:
        return await host.journal_lines(unit, text, since, LAG)
    await asyncio.sleep(LAG)
    return await host.journal_lines(unit, text, since, 0)


async def _in_journal(agent: Agent, effect: Effect, turn: Turn) -> Verdict:
    unit, text = effect.unit or agent.declared.runs_as, str(effect.journal).replace("{token}", turn.token)
    lines = await count_lines(agent, unit, text, turn.started, is_expected=effect.appears)
    name = (await agent.fleet.host(agent.declared).runtime(unit).state(unit)).name
    seen = f"{lines} lines of {name} held {quote(text)} during the turn"
    if bool(lines) == effect.appears:
        return holds(seen)
    return (
        MISSING(seen, expected="such a line") if effect.appears else APPEARED(seen, expected="no such line")
    )


def unreadable(source: str, exchange: Exchange) -> Halt:
    """For a page with a number on it, which was refused."""
    if exchange.status in (404, 405, 410):
        problem, hint = "has no such page", "Correct `path` and `service` to where the number is served."
    elif exchange.status in (401, 403):
        problem, hint = "refuses the page", f"Give {source} credentials for it, in `headers` or `oauth`."
    else:
        problem, hint = "did not serve the page", f"Check `path` and `query`, and read the log of {source}."
    seen = f"{source} {problem}: {exchange.request}: {exchange.outcome}"
    return Halt(NOT_OBSERVED(seen).hinting(hint))


async def measure(agent: Agent, effect: Effect, token: str, *, is_before: bool = False) -> list[float]:
    """Numbers of which any may grow; none if they are not there before the turn.

    `token` is empty if the turn has none yet.
    """
    if effect.journal or (effect.with_token and not token):
        return [0]
    if effect.table:
        database = agent.fleet.registry.database(str(effect.database))
        marked = token if effect.with_token else ""
        return await agent.fleet.host(database).growth(str(database.path), effect.table, marked)
    source = agent.fleet.endpoint(effect.service or agent.id)
    accepted = {"Accept": "application/json, text/plain"}
    exchange = await source.request("GET", effect.path or "/metrics", query=effect.query, headers=accepted)
    if not exchange.ok:
        raise unreadable(source.id, exchange)
    if exchange.json is None:
        value = effect.series and series_total(exchange.text, *effect.series)
    else:  # a count that starts with the first turn may not be there before it
        value = select(str(effect.grows), exchange.json)
        if value is None and is_before:
            return []
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise Halt(expect.NOTHING_SELECTED(f"{effect.grows} is {quote(value)}, and no number", exchange))
    return [value]
