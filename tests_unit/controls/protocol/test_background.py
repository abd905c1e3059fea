import asyncio

import httpx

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
from fleetvet.testing.replies import direct, rpc_error, task, update, user
from tests_unit.controls.plants import table
from tests_unit.controls.turns import ONLY_V03, REST, turns, wakes, was_cancelled


def works(seconds=1.0, cancel="stops", subscription="whole", cancel_takes=0, ends="COMPLETED", says=str):
    """An agent whose tasks run in the background. Its subscriber is told that one `ends` so."""

    def plant(world):
        now, running = lambda: asyncio.get_running_loop().time(), {}

        def state():
            is_done = now() >= running["end"]
            if running["cancelled"] and cancel in ("stops", "later", "purges"):
                return "CANCELED"
            return (
                "COMPLETED"
                if is_done
                else "CANCELED"
                if running["cancelled"] and cancel == "undone"
                else "WORKING"
            )

        async def operate(operation, call):
            if operation == "send":
                if (
                    not call.params.get("configuration", {}).keys() & {"returnImmediately"}
                    and call.version == "1.0"
                ):
                    return await type(world.agent).operate(world.agent, operation, call)
                world.agent.turns += 1
                token = call.params["message"]["parts"][0]["text"].split()[-1]
                running.update(end=now() + seconds, cancelled=False, answer=[says(token)])
                return call.answer(task("SUBMITTED"))
            if operation == "subscribe":
                if state() == "COMPLETED":
                    return call.refuse(-32004, 400, "UNSUPPORTED_OPERATION")
                rest = [running["end"] - now(), call.wrap(update(ends))]
                first = call.wrap(task("WORKING", artifact=running["answer"]))
                undated = {
                    "task": task("WORKING", artifact=running["answer"])["task"]
                    | {"status": {"state": "TASK_STATE_WORKING"}}
                }
                events = {
                    "whole": [first, *rest],
                    "early": [first],
                    "silent": [first, rest[0]],
                    "no task": [call.wrap(update("WORKING")), *rest],
                    "no answer": [call.wrap(task("WORKING")), *rest],
                    "closes late": [first, *rest, 0.9],
                    "stays open": [first, *rest, 1.1],
                    "held": [rest[0], call.wrap(undated), rest[1]],
                }
                return replies.sse(events[subscription])
            if operation == "cancel":
                await asyncio.sleep(cancel_takes)
                if cancel == "declines":
                    return call.refuse(-32002, 400, "TASK_NOT_CANCELABLE")
                before, running["cancelled"] = state(), True
                return call.answer(task(before if cancel == "later" else state())["task"], "task")
            return (
                call.no_task()
                if running["cancelled"] and cancel == "purges"
                else call.answer(task(state(), artifact=running["answer"])["task"], "task")
            )

        world.agent.operate = operate

    return plant


def reads_get(response, when=lambda world: world.agent.routes["cancel"].called):
    """By default, every read after the cancel."""

    def plant(world):
        operate = world.agent.operate

        async def failing(operation, call):
            return response() if operation == "get" and when(world) else await operate(operation, call)

        world.agent.operate = failing

    return plant


def keeps_history(world):
    operate = world.agent.operate

    async def sending(operation, call):
        response = await operate(operation, call)
        return call.answer(task("SUBMITTED", history=[user("x")])) if operation == "send" else response

    world.agent.operate = sending


