import json
import sqlite3
from contextlib import closing

import httpx

from fleetvet.testing import DEAD_SERVICE, declare, healthy, registry, unknown, violated
from fleetvet.testing.replies import tool_result
from tests_unit.controls.plants import claim, table, world


def memory(writes_to="short", guards=True, also=None):
    def plant(world):
        def store(table, value):
            is_refused = table == "long"
            if not is_refused or not guards:
                world.host.database("m.db", **{table if is_refused else writes_to: [value]})
            if is_refused and also:
                world.host.database("m.db", long=[also])
            return is_refused

        def answer(request):
            return httpx.Response(403 if store(**json.loads(request.content)) else 201, json={})

        world.host.database("m.db", short=["old"], long=["old"], other=[])
        world.service.routes["http"].side_effect = answer
        world.service.tools["recall"] = lambda arguments: tool_result(json.dumps({"key": arguments["query"]}))

    return plant


def during_recall(act):
    def plant(world):
        recall = world.service.tools["recall"]

        def slow(arguments):
            act(world, arguments["query"])
            return recall(arguments)

        world.service.tools["recall"] = slow

    return plant


def writes_long(world, token):
    world.host.database("m.db", long=[token])


def drops_long(world, _):
    with closing(sqlite3.connect(world.host.home / "m.db")) as database:
        database.execute("DROP TABLE long")


def last_step_writes_long(world):
    world.declared["drills"]["sequences"][0]["steps"][-1]["writes"] = "long"


def without_tables(world):
    [declared] = world.declared["drills"]["sequences"]
    del declared["database"], declared["steps"][0]["writes"], declared["steps"][1]["leaves"]


def sequence(leaves="long", status=403):
    def post(id, table, **more):
        return {"id": id, "method": "POST", "body": {"table": table, "value": "v {token}"}, **more}

    steps = [
        {"request": post("write", "short"), "writes": "short"},
        {"request": post("forbidden", "long", status=status), "leaves": leaves},
        {
            "call": {
                "id": "recall",
                "tool": "recall",
                "arguments": {"query": "{token}"},
                "json": {"structuredContent.key": "{token}"},
            }
        },
    ]
    return registry(drills={"sequences": [{"id": "m", "service": "s", "database": "x", "steps": steps}]})


def brings_down(name):
    def plant(world):
        server = world.servers[9100]

        async def serve(request):
            world.host.units[name]["ActiveState"] = "failed"
            return await server(request)

        world.servers[9100] = serve

    return plant


test_controls = table(
    "sequence",
    healthy("written, refused and recalled", memory()),
    healthy("no table is declared", memory(), without_tables),
    DEAD_SERVICE,
    unknown("not_observed", "failed ssh", memory(), world(ssh_error="no route")),
    violated(
        "row_not_written", "accepted, but written elsewhere", memory(writes_to="other"), says="step write"
    ),
    violated("table_written", "refused, but written anyway", memory(guards=False), says="step forbidden"),
    violated("table_written", "refused, but written late", memory(), during_recall(writes_long)),
    healthy("left, then written as declared", memory(), during_recall(writes_long), last_step_writes_long),
    violated("table_missing", "dropped on the way", memory(), during_recall(drops_long)),
    violated("step_failed", "another refusal than declared", memory(), sequence(status=400)),
    violated("table_missing", "a misspelt table", memory(), sequence(leaves="longg")),
    unknown("table_changed", "another writer", memory(also="unrelated")),
    violated(
        "units_disturbed",
        "its steps bring an agent down",
        memory(),
        brings_down("a.service"),
        says="started again: a.service",
    ),
    common=[claim("databases", path="~/m.db"), declare("services", mcp={}), sequence()],
)
