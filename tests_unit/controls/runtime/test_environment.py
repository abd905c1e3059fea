from fleetvet.testing import declare, healthy, registry, unknown, violated
from tests_unit.controls.plants import (
    NO_SSH,
    STOPPED,
    claim,
    environment,
    file,
    on_named_host,
    process,
    table,
    unit,
)


def edited(text):
    return (
        claim("environment", name="MODE", value="live", units=["a"]),
        environment(MODE="live"),
        process(started=0),
        file("env", text),
        file(
            "units/a.service",
            "[Service]\nEnvironmentFile=$HOME/env\nExecStart=/nowhere/bin/python3 $HOME/run.py",
        ),
    )


test_controls = table(
    "environment",
    healthy("on every unit", says="all 2 units"),
    NO_SSH,
    unknown("blocked", "a stopped unit", unit(**STOPPED), says="test_unit_running[a]"),
    unknown(
        "blocked",
        "a stopped unit of two targets",
        unit(**STOPPED),
        declare(index=1, unit="a"),
        says="test_unit_running[a]",
    ),
    unknown(
        "not_observed",
        "a stopped unit whose name a target has on another host",
        unit(**STOPPED),
        claim("environment", units=["a"]),
        registry(hosts={"far": {"address": "127.0.0.1"}}),
        declare(host="far"),
    ),
    unknown("not_observed", "a unit that no target has", claim("environment", units=["other"])),
    violated(
        "wrong_environment",
        "one letter more, on the second unit",
        environment("b.service", MODE="lived"),
        says="b.service",
        shows="a.service: holds: ",
    ),
    violated(
        "wrong_environment",
        "a violation outranks a stopped unit",
        unit(**STOPPED),
        environment("b.service", MODE=""),
        shows="a.service: blocked: ",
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
    violated(
        "wrong_environment",
        "a pinned address gains a key",
        claim("environment", name="B_URL", value="http://b:81/a2a"),
        environment(B_URL="http://b:81/a2a?api_key=swordfish"),
        says='"http://b:81/a2a?api_key=[redacted]"',
    ),
    healthy(
        "its file was edited, but not this variable", *edited("MODE='live'\nOTHER=1"), says="a.service: "
    ),
    violated("environment_would_change", "its file was edited", *edited("MODE=live # on")),
    violated("environment_would_change", "the line was removed", *edited("OTHER=1"), says="unset"),
    unknown("blocked", "a stopped unit on a named host", unit(**STOPPED), on_named_host),
    common=[
        claim("environment", name="MODE", value="live"),
        environment(MODE="live"),
        environment("b.service", MODE="live"),
    ],
)