test_controls = table(
    "background",
    healthy("all three", works(), then=turns(2)),
    healthy("HTTP+JSON", works(), REST),
    healthy("0.3", works(), ONLY_V03),
    healthy("no streaming, so it is polled", works(), card(capabilities={}), shows="subscribing"),
    healthy("a cancel that takes effect later", works(cancel="later")),
    healthy("a cancelled task that is purged", works(cancel="purges")),
    violated(
        "stream_malformed", "a subscription without the task", works(subscription="no task"), says="3.1.6"
    ),
    healthy("which 0.3 does not promise", works(subscription="no task"), ONLY_V03),
    violated(
        "subscription_incomplete",
        "it never brings the answer",
        works(subscription="no answer"),
        says="not sent",
    ),
    healthy("a subscription that closes a little later", works(subscription="closes late")),
    violated(
        "stream_left_open", "one that stays open", works(subscription="stays open"), says="subscription"
    ),
    violated("stream_buffered", "one that is held back", works(subscription="held")),
    violated("did_not_return_early", "on a host that took long to wake", wakes(15), agent(seconds=0.52)),
    DEAD_AGENT,
    violated("did_not_return_early", "the flag is ignored", agent(seconds=0.52), then=turns(1)),
    violated("did_not_return_early", "no reply at all", instead("send", replies.hang)),
    skipped("too_quick", "a turn just too quick to tell", agent(seconds=0.49)),
    skipped("too_quick", "finished before the subscription", works(0.001)),
    skipped("too_quick", "finished before the cancel", works(0.3, cancel="ignores", cancel_takes=0.4)),
    skipped(
        "too_quick", "finished before a declined cancel", works(0.3, cancel="declines", cancel_takes=0.4)
    ),
    skipped("no_task", "a direct message", says(lambda p, t: direct(t))),
    skipped("cancel_declined", "not cancelable", works(cancel="declines")),
    violated("subscription_incomplete", "it closes early", works(subscription="early")),
    violated("subscription_incomplete", "it closes with no last word", works(subscription="silent")),
    violated("subscription_incomplete", "it is refused", works(), instead("subscribe", rpc_error(-32601))),
    violated("cancel_ignored", "cancelled, and then completed", works(cancel="undone")),
    violated("cancel_ignored", "acknowledged, and never cancelled", works(cancel="ignores")),
    violated("cancel_ignored", "the cancel waits for the end", works(cancel="ignores", cancel_takes=1.1)),
    violated("cancel_failed", "the executor raises", works(), instead("cancel", rpc_error(-32603))),
    unknown("turn_failed", "the send fails", instead("send", rpc_error(-32603))),
    unknown("turn_failed", "it never finishes", works(99), card(capabilities={}), then=was_cancelled),
    skipped("too_quick", "just too quick, for a distant agent", agent(latency=0.2, seconds=1.05)),
    violated("did_not_return_early", "just too slow, for a distant agent", agent(latency=0.2, seconds=1.15)),
    violated(
        "cancel_ignored", "undone late, on a polled agent", works(1.5, cancel="undone"), card(capabilities={})
    ),
    violated(
        "background_turn_failed",
        "the subscriber is told that it failed",
        works(ends="FAILED"),
        says="task_failed",
    ),
    violated("background_turn_failed", "it completes with no answer", works(says=lambda token: "")),
    unknown("blocked", "it fails a caller that waits too", works(ends="FAILED"), says("Hello")),
    *(
        violated(
            "task_unreadable", f"a cancel is followed by {name}", works(cancel=cancel), reads_get(response)
        )
        for name, cancel, response in (
            ("HTTP 500, and the task runs on", "undone", lambda: httpx.Response(500)),
            ("errors", "stops", lambda: rpc_error(-32603)),
            ("empty replies", "undone", lambda: httpx.Response(200)),
        )
    ),
    healthy(
        "only the last read fails, once",
        works(0.1),
        reads_get(lambda: httpx.Response(500), lambda world: world.agent.routes["get"].call_count == 2),
    ),
    unknown(
        "not_observed",
        "no task is ever found, so none is known to be purged",
        works(cancel="undone"),
        reads_get(lambda: rpc_error(-32001), lambda world: True),
    ),
    violated("task_differs", "a send ignores historyLength", works(), keeps_history, says="3.2.4"),
    healthy("which 0.3 is not asked for", works(), keeps_history, ONLY_V03),
    common=[declare(extra_checks=["background"])],
)
