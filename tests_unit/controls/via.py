"""The rows of test_ask's table for `via`: whether a question reached its callee."""

import datetime
import itertools

import httpx

from fleetvet.testing import dead, declare, healthy, instead, replies, says, unknown, violated
from fleetvet.testing.fake_agent import Call, FakeAgent
from fleetvet.testing.replies import direct, rpc_error, rpc_result, task
from fleetvet.wire.a2a.calls import OWN_MESSAGE
from tests_unit.controls.calls import (
    HAND_OVER,
    OWN_WORK,
    ROOT,
    TOOLS,
    TRACES,
    UNTRACED,
    B,
    asks,
    had,
    hands_over,
    keeps_tasks,
    logs,
    model,
    old_callee,
    sent,
    served,
    span,
    stored,
    tool,
    traced,
)
from tests_unit.controls.plants import in_container
from tests_unit.controls.turns import turns


def callee(**changes):
    return lambda world: vars(world.neighbour).update(changes)


def callee_lists(response):
    return lambda world: world.neighbour.routes["list"].mock(side_effect=response)


def shares_its_store(world):
    def reply(prompt, token):
        world.tasks.append(stored("t", prompt))
        return task(artifact=["3 in stock"])

    world.agent.reply = reply


def replicated_callee(*, shares_store):
    def plant(world):
        in_container("b", replicas=[(9002, "image"), (9012, "image")])(world)
        world.neighbour.routes["get"].mock(side_effect=lambda request: Call(request, "1.0").answer(OWN))
        world.servers[9012] = world.neighbour if shares_store else FakeAgent("Other", B)

    return plant


def forwards_the_message(world):
    def send(request):
        call = Call(request, "1.0")
        given = call.params["message"]
        world.tasks.append(stored("1", given["parts"][0]["text"], message_id=given["messageId"]))
        return call.answer(task(artifact=["3 in stock"]))

    instead("send", send)(world)


def answers_with_the_token(world):
    def reply(prompt, token):
        world.tasks.append(stored("1", "", answer=f"30 days for {token}"))
        return direct("3 in stock")

    world.agent.reply = reply


def miscopies_the_token(world):
    def reply(prompt, token):
        world.tasks.append(stored("1", token[:-1] + str(9 - int(token[-1]))))
        return direct("3 in stock")

    world.agent.reply = reply


def floods_full_pages(world):
    page = world.neighbour.routes["list"].side_effect
    callee_lists(lambda request: (page if b'"pageSize": 1,' in request.content else replies.flood)(request))(
        world
    )


def with_sibling(*, knows):
    def plant(world):
        world.servers[9003] = sibling = FakeAgent("Terra", "http://127.0.0.1:9003")
        world.declared["agents"].append({"id": "c", "port": 9003})
        world.declared["agents"][0]["needs"] = ["b", "c", "s"]
        if knows:
            sibling.routes["get"].mock(side_effect=lambda request: rpc_result(world.tasks[0])(request))

    return plant


def then_fails(world):
    hand_over = world.agent.reply
    world.agent.reply = lambda prompt, token: hand_over(prompt, token) and task("FAILED")


def lists_only(count, then):
    """The callee gives its list that many times."""

    def plant(world):
        route = world.neighbour.routes["list"]
        page = route.side_effect
        route.mock(side_effect=lambda request: page(request) if len(route.calls) < count else then(request))

    return plant


def hangs_up(request):
    raise httpx.ReadError("reset")


def with_tools(**more):
    return lambda world: world.declared["services"].append({"id": "tools", "url": TOOLS, **more})


def via_holds(name, *plants, **more):
    return healthy(name, keeps_tasks, asks(via="b"), *plants, **more)


def via_fails(reason, name, *plants, **more):
    return violated(reason, name, keeps_tasks, asks(via="b"), *plants, **more)


def via_unclear(name, *plants, **more):
    return unknown("not_observed", name, keeps_tasks, asks(via="b"), *plants, **more)


GUARDED = declare(index=1, headers={"Authorization": "Bearer the-secret"})
EARLIER = [stored(f"old{n}", "Someone's question") for n in range(5)]
OWN = stored("own", "Say hello", message_id=f"{OWN_MESSAGE}-1")


def dated(task, seconds):
    at = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(seconds=seconds)
    return task | {"status": task["status"] | {"timestamp": at.isoformat()}}


