import shutil

from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.plants import NO_SSH, file, link, on_host, remove, table
from tests_unit.controls.units import no_unit

WANTS = "units/default.target.wants/a.service"


DISABLED = remove(WANTS)


test_controls = table(
    "unit_survives_reboot",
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
    violated("runtime_only", "enabled with --runtime", DISABLED, link(f"runtime/{WANTS}", "units/a.service")),
    violated(
        "unit_masked",
        "masked while it runs",
        remove("units/a.service"),
        link("units/a.service", "/dev/null"),
    ),
    violated("no_unit_file", "its file was deleted", remove("units/a.service")),
    violated("linger_off", "no linger", lambda world: shutil.rmtree(world.host.home / "linger")),
    common=[on_host],
)
