import asyncio

import httpx

from fleetvet.testing import (
    DEAD_AGENT,
    agent,
    declare,
    healthy,
    instead,
    registry,
    says,
    skipped,
    unknown,
    violated,
)
from fleetvet.testing.replies import direct, rpc_error, task
from tests_unit.controls.plants import NO_SSH, in_container, on_host, table, unit, with_findings
from tests_unit.controls.turns import misses, turns


def restart(**keys):
    return registry(drills={"restarts": [{"id": "x", "agent": "a", "within": "3s", **keys}]})


def back_after(seconds):
    def plant(world):
        def start():
            loop, server = asyncio.get_running_loop(), world.servers.pop(9001)
            loop.call_later(seconds, world.servers.update, {9001: server})

        unit(on_start=start)(world)

    return plant


def verbs(*wanted):
    return lambda world: (
        [c[2] for c in world.host.commands if c[-1] == "a.service" and c[2] in ("stop", "start")] == [*wanted]
    )


FORGETS = lambda world: unit(on_stop=lambda: instead("get", rpc_error(-32001))(world))(world)  # noqa: E731

test_controls = table(
    "restart",
    healthy("its task is still there", then=verbs("stop", "start")),
    healthy("back just in time", back_after(2.7)),
    healthy(
        "it answers with a message, as declared", restart(keeps_tasks=False), says(lambda p, t: direct(t))
    ),
    healthy("declared to forget", restart(keeps_tasks=False), FORGETS),
    healthy(
        "one miss is forgiven, whatever pass rate the echo's own case has",
        restart(keeps_tasks=False),
        declare(echo={"tries": 2}),
        misses(1),
        then=turns(5),
    ),
    unknown(
        "blocked",
        "but not if the registry allows one try",
        declare(echo={"tries": 1}),
        misses(1),
        then=turns(1),
    ),
    healthy("which is then the only one", declare(echo={"tries": 1}), then=turns(1)),
    healthy("its turn is not sampled", then=lambda world: world.agent.routes["card"].call_count <= 3),
    DEAD_AGENT,
    NO_SSH,
    unknown("blocked", "it is broken anyway", says(lambda p, t: task("FAILED")), then=verbs()),
    unknown("not_observed", "a neighbour requires it", unit(RequiredBy="b.service"), then=verbs()),
    skipped("no_task", "a direct message", says(lambda p, t: direct(t)), then=verbs()),
    violated("task_lost", "a store in memory", FORGETS),
    violated("not_back_in_time", "back just too late", back_after(3.1)),
    violated(
        "not_back_in_time",
        "no card",
        lambda world: unit(on_stop=lambda: instead("card", httpx.Response(500))(world))(world),
    ),
    violated("not_back_in_time", "it crashes", unit(starts_as="failed"), says="MAY STILL BE DOWN"),
    violated(
        "units_disturbed",
        "a neighbour crashes",
        lambda world: unit(on_stop=lambda: unit("b.service", ActiveState="failed")(world))(world),
    ),
    violated("not_back_in_time", "its card comes too late", back_after(2.7), agent(latency=0.3), says="200"),
    unknown(
        "not_observed",
        "the same process keeps the port",
        lambda world: unit(on_stop=world.host.closed.clear)(world),
        then=verbs("stop", "start"),
        says="kept port 9001",
    ),
    unknown("not_observed", "a stop would end no process", unit(KillMode="none"), then=verbs()),
    unknown(
        "blocked",
        "another unit holds the port",
        lambda world: world.host.listeners.__setitem__(0, ("127.0.0.1", 9001, "b.service")),
        then=verbs(),
    ),
    unknown(
        "not_observed",
        "a runtime with no guard",
        in_container(),
        lambda world: setattr(world.runtime, "why_no_drills", "nothing would restore it"),
        says="nothing would restore it",
        then=lambda world: not world.agent.routes["send"].called,
    ),
    with_findings(
        "not_back_in_time task_lost",
        "late, and without its task",
        FORGETS,
        agent(latency=0.3),
        registry(drills={"restarts": [{"id": "x", "agent": "a", "within": "200ms"}]}),
    ),
    common=[on_host, restart()],
)
