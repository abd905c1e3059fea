from fleetvet.testing import healthy, unknown, violated
from tests_unit.controls.plants import NO_SSH, STOPPED, claim, environment, table, unit

test_controls = table(
    "environment",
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
    common=[
        claim("environment", name="MODE", value="live"),
        environment(MODE="live"),
        environment("b.service", MODE="live"),
    ],
)
