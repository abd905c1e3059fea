"""What the rows of an ask with `via` share. Each kind of evidence has its rows in a file beside this one."""

from fleetvet.testing import declare, healthy, unknown, violated
from fleetvet.testing.fake_agent import FakeAgent
from fleetvet.testing.replies import rpc_result
from tests_unit.controls.calls import asks, hops, keeps_tasks, stored


def callee_lists(response):
    return lambda world: world.neighbour.routes["list"].mock(side_effect=response)


def with_sibling(*, knows):
    def plant(world):
        world.servers[9003] = sibling = FakeAgent("Terra", "http://127.0.0.1:9003")
        world.declared["agents"].append({"id": "c", "port": 9003})
        world.declared["agents"][0]["needs"] = ["b", "c", "s"]
        if knows:
            sibling.routes["get"].mock(side_effect=lambda request: rpc_result(world.tasks[0])(request))

    return plant


def via_holds(name, *plants, **more):
    return healthy(name, keeps_tasks, asks(via="b"), *plants, **more)


def via_fails(reason, name, *plants, **more):
    return violated(reason, name, keeps_tasks, asks(via="b"), *plants, **more)


def via_unclear(name, *plants, **more):
    return unknown("not_observed", name, keeps_tasks, asks(via="b"), *plants, **more)


GUARDED = declare(index=1, headers={"Authorization": "Bearer the-secret"})
SEEN, NOT_SEEN, FAILED_THERE = (
    hops(("a", "b", *flags)) for flags in ((True, False), (False, False), (True, True))
)
EARLIER = [stored(f"old{n}", "Someone's question") for n in range(5)]


def with_stranger(world):
    """It shares the store, and nothing in the registry says that `a` calls it."""
    with_sibling(knows=True)(world)
    del world.declared["agents"][0]["needs"]
