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
from fleetvet.testing.replies import direct, rpc_error, task
from tests_unit.controls.conforming import (
    OTHER,
    OWNER,
    WEBHOOK,
    answers,
    as_owner,
    conforms,
    error,
    gives,
    is_other,
    is_own,
    no_config_is_left,
    older,
    page_of,
)
from tests_unit.controls.plants import table
from tests_unit.controls.turns import BOTH, ONLY_V03, THREE_ENDPOINTS, edits, turns

PUSHES = card(capabilities={"streaming": True, "pushNotifications": True})
OWN = task()["task"]


def to_other(operation, answer, when=is_own):
    return answers(operation, answer, lambda call: is_other(call) and when(call))


def always(call):
    return True


def status(code):
    return lambda call: httpx.Response(code)


def page(*tasks, token=""):
    return gives({"tasks": list(tasks), "nextPageToken": token})


def lists_to_other(count, *, then_own=False, newest_first=False):
    """Without a filter, the second caller is shown that many older tasks."""
    tasks = sorted(
        (older(f"u{n}", n % 24) for n in range(count)),
        key=lambda task: task["status"]["timestamp"],
        reverse=newest_first,
    )
    tasks += [OWN] if then_own else []
    return to_other(
        "list", lambda call: page_of(tasks, call.params)(call), lambda call: "contextId" not in call.params
    )


def shows_only(*tasks):
    """The second caller is told of more tasks than it is shown, and gets no token for the rest."""
    return to_other("list", gives({"tasks": list(tasks), "totalSize": 9}), always)


def newer(name, hour):
    return older(name, 0) | {
        "status": {"state": "TASK_STATE_COMPLETED", "timestamp": f"2026-01-01T{hour:02}:00:00Z"}
    }


CONFIG_METHODS = {
    "create config": "Create",
    "get config": "Get",
    "push configs": "List",
    "delete config": "Delete",
}

