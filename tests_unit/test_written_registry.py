"""Whatever discovery finds, the registry that it writes loads, and asks each question once."""

import asyncio

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fixtures.fake_host import HostedWorld
from fleetvet.discover import advice, credentials, scaffold, trial, units
from fleetvet.discover.drafts import Seen, Survey, draft, give_ids
from fleetvet.host.collector.facts import Claim, Database
from fleetvet.host.collector.sqlite import lasting
from fleetvet.registry import parse
from fleetvet.testing.world import FakeNetwork

PIECES = [*"\n\r\x85\u2028\x1b\0\ufeff\"'\\#{}[]:,@-*/~.é😀 a1", "${X}", "$${", "null"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)
awkward = texts | st.sampled_from(["", "/\udcff", "address: [::1]", "x" * 3000])
seeded = settings(derandomize=True, max_examples=60, deadline=None)


def written(*targets, claims=(), **more):
    survey = Survey(
        {"address": "127.0.0.1", "watch_ports": [], "host": {}}, list(targets), list(claims), **more
    )
    give_ids(survey.seen)
    return scaffold.registry(survey)


def agent(port, **more):
    return Seen({"port": port, "unit": f"u{port}"}, True, **more)


@seeded
@given(st.lists(awkward, min_size=7, max_size=7))
def test_whatever_is_found_loads_and_costs_no_other_agent(found):
    name, unit, path, table, tool, remark, value = found
    text = written(
        agent(1, name=name, example=remark, flags=[remark]),
        agent(2, name=name),
        Seen({"unit": unit}),
        Seen({"container": unit}),
        Seen({"port": 3, "mcp": {"tools": [tool]}}),
        claims=[
            Claim(
                "databases", path, {"path": f"/{path}", "tables": {table: 1}, "units": [unit]}, note=remark
            ),
            Claim("code", name, {"module": name, "path": path}),
            Claim("environment", name, {"name": name, "value": value}, doubt=remark),
            Claim("timers", unit, {"unit": unit, "within": "5m"}),
        ],
        left_out=[unit],
    )
    assert [each.port for each in parse(text.encode(), "f", {}).agents] == [1, 2]


@seeded
@given(texts)
@example("😀\x1b")
def test_any_value_reads_back(value):
    text = written(agent(1), claims=[Claim("environment", "v", {"name": "V", "value": f"<{value}>"})])
    assert parse(text.encode(), "f", {}).host.environment[0].value == f"<{value}>"


@pytest.mark.parametrize("unit", ["mail@ops@example.org", "-web", r"\x2dweb", ":a", "a@.b", "system/-a@b@c"])
def test_an_odd_name_of_a_unit_is_kept(unit):
    assert parse(written(Seen({"unit": unit})).encode(), "f", {}).services[0].unit == f"{unit}.service"


def test_one_question_about_v03_and_one_edit_answers_it():
    text = written(agent(1, serves_v03=True), agent(2, serves_v03=True), agent(3))
    [question] = (line for line in advice.next_steps(text, "f").splitlines() if "0.3" in line)
    assert all(word in question for word in ("u1, u2,", "reject", "`accept`", "`any`"))
    answered = parse(text.replace("v03: reject", "v03: accept", 1).encode(), "f", {})
    assert [each.v03 for each in answered.agents] == ["accept", "accept", "reject"]


@pytest.mark.parametrize(
    ("scheme", "headers"),
    [
        ({"httpAuthSecurityScheme": {"scheme": "bearer"}}, {"Authorization": "Bearer token"}),
        ({"type": "http", "scheme": "basic"}, {"Authorization": "Basic login"}),
        ({"oauth2SecurityScheme": {"flows": {}}}, {"Authorization": "Bearer token"}),
        ({"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}}, {"X-Key": "key"}),
        ({"type": "apiKey", "in": "cookie", "name": "sid"}, {"Cookie": "sid=key"}),
    ],
)
def test_the_offered_headers_fit_the_scheme(scheme, headers):
    keys = credentials.for_card({"securitySchemes": {"other": {}, "s": scheme}, "security": [{"s": []}]})
    text = written(agent(1, name="7 up", credentials=keys))
    assert "headers" not in yaml.safe_load(text)["agents"][0]
    variables = {"AGENT_7_UP_TOKEN": "token", "AGENT_7_UP_BASE64_LOGIN": "login", "AGENT_7_UP_KEY": "key"}
    assert parse(text.replace("# headers", "headers").encode(), "f", variables).agents[0].headers == headers


@pytest.mark.parametrize(
    ("ports", "taken", "spans"),
    [
        ({8000}, set(), []),
        ({8300, 8307, 9001, 9002}, {22}, ["8300-8309", "9001-9009"]),
        ({8001, 8002}, {8000, 8005}, ["8001-8004"]),
        ({8001, 8003}, {8002}, []),
    ],
)
def test_only_the_agents_own_block_of_ports_is_watched(ports, taken, spans):
    assert units.blocks(ports, taken) == spans


def test_only_rows_that_last_are_pinned(monkeypatch):
    marks = {"notes": [9, 9], "facts": [900, 900], "pruned": [50, 70], "job_queue": [5, 5], "carts": [4, 4]}
    monkeypatch.setattr(lasting.databases, "growth", lambda path, table, token: marks[table])
    found = Database("/db", {table: count for table, (count, _) in marks.items()} | {"empty": 0})
    assert lasting.least_rows(found, {"carts"}) == {"notes": 4, "facts": 100}
    assert lasting.least_rows(found, {"carts", "notes", "facts"}) == {"pruned": 1}


def test_a_claim_that_could_only_be_unsure_is_set_aside_and_a_fault_is_not():
    code = "import httpx\ndef build():\n    httpx.get('http://unhandled:1')\n    try:\n"
    code += "        httpx.get('http://silent:2')\n    except Exception:\n        pass\n"
    claims = [Claim("fallbacks", name, {"string": f"//{name}:"}) for name in ("unhandled", "silent")]
    survey = Survey({"address": "127.0.0.1", "watch_ports": [], "host": {}}, claims=claims)
    survey.seen = [Seen({"port": 9001, "unit": "a"}, True, id="a")]
    with HostedWorld() as world:
        world.host.write("lib/core/app.py", code)
        asyncio.run(trial.set_aside_unsure_claims(survey, FakeNetwork(world, draft({}, [{"port": 1}]))))
    assert "no handler was found" in claims[0].doubt
    assert [each.id for each in parse(scaffold.registry(survey).encode(), "f", {}).host.fallbacks] == [
        "silent"
    ]
