"""Rows on asks with several steps."""

import json

from fleetvet.testing import healthy, unknown, violated
from fleetvet.testing.replies import direct, message, task
from tests_unit.controls.calls import asks, hands_over, keeps_tasks
from tests_unit.controls.plants import giving
from tests_unit.controls.turns import messages, turns, was_cancelled


def in_order(*answers):
    """Each is a reply, and what to change in its task."""

    def plant(world):
        def reply(prompt, token):
            answer, changes = answers[(world.agent.turns - 1) % len(answers)]
            return {kind: content | changes for kind, content in answer.items()}

        world.agent.reply = reply

    return plant


PAUSED, DONE = (task("INPUT_REQUIRED", status="Which?"), {}), (task(artifact=["60 days"]), {})
THEN = asks(then=[{"prompt": "And gifts? {token}", "text": "60 days"}])
THREE_STEPS = asks(then=[{"prompt": "And gifts?", "text": {"not": {"contains": "No"}}}, {"prompt": "Why?"}])
NO_CONTEXT = (direct("Yes"), {"contextId": ""})
AGAIN = asks(via="b", then=[{"prompt": "And gifts?", "via": "b"}])


def only_the_first_time(world):
    first = world.agent.reply
    world.agent.reply = lambda prompt, token: first(prompt, token) if world.agent.turns % 2 else DONE[0]


def paused_then(first, second):
    """The artifacts of the waiting task, and of the same task after the next step. Each is a list of parts."""

    def artifacts(listed):
        return {"artifacts": [{"artifactId": f"a{n}", "parts": parts} for n, parts in enumerate(listed)]}

    return in_order((PAUSED[0], artifacts(first)), (task(), artifacts(second)))


def question(state="INPUT_REQUIRED", message_id="m1", **status):
    asked = message("Which?") | {"messageId": message_id}
    return task(), {"status": {"state": f"TASK_STATE_{state}", "message": asked, **status}}


def after_the_context(world):
    """The second task says nothing, and its history begins with the first one's answer."""

    def reply(prompt, token):
        if world.agent.turns == 1:
            return task(status="60 days")
        return {"task": task()["task"] | {"id": "u", "history": [message("60 days"), world.asked]}}

    async def serve(request):
        world.asked = json.loads(request.content or "{}").get("params", {}).get("message")
        return await world.agent(request)

    world.agent.reply, world.servers[9001] = reply, serve


DAYS, LOST, ORDER = {"text": "60 days"}, {"text": "I lost the order"}, {"data": {"order": 7}}
HAS_DAYS = asks(then=[{"prompt": "And gifts?", "text": {"contains": "60 days"}}])
HAS_ORDER = asks(then=[{"prompt": "And gifts?", "json": {"order": 7}}])
ASKS_AGAIN = asks(then=[{"prompt": "Hm?", "state": ["input_required", "completed"], "text": "Which?"}])
ONLY_WHAT_IS_NEW = (
    violated("wrong_text", "an appended part", HAS_DAYS, paused_then([[DAYS]], [[DAYS, LOST]])),
    violated("wrong_text", "appended text", HAS_DAYS, paused_then([[DAYS]], [[{"text": "60 days, lost"}]])),
    violated(
        "wrong_text",
        "chunks that are joined later",
        HAS_DAYS,
        paused_then([[{"text": "60 "}, {"text": "days"}]], [[DAYS, LOST]]),
    ),
    violated("nothing_selected", "text after old data", HAS_ORDER, paused_then([[ORDER]], [[ORDER, LOST]])),
    violated("no_answer", "the history of the context", HAS_DAYS, after_the_context),
    healthy("an appended answer", THEN, paused_then([[LOST, ORDER]], [[LOST, ORDER, DAYS]])),
    healthy("a rewritten artifact", THEN, paused_then([[LOST]], [[DAYS]])),
    healthy("the same text, appended", THEN, paused_then([[DAYS]], [[DAYS, DAYS]])),
    healthy("the same data, in a second artifact", HAS_ORDER, paused_then([[ORDER]], [[ORDER], [ORDER]])),
    healthy("the question again", ASKS_AGAIN, in_order(question(), question(message_id="m2"))),
    healthy(
        "the question again, under its old id",
        ASKS_AGAIN,
        in_order(question(), question(timestamp="2026-01-01T00:00:00Z")),
    ),
    healthy("the same words, as the answer", ASKS_AGAIN, in_order(question(), question("COMPLETED", "m2"))),
    violated("wrong_text", "a task that did not move", ASKS_AGAIN, in_order(question(), question())),
    violated("no_answer", "a question left behind", ASKS_AGAIN, in_order(question(), question("COMPLETED"))),
)

