import shutil

from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.plants import (
    NO_SSH,
    STOPPED,
    file,
    link,
    on_host,
    on_named_host,
    remove,
    table,
    unit,
    with_findings,
)
from tests_unit.controls.units import no_unit

WANTS = "units/default.target.wants/a.service"


DISABLED = remove(WANTS)


def verified(text):
    return lambda world: setattr(world.host, "verified", text)


def timed(schedule):
    return lambda world: [
        each(world)
        for each in (
            DISABLED,
            file("units/a.timer", f"[Timer]\n{schedule}"),
            link("units/default.target.wants/a.timer", "units/a.timer"),
        )
    ]


test_controls = table(
    "unit_survives_reboot",
    healthy("enabled"),
    healthy(
        "disabled, but wanted by an enabled unit",
        DISABLED,
        file("units/b.service", "[Unit]\nWants=x.service a.service"),
    ),
    healthy(
        "wanted in a drop-in", DISABLED, file("units/b.service.d/more.conf", "[Unit]\nRequires = a.service")
    ),
    healthy(
        "started by an enabled socket",
        DISABLED,
        file("units/a.socket", "[Socket]"),
        link("units/default.target.wants/a.socket", "units/a.socket"),
    ),
    healthy("started by a timer at boot", timed("OnBootSec=5s")),
    violated("not_wanted_at_boot", "started by a timer on Mondays", timed("OnCalendar=Mon")),
    healthy(
        "its script is there",
        file("units/a.service", "[Service]\nExecStart=/usr/bin/python3 -u $HOME/run.py gone.txt"),
    ),
    healthy("an optional file is gone", file("units/a.service", "[Service]\nEnvironmentFile=-$HOME/gone")),
    healthy(
        "another unit's trouble",
        verified("b.service: Failed to create b.service/start: Unit x.service not found."),
    ),
    healthy("systemd cannot be asked", verified("Failed to initialize manager: denied"), shows="untried"),
    violated(
        "would_not_start",
        "its script is gone",
        file("units/a.service", "[Service]\nExecStart=/usr/bin/python3 -u $HOME/run2.py"),
    ),
    violated(
        "would_not_start",
        "its environment file is gone",
        file("units/a.service", "[Service]\nEnvironmentFile=$HOME/gone"),
    ),
    violated(
        "would_not_start", "a second ExecStart", verified("Unit a.service has a bad unit file setting.")
    ),
    violated(
        "would_not_start",
        "the same, from the manager",
        verified("Failed to initialize manager"),
        unit(LoadState="bad-setting"),
    ),
    violated(
        "would_not_start",
        "what it requires is gone",
        verified("a.service: Failed to create a.service/start: Unit x.service not found."),
        says="x.service",
    ),
    violated(
        "would_not_start",
        "a condition does not hold",
        file("units/a.service", "[Unit]\nConditionPathExists=!/flag"),
        lambda world: world.host.unmet.append("ConditionPathExists=!/flag"),
        says="!/flag",
    ),
    violated(
        "would_not_start",
        "the condition of its timer does not hold",
        timed("OnBootSec=5s\n[Unit]\nConditionHost=other"),
        lambda world: world.host.unmet.append("ConditionHost=other"),
        says="a.timer",
    ),
    healthy("a condition holds", file("units/a.service", "[Unit]\nConditionPathExists=!/flag")),
    healthy("a setting that is not evaluated", file("units/a.service", "[Service]\nNice=-5"), shows="Nice="),
    *(
        violated(
            "not_wanted_at_boot",
            f"wanted under {section}, where systemd ignores it",
            DISABLED,
            file("units/b.service", f"[{section}]\nWants=a.service"),
        )
        for section in ("Install", "Service")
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
        file("units/b.service", "[Unit]\nAfter=a.service\n#Wants=a.service"),
    ),
    violated("runtime_only", "enabled with --runtime", DISABLED, link(f"runtime/{WANTS}", "units/a.service")),
    violated(
        "unit_masked",
        "masked while it runs",
        remove("units/a.service"),
        link("units/a.service", "/dev/null"),
    ),
    violated("no_unit_file", "its file was deleted", remove("units/a.service")),
    violated("linger_off", "no linger", lambda world: shutil.rmtree(world.host.home / "linger")),
    healthy("stopped, but enabled", unit(**STOPPED)),
    unknown("blocked", "no such unit on a named host", no_unit, on_named_host),
    with_findings(
        "not_wanted_at_boot would_not_start linger_off",
        "disabled, broken, and with no lingering",
        DISABLED,
        verified("Unit a.service has a bad unit file setting."),
        lambda world: shutil.rmtree(world.host.home / "linger"),
    ),
    common=[on_host],
)
