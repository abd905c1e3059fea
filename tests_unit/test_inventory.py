"""The inventory of a run, and what `diff` says of it."""

import httpx
from msgspec.structs import replace

from fixtures.runs import agent, asked, case, run, run_of
from fleetvet.engine.verdict import Hop
from fleetvet.report.many_runs import diff
from fleetvet.report.one_run import inventory, pack
from fleetvet.report.result import Fleet
from fleetvet.testing import World, instead
from tests_unit.controls import databases
from tests_unit.controls.plants import claim

SECRET = "a-secret-of-the-router"


def routed_to(model):
    with World() as world:
        world.declared["agents"][0]["needs"] = ["s"]
        record = {"model": "route.model", "tier": "route.tier"}
        world.declared["services"][0] |= {
            "headers": {"X-Api-Key": SECRET},
            "requests": [{"id": "route", "record": record}],
        }
        instead("http", httpx.Response(200, json={"route": {"model": model, "tier": 1}}))(world)
        return run_of(world)


def section(saved):
    return pack.render(saved, "markdown").partition("## Inventory\n\n")[2].partition("\n\n")[0]


def moved(old, new):
    return [tuple(change) for change in diff.changes(old, new).get(diff.MOVED, ())]


def test_it_has_a_row_for_each_target_and_is_the_same_in_each_run():
    first, second = routed_to("free"), routed_to("free")
    assert section(first) == section(second)
    assert section(first).splitlines()[::2] == [
        "| Target | Address | Card | Version | A2A | Models | Recorded | Calls |",
        "| a | localhost:9001 | Sol | 1.0.0 | JSONRPC 1.0 |  |  | s (not seen) |",
        "| s | localhost:9100 |  |  |  | free (route) | tier: 1 (route) |  |",
    ]
    assert '<td data-label="Models">free (route)</td>' in pack.render(first, "html")
    assert moved(first, routed_to("paid")) == [
        ("test_request[s.route]", "recorded model: free", "recorded model: paid")
    ]


def test_a_recorded_value_is_masked_and_stays_text():
    assert "| \\[redacted\\] \\| \\<b\\> (route) |" in section(routed_to(f"{SECRET} | <b>"))


def test_each_target_has_the_unit_code_and_database_that_were_seen(world):
    for plant in (*databases.COMMON, claim("code", module="core.app", path="~/lib/core/app.py", units=["a"])):
        plant(world)
    claim("databases", home_path="data/main.db")(world)
    rows = inventory.of(run_of(world)).rows
    assert rows["a"]["Runs as"] == "a.service"
    assert rows["a"]["Live code"].endswith("/lib/core/app.py")
    assert rows["a"]["Databases"].endswith("/data/main.db")
    assert not {"Live code", "Databases"} & rows["b"].keys()


def test_the_models_of_a_trace_are_listed_without_their_counts():
    echo = case("sentinel_echo", "a", facts={"models": "large, small", "tokens": "12"})
    ask = case("ask", "a.q", grid="", facts={"models of step 2": "small"})
    assert inventory.of(run(agent("a", echo), ask)).rows == {"a": {"Models": "large, small"}}


def test_diff_lists_a_new_address_and_a_new_call_but_not_what_a_run_left_out():
    fleet = Fleet("shop", agents={"a": "h:1", "b": "h:2"})
    old = run(agent("a"), agent("b"), asked("a"), fleet=fleet)
    new = run(agent("a"), agent("b"), asked("a", Hop("a", "b", True)), fleet=fleet)
    assert moved(old, new) == [("a", "calls: none", "calls: b")]
    assert moved(new, run(agent("a"), fleet=fleet)) == []
    elsewhere = replace(old, fleet=replace(fleet, agents={"a": "h:1", "b": "h:3"}))
    assert moved(old, elsewhere) == [("b", "address: h:2", "address: h:3")]
