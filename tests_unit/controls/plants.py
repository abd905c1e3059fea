"""Plants on the fake host."""

from dataclasses import dataclass, field

import pytest

from fixtures.fake_host import HostedWorld
from fleetvet import testing
from fleetvet.engine import catalog
from fleetvet.engine.verdict import Status
from fleetvet.testing import unknown, unreachable
from fleetvet.testing.controls import Control


def table(name, *rows, common=()):
    """Each row is judged directly. The first violated one also goes through a whole pytest run, to JUnit.

    In `core/`, so does the first of each other status.
    """
    controls = testing.table(name, *rows, common=common).controls
    firsts = {control.status: control for control in reversed(controls)}
    is_core = catalog.files()[name].parent.name == "core"
    through_pytest = list(firsts.values()) if is_core else [firsts[Status.VIOLATED]]

    @pytest.mark.parametrize("control", controls, ids=str)
    def test_controls(control, measured_controls):
        measured_controls.verify(name, control)
        if control in through_pytest:
            with HostedWorld() as world:
                control.verify(catalog.named(name).check, world)

    test_controls.controls = controls
    return test_controls


@dataclass(frozen=True)
class ControlWithFields(Control):
    fields: dict = field(default_factory=dict)


def giving(row, **fields):
    """The row's result must also have these fields, such as its `kind`. A function stands for what it accepts."""
    return ControlWithFields(**vars(row) | {"fields": fields})


def with_findings(reasons, name, *plants, **more):
    """A row with several faults. Each must be a finding of its own, or a waiver of one would hide the others."""
    first, *others = reasons.split()
    row = testing.violated(first, name, *plants, **more)
    return giving(row, also=lambda findings: [finding.reason for finding in findings] == others)


def world(**changes):
    return lambda world: vars(world).update(changes)


def on_host(world):
    return world.host


def on_named_host(world):
    """Moves the `host:` section, and every target, to one of `hosts:`."""
    world.declared["hosts"] = {"far": world.declared.pop("host") | {"address": "127.0.0.1"}}
    for entry in (*world.declared["agents"], *world.declared["services"]):
        entry["host"] = "far"


def claim(section, **fields):
    """Declares the section's one claim, or changes it."""

    def plant(world):
        on_host(world)
        entry = world.declared["host"].setdefault(section, [{"id": "x"}])[0]
        entry.update(fields)
        for key in [key for key, value in entry.items() if value is None]:
            del entry[key]

    return plant


def file(name, content=""):
    return lambda world: world.host.write(name, content)


def link(name, target):
    return lambda world: world.host.link(name, target)


def remove(name):
    return lambda world: (world.host.home / name).unlink()


def unit(name="a.service", **properties):
    return lambda world: world.host.units.setdefault(name, {"LoadState": "loaded"}).update(properties)


def process(name="a.service", **changes):
    return lambda world: vars(world.host.processes[name]).update(changes)


def environment(name="a.service", **variables):
    return lambda w: w.host.processes[name].environment.update(
        {k: v.replace("$HOME", str(w.host.home)) for k, v in variables.items()}
    )


def listeners(*rows):
    return lambda world: setattr(world.host, "listeners", list(rows))


def broken(word, complaint):
    return lambda world: world.host.broken.update({word: complaint})


STOPPED = {"ActiveState": "inactive", "SubState": "dead", "MainPID": 0}

NO_SSH = unreachable(unknown("not_observed", "failed ssh", world(ssh_error="ssh: no route"), says="no route"))


def in_container(id="a", keep_port=True, **changes):
    """The target runs as the container of its id, on the fake runtime."""

    def plant(world):
        testing.program(id, **changes)(world)
        [entry] = (
            each for each in (*world.declared["agents"], *world.declared["services"]) if each["id"] == id
        )
        entry["container"] = id
        for key in ("unit",) if keep_port else ("unit", "port"):
            entry.pop(key, None)

    return plant


TWO_REPLICAS = [(9001, "image"), (9011, "image")]
