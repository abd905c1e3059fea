"""The rows of test_ask's table for `via`: whether a question reached its callee."""

import datetime
import itertools

import httpx

from fleetvet.testing import dead, declare, healthy, instead, replies, says, unknown, violated
from fleetvet.testing.fake_agent import Call, FakeAgent
from fleetvet.testing.replies import direct, message, rpc_error, rpc_result, task, user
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
    callee,
    had,
    hands_over,
    hops,
    keeps_tasks,
    late,
    logs,
    model,
    old_callee,
    sent,
    served,
    span,
    stored,
    tool,
    traced,
    was_not_waited_for,
    with_tools,
)
from tests_unit.controls.facts import (
    COUNT,
    FACT,
    JSON_COUNT,
    OF_S,
    answers,
    fails_the_ask,
    knows,
    offers,
    stores_its_answer,
    then_says,
)
from tests_unit.controls.plants import giving, in_container
from tests_unit.controls.turns import provider, turns, with_certificate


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


def then_raises(world):
    send = world.agent.routes["send"].side_effect

    async def raises(request):
        await send(request)
        return rpc_error(-32603)

    instead("send", raises)(world)


def hands_over_twice(*states):
    def plant(world):
        def reply(prompt, token):
            world.tasks.extend(stored(state, token, state) for state in states)
            return direct("3 in stock")

        world.agent.reply = reply

    return plant


def callee_says_on_the_way(*texts):
    """Its task has these in its history, and no artifact."""

    def plant(world):
        def reply(prompt, token):
            world.tasks.append(
                stored("1", token, answer="") | {"history": [user(token), *map(message, texts)]}
            )
            return direct("3 in stock")

        world.agent.reply = reply

    return plant


def with_crowd(count):
    """That many agents besides `a` and `b`, which one server stands for."""

    def plant(world):
        world.crowd = FakeAgent("Terra", "http://127.0.0.1:9003")
        for port in range(9003, 9003 + count):
            world.servers[port] = world.crowd
            world.declared["agents"].append({"id": f"c{port}", "port": port})

    return plant


def callee_is_throttled(world):
    """Its card is refused once, and so is every message."""
    card = world.neighbour.routes["card"]
    serve = card.side_effect
    card.mock(side_effect=lambda request: serve(request) if card.called else httpx.Response(429))
    callee_answers(httpx.Response(429))(world)


def callee_answers(response):
    return lambda world: world.neighbour.routes["send"].mock(side_effect=lambda _: response)


def listings(count):
    return lambda world: world.neighbour.routes["list"].call_count == count


def has_no_log(evidence):
    return not any(line.startswith("log of") for line in evidence)


def lists_only(count, then):
    """The callee gives its list that many times."""

    def plant(world):
        route = world.neighbour.routes["list"]
        page = route.side_effect
        route.mock(side_effect=lambda request: page(request) if len(route.calls) < count else then(request))

    return plant


def hangs_up(request):
    raise httpx.ReadError("reset")


def via_holds(name, *plants, **more):
    return healthy(name, keeps_tasks, asks(via="b"), *plants, **more)


def via_fails(reason, name, *plants, **more):
    return violated(reason, name, keeps_tasks, asks(via="b"), *plants, **more)


def via_unclear(name, *plants, **more):
    return unknown("not_observed", name, keeps_tasks, asks(via="b"), *plants, **more)


