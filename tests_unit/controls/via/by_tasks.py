"""Rows in which the callee's tasks show a hand-over, or fail to."""

import datetime
import itertools

import httpx

from fleetvet.testing import dead, declare, instead, replies, says, unknown
from fleetvet.testing.fake_agent import Call, FakeAgent
from fleetvet.testing.replies import direct, message, rpc_error, rpc_result, task, user
from fleetvet.wire.a2a.calls import OWN_MESSAGE
from tests_unit.controls.calls import (
    HAND_OVER,
    OWN_WORK,
    ROOT,
    B,
    asks,
    callee,
    had,
    hands_over,
    logs,
    old_callee,
    sent,
    stored,
    traced,
    with_tools,
)
from tests_unit.controls.facts import fails_the_ask
from tests_unit.controls.plants import giving, in_container
from tests_unit.controls.turns import provider, turns, with_certificate
from tests_unit.controls.via.common import (
    EARLIER,
    GUARDED,
    NOT_SEEN,
    SEEN,
    callee_lists,
    via_fails,
    via_holds,
    via_unclear,
    with_sibling,
    with_stranger,
)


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
