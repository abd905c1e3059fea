from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.plants import NO_SSH, STOPPED, on_host, table, unit


def patterns(*names):
    return lambda world: world.declared["host"].update(unit_patterns=names)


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
    unknown("pattern_matches_nothing", "a misspelt pattern", patterns("a*", "z*")),
    common=[on_host, patterns("a*")],
)