def lists(arrange, size=20):
    """Each page is cut from what `arrange` makes of the tasks, which it gets the oldest first."""

    def plant(world):
        def page(request):
            call, tasks = Call(request, "1.0"), arrange(world.tasks)
            end = (start := int(call.params.get("pageToken") or 0)) + size
            return call.answer(
                {"tasks": tasks[start:end] or None, "nextPageToken": str(end) * bool(tasks[end:])}
            )

        callee_lists(page)(world)

    return plant


def with_times(tasks):
    return [dated(task, n) for n, task in enumerate(tasks)][::-1]


def three_replicas(world):
    """They take connections in turn, and only the first has any task."""
    count = itertools.count()
    lists(lambda tasks: [] if next(count) % 3 else tasks)(world)


def answers_with_messages(world):
    world.neighbour.routes["send"].mock(side_effect=rpc_result(direct("Hello")))


def with_stranger(world):
    """It shares the store, and nothing in the registry says that `a` calls it."""
    with_sibling(knows=True)(world)
    del world.declared["agents"][0]["needs"]


MANY = [stored(f"old{n}", "Someone's question") for n in range(1100)]
# As the SDKs write it: Go gives null for no tasks, Python may list by id, and .NET keeps no first message.
WRITINGS = {
    "with times": lists(with_times),
    "by id": lists(lambda tasks: sorted(tasks, key=lambda task: task["id"], reverse=True)),
    "with no history": lists(lambda tasks: with_times([task | {"history": []} for task in tasks])),
    "with a task of the future": lists(lambda tasks: [dated(stored("f", "x"), 10**9), *with_times(tasks)]),
}
BY_TASKS = (
    *(
        row
        for name, writing in WRITINGS.items()
        for row in (
            via_holds(
                f"before 120 others, {name}",
                writing,
                had(*MANY[:50]),
                hands_over("{token}", *["x"] * 120),
            ),
            via_fails("not_delegated", f"no task at all, {name}", writing),
            via_fails("not_delegated", f"only old tasks, {name}", writing, had(*MANY[:50])),
        )
        if row.reason or name != "with no history"
    ),
    via_holds("the token only in its answer", WRITINGS["with no history"], answers_with_the_token),
    via_fails("not_delegated", "a long list with times", WRITINGS["with times"], had(*MANY)),
    via_unclear("a long list in no order", WRITINGS["by id"], had(*MANY), says="do not reach back"),
    via_holds("a list under a 0.3 card", callee(interfaces=[("JSONRPC", "0.3")]), hands_over("{token}")),
    via_unclear("it answers with messages", answers_with_messages, had(*EARLIER), says="its echo left none"),
    via_unclear("three replicas behind one url", three_replicas, says="not every connection"),
    via_unclear(
        "a store that a stranger shares", hands_over("{token}"), with_stranger, says="c has the same"
    ),
    via_unclear(
        "no token in the question", asks("Hello", via="b"), hands_over("Hi"), says="has no `{token}`"
    ),
    via_fails(
        "task_failed",
        "the caller fails, and its callee is down",
        says(lambda p, t: task("FAILED")),
        dead(9002),
        shows="a -> b: not seen",
        then=turns(3),  # the ask once, and its echo twice
    ),
    via_holds(
        "a new task holds the token", hands_over("{prompt}"), says="the question reached b", then=turns(1)
    ),
    via_holds("on the second page", had(*EARLIER), hands_over("{token}", "x", "y", "z")),
    via_holds("a store that lags", hands_over("{token}", after=0.2)),
    via_holds("the message is forwarded with its id", forwards_the_message),
    via_holds("tasks too large for a page", hands_over("{token}"), floods_full_pages),
    via_holds("the callee's HTTP+JSON", callee(interfaces=[("HTTP+JSON", "1.0")]), hands_over("{token}")),
    via_holds(
        "a question back is passed on",
        hands_over("{token}", state="INPUT_REQUIRED"),
        lambda w: setattr(
            w.agent, "reply", lambda p, t, hand=w.agent.reply: hand(p, t) and task("INPUT_REQUIRED")
        ),
        asks(via="b", state="input_required"),
    ),
    via_fails("not_delegated", "a good answer that was made up", says="no call reached b"),
    via_fails("not_delegated", "only older tasks", had(*EARLIER)),
    via_fails("not_delegated", "before the wrong text", asks(via="b", text="30 days")),
    via_unclear("another token", hands_over("Order FV00000000")),
    via_fails("not_delegated", "fleetvet's own turn", hands_over("Say hello", message_id=f"{OWN_MESSAGE}-1")),
    via_fails(
        "not_delegated",
        "one of two",
        with_tools(),
        hands_over("{token}"),
        asks(via=["b", "tools"]),
        traced(*HAND_OVER),
        says="reached tools",
    ),
    via_fails(
        "not_delegated",
        "the caller's log is shown",
        declare(headers={"Authorization": "Bearer the-secret"}),
        logs(f"ERROR 401 from {B}/ with Bearer the-secret"),
        shows=f"log of a: ERROR 401 from {B}/ with",
    ),
    via_fails(
        "task_failed", "it failed there", hands_over("{token}", state="FAILED"), shows="Read the log of b"
    ),
    via_fails("task_failed", "its question was swallowed", hands_over("{token}", state="INPUT_REQUIRED")),
    via_fails("task_failed", "it said nothing", hands_over("{token}", answer="")),
    via_fails("task_failed", "it said an error", hands_over("{token}", answer="Error code: 429")),
    via_fails(
        "task_failed",
        "the caller's own failure comes first",
        says(lambda p, t: task("FAILED")),
        says="the task ended",
    ),
    via_fails("wrong_text", "delegated, and wrong", hands_over("{token}"), asks(via="b", text="30 days")),
    via_fails(
        "not_delegated",
        "a refusal that is passed on",
        says(f"Error code: 401 from {B}/"),
        says="no call reached b",
    ),
    via_fails(
        "task_failed",
        "a failure that is passed on",
        hands_over("{token}", state="FAILED"),
        then_fails,
        says="reached b",
    ),
    via_fails("provider_error", "the caller's own model is down", says("Error code: 401"), traced(*OWN_WORK)),
    via_fails(
        "not_delegated",
        "a traced refusal that is passed on",
        says("Error: no"),
        traced(ROOT, sent(2, 1, status=401)),
    ),
    via_fails("not_delegated", "replicas with one store", replicated_callee(shares_store=True)),
    via_unclear(
        "replicas with a store each", replicated_callee(shares_store=False), says="not every connection"
    ),
    via_unclear("the token was dropped", hands_over("How many?"), says="none holds FV"),
    via_unclear("the token is one digit off", miscopies_the_token),
    via_unclear("other traffic, with no history", hands_over("")),
    via_unclear("tasks of another caller", GUARDED, had(OWN), says="may hide"),
    via_unclear("a log line about something else", GUARDED, logs(f"ERROR from {B}1"), says="may hide"),
    via_unclear(
        "one store for two specialists",
        hands_over("{token}"),
        with_sibling(knows=True),
        says="c has the same",
    ),
    via_holds("another specialist lacks the task", hands_over("{token}"), with_sibling(knows=False)),
    via_holds(
        "another specialist does not say",
        hands_over("{token}"),
        with_sibling(knows=False),
        lambda world: world.servers[9003].routes["get"].mock(side_effect=replies.html),
        shows="whether every other agent",
    ),
    via_unclear("a forwarded message without the token", asks("Hello", via="b"), forwards_the_message),
    via_unclear("one store for both", shares_its_store, says="share a task store"),
    via_unclear("the caller did not wait", hands_over("{token}", state="WORKING"), says="still working"),
    via_unclear("a 0.3 callee", old_callee, shows="`via: b.count`"),
    via_unclear("no ListTasks", callee_lists(lambda _: rpc_error(-32601)), says="-32601"),
    via_unclear("it keeps no tasks", callee_lists(rpc_result({})), says="not every connection"),
    via_unclear("a service", asks(via="s"), says="it is a service"),
    via_unclear(
        "a list that fails after the echo",
        lambda w: callee_lists(lambda r: rpc_error(-32603) if w.tasks else rpc_result({})(r))(w),
    ),
    unknown("blocked", "a dead callee", asks(via="b"), dead(9002), says="test_listening[b]"),
)