CONVERSATIONS = (
    healthy(
        "a second message in the context",
        THEN,
        in_order(DONE, (DONE[0], {"id": "u"})),
        then=lambda w: (m := messages(w)[1])["contextId"] == "c" and "taskId" not in m,
    ),
    healthy(
        "a waiting task goes on",
        THEN,
        in_order(PAUSED, DONE),
        then=lambda w: messages(w)[1]["taskId"] == "t" and not was_cancelled(w),
    ),
    healthy(
        "a waiting task with no context",
        THEN,
        in_order((PAUSED[0], {"contextId": ""}), (DONE[0], {"contextId": ""})),
    ),
    healthy("no context, and no further step", asks(), in_order(NO_CONTEXT)),
    giving(
        healthy("a second question back", THREE_STEPS, in_order(PAUSED, question(message_id="m2"), DONE)),
        not_checked=(),
    ),
    giving(
        healthy(
            "a value recorded in each step",
            asks(record={"task": "id"}, then=[{"prompt": "And gifts?", "record": {"task": "id"}}]),
            in_order(DONE, (DONE[0], {"id": "u"})),
        ),
        facts={"recorded task": "t", "recorded task of step 2": "u"},
    ),
    healthy(
        "a second hand-over in the callee's context", keeps_tasks, AGAIN, hands_over("{prompt}", context="k")
    ),
    violated(
        "follow_up_failed",
        "a new task",
        THEN,
        in_order(PAUSED, (DONE[0], {"id": "u"})),
        says='step 2 of 2: the answer to the waiting task "t" got the new task "u"',
        then=was_cancelled,
    ),
    violated(
        "follow_up_failed", "a message for a waiting task", THEN, in_order(PAUSED, (direct("60 days"), {}))
    ),
    violated("follow_up_failed", "a replaced context", THEN, in_order(DONE, (DONE[0], {"contextId": "c2"}))),
    violated(
        "wrong_text",
        "the second answer",
        THEN,
        in_order(DONE, (task(artifact=["6 days"]), {})),
        says="step 2 of 2",
    ),
    violated(
        "task_failed",
        "nothing follows a failure",
        THEN,
        in_order((task("FAILED"), {})),
        says="step 1 of 2",
        shows="what follows step 1 of 2",
        then=turns(2),  # its first step, twice
    ),
    violated(
        "wrong_text",
        "nothing follows a wrong second answer",
        THREE_STEPS,
        in_order(DONE, (direct("No"), {})),
        then=turns(4),
    ),
    violated(
        "too_slow",
        "a step follows a late answer",
        asks(within="10ms", tries=1, then=[{"prompt": "And gifts?"}]),
        then=turns(2),
    ),
    violated(
        "too_slow",
        "nothing follows a late answer with nothing to record",
        asks(within="10ms", tries=1, record={"model": "model"}, then=[{"prompt": "And gifts?"}]),
        then=turns(1),
    ),
    violated(
        "wrong_state",
        "a first step that should have asked back",
        asks(state="input_required", then=[{"prompt": "And gifts?"}]),
        in_order(DONE),
    ),
    violated(
        "no_answer",
        "only the question is left",
        THEN,
        in_order(PAUSED, (task(history=[message("Which?")]), {})),
    ),
    violated(
        "wrong_text",
        "only the earlier artifact has it",
        THEN,
        in_order(
            (task("INPUT_REQUIRED", artifact=["60 days"]), {}),
            (task(artifact=["60 days"], status="Sorry"), {}),
        ),
    ),
    violated("input_required", "the last step waits", THEN, in_order(PAUSED, PAUSED), then=was_cancelled),
    violated(
        "not_delegated",
        "the second hand-over fails",
        keeps_tasks,
        AGAIN,
        hands_over("{prompt}", context="k"),
        only_the_first_time,
        says="step 2 of 2",
    ),
    unknown(
        "not_observed",
        "a second task in another context",
        keeps_tasks,
        AGAIN,
        hands_over("{prompt}"),
        says="step 2 of 2",
    ),
    unknown("not_observed", "no context", THEN, in_order(NO_CONTEXT), then=turns(1)),
    giving(
        violated(
            "too_slow",
            "a late answer with no context",
            asks(within="10ms", then=[{"prompt": "And gifts?"}]),
            in_order(NO_CONTEXT),
            then=turns(1),
        ),
        also=lambda also: [finding.reason for finding in also] == ["not_observed"],
    ),
)
