"""Units, their ports and their timers."""

import shutil
import time

from tests_unit.controls.rows import (
    DEAD_AGENT,
    NO_SSH,
    STOPPED,
    broken,
    claim,
    dead,
    declare,
    environment,
    file,
    healthy,
    link,
    listeners,
    on_host,
    remove,
    table,
    unit,
    unknown,
    violated,
)

WANTS = "units/default.target.wants/a.service"
DISABLED = remove(WANTS)


def no_unit(world):
    del world.host.units["a.service"]


def timer(due=1500, ended=300, **job):
    def plant(world):
        stamp = time.strftime("Mon %Y-%m-%d %H:%M:%S UTC", time.gmtime(time.time() - ended)) if ended else ""
        unit("sync.timer", ActiveState="active", SubState="waiting", Triggers="job.service")(world)
        unit("job.service", **STOPPED | {"Result": "success", "ExecMainExitTimestamp": stamp} | job)(world)
        world.host.timers = [{"unit": "sync.timer", "next": due and int((time.time() + due) * 1e6)}]

    return plant


def patterns(*names):
    return lambda world: world.declared["host"].update(unit_patterns=names)


CONTROLS = [
    *table(
        "unit_running",
        [on_host],
        healthy("running"),
        healthy("restarted often, but long ago", unit(NRestarts=9, up=61)),
        healthy("just started by hand", unit(up=1)),
        healthy("whichever unit of a pattern holds the port", declare(unit="*"), says="a.service"),
        violated(
            "unit_missing",
            "the port's holder does not fit the pattern",
            declare(unit="b*"),
            says="on port 9001",
        ),
        NO_SSH,
        unknown("not_observed", "no user bus", broken("systemctl", "Failed to connect to bus"), says="bus"),
        violated("unit_missing", "no such unit", no_unit),
        violated("unit_not_running", "stopped", unit(**STOPPED)),
        violated("unit_not_running", "active, but exited", unit(SubState="exited")),
        violated(
            "crash_looping", "between restarts", unit(ActiveState="activating", SubState="auto-restart")
        ),
        violated("crash_looping", "caught while running", unit(NRestarts=3, up=59)),
        unknown("just_restarted", "one recent restart", unit(NRestarts=1, up=5)),
    ),
    *table(
        "unit_survives_reboot",
        [on_host],
        healthy("enabled"),
        healthy(
            "disabled, but wanted by an enabled unit",
            DISABLED,
            file("units/b.service", "[Unit]\nWants=x.service a.service"),
        ),
        healthy("wanted in a drop-in", DISABLED, file("units/b.service.d/more.conf", "Requires = a.service")),
        healthy(
            "started by an enabled socket",
            DISABLED,
            file("units/a.socket", "[Socket]"),
            link("units/default.target.wants/a.socket", "units/a.socket"),
        ),
        NO_SSH,
        unknown("blocked", "no such unit", no_unit),
        violated("not_wanted_at_boot", "the link was removed, and systemd still says enabled", DISABLED),
        violated(
            "not_wanted_at_boot",
            "wanted by multi-user.target",
            DISABLED,
            link("units/multi-user.target.wants/a.service", "units/a.service"),
        ),
        violated(
            "not_wanted_at_boot",
            "only ordered after",
            DISABLED,
            file("units/b.service", "After=a.service\n#Wants=a.service"),
        ),
        violated(
            "runtime_only", "enabled with --runtime", DISABLED, link(f"runtime/{WANTS}", "units/a.service")
        ),
        violated(
            "unit_masked",
            "masked while it runs",
            remove("units/a.service"),
            link("units/a.service", "/dev/null"),
        ),
        violated("no_unit_file", "its file was deleted", remove("units/a.service")),
        violated("linger_off", "no linger", lambda world: shutil.rmtree(world.host.home / "linger")),
    ),
    *table(
        "port_owner",
        [on_host],
        healthy("its own process"),
        healthy("a sub-group of its own", listeners(("*", 9001, "a.service/workers"))),
        healthy(
            "behind a proxy",
            declare(unit_port=9501),
            listeners(("*", 9001, "nginx.service"), ("*", 9501, "a.service")),
        ),
        healthy(
            "socket activation",
            unit(TriggeredBy="a.socket"),
            unit("a.socket", Listen="[::]:9001 (Stream)", ActiveState="active"),
            listeners(("*", 9001, "init.scope")),
        ),
        violated(
            "wrong_owner",
            "its socket failed to bind",
            unit(TriggeredBy="a.socket"),
            unit("a.socket", Listen="[::]:9001 (Stream)", ActiveState="failed"),
            listeners(("*", 9001, "squatter.service")),
        ),
        NO_SSH,
        DEAD_AGENT,
        unknown("not_observed", "an owner that cannot be seen", listeners(("*", 9001, ""))),
        violated("wrong_owner", "a neighbour's unit", listeners(("*", 9001, "b.service")), says="b.service"),
        violated("wrong_owner", "a unit with a longer name", listeners(("*", 9001, "a.service2"))),
        violated(
            "wrong_owner",
            "a stray, while the unit is down",
            unit(**STOPPED, ControlGroup=""),
            listeners(("*", 9001, "x.scope")),
        ),
        violated("port_not_on_host", "another machine answers", listeners(("*", 9000, "a.service"))),
    ),
    *table(
        "loopback_only",
        [on_host, declare("services", loopback_only=True)],
        healthy(
            "every spelling of loopback",
            listeners(
                ("127.0.0.1", 9100, ""),
                ("[::1]", 9100, ""),
                ("[::ffff:127.0.0.1]", 9100, ""),
                ("*", 9101, ""),
            ),
        ),
        NO_SSH,
        unknown("blocked", "nothing listens", listeners(), dead(9100)),
        unknown("not_observed", "another machine answers", listeners()),
        *(
            violated("exposed", f"also on {at}", listeners(("127.0.0.1", 9100, ""), (at, 9100, "")))
            for at in ("0.0.0.0", "*", "[::]", "192.0.2.1")
        ),
    ),
    *table(
        "no_unregistered_units",
        [on_host, patterns("a*")],
        healthy("all registered"),
        healthy(
            "a stopped stranger, and one that does not match",
            unit("a2.service", **STOPPED),
            unit("xa.service", ActiveState="active", SubState="running"),
        ),
        NO_SSH,
        violated(
            "unregistered_unit",
            "a running stranger",
            unit("a2.service", ActiveState="active", SubState="running"),
            says="a2",
        ),
        violated(
            "unregistered_unit",
            "a crash-looping stranger",
            unit("a2.service", ActiveState="activating", SubState="auto-restart"),
        ),
        unknown("pattern_matches_nothing", "a misspelt pattern", patterns("a*", "z*")),
    ),
    *table(
        "environment",
        [
            claim("environment", name="MODE", value="live"),
            environment(MODE="live"),
            environment("b.service", MODE="live"),
        ],
        healthy("on every unit", says="all 2 units"),
        NO_SSH,
        unknown("blocked", "a stopped unit", unit(**STOPPED), says="test_unit_running[a]"),
        unknown("not_observed", "a unit that no target has", claim("environment", units=["other"])),
        violated(
            "wrong_environment",
            "one letter more, on the second unit",
            environment("b.service", MODE="lived"),
            says="b.service",
        ),
        violated(
            "wrong_environment",
            "a violation outranks a stopped unit",
            unit(**STOPPED),
            environment("b.service", MODE=""),
        ),
        violated(
            "wrong_environment",
            "unset, where empty is declared",
            claim("environment", name="OTHER", value=""),
            says="unset",
        ),
        violated(
            "wrong_environment",
            "a secret stays unsaid",
            claim("environment", name="API_KEY"),
            environment(API_KEY="x"),
            says="[redacted]",
        ),
    ),
    *table(
        "timer",
        [claim("timers", unit="sync", within="35m"), timer()],
        healthy("ran lately, and is due"),
        healthy("just in time, both ways", timer(due=2090, ended=2090)),
        NO_SSH,
        violated("timer_not_due", "stopped", unit("sync.timer", **STOPPED)),
        violated("timer_not_due", "active, but never again", timer(due=None)),
        violated("timer_not_due", "due just too late", timer(due=2110)),
        violated("job_failed", "the job failed", timer(Result="exit-code")),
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
    ),
]
