from fleetvet.testing import (
    DEAD_AGENT,
    agent,
    card,
    declare,
    healthy,
    instead,
    replies,
    says,
    skipped,
    unknown,
    violated,
)
from fleetvet.testing.replies import chunk, direct, rpc_error, task, update
from tests_unit.controls.plants import table
from tests_unit.controls.turns import ONLY_V03, REST, in_turn, turns, was_cancelled


def reads(*states):
    """What GetTask gives in turn, the last one for ever."""
    return agent(polls=[lambda prompt, token, state=state: task(state) for state in states])


def begins_with(event):
    return agent(events=lambda token: [event, update("COMPLETED")])


test_controls = table(
    "disconnect",
    healthy("it goes on", reads("WORKING", "COMPLETED"), says="completed", then=turns(1)),
    healthy("HTTP+JSON", reads("WORKING", "COMPLETED"), REST),
    healthy("0.3", reads("WORKING", "COMPLETED"), ONLY_V03),
    healthy("it is cancelled at once", reads("CANCELED"), says="canceled"),
    healthy("it fails", reads("WORKING", "FAILED")),
    healthy(
        "it waits for input, and is then cancelled", reads("WORKING", "INPUT_REQUIRED"), then=was_cancelled
    ),
    healthy("the first event is a status", reads("WORKING", "COMPLETED"), begins_with(update("WORKING"))),
    healthy("the first event is an artifact", reads("WORKING", "COMPLETED"), begins_with(chunk("x"))),
    DEAD_AGENT,
    skipped("streaming_not_declared", "no streaming", card(capabilities={}), then=turns(0)),
    skipped("no_task", "a direct message", begins_with(direct("x"))),
    skipped("too_quick", "the first event is the last", begins_with(task())),
    skipped("too_quick", "done by the first read", reads("COMPLETED")),
    skipped(
        "too_quick",
        "done by the first read that works",
        reads("COMPLETED"),
        in_turn("get", rpc_error(-32001)),
    ),
    violated(
        "task_unreadable", "a later read crashes", reads("WORKING"), in_turn("get", None, rpc_error(-32603))
    ),
    unknown("turn_failed", "the stream is refused", instead("stream", rpc_error(-32603))),
    unknown("turn_failed", "no first event", instead("stream", replies.hang)),
    violated("task_stuck", "working for ever", reads("WORKING"), says="still working", then=was_cancelled),
    violated(
        "task_stuck",
        "stored a moment after the first event, and then stuck",
        reads("WORKING"),
        in_turn("get", rpc_error(-32001)),
    ),
    violated("task_stuck", "submitted for ever", reads("SUBMITTED")),
    violated("task_stuck", "the last poll is cut short", reads("WORKING"), agent(latency=0.3)),
    unknown("blocked", "it finishes no task at all", reads("WORKING"), says(lambda p, t: task("WORKING"))),
    violated("task_not_found", "the task is gone"),
    violated("task_unreadable", "GetTask crashes", instead("get", rpc_error(-32603))),
    violated("task_unreadable", "GetTask hangs", instead("get", replies.hang)),
    violated("task_unreadable", "a state that is none", reads("WORKING", "UNSPECIFIED")),
    common=[declare(extra_checks=["disconnect"])],
)
