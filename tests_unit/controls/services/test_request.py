import httpx

from fleetvet.testing import DEAD_SERVICE, declare, healthy, instead, replies, service, violated
from tests_unit.controls.facts import REQUEST_ROWS
from tests_unit.controls.plants import table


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
    violated("wrong_text", "another letter case", asks(text={"contains": "welcome"}), answers(replies.html)),
    healthy("a recorded value", asks(record={"tier": "items[0].tier"}), says="recorded tier: free"),
    healthy("a recorded false", asks(record={"off": "!ok"}), says="recorded off: false"),
    violated("nothing_selected", "nothing to record", asks(record={"tier": "items[0].teir"})),
    violated("not_json", "a web page to record from", asks(record={"ok": "ok"}), answers(replies.html)),
    violated("not_json", "a web page", expects("ok", True), answers(replies.html)),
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
    *REQUEST_ROWS,
    common=[asks()],
)
