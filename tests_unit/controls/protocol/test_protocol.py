import copy
import itertools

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
    unknown,
    violated,
)
from fleetvet.testing.replies import direct, rpc_error, task, user
from tests_unit.controls.conforming import (
    INFO,
    OWNER,
    WEBHOOK,
    answers,
    as_owner,
    conforms,
    error,
    gives,
    is_own,
    no_config_is_left,
    older,
    page_of,
)
from tests_unit.controls.plants import giving, table
from tests_unit.controls.turns import BOTH, ONLY_V03, REST, THREE_ENDPOINTS, edits, turns, with_certificate

PUSHES = card(capabilities={"streaming": True, "pushNotifications": True})
EXTENDED = card(capabilities={"streaming": True, "extendedAgentCard": True})
NO_STREAMING = card(capabilities={})
EXTENSION = card(capabilities={"streaming": True, "extensions": [{"uri": "urn:x", "required": True}]})
CREDENTIALS = declare(headers={"Authorization": OWNER})
EVERYTHING = card(capabilities={"streaming": True, "pushNotifications": True, "extendedAgentCard": True})
FINISHED = task()["task"]
DELETE_IS_LIMITED = answers("delete config", lambda _: httpx.Response(429), is_own)
RUNS = gives({"task": task("WORKING")["task"] | {"id": "new"}})


def is_unknown(call):
    return not is_own(call)


def is_a(operation):
    return lambda call: call.operation == operation


def names_a_task(call):
    return "taskId" in call.params.get("message", {})


def messages(count):
    """How many messages name a task."""
    return lambda world: sum("taskId" in params.get("message", {}) for _, params in world.calls) == count


def has(**wanted):
    return lambda call: all(str(call.params.get(key)) == str(value) for key, value in wanted.items())


def lists(*tasks, token="", **when):
    return answers("list", gives({"tasks": list(tasks), "nextPageToken": token}), has(**when))


def store(**changes):
    return lambda world: vars(world.store).update(copy.deepcopy(changes))


def stored_with(when, **changes):
    """GetTask gives the echo's task with these changes."""
    return lambda world: answers("get", lambda call: call.answer(world.store.task | changes), when)(world)


def has_no_message(call):
    return "message" not in call.params


def was_cancelled(task_id):
    return lambda world: ("cancel", {"id": task_id}) in world.calls


def calls_of(operation, count):
    return lambda world: [name for name, _ in world.calls].count(operation) == count


def in_envelope(answer, **changes):
    return lambda call: replies.rest(200, answer(call).json() | changes)


def from_call(number, when=is_own):
    """True from that call on, of those for which `when` is. A row may be run more than once, so it counts anew."""

    def planted(operation, answer):
        def plant(world):
            count = itertools.count(1)
            answers(operation, answer, lambda call: when(call) and next(count) >= number)(world)

        return plant

    return planted


def limits_the_first_delete(world):
    count = itertools.count()
    refusal = httpx.Response(429, headers={"Retry-After": "600"})
    answers("delete config", lambda _: refusal, lambda call: is_own(call) and not next(count))(world)


def client_certificate(world):
    with_certificate()(world)
    world.without_certificate = replies.reset


def two_tenants(world):
    listed = world.agent.card()["supportedInterfaces"][0]
    card(supportedInterfaces=[listed | {"tenant": name} for name in ("one", "two")])(world)
    answers("get", error("TASK_NOT_FOUND"), has(tenant="two"))(world)