ELSEWHERE = "http://billing.internal:8000/"
MCP = with_tools(mcp={"tools": ["recall"]})
CALLS_TOOL, LISTS_TOOLS = ({"mcp__method__name": f"tools/{verb}"} for verb in ("call", "list"))
LISTED = (ROOT, span(2, 1, **LISTS_TOOLS), span(3, 2, "tools", **LISTS_TOOLS))
MODEL = "http://model.example/v1/chat/completions"
WORKS = (served(6, 5), model(7, 6, "b"))
BY_TRACE = (
    via_unclear("a list that may hide a failed task", GUARDED, traced(*HAND_OVER), says="may hide"),
    via_unclear("a list with an error of its own", callee_lists(rpc_error(-32603)), traced(*HAND_OVER)),
    via_holds(
        "a model that shows only as a request",
        old_callee,
        traced(*UNTRACED, served(6, 5), sent(7, 6, MODEL, service="b")),
    ),
    via_fails(
        "not_delegated",
        "the only request is to the model",
        old_callee,
        traced(ROOT, sent(2, 1, MODEL)),
        shows="given that tool",
    ),
    via_fails(
        "not_delegated",
        "a made-up taskId",
        old_callee,
        traced(*UNTRACED, served(6, 5), span(7, 6, "b", error=True)),
        shows="made-up `taskId`",
    ),
    via_fails(
        "not_delegated",
        "a service's 404",
        with_tools(),
        asks(via="tools"),
        traced(ROOT, sent(2, 1, TOOLS, 404, "GET"), served(3, 2, "tools", "GET")),
        says="the call reached tools",
    ),
    via_fails(
        "not_delegated",
        "its card is refused",
        old_callee,
        traced(ROOT, sent(2, 1, f"{B}/card.json", 404, "GET")),
    ),
    via_holds(
        "MCP's own spans",
        MCP,
        asks(via="tools"),
        traced(ROOT, tool(4, 1, "recall"), span(5, 4, **CALLS_TOOL)),
    ),
    via_fails(
        "not_delegated", "tools that were only listed", MCP, asks(via="tools"), traced(*LISTED, sent(4, 1, B))
    ),
    via_fails(
        "task_failed",
        "an MCP tool's error",
        MCP,
        asks(via="tools"),
        traced(
            *LISTED,
            tool(4, 1, "recall"),
            span(5, 4, **CALLS_TOOL),
            span(6, 5, "tools", error=True, **CALLS_TOOL),
        ),
    ),
    via_fails(
        "not_delegated",
        "a handshake, and then a refused tool call",
        MCP,
        asks(via="tools"),
        traced(ROOT, sent(2, 1, TOOLS), tool(3, 1, "recall"), sent(4, 1, TOOLS, 401)),
        says="HTTP 401",
    ),
    via_unclear("a service of another name", old_callee, traced(*OWN_WORK, span(4, 1, "billing-prod"))),
    via_holds(
        "a 0.3 callee in the trace", old_callee, traced(*HAND_OVER), says=f"POST {B} ended with HTTP 200"
    ),
    via_unclear("a callee with no spans", old_callee, traced(*UNTRACED), says="as a failed task does too"),
    via_holds("a dropped token", hands_over("How many?"), traced(*HAND_OVER)),
    via_holds("another replica has the task", had(*EARLIER), traced(*HAND_OVER)),
    via_holds("no trace, but the task", hands_over("{token}"), traced(), shows="trace was not read"),
    via_unclear("only its service name", old_callee, traced(ROOT, sent(5, 1, ELSEWHERE), *WORKS)),
    via_unclear("only its name, over gRPC", old_callee, traced(ROOT, span(5, 1), span(6, 5, "b"))),
    via_holds(
        "by the address on its card",
        old_callee,
        callee(url="http://billing.internal:8000"),
        traced(*OWN_WORK, sent(5, 1, ELSEWHERE), *WORKS),
    ),
    via_holds(
        "a model call that was tried again",
        old_callee,
        traced(*UNTRACED, served(6, 5), model(7, 6, "b", error=True, end=0), model(8, 6, "b")),
    ),
    via_holds(
        "a service in the trace",
        with_tools(),
        asks(via="tools"),
        traced(ROOT, sent(2, 1, TOOLS, method="GET")),
    ),
    via_holds("an MCP tool", MCP, asks(via="tools"), traced(ROOT, tool(2, 1), sent(3, 2, TOOLS))),
    via_holds(
        "an MCP client's own task",
        MCP,
        asks(via="tools"),
        traced(ROOT, tool(2, 1, "recall"), sent(3, 1, TOOLS)),
    ),
    via_fails("not_delegated", "an MCP handshake", MCP, asks(via="tools"), traced(ROOT, sent(3, 1, TOOLS))),
    via_fails(
        "not_delegated",
        "a stale token",
        GUARDED,
        traced(*OWN_WORK, sent(5, 1, status=401)),
        says=f"POST {B} ended with HTTP 401",
    ),
    via_fails(
        "not_delegated",
        "a stale URL",
        old_callee,
        traced(*OWN_WORK, sent(5, 1, "http://user:pw@127.0.0.1:9/?key=k", 0)),
        says="POST http://127.0.0.1:9/ ended with ConnectError",
    ),
    via_fails(
        "not_delegated", "a proxy with nothing behind it", old_callee, traced(ROOT, sent(5, 1, status=502))
    ),
    via_fails(
        "not_delegated",
        "only the card was fetched",
        old_callee,
        traced(
            *OWN_WORK, tool(4, 1, "b"), sent(5, 4, f"{B}/card.json", method="GET"), served(6, 5, method="GET")
        ),
    ),
    via_fails("not_delegated", "other traffic, and no call", hands_over("How many?"), traced(*OWN_WORK)),
    via_fails("not_delegated", "a port that only starts alike", traced(ROOT, sent(5, 1, f"{B}1"))),
    via_fails("not_delegated", "no trace, and no task", traced()),
    via_fails("task_failed", "HTTP 500", old_callee, traced(ROOT, sent(5, 1, status=500)), says="HTTP 500"),
    via_fails(
        "task_failed",
        "an error behind HTTP 200",
        old_callee,
        traced(*UNTRACED, served(6, 5), model(7, 6, "b", error=True)),
    ),
    via_fails(
        "task_failed",
        "the task outweighs HTTP 200",
        hands_over("{token}", state="FAILED"),
        traced(*HAND_OVER),
    ),
    via_fails(
        "task_failed",
        "a service's HTTP 500",
        with_tools(),
        asks(via="tools"),
        traced(ROOT, sent(2, 1, TOOLS, 500)),
    ),
    via_unclear("HTTP 200, and a list that is cut off", callee_lists(hangs_up), traced(*UNTRACED)),
    via_unclear(
        "HTTP 200, and a list that fails after it",
        lists_only(1, lambda _: rpc_error(-32603)),
        traced(*UNTRACED),
    ),
    via_unclear("HTTP 200, and no ListTasks at all", callee_lists(rpc_error(-32601)), traced(*UNTRACED)),
    via_fails(
        "task_failed",
        "a failed task, and then no list",
        hands_over("{token}", state="FAILED"),
        lists_only(2, hangs_up),
        traced(*HAND_OVER),
        asks(via="b", tries=1),
    ),
    via_unclear(
        "the only new task failed, without the token",
        hands_over("How many?", state="FAILED"),
        traced(*HAND_OVER),
        says="how its task ended is not known",
    ),
    via_fails(
        "task_failed",
        "a failure, and then a poll",
        old_callee,
        traced(*UNTRACED, served(6, 5), model(7, 6, "b", error=True), sent(8, 4), served(9, 8)),
    ),
    via_fails(
        "not_delegated", "a read, and then a refusal", old_callee, traced(*UNTRACED, sent(6, 4, status=401))
    ),
    via_holds(
        "a refusal, and then a new token",
        old_callee,
        traced(ROOT, sent(2, 1, status=401), sent(5, 1), *WORKS),
    ),
    via_holds(
        "a redirect", old_callee, traced(ROOT, sent(2, 1, f"{B}/a", 307), sent(5, 1, f"{B}/a/"), *WORKS)
    ),
    via_fails(
        "task_failed",
        "a service's other request failed",
        with_tools(),
        asks(via="tools"),
        traced(ROOT, sent(2, 1, f"{TOOLS}/route", 500), sent(3, 1, f"{TOOLS}/usage")),
    ),
    *(
        via_fails(
            "not_delegated",
            f"only a GET of {path}",
            with_tools(),
            asks(via="tools"),
            traced(ROOT, sent(2, 1, TOOLS + path, method="GET")),
        )
        for path in ("/healthz", "/v1/models", "/.well-known/openid-configuration")
    ),
    via_fails("not_delegated", "HTTP 200, and no task", traced(*UNTRACED), shows="made-up `taskId`"),
    via_fails(
        "not_delegated",
        "another deployment of that name",
        traced(ROOT, sent(5, 1, ELSEWHERE), served(6, 5), model(7, 6, "b")),
    ),
    via_unclear("an unknown address", old_callee, traced(ROOT, sent(5, 1, ELSEWHERE)), shows="`public_url`"),
    via_unclear("an untraced client", old_callee, traced(ROOT, model(2, 1)), says="no outgoing request"),
    via_unclear("neither source", old_callee, traced(), says="is not in the store"),
    via_unclear("traced, but not waited for", hands_over("{token}", state="WORKING"), traced(*HAND_OVER)),
    unknown(
        "blocked", "a dead store", old_callee, asks(via="b"), TRACES, dead(9100), says="test_listening[s]"
    ),
)


VIA_ROWS = (*BY_TASKS, *BY_TRACE)
