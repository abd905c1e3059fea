import asyncio
import json

import httpx

from fleetvet import Kind, registry
from fleetvet.engine import catalog
from fleetvet.engine.runner import Runner
from fleetvet.targets import Fleet
from fleetvet.testing import DEAD_SERVICE, clock, declare, healthy, instead, replies, service, violated
from fleetvet.testing.world import FakeNetwork
from tests_unit.controls.calls import TRACES, keeps_tasks, stored
from tests_unit.controls.facts import FRONT, REQUEST_ROWS, chat, has_traceparent, replies_with, sends, streams
from tests_unit.controls.plants import giving, table, with_findings


def asks(**request):
    return declare("services", requests=[{"id": "r", **request}])


def expects(selector, expected):
    return asks(json={selector: expected})


def answers(response):
    return instead("http", response)


def sent_as_declared(world):
    [(request, _)] = world.service.routes.calls
    sent = (request.method, request.url.raw_path, request.headers["x-for"], request.content)
    return sent == ("POST", b"/route/a?agent=a", "a", b'{"who": ["a", 1]}')


def requests(*declared):
    return declare("services", requests=list(declared))


def run_every_case(world):
    """A row judges only its first case. This runs them all together, as a run does."""
    loaded = registry.parse(json.dumps(world.declared).encode(), str(world.folder / "fleet.yaml"), {})
    runner = Runner(Fleet, loaded, FakeNetwork(world, loaded), 1)
    world.service.routes.reset()
    clock.run(runner.run_afresh(catalog.named("request").cases(loaded), lambda result: None))


def writes_differ(world):
    run_every_case(world)
    first, second = world.service.routes["http"].calls
    return first.request.content != second.request.content


def each_follows_its_fact(world):
    order, reply = [], world.neighbour.reply
    world.neighbour.reply = lambda prompt, token: order.append("fact") or reply(prompt, token)

    async def front(_):
        await asyncio.sleep(1)
        order.append("front")
        return httpx.Response(200, text="4417")

    answers(front)(world)
    run_every_case(world)
    return order == ["fact", "front"] * 2


def hands_over_a_task_with_no_id(world):
    def front(request):
        world.tasks.append(stored("", request.content.decode()))
        return httpx.Response(200, text="Done")

    answers(front)(world)


WRITE = {"method": "POST", "body": "{token}"}
HANDED_OVER = WRITE | {"via": "b.count"}
AS_TURNS = (
    healthy(
        "two writes get two tokens",
        requests({"id": "r", **WRITE}, {"id": "too", **WRITE}),
        then=writes_differ,
    ),
    healthy(
        "two turns never share a callee",
        *FRONT,
        requests({"id": "r", **HANDED_OVER}, {"id": "too", **HANDED_OVER}),
        replies_with(200, text="4417"),
        then=each_follows_its_fact,
    ),
    healthy("no traceparent without `via`", TRACES, then=lambda world: not has_traceparent(world)),
    healthy("a word in two chunks", *FRONT, chat(text={"contains": "Welcome"}), streams("Wel", "come: 4417")),
    healthy(
        "the text of JSON is its body",
        *FRONT,
        chat(text={"contains": '"say"'}),
        replies_with(200, json={"say": 4417}),
    ),
    healthy("events without `via`", asks(text={"contains": "Welcome"}), streams("Welcome")),
    violated(
        "wrong_status", "a wrong path is not tried again", *FRONT, replies_with(404), then=sends("http", 1)
    ),
    violated(
        "wrong_status",
        "a rate limit that outlasts `timeout`",
        *FRONT,
        replies_with(429, headers={"retry-after": "3"}),
        then=sends("http", 1),
    ),
    giving(
        violated(
            "too_slow",
            "a late turn",
            *FRONT,
            chat(within="300ms"),
            replies_with(200, text="4417"),
            service(latency=0.31),
        ),
        kind=Kind.SLOW,
    ),
    healthy(
        "a callee's task with no id", keeps_tasks, chat(via="b", text="Done"), hands_over_a_task_with_no_id
    ),
)

JOB = {"kind": "sync", "state": "done", "error": None, "retries": 0}


JOBS = answers(httpx.Response(200, json={"jobs": [JOB, JOB | {"tags": ["new"]}]}))


