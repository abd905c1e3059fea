import time

import httpx

from fleetvet.testing import DEAD_AGENT, healthy, registry, unknown, violated
from fleetvet.testing.replies import direct, task
from tests_unit.controls.plants import NO_SSH, STOPPED, broken, on_host, table, unit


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


METRIC = outage(metric={"name": "fallbacks", "service": "s"})


test_controls = table(
    "outage",
    healthy("a journal line", then=restored),
    healthy("a metric that rises", METRIC, then=restored),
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
    common=[on_host, outage(journal="governor down"), behaves()],
)
