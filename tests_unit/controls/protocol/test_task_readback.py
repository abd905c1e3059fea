import httpx

from fleetvet.testing import (
    DEAD_AGENT,
    FakeAgent,
    agent,
    declare,
    healthy,
    instead,
    says,
    skipped,
    unknown,
    violated,
)
from fleetvet.testing.replies import direct, rpc_error, rpc_result, task
from tests_unit.controls.plants import TWO_REPLICAS, in_container, table
from tests_unit.controls.turns import ONLY_V03, RATE_LIMITS, REST, allows, in_turn, off_by_one, turns


def reads(answer):
    return agent(polls=[answer])


def replica_with_its_own_store(world):
    world.servers[9011] = FakeAgent("Sol", "http://127.0.0.1:9001")


test_controls = table(
    "task_readback",
    healthy("the same task", then=turns(1)),
    healthy("ten reads", then=lambda world: world.agent.routes["get"].call_count == 10),
    healthy("HTTP+JSON", REST),
    healthy("0.3", ONLY_V03),
    healthy("its chunks joined", reads(lambda p, t: task(artifact=["Here it ", f"is: {t}"]))),
    healthy(
        "a task that waited, and was cancelled",
        declare(echo={"state": "input_required"}),
        says(lambda p, t: task("INPUT_REQUIRED", status=t)),
        reads(lambda p, t: task("CANCELED")),
    ),
    *(
        healthy(
            f"a rate limit after four reads: {name}", allows(5, refusal), shows="untried:  the other 6 reads"
        )
        for name, refusal in (RATE_LIMITS | {"nginx": lambda: httpx.Response(503)}).items()
    ),
    healthy("a rate limit on the first read is waited out", allows(1, RATE_LIMITS["429"]), says="1 of 10"),
    healthy("a short one costs no read", in_turn("get", None, httpx.Response(429)), says="10 reads gave"),
    unknown("not_observed", "one that never lifts", instead("get", RATE_LIMITS["a JSON-RPC error"]())),
    violated(
        "task_unreadable", "another limit", in_turn("get", None, rpc_error(-32000, "size limit exceeded"))
    ),
    violated(
        "task_unreadable", "a gateway with no agent", instead("get", httpx.Response(503)), shows="gateway"
    ),
    violated(
        "task_not_found",
        "a machine for each session",
        instead("get", rpc_error(-32001)),
        shows="session header",
    ),
    DEAD_AGENT,
    unknown("blocked", "a failed turn", says(lambda p, t: task("FAILED"))),
    skipped("no_task", "a direct message", says(lambda p, t: direct(t))),
    violated(
        "task_not_found",
        "only the last read meets the other replica",
        in_turn("get", *[None] * 9, rpc_error(-32001)),
    ),
    violated("task_unreadable", "no GetTask", instead("get", rpc_error(-32601))),
    violated("task_unreadable", "an empty result", instead("get", rpc_result({})), says="with no task"),
    violated("task_differs", "a stub with no artifact", reads(lambda p, t: task())),
    violated(
        "task_differs",
        "one character off",
        reads(lambda p, t: task(artifact=[f"Here it is: {off_by_one(t)}"])),
    ),
    violated(
        "task_differs",
        "stored as working",
        reads(lambda p, t: task("WORKING", artifact=[f"Here it is: {t}"])),
    ),
    violated(
        "task_differs",
        "another task",
        reads(lambda p, t: {"task": task(artifact=[f"Here it is: {t}"])["task"] | {"id": "u"}}),
    ),
    violated(
        "task_differs",
        "another context",
        reads(lambda p, t: {"task": task(artifact=[f"Here it is: {t}"])["task"] | {"contextId": "d"}}),
    ),
    healthy(
        "replicas with one store",
        in_container(replicas=TWO_REPLICAS),
        lambda world: world.servers.update({9011: world.agent}),
        says="each of 2 replicas",
        then=lambda world: world.agent.routes["get"].call_count == 10 + 2,
    ),
    violated(
        "task_not_found",
        "a replica that its address never leads to",
        in_container(replicas=TWO_REPLICAS),
        replica_with_its_own_store,
        says="replica 9011",
    ),
    violated(
        "task_unreadable",
        "a failure at its address comes before a replica's",
        in_container(replicas=TWO_REPLICAS),
        replica_with_its_own_store,
        in_turn("get", rpc_error(-32603)),
    ),
    common=[declare(extra_checks=["task_readback"])],
)