test_controls = table(
    "request",
    healthy("any 2xx", answers(httpx.Response(204))),
    healthy("a declared 404", asks(status=[404, "5xx"]), answers(httpx.Response(404))),
    healthy(
        "every operator",
        asks(
            json={
                "ok": True,
                "count": {"min": 1, "max": 1.0},
                "items[0].tier": {"one_of": ["free", "paid"]},
                "items[].tier": {"contains": "free"},
                "items": {"present": True},
            }
        ),
    ),
    healthy("a field that is an empty list", expects("none", [])),
    healthy("a count of no matches", expects("items[?tier == 'paid'] | length(@)", 0)),
    healthy(
        "false is present",
        answers(httpx.Response(200, json={"ok": False})),
        expects("ok", {"present": True}),
    ),
    healthy("just in time", asks(within="300ms"), service(latency=0.29)),
    healthy(
        "for each agent",
        asks(
            method="post",
            path="/route/{agent}",
            query={"agent": "{agent}"},
            headers={"X-For": "{agent}"},
            body={"who": ["{agent}", 1]},
            for_each_agent=True,
        ),
        then=sent_as_declared,
    ),
    DEAD_SERVICE,
    violated("wrong_status", "404", answers(httpx.Response(404))),
    violated("wrong_status", "a redirect", answers(httpx.Response(300))),
    violated("wrong_status", "201 for 200", asks(status=200), answers(httpx.Response(201))),
    healthy(
        "a page's text",
        asks(text={"contains": "Welcome", "not": {"matches": "(?i)error"}}),
        answers(replies.html),
    ),
    giving(
        violated(
            "wrong_text", "another letter case", asks(text={"contains": "welcome"}), answers(replies.html)
        ),
        kind=Kind.FAILED,
    ),
    healthy("a recorded value", asks(record={"tier": "items[0].tier"}), says="recorded tier: free"),
    healthy("a recorded false", asks(record={"off": "!ok"}), says="recorded off: false"),
    violated("nothing_selected", "nothing to record", asks(record={"tier": "items[0].teir"})),
    violated("not_json", "a web page to record from", asks(record={"ok": "ok"}), answers(replies.html)),
    violated("not_json", "a web page", expects("ok", True), answers(replies.html), says="is text/html"),
    violated("nothing_selected", "a misspelt key", expects("okay", True), says='"count": 1'),
    violated(
        "nothing_selected", "a filter with no match", expects("items[?tier == 'paid']", {"present": True})
    ),
    violated("nothing_selected", "an empty projection, expected", expects("items[].missing", [])),
    violated(
        "nothing_selected", "a missing value is unequal to anything", expects("missing != 'down'", True)
    ),
    violated("nothing_selected", "a missing value, negated", expects("!missing", True)),
    violated("nothing_selected", "a list of missing values", expects("[missing]", {"present": True})),
    violated(
        "nothing_selected",
        "a filter on a key that no item has",
        expects("length(items[?teir == 'paid'])", 0),
    ),
    *(
        violated("nothing_selected", selector, JOBS, expects(selector, 0))
        for selector in (
            "jobs[?failed] | length(@)",
            "jobs[?kind == 'sync' && stat == 'failed'] | length(@)",
            "jobs[?stat == 'failed' || stat == 'dead'] | length(@)",
            "jobs[?!(stat != 'failed')] | length(@)",
            "sum(jobs[*].retrys)",
            "sum(jobs[?kind == 'sync'].retrys)",
            "sum(jobs[0].*.retrys)",
        )
    ),
    *(
        healthy(selector, JOBS, expects(selector, 0))
        for selector in (
            "jobs[?error] | length(@)",
            "jobs[?failed != `null`] | length(@)",
            "jobs[?kind == 'sync' && state == 'failed'] | length(@)",
            "jobs[?tags && contains(tags, 'late')] | length(@)",
            "jobs[*].tags[?@ == 'late'][] | length(@)",
            "sum(jobs[*].retries)",
            "sum(jobs[?state == 'failed'].only_on_failures)",
        )
    ),
    violated("nothing_selected", "the length of a missing value", expects("length(missing)", 0)),
    violated("wrong_value", "1 for true", expects("count", True)),
    violated("wrong_value", "true for 1", expects("ok", 1)),
    violated("wrong_value", "a number for its text", expects("count", "1")),
    violated("wrong_value", "true among numbers", expects("ok", {"one_of": [0, 1]})),
    violated("wrong_value", "true as a number", expects("ok", {"min": 0})),
    violated("wrong_value", "just under the minimum", expects("count", {"min": 1.01})),
    violated("wrong_value", "just over the maximum", expects("count", {"max": 0.99})),
    violated("wrong_value", "one letter more", expects("items", [{"tier": "freed"}]), says="free"),
    violated("too_slow", "just too late", asks(within="300ms"), service(latency=0.31)),
    *(violated(reason, reason, answers(fault)) for reason, fault in replies.FAULTS.items()),
    healthy("the last 2xx", answers(httpx.Response(299))),
    violated("wrong_status", "just under 2xx", answers(httpx.Response(199))),
    *REQUEST_ROWS,
    *AS_TURNS,
    with_findings(
        "wrong_text wrong_value nothing_selected too_slow",
        "all that can be wrong with an answer",
        asks(text={"contains": "welcome"}, json={"count": 2, "absent": 1}, within="300ms"),
        service(latency=0.31),
    ),
    common=[asks()],
)
