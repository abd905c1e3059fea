"""Misses over whole runs: how often they turn a run red, what they cost, and where they show."""

import asyncio
import random

import httpx
import pytest

from fixtures.runs import results_of, run_of
from fleetvet import Kind, cli, holds, testing, violation, worst
from fleetvet.engine import tries
from fleetvet.registry import RegistryError, parse
from fleetvet.registry.turns import Repeats
from fleetvet.report.one_run import metrics, pack
from fleetvet.testing import clock, replies

MISS, LEAK = violation("miss", "", Kind.MISS), violation("leak", "")
ECHO = "test_sentinel_echo[a]"


async def tried(verdicts, **asked):
    async def attempt():
        return next(verdicts)

    return await tries.take(attempt, Repeats(**asked), patience=1)


@pytest.mark.parametrize(("chance", "share"), [(1 / 40, 0.0024), (1 / 2, 0.469), (5 / 6, 0.833)])
def test_the_share_of_red_runs(chance, share):
    dice = random.Random(1)
    turns = iter(lambda: MISS("") if dice.random() < chance else holds(""), None)

    async def red_runs():
        return sum([not (await tried(turns)).holds for _ in range(4000)])

    assert clock.run(red_runs()) / 4000 == pytest.approx(share, rel=0.03, abs=0.0015)


@pytest.mark.parametrize("seed", range(30))
def test_stopping_early_gives_the_verdict_of_all_the_tries(seed):
    dice = random.Random(seed)
    count, rate = dice.randint(1, 12), dice.choice([1, 33.3, 50, 70, 90, 100])
    turns = [MISS("") if dice.random() < 0.3 else holds("") for _ in range(count)]
    verdict = clock.run(tried(iter(turns), tries=count, pass_rate=rate))
    assert verdict.holds == (100 * sum(turn.holds for turn in turns) >= rate * count)
    assert len(verdict.misses) == sum(not turn.holds for turn in turns[: verdict.tries])


def test_a_leak_beside_a_miss_is_never_forgiven():
    verdict = clock.run(tried(iter([worst([MISS(""), LEAK("")])]), tries=9, pass_rate=1))
    assert (verdict.holds, verdict.tries) == (False, 1)


def test_one_miss_shows_in_every_output(world):
    world.agent.reply = lambda prompt, token: replies.direct(token if world.agent.turns > 1 else "Not today")
    session = testing.run(world)
    assert (session.code, world.agent.turns, world.neighbour.turns) == (0, 5, 1)
    world.agent.turns = 0
    saved = run_of(world)
    for text in (
        session.output,
        session.cases[ECHO].body,
        pack.render(saved, "html"),
        pack.render(saved, "markdown"),
    ):
        assert ("missed 1 of 5" in text, "Not today" in text) == (True, True)
    for text in (
        session.output,
        pack.render(saved, "html"),
        pack.render(saved, "markdown").replace("\\", ""),
    ):
        assert text.count("ok*") > 1, "the grid marks it, beside the legend"
    for line in (
        'tries{invariant="sentinel_echo",target="a"} 5',
        'misses{invariant="sentinel_echo",target="a"} 1',
    ):
        assert f"fleetvet_case_{line}" in metrics.textfile(saved).decode()
    assert sum(result.tries for result in saved.results) == saved.turns == 6


def test_a_provider_that_is_down_costs_what_check_says(world, capsys):
    world.declared["defaults"] |= {
        "extra_checks": ["streaming", "task_readback"],
        "asks": [{"id": "q", "prompt": "Hi"}],
    }
    for agent in (world.agent, world.neighbour):
        agent.reply = lambda prompt, token: replies.task("FAILED")
        agent.events = lambda token: [replies.task("SUBMITTED"), replies.update("FAILED")]
    saved = run_of(world)
    assert cli.main(["check", str(world.folder / "fleet.yaml")]) == 0
    assert f"If every model is down, at most {saved.turns}." in capsys.readouterr().out
    assert saved.turns == 2 * (2 + 1 + 1)


@pytest.mark.parametrize("counts_only_misses", [False, True])
def test_the_echos_other_tries_feed_no_effect(world, counts_only_misses):
    counted = []

    def reply(prompt, token):
        is_miss = world.agent.turns == 1
        asyncio.get_running_loop().call_soon(counted.extend, [1] if is_miss or not counts_only_misses else [])
        return replies.direct("Hello" if is_miss else token)

    world.agent.reply = reply
    world.service.routes["http"].side_effect = lambda _: httpx.Response(200, json={"turns": len(counted)})
    world.declared["agents"][0]["effects"] = [{"id": "e", "service": "s", "grows": "turns", "max": 1}]
    assert results_of(world)["test_effect[a.e]"].reason == ("effect_missing" if counts_only_misses else "")


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("echo: {pass_rate: 90%}", "needs `tries`"),
        ("echo: {tries: 5, pass_rate: 0.9}", "such as `90%`"),
        ("echo: {tries: 5, pass_rate: 101%}", "at most 100%"),
        ("echo: {parts: [{data: 1}]}", "`echo.parts` must contain"),
        ("echo: {parts: [{file: gone.pdf}], text: ok}", "no file that can be read"),
        ("asks: [{id: q}]", "give a `prompt`, or `parts`"),
        ("echo: {tries: 0}", ">= 1"),
        ("asks: [{id: q, prompt: Hi, then: [{prompt: And, tries: 2}]}]", "whole conversation"),
    ],
)
def test_a_turn_that_means_nothing_is_refused(keys, says):
    with pytest.raises(RegistryError, match=says):
        parse(f"agents: [{{id: a, port: 1, {keys}}}]".encode(), "fleet.yaml", {})
