import asyncio

from fleetvet.testing import DEAD_AGENT, agent, declare, healthy, says, skipped, unknown, violated
from fleetvet.testing.replies import task
from tests_unit.controls.plants import table
from tests_unit.controls.turns import turns, wakes


def shares(answer):
    """`answer` gets a turn's own token, and those of all the turns in flight."""

    def plant(world):
        in_flight = []

        async def operate(operation, call):
            in_flight.append(token := call.params["message"]["parts"][0]["text"].split()[-1])
            await asyncio.sleep(0.4)
            reply = answer(token, in_flight)
            asyncio.get_running_loop().call_later(0.001, in_flight.remove, token)
            return call.answer(reply)

        world.agent.operate = operate

    return plant


def polled(world):
    """Each task is running at first, and has its answer when it is read."""

    async def operate(operation, call):
        if operation == "send":
            token = call.params["message"]["parts"][0]["text"].split()[-1]
            return call.answer({"task": task("WORKING")["task"] | {"id": token}})
        return call.answer(task(artifact=[call.params["id"]])["task"] | {"id": call.params["id"]})

    world.agent.operate = operate


test_controls = table(
    "overlap",
    healthy("each its own", then=turns(3)),
    healthy("just long enough", agent(seconds=0.06)),
    healthy("polled tasks", polled, says="overlapped for 104 ms"),
    healthy("on a host that took long to wake", wakes(15)),
    DEAD_AGENT,
    unknown("blocked", "broken anyway", says("Hello"), then=turns(2)),
    violated("turns_crossed", "a shared prompt", shares(lambda own, all: task(artifact=[all[-1]]))),
    violated("turns_crossed", "the first one's prompt", shares(lambda own, all: task(artifact=[all[0]]))),
    violated("turns_crossed", "a shared history", shares(lambda own, all: task(artifact=[" ".join(all)]))),
    violated(
        "overlapping_turn_failed",
        "the second says nothing",
        shares(lambda own, all: task(artifact=[own] * (own == all[0]))),
    ),
    skipped("too_quick", "just too quick", agent(seconds=0.05)),
    skipped("no_token", "no model", declare(echo={"text": "Hello"}), then=turns(0)),
    skipped("too_quick", "just too quick, for a distant agent", agent(latency=0.1, seconds=0.1)),
    healthy("just long enough, for a distant agent", agent(latency=0.1, seconds=0.17)),
    common=[declare(extra_checks=["overlap"])],
)
