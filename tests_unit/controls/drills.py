"""Outages and sequences."""

import json
import sqlite3
import time
from contextlib import closing

import httpx

from fixtures.fakes.replies import direct, task
from fixtures.fakes.service import text
from tests_unit.controls.rows import (
    DEAD_AGENT,
    DEAD_SERVICE,
    NO_SSH,
    STOPPED,
    broken,
    claim,
    declare,
    healthy,
    on_host,
    registry,
    table,
    unit,
    unknown,
    violated,
    world,
)


def outage(**sign):
    return registry(drills={"outages": [{"id": "x", "stop": "s", "agent": "a", **sign}]})


def is_down(world):
    return world.host.units["s.service"]["ActiveState"] != "active"


def behaves(
    logs=is_down, answers=lambda world: True, also=lambda world: None, line="governor down: fallback"
):
    """The agent's turn, which may log and count its fallback."""

    def plant(world):
        counted = []

        def reply(prompt, token):
            if logs(world):
                world.host.journal.append((time.time(), line))
                counted.append(1)
            also(world)
            return direct(token) if answers(world) else task("FAILED")

        world.agent.reply = reply
        world.host.journal.append((time.time() - 60, line))
        world.service.answer = lambda _: httpx.Response(
            200, text=f'fallbacks_total{{x="y"}} {7 + len(counted)}\n'
        )

    return plant


def verbs(world):
    acts = [c[0] if c[0] == "systemd-run" else c[2] for c in world.host.commands if c[-1] == "s.service"]
    return [act for act in acts if act in ("systemd-run", "stop", "start")]


def restored(world):
    return verbs(world) == ["systemd-run", "stop", "start"] and not is_down(world)


def untouched(world):
    return "stop" not in verbs(world)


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
        world.service.answer = answer
        world.service.tools["recall"] = lambda arguments: text(json.dumps({"key": arguments["query"]}))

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


METRIC = outage(metric={"name": "fallbacks", "service": "s"})

CONTROLS = [
    *table(
        "outage",
        [on_host, outage(journal="governor down"), behaves()],
        healthy("a journal line", then=restored),
        healthy("a metric that rises", METRIC, then=restored),
        DEAD_AGENT,
        NO_SSH,
        unknown(
            "not_observed", "it crashes when restarted", unit("s.service", starts_as="failed"), says="DOWN"
        ),
        unknown(
            "blocked", "an agent that is broken anyway", behaves(answers=lambda world: False), then=untouched
        ),
        unknown("not_observed", "no timer can be armed", broken("systemd-run", "denied"), then=untouched),
        unknown(
            "not_observed",
            "it is down already",
            behaves(logs=lambda world: False),
            unit("s.service", **STOPPED),
            then=lambda world: verbs(world) == [],
        ),
        unknown(
            "not_observed",
            "stopping it would stop the agent",
            unit("s.service", RequiredBy="a.service"),
            then=untouched,
        ),
        unknown(
            "not_observed", "it does not start again", broken("start", "failed"), says="MAY STILL BE DOWN"
        ),
        violated("silent_outage", "only an old line", behaves(logs=lambda world: False), then=restored),
        violated("silent_outage", "another line", behaves(line="governor up")),
        violated("silent_outage", "a metric that stays", METRIC, behaves(logs=lambda world: False)),
        violated(
            "no_answer_in_outage",
            "a failed task",
            behaves(answers=lambda world: not is_down(world)),
            then=restored,
        ),
        unknown(
            "sign_without_outage", "a line on every turn", behaves(logs=lambda world: True), then=untouched
        ),
        unknown(
            "dependency_came_back", "started on demand", behaves(also=unit("s.service", ActiveState="active"))
        ),
    ),
    *table(
        "sequence",
        [claim("databases", path="~/m.db"), declare("services", mcp={}), sequence()],
        healthy("written, refused and recalled", memory()),
        healthy("no table is declared", memory(), without_tables),
        DEAD_SERVICE,
        unknown("not_observed", "failed ssh", memory(), world(ssh_error="no route")),
        violated(
            "row_not_written", "accepted, but written elsewhere", memory(writes_to="other"), says="step write"
        ),
        violated("table_written", "refused, but written anyway", memory(guards=False), says="step forbidden"),
        violated("table_written", "refused, but written late", memory(), during_recall(writes_long)),
        healthy(
            "left, then written as declared", memory(), during_recall(writes_long), last_step_writes_long
        ),
        violated("table_missing", "dropped on the way", memory(), during_recall(drops_long)),
        violated("step_failed", "another refusal than declared", memory(), sequence(status=400)),
        violated("table_missing", "a misspelt table", memory(), sequence(leaves="longg")),
        unknown("table_changed", "another writer", memory(also="unrelated")),
    ),
]
