import time

from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.plants import NO_SSH, STOPPED, claim, file, link, remove, table, unit, with_findings

ENABLED = "units/default.target.wants/sync.timer"


def timer(due=1500, ended=300, **job):
    def plant(world):
        stamp = time.strftime("Mon %Y-%m-%d %H:%M:%S UTC", time.gmtime(time.time() - ended)) if ended else ""
        unit("sync.timer", ActiveState="active", SubState="waiting", Triggers="job.service")(world)
        unit("job.service", **STOPPED | {"Result": "success", "ExecMainExitTimestamp": stamp} | job)(world)
        file("units/sync.timer", "[Timer]")(world)
        world.host.timers = [{"unit": "sync.timer", "next": due and int((time.time() + due) * 1e6)}]

    return plant


test_controls = table(
    "timer",
    healthy("ran lately, and is due"),
    healthy("just in time, both ways", timer(due=2090, ended=2090)),
    NO_SSH,
    violated("timer_not_due", "stopped", unit("sync.timer", **STOPPED)),
    violated("timer_not_due", "active, but never again", timer(due=None)),
    violated("timer_not_due", "due just too late", timer(due=2110)),
    violated("job_failed", "the job failed", timer(Result="exit-code")),
    violated(
        "job_failed", "and reset-failed was run", timer(ExecMainCode=1, ExecMainStatus=3), says="status 3"
    ),
    healthy(
        "a status that is declared a success",
        timer(ExecMainCode=1, ExecMainStatus=3, SuccessExitStatus="3 75"),
    ),
    violated("timer_not_enabled", "started, but disabled", remove(ENABLED)),
    violated(
        "timer_not_enabled",
        "a condition that would keep it from starting",
        file("units/sync.timer", "[Unit]\nConditionHost=elsewhere\n[Timer]"),
        lambda world: world.host.unmet.append("ConditionHost=elsewhere"),
        says="ConditionHost",
    ),
    violated("job_never_ran", "success, but it never ran", timer(ended=None)),
    unknown(
        "not_observed",
        "it fired before a reboot",
        timer(ended=None),
        lambda world: world.host.timers[0].update(last=(time.time() - 300) * 1e6),
    ),
    violated("job_overdue", "ran just too long ago", timer(ended=2110)),
    violated("job_overdue", "hung", timer(ActiveState="activating", up=2110)),
    unknown("job_running", "running now", timer(ActiveState="activating", up=5)),
    violated(
        "would_not_start",
        "its script is gone",
        file("units/job.service", "[Service]\nExecStart=/bin/sh $HOME/gone.sh"),
    ),
    healthy(
        "its job is skipped while it has nothing to do",
        file("units/job.service", "[Unit]\nConditionPathExists=/queue"),
        lambda world: world.host.unmet.append("ConditionPathExists=/queue"),
    ),
    healthy(
        "a setting that is not evaluated", file("units/job.service", "[Service]\nNice=-5"), shows="Nice="
    ),
    with_findings(
        "timer_not_due job_failed would_not_start timer_not_enabled",
        "all that can be wrong with a timer that runs",
        timer(due=None, Result="exit-code"),
        file("units/job.service", "[Service]\nExecStart=/bin/sh $HOME/gone.sh"),
        remove(ENABLED),
    ),
    common=[claim("timers", unit="sync", within="35m"), timer(), link(ENABLED, "units/sync.timer")],
)
