"""The event-loop check at every phase of a stall, on the virtual clock."""

import asyncio
import json

import httpx
import pytest

from fleetvet import registry
from fleetvet.engine.catalog import catalog
from fleetvet.engine.runner import Runner
from fleetvet.targets import Fleet
from fleetvet.testing import World, clock
from fleetvet.testing.replies import task
from fleetvet.testing.world import FakeNetwork

LIMIT, TURN = 0.25, 2.0


def run(stall=0.0, at=0.0, one_way=0.001, names=("event_loop",)):
    """The reason of each case, the turns and the requests, on an agent that stalls `at` seconds into each turn."""
    requests, stalls, now = [], [], lambda: asyncio.get_running_loop().time()

    async def serve(request):
        requests.append(request)
        await asyncio.sleep(one_way)
        if stalls and 0 <= now() - stalls[-1] < stall:
            await asyncio.sleep(stalls[-1] + stall - now())
        if request.method == "GET":
            response = httpx.Response(200, json=world.agent.card())
        elif b'"SendMessage"' in request.content:
            stalls.append(now() + at)
            await asyncio.sleep(TURN)
            call = json.loads(request.content)
            answer = task(artifact=[call["params"]["message"]["parts"][0]["text"].split()[-1]])
            world.agent.polls = [lambda *_: answer]
            response = httpx.Response(200, json={"jsonrpc": "2.0", "id": call["id"], "result": answer})
        else:
            response = await world.agent(request)
        await asyncio.sleep(one_way)
        return response

    with World() as world:
        world.servers[9001], world.agent.latency, results = serve, 0, []
        loaded = registry.parse(b"agents: [{id: a, port: 9001}]", "fleet.yaml", {})
        cases = [case for name in names for case in catalog()[name].cases(loaded)]
        clock.run(Runner(Fleet, loaded, FakeNetwork(world, loaded), 1).run_afresh(cases, results.append))
    return [result.reason for result in results], len(stalls), len(requests)


def at_every_phase(times_the_limit, one_way):
    """From the turn's first moment to its last, in steps that meet the samples' rhythm at a new point each time."""
    stall = times_the_limit * LIMIT
    starts = [n * 0.113 for n in range(int((TURN - stall) / 0.113))] + [TURN - stall]
    return {(*reasons, turns) for reasons, turns, _ in (run(stall, at, one_way) for at in starts)}


def test_a_default_run_asks_a_healthy_agent_at_most_35_times():
    reasons, turns, requests = run(names=catalog())
    assert (set(reasons), turns) == ({""}, 1)
    assert requests <= 35


@pytest.mark.parametrize("one_way", [0.001, 0.1])
def test_a_stall_over_the_limit_is_always_caught(one_way):
    assert at_every_phase(1.3, one_way) <= {("loop_blocked", 2), ("loop_blocked", 3)}


def test_a_stall_under_the_limit_is_never_blamed():
    assert at_every_phase(0.98, 0.001) == {("", 1), ("", 2)}


def test_a_pause_of_a_busy_machine_costs_no_second_turn():
    assert at_every_phase(0.68, 0.001) == {("", 1)}
