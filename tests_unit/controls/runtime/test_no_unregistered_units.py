from fleetvet.testing import declare, healthy, registry, unknown, violated
from tests_unit.controls.plants import NO_SSH, STOPPED, file, link, listeners, on_host, table, unit


def patterns(*names):
    return lambda world: world.declared["host"].update(unit_patterns=names)


def enabled(name, **properties):
    return (
        file(f"units/{name}", "[Service]"),
        link(f"units/default.target.wants/{name}", f"units/{name}"),
        unit(name, **STOPPED | properties),
    )


UNKNOWN_NAME = (declare(unit="a*"), listeners(), unit(**STOPPED))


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
    violated(
        "unregistered_unit",
        "a running stranger, beside one that is down and known by its port",
        *UNKNOWN_NAME,
        unit("a2.service", ActiveState="active", SubState="running"),
        unit(Type="oneshot"),
        says="host: unregistered_unit",
    ),
    violated(
        "unregistered_unit",
        "two that are down, for one target",
        *UNKNOWN_NAME,
        *enabled("a2.service"),
        says="a2",
    ),
    violated(
        "unregistered_unit",
        "registered, but on another host",
        registry(hosts={"far": {"address": "far.example"}}),
        declare(index=1, host="far"),
        patterns("a*", "b*"),
    ),
    common=[on_host, patterns("a*")],
)