GUARDED = declare(index=1, headers={"Authorization": "Bearer the-secret"})
CREDENTIALS = {
    "OAuth": (
        provider(),
        declare(
            index=1,
            oauth={
                "token_url": "http://127.0.0.1:9300/token",
                "client_id": "c",
                "client_secret": "the-secret",
            },
        ),
    ),
    "a client certificate": (with_certificate(index=1),),
    "a scheme on its card": (
        callee(
            card_changes={
                "securitySchemes": {"key": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
                "securityRequirements": [{"schemes": {"key": {}}}],
            }
        ),
    ),
}
SEEN, NOT_SEEN, FAILED_THERE = (
    hops(("a", "b", *flags)) for flags in ((True, False), (False, False), (True, True))
)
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
    via_fails(
        "not_delegated",
        "a long list with times",
        WRITINGS["with times"],
        had(*MANY),
        then=listings(
            2 * 3 + 8
        ),  # one page before each try and two after it, and one on each of 8 connections
    ),
    via_unclear(
        "a long list in no order", WRITINGS["by id"], had(*MANY), traced(*HAND_OVER), says="do not reach back"
    ),
    via_holds("a list under a 0.3 card", callee(interfaces=[("JSONRPC", "0.3")]), hands_over("{token}")),
    via_unclear("it answers with messages", answers_with_messages, had(*EARLIER), says="its echo left none"),
    via_unclear("its echo fails", callee_answers(httpx.Response(500)), says="its echo left none"),
    via_unclear("its echo meets a rate limit", callee_is_throttled, says="its echo left none"),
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
    giving(
        via_holds(
            "a new task holds the token",
            hands_over("{prompt}"),
            says="the question reached b",
            shows="seen: its task",
            then=turns(1),
        ),
        hops=SEEN,
    ),
    via_holds("no page is read after its task", had(*EARLIER), hands_over("{token}"), then=listings(3 + 1)),
    via_holds("a failed task, and then a good one", hands_over_twice("FAILED", "COMPLETED")),
    via_unclear(
        "a failed task, and then one that runs", hands_over_twice("FAILED", "WORKING"), says="still working"
    ),
    via_holds("its answer ends its history", callee_says_on_the_way("Error code: 429", "30 days")),
    via_unclear(
        "another caller's conversation goes on",
        had(stored("old", "Someone's question", context="k")),
        hands_over("And gifts?", context="k"),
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
    via_holds(
        "a refusal with no words is passed on",
        hands_over("{token}", state="REJECTED", answer=""),
        lambda w: setattr(w.agent, "reply", lambda p, t, hand=w.agent.reply: hand(p, t) and task("REJECTED")),
        asks(via="b", state="rejected"),
    ),
    giving(
        via_fails("not_delegated", "a good answer that was made up", says="no call reached b"), hops=NOT_SEEN
    ),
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
    giving(
        via_fails(
            "not_delegated",
            "a unit, and no host",
            logs("ERROR 401"),
            lambda world: world.declared.pop("host"),
        ),
        evidence=has_no_log,
    ),
    via_fails(
        "task_failed", "it failed there", hands_over("{token}", state="FAILED"), shows="Read the log of b"
    ),
    via_fails("task_failed", "its question was swallowed", hands_over("{token}", state="INPUT_REQUIRED")),
    via_fails("task_failed", "it said nothing", hands_over("{token}", answer=""), says="said nothing"),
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
    via_fails(
        "task_failed",
        "a failure that is passed on as an exception",
        hands_over("{token}", state="FAILED"),
        then_raises,
        says="reached b",
    ),
    via_fails(
        "not_delegated",
        "an exception that names the callee",
        instead("send", rpc_error(-32603, f"401 from {B}/")),
    ),
    via_fails(
        "task_failed",
        "only the question names the callee",
        says(lambda p, t: task("FAILED", status="No quota", history=[user(f"Ask {B}/")])),
    ),
    giving(
        via_fails(
            "task_failed", "the caller fails, and no witness can tell", old_callee, fails_the_ask("No")
        ),
        also=(),
    ),
    via_fails(
        "task_rejected",
        "the caller declines the question",
        says(lambda p, t: task("REJECTED") if p.startswith("How many") else direct(t)),
    ),
    via_fails(
        "http_error",
        "the caller refuses fleetvet",
        instead("send", httpx.Response(401)),
        then=lambda world: world.agent.routes["send"].call_count == 1 and not world.tasks,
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
    *(via_unclear(f"it takes {name}", *plants, says="may hide") for name, plants in CREDENTIALS.items()),
    via_unclear("a log line about something else", GUARDED, logs(f"ERROR from {B}1"), says="may hide"),
    via_unclear(
        "one store for two specialists",
        hands_over("{token}"),
        with_sibling(knows=True),
        says="c has the same",
    ),
    giving(
        via_holds("another specialist lacks the task", hands_over("{token}"), with_sibling(knows=False)),
        not_checked=lambda notes: not any("every other agent" in note for note in notes),
    ),
    via_fails(
        "wrong_text",
        "one agent more than are asked",
        asks(via="b", text="30 days", tries=1),
        hands_over("{token}"),
        with_crowd(20),
        shows="whether every other agent",
        then=lambda world: world.crowd.routes["get"].call_count == 19,  # and `a`
    ),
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
        traced(*HAND_OVER),
    ),
    unknown("blocked", "a dead callee", asks(via="b"), dead(9002), says="test_listening[b]"),
    unknown(
        "blocked",
        "a dead callee, and no trace",
        asks(via="b"),
        dead(9002),
        traced(),
        says="test_listening[b]",
    ),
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
    *(
        via_fails(
            "not_delegated",
            f"a service's {status}",
            with_tools(),
            asks(via="tools", tries=1),
            traced(ROOT, sent(2, 1, TOOLS, status, "GET"), served(3, 2, "tools", "GET")),
            says="no call reached tools" if status == 401 else "the call reached tools",
        )
        for status in (400, 401, 404, 409, 410, 422)
    ),
    via_fails(
        "not_delegated",
        "an MCP server's 404",
        MCP,
        asks(via="tools"),
        traced(ROOT, tool(2, 1), sent(3, 2, TOOLS, 404)),
        says="no call reached tools",
    ),
    via_fails(
        "not_delegated",
        "its card is refused",
        old_callee,
        traced(ROOT, sent(2, 1, f"{B}/card.json", 404, "GET")),
        says="HTTP 404",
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
    via_holds("a trace that comes late", old_callee, traced(*late(*HAND_OVER))),
    via_unclear(
        "a callee with no spans",
        old_callee,
        traced(*UNTRACED),
        says="as a failed task does too",
        shows="the call reached b",
    ),
    via_unclear(
        "a callee that only reads, and fails to tidy up",
        old_callee,
        traced(
            *UNTRACED,
            served(6, 5),
            sent(7, 6, TOOLS, 200, "GET", service="b"),
            sent(8, 6, TOOLS, 405, "DELETE", service="b"),
        ),
        says="no span shows it at work",
    ),
    via_unclear(
        "a failed task in a shared store",
        hands_over("{token}", state="FAILED"),
        with_stranger,
        traced(*HAND_OVER),
    ),
    giving(
        via_holds("the task and the trace", hands_over("{token}"), traced(*HAND_OVER), shows="b: seen: POST"),
        hops=SEEN,
    ),
    via_holds("a dropped token", hands_over("How many?"), traced(*HAND_OVER)),
    via_holds("another replica has the task", had(*EARLIER), traced(*HAND_OVER)),
    via_holds(
        "no trace, but the task",
        hands_over("{token}"),
        traced(),
        shows="trace was not read",
        then=was_not_waited_for,
    ),
    via_fails(
        "provider_error",
        "no trace of a turn that failed",
        old_callee,
        asks(via="b", tries=1),
        says("Error code: 401"),
        traced(),
        then=was_not_waited_for,
    ),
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
        says="failed there: chat ended with an error",
    ),
    giving(
        via_fails(
            "task_failed",
            "the task outweighs HTTP 200",
            hands_over("{token}", state="FAILED"),
            traced(*HAND_OVER),
        ),
        hops=FAILED_THERE,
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
    via_unclear(
        "work in the trace, and a list that fails after it", lists_only(1, hangs_up), traced(*HAND_OVER)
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
    via_unclear(
        "an unknown address",
        old_callee,
        traced(ROOT, tool(4, 1), sent(5, 4, ELSEWHERE)),
        says="unless it is this",
        shows="`public_url`",
    ),
    via_fails(
        "not_delegated",
        "only a card at an unknown address",
        old_callee,
        traced(ROOT, sent(5, 1, f"{ELSEWHERE}card.json", method="GET")),
    ),
    via_fails("not_delegated", "only another target's name", old_callee, traced(*OWN_WORK, span(4, 1, "s"))),
    via_unclear("an untraced client", old_callee, traced(ROOT, model(2, 1)), says="no outgoing request"),
    via_unclear("neither source", old_callee, traced(), says="is not in the store"),
    via_unclear("traced, but not waited for", hands_over("{token}", state="WORKING"), traced(*HAND_OVER)),
    unknown(
        "blocked", "a dead store", old_callee, asks(via="b"), TRACES, dead(9100), says="test_listening[s]"
    ),
)


def says_on_the_way(*texts):
    return says(lambda p, t: task(history=map(message, texts)))


def fails_the_ask_with_no_words(world):
    says(lambda p, t: task("FAILED") if p.startswith("How many") else direct(t))(world)


def had_a_new_token_in_each_try(world):
    return (
        len({call.request.content.partition(b"item ")[2][:10] for call in world.agent.routes["send"].calls})
        == 2
    )


LATE_STEP = {"prompt": "Red", "within": "10ms", **COUNT}
BY_FACT = (
    giving(
        healthy("a fact, and no witness", *FACT, answers("4417"), shows="seen: the answer holds"),
        hops=SEEN,
        not_checked=lambda notes: any("or remembered" in note for note in notes),
    ),
    healthy("a fact, and no trace", *FACT, answers("4417"), traced(), then=was_not_waited_for),
    healthy(
        "a fact, and a task in the context of fleetvet's own",
        *FACT[1:],
        stores_its_answer,
        hands_over("Hi", context="context-own0"),
        then_says("4417"),
        shows="or remembered",
    ),
    healthy("a fact that ends the history", *FACT, says_on_the_way("Looking", "4417")),
    violated("not_delegated", "a fact that was taken back", *FACT, says_on_the_way("4417", "I do not know")),
    violated("not_delegated", "no fact, and no words", *FACT, fails_the_ask_with_no_words),
    violated("not_delegated", "each try has a token of its own", *FACT, then=had_a_new_token_in_each_try),
    healthy(
        "a fact made from the token, and sent once",
        *FACT,
        knows("{token}-77319", tries=1, **COUNT),
        answers("{token}-77319"),
    ),
    unknown(
        "blocked",
        "a fact that is sent once, and misses",
        *FACT,
        knows("Hm", tries=1, **COUNT),
        says="test_ask[b.count]",
    ),
    violated(
        "wrong_text",
        "an ask that is another's fact is tried again",
        asks(**COUNT),
        declare(index=1, asks=[{"id": "q", "prompt": "How many?", "via": "a.q"}]),
        then=turns(2),
    ),
    healthy(
        "a fact in the data of a last step",
        *FACT,
        knows(
            "Which?",
            task(artifact=[{"data": {"ok": True, "n": 4417}}]),
            then=[{"prompt": "Red", "json": JSON_COUNT}],
        ),
        answers("4417"),
    ),
    healthy(
        "a fact after two late steps",
        *FACT,
        knows("Which?", "4417", within="10ms", then=[LATE_STEP]),
        answers("4417"),
    ),
    unknown(
        "not_observed",
        "a fact that is an object",
        *OF_S,
        offers(json={"@": {"present": True}}),
        says="guess",
    ),
)

VIA_ROWS = (*BY_TASKS, *BY_TRACE, *BY_FACT)
