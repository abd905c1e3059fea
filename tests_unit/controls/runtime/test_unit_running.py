from fleetvet.testing import declare, healthy, program, unknown, violated
from tests_unit.controls.plants import (
    NO_SSH,
    STOPPED,
    broken,
    file,
    giving,
    in_container,
    on_host,
    table,
    unit,
)
from tests_unit.controls.units import no_unit

test_controls = table(
    "unit_running",
    healthy("running"),
    healthy("restarted often, but long ago", unit(NRestarts=9, up=61)),
    healthy("killed a while ago", program(restarts=2, ending="exit code 137"), says="after exit code 137"),
    healthy("just started by hand", unit(up=1)),
    giving(
        healthy("whichever unit of a pattern holds the port", declare(unit="*"), says="a.service"),
        facts=lambda facts: facts.get("runs as") == "a.service",
    ),
    violated(
        "unit_missing",
        "the port's holder does not fit the pattern",
        declare(unit="b*"),
        says="on port 9001",
    ),
    NO_SSH,
    unknown("not_observed", "no user bus", broken("systemctl", "Failed to connect to bus"), says="bus"),
    giving(violated("unit_missing", "no such unit", no_unit), facts={}),
    violated("unit_not_running", "stopped", unit(**STOPPED), shows="journalctl --user -u a.service"),
    violated("unit_not_running", "active, but exited", unit(SubState="exited", MainPID=0, ControlGroup="")),
    healthy("its command has exited, and its server runs on", unit(SubState="exited", MainPID=0)),
    violated(
        "unit_not_running",
        "SIGSTOP",
        lambda w: setattr(w.host, "is_stopped", True),
        says="a signal",
        shows="SIGCONT",
    ),
    violated("crash_looping", "between restarts", unit(ActiveState="activating", SubState="auto-restart")),
    violated("crash_looping", "caught while running", unit(NRestarts=3, up=59)),
    unknown("just_restarted", "one recent restart", unit(NRestarts=1, up=5)),
    violated(
        "unit_not_running",
        "it died, and says why",
        unit(ActiveState="failed", SubState="failed", Result="exit-code", ExecMainCode=1, ExecMainStatus=3),
        file("units/a.service", "[Service]\nEnvironment=DB_PASSWORD=swordfish"),
        lambda world: world.host.journal.append((-1, "login with swordfish failed, api_key=abcd1234")),
        says="status 3",
        shows="journal: login with [redacted] failed, api_key=[redacted]",
    ),
    unknown("just_restarted", "restarts that are not counted", program(are_restarts_hidden=True, uptime=59)),
    healthy("the same, once it has stayed up", program(are_restarts_hidden=True, uptime=60)),
    unknown("just_restarted", "two", unit(NRestarts=2, up=5)),
    unknown(
        "just_restarted",
        "killed a moment ago",
        program(restarts=1, uptime=5, ending="exit code 137"),
        says="after exit code 137",
    ),
    violated(
        "crash_looping",
        "killed again and again",
        program(phase="restarting", ending="exit code 137"),
        says="ended with exit code 137",
    ),
    violated(
        "unit_not_running", "stopped after many restarts", program(phase="stopped", restarts=9, uptime=5)
    ),
    unknown("not_settled", "its health check has not passed yet", program(phase="changing")),
    violated("unit_not_running", "an unhealthy container", in_container(phase="unfit")),
    violated("rollout_stuck", "the old version still serves", program(phase="stuck")),
    common=[on_host],
)
