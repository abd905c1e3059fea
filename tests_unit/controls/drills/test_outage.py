import asyncio

import httpx

from fleetvet.testing import DEAD_AGENT, healthy, instead, registry, unknown, violated
from fleetvet.testing.replies import direct, task
from tests_unit.controls.plants import (
    NO_SSH,
    STOPPED,
    broken,
    file,
    on_host,
    process,
    table,
    unit,
    with_findings,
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
                world.host.log(line)
                counted.append(1)
            also(world)
            return direct(token) if answers(world) else task("FAILED")

        world.agent.reply = reply
        world.host.journal.append((-10, line))
        world.service.routes["http"].side_effect = lambda _: httpx.Response(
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


def stopping_it(name, **properties):
    """Stopping the dependency changes that unit, by no relation that systemd lists."""
    return lambda world: unit("s.service", on_stop=lambda: unit(name, **properties)(world))(world)


def state(name, active):
    return lambda world: world.host.units[name]["ActiveState"] == active


HELPER = unit("helper.service", **STOPPED, Type="simple")
METRIC = outage(metric={"name": "fallbacks", "service": "s"})


def logs_later(world):
    asyncio.get_running_loop().call_later(1.9, world.host.log, "governor down")


def counts_after(seconds, when=is_down):
    """The metric rises that long after each such turn."""

    def plant(world):
        counted = []

        def count_later(world):
            if when(world):
                asyncio.get_running_loop().call_later(seconds, counted.append, 1)

        behaves(logs=lambda world: False, also=count_later)(world)
        instead("http", lambda _: httpx.Response(200, text=f"fallbacks_total {len(counted)}\n"))(world)

    return plant


def fire_the_guard(world):
    next(each for name, each in world.host.units.items() if name.endswith(".timer"))["SubState"] = "elapsed"


test_controls = table(
    "outage",
    healthy("a journal line", then=restored, says="is up again, "),
    healthy("a metric that rises", METRIC, then=restored),
    healthy("a metric that rises just in time", METRIC, counts_after(1.9)),
    violated("silent_outage", "a metric that rises too late", METRIC, counts_after(2.1)),
    unknown(
        "sign_without_outage",
        "a metric that lags on every turn",
        METRIC,
        counts_after(1.9, when=lambda world: True),
    ),
    DEAD_AGENT,
    NO_SSH,
    unknown("not_observed", "it crashes when restarted", unit("s.service", starts_as="failed"), says="DOWN"),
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
    *(
        unknown(
            "not_observed",
            f"{relation} it",
            unit("s.service", **{relation: "b.service"}),
            then=untouched,
            says="b.service",
        )
        for relation in ("RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo")
    ),
    unknown(
        "not_observed",
        "a stop that is passed on through a unit that is down",
        unit("s.service", RequiredBy='"c\\\\x2dd.service"'),
        unit("c\\x2dd.service", **STOPPED, BoundBy="b.service"),
        then=untouched,
    ),
    unknown(
        "not_observed",
        "its script is gone",
        file("units/s.service", "[Service]\nExecStart=/usr/bin/python3 $HOME/gone.py"),
        then=untouched,
        says="would not start again",
    ),
    violated(
        "units_disturbed",
        "a neighbour crashes",
        stopping_it("b.service", ActiveState="failed"),
        then=state("b.service", "active"),
    ),
    violated(
        "units_disturbed",
        "a neighbour crashes for good",
        stopping_it("b.service", ActiveState="failed", starts_as="failed"),
        says="NOT PUT BACK: b.service",
    ),
    violated(
        "units_disturbed",
        "it pulls in a unit that was stopped",
        HELPER,
        unit("s.service", Wants="helper.service"),
        stopping_it("helper.service", ActiveState="active"),
        then=state("helper.service", "inactive"),
    ),
    healthy(
        "an unrelated unit starts meanwhile",
        HELPER,
        stopping_it("helper.service", ActiveState="active"),
        then=state("helper.service", "active"),
    ),
    healthy(
        "a job ends meanwhile",
        unit(
            "job.service",
            ActiveState="active",
            SubState="running",
            TriggeredBy="job.timer",
            UnitFileState="enabled",
        ),
        stopping_it("job.service", **STOPPED),
        then=state("job.service", "inactive"),
        shows="left alone: job.service",
    ),
    violated(
        "silent_outage",
        "and a neighbour crashes",
        behaves(line="x"),
        stopping_it("b.service", ActiveState="failed"),
        says="b.service",
    ),
    unknown("not_observed", "no metrics", METRIC, instead("http", httpx.Response(200)), then=untouched),
    unknown(
        "not_observed", "no such page", METRIC, instead("http", httpx.Response(404)), says="no such page"
    ),
    unknown("not_observed", "it does not start again", broken("start", "failed"), says="MAY STILL BE DOWN"),
    violated("silent_outage", "only an old line", behaves(logs=lambda world: False), then=restored),
    violated("silent_outage", "another line", behaves(line="governor up")),
    violated("silent_outage", "a metric that stays", METRIC, behaves(logs=lambda world: False)),
    violated(
        "no_answer_in_outage",
        "a failed task",
        behaves(answers=lambda world: not is_down(world)),
        then=restored,
    ),
    unknown("sign_without_outage", "a line on every turn", behaves(logs=lambda world: True), then=untouched),
    unknown(
        "dependency_came_back", "started on demand", behaves(also=unit("s.service", ActiveState="active"))
    ),
    healthy("only the turn in the outage waits for its line", then=lambda world: world.host.waits == [0, 2]),
    healthy(
        "the timer waits out the turn's deadline",
        then=lambda world: any("--on-active=32" in word for each in world.host.commands for word in each),
    ),
    unknown(
        "sign_without_outage",
        "a line that lags on every turn",
        behaves(logs=lambda world: False, also=logs_later),
    ),
    unknown(
        "not_observed",
        "it refuses a manual start",
        unit("s.service", RefuseManualStart="yes"),
        then=untouched,
    ),
    unknown(
        "not_observed",
        "its code is newer than its process",
        process("s.service", started=0),
        then=untouched,
        says="has changed",
    ),
    unknown(
        "not_observed",
        "its module is gone",
        process("s.service", argv=["/nowhere/bin/python3", "-m", "gone"]),
        then=untouched,
    ),
    unknown(
        "not_observed",
        "a condition would keep it down",
        file("units/s.service", "[Unit]\nConditionPathExists=!/flag"),
        lambda world: world.host.unmet.append("ConditionPathExists=!/flag"),
        then=untouched,
    ),
    unknown(
        "not_observed",
        "systemd cannot be asked about its next start",
        lambda world: setattr(world.host, "verified", "Failed to initialize manager"),
        then=untouched,
    ),
    unknown(
        "not_observed",
        "its end would end the manager",
        unit("s.service", SuccessAction="exit"),
        then=untouched,
    ),
    unknown(
        "not_observed",
        "the guard fires before the stop is done",
        lambda world: unit("s.service", on_stop=lambda: fire_the_guard(world))(world),
        then=restored,
        says="is not waiting",
    ),
    with_findings(
        "silent_outage units_disturbed",
        "no sign, and a neighbour crashes",
        behaves(logs=lambda world: False),
        stopping_it("b.service", ActiveState="failed"),
    ),
    common=[on_host, outage(journal="governor down"), behaves()],
)
