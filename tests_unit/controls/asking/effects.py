"""Rows on the effects that an ask must leave."""

import asyncio

import httpx

from fleetvet.testing import healthy, instead, says, unknown, violated
from fleetvet.testing.replies import task
from tests_unit.controls.calls import asks, logs
from tests_unit.controls.databases import COMMON as DATABASE
from tests_unit.controls.databases import database


def counts(step):
    return lambda w: instead("http", lambda _: httpx.Response(200, json={"calls": step * w.agent.turns}))(w)


def logs_late(seconds):
    """A turn leaves a line that long after it. The log is read when the wait for a line has passed."""

    def plant(world):
        count_lines = world.runtime.count_lines

        def reply(prompt, token):
            asyncio.get_running_loop().call_later(seconds, logs(f"billed {token}"), world)
            return task(artifact=["Yes"])

        async def count_after_waiting(name, text, since, wait):
            await asyncio.sleep(wait)
            return await count_lines(name, text, since, wait)

        world.agent.reply, world.runtime.count_lines = reply, count_after_waiting

    return plant


def stores_late(world):
    def reply(prompt, token):
        if world.agent.turns == 1:
            asyncio.get_running_loop().call_later(1.9, database(notes=[token]), world)
        return task(artifact=["Yes"])

    world.agent.reply = reply


OWN_ROW = {"id": "e", "database": "x", "table": "notes", "with_token": True}
BILLED = asks(tries=1, effects=[{"id": "e", "journal": "billed {token}"}])
COUNTED = asks(effects=[{"id": "cost", "service": "s", "grows": "calls", "max": 4}])
EFFECTS = (
    healthy("an effect at its bound", COUNTED, counts(4), says="effect cost: calls went from 0 to 4"),
    healthy(
        "an effect of a later step",
        asks(then=[{"prompt": "More", "effects": [{"id": "e", "service": "s", "grows": "calls"}]}]),
        says(lambda p, t: task(artifact=["Yes"])),
        counts(1),
        says="from 1 to 2",
    ),
    violated("wrong_value", "an effect above its bound", COUNTED, counts(5)),
    violated("effect_missing", "no effect", COUNTED, counts(0), says="missed 2 of 2"),
    healthy("a line that comes just in time", BILLED, logs_late(1.9)),
    violated("effect_missing", "a line that comes too late", BILLED, logs_late(2.1)),
    violated(
        "effect_missing",
        "the late row of an earlier step",
        *DATABASE,
        asks(tries=1, then=[{"prompt": "More", "effects": [OWN_ROW]}]),
        stores_late,
    ),
    violated(
        "effect_appeared",
        "a line that must not appear",
        asks(effects=[{"id": "e", "journal": "fallback", "appears": False}]),
        logs("fallback"),
    ),
    unknown(
        "not_observed",
        "an effect that cannot be read afterwards",
        COUNTED,
        lambda w: instead("http", lambda _: httpx.Response(500 if w.agent.turns else 200, json={}))(w),
        says="effect cost",
    ),
)
