from fleetvet.testing import DEAD_AGENT, agent, declare, healthy, instead, says, skipped, unknown, violated
from fleetvet.testing.replies import direct, rpc_error, rpc_result, task
from tests_unit.controls.plants import table
from tests_unit.controls.turns import ONLY_V03, REST, in_turn, off_by_one, turns


def reads(answer):
    return agent(polls=[answer])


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
    DEAD_AGENT,
    unknown("blocked", "a failed turn", says(lambda p, t: task("FAILED"))),
    skipped("no_task", "a direct message", says(lambda p, t: direct(t))),
    violated(
        "task_not_found",
        "only the last read meets the other replica",
        in_turn("get", *[None] * 9, rpc_error(-32001)),
    ),
    violated("task_unreadable", "no GetTask", instead("get", rpc_error(-32601))),
    violated("task_unreadable", "an empty result", instead("get", rpc_result({}))),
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
    common=[declare(extra_checks=["task_readback"])],
)