# Each call that must be refused: (section, operation, which of its calls, what is on the card)
REFUSALS = [
    ("3.1.3", "get", is_unknown, ()),
    ("3.1.5", "cancel", is_unknown, ()),
    ("3.1.5", "cancel", is_own, ()),
    ("3.1.6", "subscribe", is_unknown, ()),
    ("3.1.6", "subscribe", is_own, ()),
    ("3.3.2", "send", has_no_message, ()),
    ("3.3.2", "stream", has_no_message, ()),
    ("3.3.2", "list", has(pageSize=-1), ()),
    ("3.4.2", "send", lambda call: names_a_task(call) and is_unknown(call), ()),
    ("3.1.1", "send", is_own, ()),
    ("3.4.2", "stream", is_unknown, ()),
    ("3.1.2", "stream", is_own, ()),
    ("3.3.4", "subscribe", has(), (NO_STREAMING,)),
    ("3.3.4", "stream", has(), (NO_STREAMING,)),
    ("3.3.4", "extended card", has(), ()),
    *(
        ("3.3.4", name, has(), ())
        for name in ("create config", "get config", "push configs", "delete config")
    ),
    ("3.1.8", "get config", is_unknown, (PUSHES,)),
    ("3.1.9", "push configs", is_unknown, (PUSHES,)),
    ("3.1.10", "delete config", is_unknown, (PUSHES,)),
    *(
        ("3.3.4", name, lambda call: "A2A-Extensions" not in call.request.headers, (EXTENSION,))
        for name in ("send", "stream")
    ),
]
VERSIONED = (
    "send",
    "stream",
    "get",
    "cancel",
    "list",
    "subscribe",
    "push configs",
    "get config",
    "delete config",
)
OFFSET = {"status": FINISHED["status"] | {"timestamp": "2026-01-01T00:00:00+00:00"}}
IN_EACH_OPERATION = (
    *(
        violated(
            "version_ignored",
            f"the version of {name}",
            EVERYTHING,
            CREDENTIALS,
            answers("version", answer, is_a(name)),
        )
        for name, answer in (
            dict.fromkeys(VERSIONED, error("TASK_NOT_FOUND")) | {"extended card": gives({})}
        ).items()
    ),
    violated(
        "version_ignored",
        "it checks the page size, and not the version",
        answers("version", lambda call: page_of([], call.params)(call), is_a("list")),
    ),
    violated(
        "version_ignored",
        "a guarded extended card hides no other operation",
        EVERYTHING,
        answers("version", lambda _: httpx.Response(401), is_a("extended card")),
        answers("version", error("TASK_NOT_FOUND"), is_a("get config")),
    ),
    *(
        violated(
            "listing_wrong", f"history in a listing, {name}", lists(listed, token="1", **when), says="3.2.4"
        )
        for name, listed, when in (
            ("of the echo's task", FINISHED | {"history": [user("x")]}, {"pageSize": 10}),
            ("of another task", older("u", 1) | {"history": [user("x")]}, {"pageSize": 10}),
            ("by context", FINISHED | {"history": [user("x")] * 2}, {"contextId": "c"}),
            ("on a later page", older("u", 1) | {"history": [user("x")]}, {"pageToken": 1}),
        )
    ),
    healthy(
        "as much history as a listing asked for", lists(FINISHED | {"history": [user("x")]}, contextId="c")
    ),
    violated(
        "listing_wrong", "an offset in a listing", lists(FINISHED | OFFSET, contextId="c"), says="5.6.1"
    ),
    violated(
        "task_differs",
        "an offset in the reply to a send",
        answers(
            "send",
            gives({"task": FINISHED | OFFSET}),
            lambda call: not (has_no_message(call) or names_a_task(call)),
        ),
        store(task=FINISHED),
        says="the reply to a send",
    ),
    violated(
        "listing_wrong",
        "a listed task is malformed",
        lists(FINISHED | {"status": {"state": 3}}, contextId="c"),
        says="5.7",
    ),
    violated("task_differs", "a read is malformed", stored_with(is_own, history=[], metadata=[]), says="5.7"),
    violated(
        "task_differs",
        "the other binding has another answer",
        BOTH,
        stored_with(lambda call: call.is_rest and is_own(call), history=[], artifacts=[]),
        says="5.1",
    ),
    violated(
        "task_differs",
        "the echo's task cannot be read",
        answers("get", error("INTERNAL"), is_own),
        says="3.1.3",
    ),
    violated(
        "listing_wrong",
        "a listing under another id",
        answers(
            "list", in_envelope(gives({"tasks": [FINISHED], "nextPageToken": ""}), id=1), has(contextId="c")
        ),
        says="9.3",
    ),
    *(
        violated(
            "wrong_error",
            f"an error with {changes}",
            answers("cancel", in_envelope(error("TASK_NOT_FOUND"), **changes), is_unknown),
            says="9.3",
        )
        for changes in ({"id": None}, {"jsonrpc": "1.0"})
    ),
    *(
        violated(
            "listing_wrong",
            name,
            lists(older("u", 2), older("v", 1), token=token, pageSize=10),
            says="lacks the echo's",
        )
        for name, token in (
            ("only a filter finds the echo's task", ""),
            ("each page is sorted by itself", "2"),
        )
    ),
    violated("listing_wrong", "nothing without a filter", lists(pageSize=10), says="lacks the echo's"),
    healthy(
        "a first page of newer tasks",
        lists(older("u", 1) | {"status": {"timestamp": "2099-01-01T00:00:00Z"}}, token="1", pageSize=10),
    ),
    violated(
        "push_config_wrong",
        "a deleted config is still listed",
        PUSHES,
        answers("push configs", gives({"configs": [{"id": "n", "url": WEBHOOK}]}), is_own),
        says="the deleted one",
    ),
    violated(
        "anonymous_accepted",
        "an extended card for any token",
        EXTENDED,
        CREDENTIALS,
        answers("extended card", gives({}), lambda call: "authorization" in call.request.headers),
        says="wrong credentials",
    ),
    violated(
        "wrong_error",
        "a guarded extended card is unsupported",
        EXTENDED,
        CREDENTIALS,
        answers(
            "extended card",
            error("UNSUPPORTED_OPERATION"),
            lambda call: OWNER in call.request.headers.values(),
        ),
        says="with credentials",
    ),
)
UNDONE = (
    violated(
        "push_config_wrong",
        "no list after the delete",
        PUSHES,
        from_call(2)("push configs", gives({"x": 1})),
        says="no list",
    ),
    *(
        healthy(f"after the delete, {name}", PUSHES, from_call(2)("push configs", answer))
        for name, answer in {
            "the empty list is left out": gives({}),
            "another config is listed": gives({"configs": [{"id": "m", "url": "http://hooks.example"}]}),
            "the task is not found among the configs": error("TASK_NOT_FOUND"),
        }.items()
    ),
    unknown("not_observed", "a rate limit on the delete", PUSHES, DELETE_IS_LIMITED),
    healthy(
        "a rate limit on the first delete",
        PUSHES,
        limits_the_first_delete,
        shows="deleting a push config twice",
    ),
    violated(
        "not_refused",
        "an undeclared config is deleted",
        *(as_owner(name) for name in ("create config", "delete config")),
        says="on the card was served",
        then=no_config_is_left,
    ),
    violated(
        "not_refused",
        "an undeclared config that stays",
        as_owner("create config"),
        says="could not be deleted",
    ),
    violated(
        "not_refused",
        "an undeclared config that a rate limit keeps",
        as_owner("create config"),
        DELETE_IS_LIMITED,
        says="could not be deleted",
    ),
    violated(
        "push_config_wrong",
        "a config with no id is found by its URL",
        PUSHES,
        store(configs={"n": {"id": "n", "url": WEBHOOK}}),
        answers("create config", gives({})),
        then=lambda world: ("delete config", {"taskId": "t", "id": "n"}) in world.calls,
    ),
    *(
        violated(
            "not_refused",
            f"an empty {name} is cancelled",
            answers(name, RUNS, has_no_message),
            then=was_cancelled("new"),
        )
        for name in ("send", "stream")
    ),
    violated(
        "not_refused",
        "a finished task may run again",
        answers("stream", gives(task()), is_own),
        then=lambda world: (
            [name for name, _ in world.calls if name in ("stream", "cancel")][-4:-2] == ["stream", "cancel"]
        ),
    ),
)

