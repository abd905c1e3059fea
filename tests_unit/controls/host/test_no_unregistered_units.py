from fleetvet.testing import declare, healthy, unknown, violated
from tests_unit.controls.plants import NO_SSH, STOPPED, file, link, listeners, on_host, table, unit


def patterns(*names):
    return lambda world: world.declared["host"].update(unit_patterns=names)


def enabled(name, **properties):
    return (
        file(f"units/{name}", "[Service]"),
        link(f"units/default.target.wants/{name}", f"units/{name}"),
        unit(name, **STOPPED | properties),
    )


test_controls = table(
    "no_unregistered_units",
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
    violated(
        "unregistered_unit",
        "enabled, and failed",
        *enabled("a2.service", ActiveState="failed"),
        says="a2.service (failed)",
    ),
    violated("unregistered_unit", "enabled, and stopped", *enabled("a2.service")),
    healthy("an enabled job that has finished", *enabled("a2.service", Type="oneshot")),
    healthy(
        "a registered one that is down, and known by its port",
        declare(unit="a*"),
        listeners(),
        unit(**STOPPED),
    ),
    unknown("pattern_matches_nothing", "a misspelt pattern", patterns("a*", "z*")),
    common=[on_host, patterns("a*")],
)