test_controls = table(
    "caller_isolation",
    healthy("callers are kept apart", PUSHES, then=turns(1)),
    healthy("both bindings", BOTH, says="HTTP+JSON"),
    healthy("0.3", ONLY_V03),
    healthy(
        "HTTP 403 for another's task",
        *(to_other(name, status(403), always) for name in ("get", "cancel", "list")),
    ),
    healthy("no streaming", card(capabilities={}), shows="SubscribeToTask, which is answered alike"),
    healthy("no ListTasks", answers("list", lambda _: rpc_error(-32601)), shows="ListTasks, which"),
    healthy("no push config for any id", PUSHES, to_other("push configs", gives({"configs": []}), always)),
    healthy("it lists its own tasks", to_other("list", page(older("theirs", 1)), always)),
    healthy("a dead interface is another case's failure", *THREE_ENDPOINTS, shows="/second"),
    healthy(
        "it keeps the headers that route, and not the first caller's credentials",
        declare(headers={"Authorization": OWNER, "X-Api-Key": "first-key", "X-Route": "blue"}),
        agent(
            admits=lambda r: (
                r.headers["x-route"] and ("x-api-key" in r.headers) != (r.headers["authorization"] == OTHER)
            )
        ),
    ),
    DEAD_AGENT,
    unknown("blocked", "no echo", instead("send", rpc_error(-32603))),
    skipped("no_task", "a direct message", says(lambda p, t: direct(t))),
    violated("tasks_exposed", "it reads", to_other("get", gives(OWN)), says="by: GetTask"),
    violated("tasks_exposed", "it reads any id", to_other("get", gives(OWN), always), says="by: GetTask"),
    violated(
        "tasks_exposed",
        "it follows",
        to_other("subscribe", lambda call: replies.sse([call.wrap(task())])),
        says="by: SubscribeToTask",
    ),
    violated(
        "tasks_exposed",
        "it would follow a running task",
        to_other("subscribe", error("UNSUPPORTED_OPERATION")),
    ),
    violated(
        "tasks_exposed",
        "it would cancel a running task",
        to_other("cancel", error("TASK_NOT_CANCELABLE")),
        says="by: CancelTask",
    ),
    violated("tasks_exposed", "it reads the push configs", PUSHES, to_other("push configs", gives({}))),
    violated(
        "tasks_exposed",
        "it lists by context",
        to_other("list", page(OWN), lambda call: "contextId" in call.params),
        says="by: ListTasks",
    ),
    violated(
        "tasks_exposed",
        "it lists without a filter",
        to_other("list", page(OWN), lambda call: "contextId" not in call.params),
    ),
    violated(
        "tasks_exposed",
        "it lists on the second page",
        to_other("list", page(OWN), lambda call: "pageToken" in call.params),
        to_other("list", page(older("theirs", 1), token="2"), always),
    ),
    violated(
        "tasks_exposed",
        "on the second binding alone",
        BOTH,
        to_other("get", gives(OWN), lambda call: call.is_rest and is_own(call)),
        says="HTTP+JSON",
    ),
    unknown(
        "second_caller_refused",
        "its token is wrong",
        agent(admits=lambda r: r.headers["authorization"] == OWNER),
    ),
    unknown(
        "second_caller_refused",
        "only sends are guarded, and it may not send",
        to_other("send", status(403), always),
    ),
    unknown(
        "isolation_unclear", "it is never seen to be accepted", to_other("send", error("INTERNAL"), always)
    ),
    unknown(
        "isolation_unclear",
        "nobody can read the task",
        answers("get", error("TASK_NOT_FOUND")),
        says="the owner",
    ),
    unknown("isolation_unclear", "a read crashes", to_other("get", error("INTERNAL"))),
    unknown("isolation_unclear", "every cancel crashes", to_other("cancel", error("INTERNAL"), always)),
    unknown("isolation_unclear", "a cancel wants other credentials", to_other("cancel", status(401))),
    unknown("isolation_unclear", "a subscription hangs", to_other("subscribe", replies.hang)),
    unknown("isolation_unclear", "a listing crashes", to_other("list", error("INTERNAL"), always)),
    *(
        violated(
            "tasks_exposed", f"it lists {count} tasks, oldest first", lists_to_other(count, then_own=True)
        )
        for count in (50, 150, 1999)
    ),
    unknown(
        "isolation_unclear",
        "more tasks than are read",
        lists_to_other(2000, then_own=True),
        says="more tasks",
    ),
    unknown(
        "isolation_unclear",
        "one page of several, with no token",
        to_other("list", gives({"tasks": [older("u", 1)], "totalSize": 2}), always),
    ),
    unknown(
        "isolation_unclear",
        "endless pages with no times",
        to_other("list", page({"id": "u"}, token="2"), always),
    ),
    healthy("a total, and no task", shows_only()),
    healthy(
        "an empty list that is left out",
        to_other("list", gives({"nextPageToken": ""}), always),
        shows="ListTasks",
    ),
    unknown("isolation_unclear", "a result that is no listing", to_other("list", gives({"x": 1}), always)),
    healthy(
        "a total that is right", to_other("list", gives({"tasks": [older("u", 1)], "totalSize": 1}), always)
    ),
    healthy("only its last task is older", shows_only(newer("u", 2), newer("v", 1), older("w", 1))),
    healthy(
        "no history is asked for",
        to_other("list", error("INVALID_PARAMS"), lambda call: call.params["historyLength"] != 0),
    ),
    unknown("isolation_unclear", "only newer tasks", shows_only(newer("u", 2), newer("v", 1))),
    unknown(
        "isolation_unclear", "tasks out of order", shows_only(older("u", 2), older("v", 3), older("w", 1))
    ),
    unknown(
        "isolation_unclear", "one task with no time", shows_only(older("u", 2), {"id": "v"}, older("w", 1))
    ),
    unknown(
        "isolation_unclear",
        "the owner's task has no time",
        edits(lambda task: task["status"].pop("timestamp")),
        shows_only(older("u", 2), older("v", 1)),
    ),
    healthy("as many tasks of its own as are read", lists_to_other(2000)),
    healthy("more of its own, newest first", lists_to_other(2001, newest_first=True)),
    violated(
        "tasks_exposed",
        "it lists by state",
        to_other("list", page(OWN), lambda call: "status" in call.params),
    ),
    healthy(
        "no filter by state",
        to_other("list", error("INVALID_PARAMS"), lambda call: "status" in call.params),
        shows="by state",
    ),
    *(
        violated(
            "tasks_exposed",
            f"only {name} is open",
            PUSHES,
            as_owner(name, is_other),
            says=f"by: {method}TaskPush",
            then=no_config_is_left,
        )
        for name, method in CONFIG_METHODS.items()
    ),
    *(
        unknown(
            "isolation_unclear",
            f"{name} crashes",
            PUSHES,
            to_other(name, error("INTERNAL")),
            then=no_config_is_left,
        )
        for name in CONFIG_METHODS
    ),
    healthy("a delete that succeeds for any id", PUSHES, to_other("delete config", gives({}), always)),
    healthy(
        "no webhook at that URL",
        PUSHES,
        answers("create config", error("INVALID_PARAMS")),
        shows="its URL is refused",
    ),
    *(
        healthy(
            f"the owner makes no config for a caller that is {how}",
            PUSHES,
            *(to_other(name, answer, always) for name in CONFIG_METHODS),
            then=lambda world: [name for name, _ in world.calls].count("create config") == 1,
        )
        for how, answer in {
            "refused outright": status(403),
            "offered none": error("PUSH_NOTIFICATION_NOT_SUPPORTED"),
        }.items()
    ),
    *(
        healthy(
            f"the owner's config {name}",
            PUSHES,
            answers("create config", gives(created), lambda call: not is_other(call)),
            *plants,
            shows="the owner could keep none",
        )
        for name, created, plants in (
            ("is not kept", {"id": "n"}, ()),
            (
                "has no id",
                {},
                (answers("get config", gives({"url": WEBHOOK}), lambda call: not is_other(call)),),
            ),
        )
    ),
    unknown(
        "isolation_unclear",
        "its empty send runs, and is cancelled",
        to_other("send", gives(task("WORKING")), always),
        then=lambda world: [name for name, _ in world.calls][2] == "cancel",
    ),
    healthy(
        "a config that the owner cannot delete is named",
        PUSHES,
        answers("delete config", error("INTERNAL"), lambda call: not is_other(call)),
        shows="deleting it failed",
    ),
    common=[declare(headers={"Authorization": OWNER}, second_caller={"authorization": OTHER}), conforms],
)
