"""Whatever a team's check does, it costs only its own case."""

import json

import pytest

from fixtures.harness import check, serve
from fleetvet.demo.fleet import reserve

HOSTILE = """
import asyncio, concurrent.futures, sys, threading, time
import pytest
from fleetvet import Declared, agents, holds, invariant

def of_a(registry): return registry.agents[:1]
def stuck(): threading.Event().wait()
async def leave(): sys.exit(0)
briefly = pytest.mark.timeout(0.5)

@briefly
@invariant(over=agents)
async def test_blocks(agent): stuck()

@briefly
@invariant(over=of_a)
async def test_blocks_and_returns(agent):
    time.sleep(0.7)
    return holds("too late")

@briefly
@invariant(over=of_a)
async def test_spins(agent):
    while True: pass

@briefly
@invariant(over=of_a)
async def test_stuck_thread(agent): await asyncio.to_thread(stuck)

@briefly
@invariant(over=of_a)
async def test_stuck_pool(agent):
    await asyncio.wrap_future(concurrent.futures.ThreadPoolExecutor().submit(stuck))

@invariant(over=of_a)
async def test_exits(agent): await asyncio.gather(leave())

@invariant(over=of_a)
async def test_exits_in_shared(fleet): await fleet.once("leaving", leave)

@invariant(over=of_a)
async def test_cancels_all(agent):
    for task in asyncio.all_tasks(): task.cancel()
    await asyncio.sleep(9)

observations = []
async def observe(): observations.append(1)

@invariant(over=agents)
async def test_sound(agent, fleet):
    await fleet.once("shared", observe)
    turn = await agent.ask("Repeat after me: FV12345678")
    assert "FV12345678" in turn.text and observations == [1] and (await agent.echo()).text
    return holds("all is well", turn)

@briefly
async def test_plain_stuck_thread(): await asyncio.to_thread(stuck)

@briefly
def test_plain_stuck_pool():
    with concurrent.futures.ThreadPoolExecutor() as pool: pool.submit(stuck).result()

@briefly
def test_plain_swallows():
    try: stuck()
    except BaseException: pass

@pytest.fixture
def stuck_teardown():
    yield
    stuck()

@briefly
def test_plain_teardown(stuck_teardown): pass
"""
LATE = ["blocks[a]", "blocks[b]", "blocks_and_returns[a]", "spins[a]", "stuck_thread[a]", "stuck_pool[a]"]
LATE += ["plain_stuck_thread", "plain_stuck_pool", "plain_swallows"]
LATE += ["plain_teardown"]


@pytest.fixture(scope="module")
def served():
    with serve({"a": {"push": "sends"}, "b": {"push": "sends"}, "d": {"push": "sends"}}) as agents:
        yield agents


def test_hostile_checks_cost_only_their_own_cases(served, tmp_path):
    (tmp_path / "test_hostile.py").write_text(HOSTILE)
    registry = {"agents": [served[id].entry() for id in "ab"]}
    arguments = ["--checks=test_hostile.py", "--save=run.json", "-k", "not event_loop", "-n2"]
    outcome = check(tmp_path, registry, *arguments, timeout=170)
    assert outcome.red == {
        **{f"test_{name}": "not_observed" for name in LATE},
        "test_cancels_all[a]": "probe_crashed",
        "test_exits[a]": "probe_crashed",
        "test_exits_in_shared[a]": "probe_crashed",
    }, outcome.output
    assert {outcome.cases[f"test_{name}[b]"].outcome for name in ("sound", "sentinel_echo")} == {"passed"}
    saved = json.loads((tmp_path / "run.json").read_text())
    assert (outcome.code, saved["exit_code"], saved["turns"]) == (1, 1, 4)
    assert "a run stays in one process" in outcome.output


def test_workers_can_share_a_push_port(served, tmp_path):
    """By their ids alone, `d` would go to another worker than `a` and `b`."""
    with reserve(1) as [free]:
        defaults = {"extra_checks": ["push"], "push_port": free.getsockname()[1]}
    registry = {"defaults": defaults, "agents": [served[id].entry() for id in "abd"]}
    outcome = check(tmp_path, registry, "-k", "push", "-n2", "-v")
    assert (outcome.code, len(outcome.cases)) == (0, 3), outcome.output
    assert ("[gw0]" in outcome.output) != ("[gw1]" in outcome.output)