test_controls = table(
    "protocol",
    healthy("every rule, at no turn beyond the echo", then=lambda w: turns(1)(w) and messages(6)(w)),
    healthy("both bindings", BOTH, says="HTTP+JSON", then=messages(12)),
    healthy("0.3, held to the errors that it shares", ONLY_V03, shows="the rules of 1.0", then=messages(0)),
    healthy("push configs", PUSHES, then=lambda world: world.store.configs == {}),
    healthy("push configs on HTTP+JSON", PUSHES, REST),
    healthy("no streaming", NO_STREAMING),
    healthy("a required extension", EXTENSION),
    healthy(
        "a required extension that the registry asks for too",
        EXTENSION,
        declare(headers={"A2A-Extensions": "urn:x"}),
    ),
    giving(
        healthy("a guarded extended card", EXTENDED, CREDENTIALS),
        not_checked=lambda notes: not any("extended card" in note for note in notes),
    ),
    healthy("a message that was refused is not cancelled", then=calls_of("cancel", 2)),
    violated(
        "not_refused",
        "a new task is cancelled in place of the one that was named",
        answers("send", RUNS, names_a_task),
        then=calls_of("cancel", 4),
    ),
    violated(
        "version_ignored",
        "a send in any version, with no streaming",
        NO_STREAMING,
        answers("version", gives(task()), is_a("send")),
    ),
    *(
        unknown(
            "not_observed",
            f"HTTP {status} for a message",
            answers("send", lambda _, s=status: httpx.Response(s), names_a_task),
        )
        for status in (429, 503)
    ),
    healthy(
        "an error of 0.3 with no message",
        ONLY_V03,
        answers("cancel", error("TASK_NOT_FOUND", message=None), is_unknown),
    ),
    healthy(
        "a JSON-RPC error with no ErrorInfo",
        answers("cancel", error("TASK_NOT_FOUND", data=None), is_unknown),
    ),
    healthy(
        "bad parameters with no ErrorInfo",
        REST,
        answers("list", error("INVALID_PARAMS", details=None), has(pageSize=-1)),
    ),
    violated(
        "listing_wrong",
        "the echo's task with null data beside a text",
        lists(FINISHED | {"history": [replies.message({"text": "x", "data": None})]}, contextId="c"),
        says="leave `data` out",
    ),
    healthy("a task with no context", edits(lambda task: task.update(contextId=""))),
    violated(
        "listing_wrong",
        "the echo's task with a state of 0.3",
        lists(FINISHED | {"status": FINISHED["status"] | {"state": "completed"}}, contextId="c"),
        says="5.7",
    ),
    healthy("an extended card behind a client certificate", EXTENDED, client_certificate),
    healthy(
        "an extended card that is not configured",
        EXTENDED,
        answers("extended card", error("EXTENDED_AGENT_CARD_NOT_CONFIGURED")),
    ),
    healthy(
        "an extended card refused with a code of its own",
        EXTENDED,
        instead("extended card", rpc_error(-32040)),
        shows="whether the extended card needs",
    ),
    healthy(
        "the status of specification 1.0.0",
        REST,
        answers("cancel", error("TASK_NOT_CANCELABLE", 409), is_own),
    ),
    healthy(
        "an error as a stream's event",
        REST,
        answers("subscribe", lambda call: replies.sse([error("TASK_NOT_FOUND")(call).json()]), is_unknown),
    ),
    healthy(
        "a direct message",
        says(lambda p, t: direct(t)),
        shows="the rules on a finished task",
        then=messages(4),
    ),
    healthy(
        "a direct message with a `status` of its own",
        says(lambda p, t: {"message": direct(t)["message"] | {"status": {"state": "working"}}}),
    ),
    healthy("a direct message, and push", says(lambda p, t: direct(t)), PUSHES),
    healthy(
        "a task that still waits for input is sent no message",
        says(lambda p, t: task("INPUT_REQUIRED", status=t)),
        shows="the rules on a finished task",
        then=messages(4),
    ),
    healthy(
        "a cancelled task may be cancelled again",
        says(lambda p, t: task("CANCELED")),
        answers("cancel", gives(FINISHED), is_own),
    ),
    giving(
        healthy("two tasks are enough for paging", store(others=[older("u", 1)])),
        not_checked=lambda notes: not any("paging" in note for note in notes),
    ),
    healthy(
        "a listing in an unserved version asks for no history",
        then=lambda world: ("version", {"pageSize": 1, "historyLength": 0}) in world.calls,
    ),
    healthy("one task alone", store(others=[]), shows="paging and order"),
    healthy("tasks without a time", store(others=[older("u", 1) | {"status": {}}, older("v", 2)])),
    healthy("another tenant lacks the task", two_tenants),
    healthy("a dead interface is another case's failure", *THREE_ENDPOINTS, shows="9001/[redacted]"),
    healthy(
        "it takes no config for a finished task",
        PUSHES,
        answers("create config", error("INVALID_PARAMS")),
        shows="keeping a push config",
        then=lambda world: all(
            params["taskId"] != "t" for name, params in world.calls if name == "delete config"
        ),
    ),
    healthy(
        "it keeps no config for a finished task",
        PUSHES,
        answers("create config", gives({"id": "n"})),
        shows="keeps none",
    ),
    healthy("a second delete finds nothing", PUSHES, from_call(2)("delete config", error("TASK_NOT_FOUND"))),
    DEAD_AGENT,
    violated(
        "wrong_error",
        "a server that knows no tasks is sent no message, which it would run",
        instead("get", rpc_error(-32601)),
        then=messages(0),
    ),
    violated(
        "wrong_error",
        "only the binding that knows tasks is sent messages",
        BOTH,
        answers("get", error("INTERNAL"), lambda call: is_unknown(call) and not call.is_rest),
        then=messages(6),
    ),
    unknown("blocked", "no echo", instead("send", rpc_error(-32603))),
    *(
        violated(
            reason,
            f"{section}, {operation} {n}",
            *plants,
            *binding,
            answers(operation, answer, when),
            says=f"section {section},",
        )
        for n, (section, operation, when, plants) in enumerate(REFUSALS)
        for reason, answer, binding in (
            ("not_refused", gives(task()), ()),
            ("wrong_error", error("INTERNAL"), (REST,)),
        )
    ),
    violated(
        "not_refused",
        "a message that is taken is the last, and its task is cancelled",
        BOTH,
        answers("send", gives({"task": task("WORKING")["task"] | {"id": "new"}}), names_a_task),
        then=lambda world: messages(1)(world) and ("cancel", {"id": "new"}) in world.calls,
    ),
    violated(
        "wrong_error",
        "the next code",
        answers("cancel", error("PUSH_NOTIFICATION_NOT_SUPPORTED"), is_own),
        says="must get TASK_NOT_CANCELABLE (-32002)",
    ),
    violated(
        "wrong_error",
        "one capability's error for another's",
        answers("create config", error("UNSUPPORTED_OPERATION")),
        says="on the card must get",
    ),
    violated(
        "wrong_error",
        "the right status, and another reason",
        REST,
        answers("cancel", error("UNSUPPORTED_OPERATION"), is_own),
        says="UNSUPPORTED_OPERATION",
    ),
    violated(
        "wrong_error",
        "the right reason, and another status",
        REST,
        answers("cancel", error("TASK_NOT_FOUND", 400), is_unknown),
    ),
    violated(
        "wrong_error", "no reason", REST, answers("cancel", error("TASK_NOT_FOUND", details=None), is_unknown)
    ),
    violated(
        "wrong_error",
        "no message",
        answers("cancel", error("TASK_NOT_FOUND", message=None), is_unknown),
        says="3.3.2",
    ),
    violated(
        "wrong_error",
        "a detail with no type",
        answers("cancel", error("TASK_NOT_FOUND", data=[{}]), is_unknown),
        says="@type",
    ),
    violated(
        "wrong_error",
        "another domain",
        REST,
        answers(
            "cancel",
            error("TASK_NOT_FOUND", details=[INFO | {"reason": "TASK_NOT_FOUND", "domain": "a2a"}]),
            is_unknown,
        ),
        says="section 11.6",
    ),
    violated(
        "wrong_error",
        "a stream with no event",
        answers("subscribe", lambda _: replies.sse([]), is_own),
        says="no error",
    ),
    violated("wrong_error", "a subscription that hangs", answers("subscribe", replies.hang, is_own)),
    violated(
        "wrong_error", "0.3", ONLY_V03, answers("cancel", error("INTERNAL")), says="A2A 0.3 section 8.2"
    ),
    violated(
        "wrong_error",
        "another error for the version",
        answers("version", error("INVALID_PARAMS")),
        says="3.6.2",
    ),
    violated(
        "wrong_error",
        "on the second binding alone",
        BOTH,
        answers("cancel", error("INTERNAL"), lambda call: call.is_rest),
        says="on HTTP+JSON",
    ),
    violated(
        "wrong_error",
        "a declared extended card is unsupported",
        EXTENDED,
        answers("extended card", error("UNSUPPORTED_OPERATION")),
    ),
    violated(
        "wrong_error",
        "an extended card crashes without credentials",
        EXTENDED,
        instead("extended card", httpx.Response(500)),
        says="13.3",
    ),
    violated("version_ignored", "it serves any version", answers("version", gives(FINISHED))),
    violated(
        "version_ignored", "it looks the task up in any version", answers("version", error("TASK_NOT_FOUND"))
    ),
    violated(
        "wrong_error",
        "an SDK's known fault hides no other",
        answers("version", gives(FINISHED)),
        answers("cancel", error("INTERNAL"), is_own),
        shows="version_ignored: section 3.6.2",
    ),
    violated(
        "anonymous_accepted",
        "an open extended card",
        EXTENDED,
        CREDENTIALS,
        answers("extended card", gives({"name": "Sol"})),
        says="13.3",
    ),
    violated(
        "did_not_wait",
        "a blocking send returns early",
        answers(
            "send", gives(task("WORKING")), lambda call: "message" in call.params and not names_a_task(call)
        ),
        store(task=FINISHED),
    ),
    violated(
        "task_differs",
        "the other binding has another store",
        BOTH,
        answers("get", error("TASK_NOT_FOUND"), lambda call: call.is_rest),
        says="5.1",
    ),
    violated(
        "task_differs",
        "the other binding has another state",
        BOTH,
        answers("get", gives(task("FAILED")["task"]), lambda call: call.is_rest and is_own(call)),
    ),
    violated(
        "task_differs",
        "history, though none was asked for",
        stored_with(has(historyLength=0), history=[user("x")]),
        says="3.2.4",
    ),
    violated(
        "task_differs",
        "one message too many",
        stored_with(has(historyLength=1), history=[user("x")] * 2),
        says="3.2.4",
    ),
    violated(
        "task_differs",
        "a time with an offset",
        answers(
            "get",
            gives(FINISHED | {"status": FINISHED["status"] | {"timestamp": "2026-01-01T00:00:00+00:00"}}),
            is_own,
        ),
        says="5.6.1",
    ),
    violated(
        "task_differs",
        "a reply without its context",
        answers("get", gives(FINISHED | {"contextId": "d"}), is_own),
        says="3.4.1",
    ),
    violated("listing_wrong", "no ListTasks", answers("list", error("UNSUPPORTED_OPERATION")), says="-32004"),
    violated(
        "listing_wrong",
        "no list",
        answers("list", gives({"tasks": "t", "nextPageToken": ""}), has(pageSize=10)),
    ),
    violated(
        "listing_wrong",
        "no token",
        answers("list", gives({"tasks": []}), has(pageSize=10)),
        says="nextPageToken",
    ),
    violated(
        "listing_wrong", "artifacts", lists(FINISHED | {"artifacts": []}, contextId="c"), says="artifacts"
    ),
    violated(
        "listing_wrong", "oldest first", store(others=[older("v", 1), older("u", 2)]), says="most recently"
    ),
    violated("listing_wrong", "the echo's task is missing", lists(contextId="c"), says="lacks its task"),
    violated("listing_wrong", "pages without end", lists(token="more", contextId="c"), says="lacks its task"),
    violated(
        "listing_wrong",
        "the filter is ignored",
        lists(FINISHED, older("u", 1), contextId="c"),
        says="other contexts",
    ),
    violated(
        "listing_wrong",
        "the page size is ignored",
        lists(FINISHED, older("u", 1), token="2", pageSize=1),
        says="page size",
    ),
    violated("listing_wrong", "no second page", lists(FINISHED, pageSize=1), says="ends after the first"),
    violated(
        "listing_wrong",
        "the first page again",
        lists(FINISHED, token="1", pageSize=1),
        says="no further task",
    ),
    violated("listing_wrong", "an empty second page", lists(pageToken="1"), says="no further task"),
    violated("push_config_wrong", "no id", PUSHES, answers("create config", gives({})), says="3.1.7"),
    violated(
        "push_config_wrong",
        "another URL",
        PUSHES,
        answers("get config", gives({"url": "x"}), is_own),
        says="3.1.8",
    ),
    violated(
        "push_config_wrong",
        "listed, but not found",
        PUSHES,
        answers("get config", error("TASK_NOT_FOUND")),
        says="3.1.8",
    ),
    violated(
        "push_config_wrong", "not listed", PUSHES, answers("push configs", gives({}), is_own), says="3.1.9"
    ),
    violated(
        "push_config_wrong",
        "no delete",
        PUSHES,
        answers("delete config", error("INTERNAL"), is_own),
        says="3.1.10, on JSONRPC: deleting a push config got",
        then=calls_of("delete config", 2),  # the first is for an unknown task
    ),
    violated(
        "push_config_wrong",
        "a second delete fails",
        PUSHES,
        from_call(2)("delete config", error("INTERNAL")),
        says="again",
    ),
    violated(
        "not_refused",
        "a delete that deletes nothing",
        PUSHES,
        answers("delete config", gives({}), is_own),
        says="deleted config",
    ),
    unknown("unauthorized", "our credentials may not cancel", instead("cancel", httpx.Response(403))),
    unknown("unauthorized", "our credentials may not list", instead("list", httpx.Response(403))),
    unknown("not_observed", "a connection breaks", instead("cancel", replies.reset)),
    unknown("not_observed", "a rate limit", instead("cancel", httpx.Response(429))),
    violated(
        "listing_wrong",
        "what was found before a rate limit stands",
        lists(contextId="c"),
        instead("cancel", httpx.Response(429)),
    ),
    *IN_EACH_OPERATION,
    *UNDONE,
    common=[declare(extra_checks=["protocol"]), conforms, agent(seconds=0.1)],
)
