"""How a control is written. A plant is a function that changes the World."""

from copy import deepcopy
from dataclasses import dataclass, replace

from fixtures.fakes.world import World
from fleetvet.engine.catalog import catalog
from fleetvet.engine.verdict import Status


@dataclass(frozen=True)
class Control:
    name: str
    status: Status
    reason: str
    plants: tuple
    says: str = ""  # must be in what the verdict saw
    then: object = None  # must be true of the World afterwards
    is_unreachable: bool = False
    invariant: str = ""

    def verify(self, invariant=None):
        with World() as world:
            for plant in self.plants:
                plant(world)
            verdict = world.check(invariant or catalog()[self.invariant])
            assert (verdict.status, verdict.reason) == (self.status, self.reason), f"{self.name}: {verdict}"
            assert self.says in verdict.seen, f"{self.name}: {verdict}"
            assert self.then is None or self.then(world), self.name


def table(invariant, common, *rows):
    """`common` is planted first in every row."""
    return [replace(row, invariant=invariant, plants=(*common, *row.plants)) for row in rows]


def healthy(name, *plants, **more):
    return Control(name, Status.HOLDS, "", plants, **more)


def violated(reason, name, *plants, **more):
    return Control(name, Status.VIOLATED, reason, plants, **more)


def unknown(reason, name, *plants, **more):
    return Control(name, Status.UNKNOWN, reason, plants, **more)


def skipped(reason, name, *plants, **more):
    return Control(name, Status.SKIPPED, reason, plants, **more)


def unreachable(row):
    return replace(row, is_unreachable=True)


def dead(port):
    return lambda world: world.servers.pop(port)


def world(**changes):
    return lambda world: vars(world).update(changes)


def agent(**changes):
    return lambda world: vars(world.agent).update(
        {k: list(v) if isinstance(v, list) else v for k, v in changes.items()}
    )


def card(**changes):
    return lambda world: world.agent.card_changes.update(changes)


def instead(operation, response):
    return lambda world: world.agent.instead.update(
        {operation: response if callable(response) else lambda _: response}
    )


def service(**changes):
    return lambda world: vars(world.service).update(changes)


def registry(**changes):
    return lambda world: world.declared.update(deepcopy(changes))


def declare(section="agents", index=0, **changes):
    def plant(world):
        entry = world.declared[section][index]
        entry.pop("port" if "url" in changes else None, None)
        entry.update(changes)

    return plant


def on_host(world):
    return world.host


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
DEAD_AGENT = unreachable(unknown("blocked", "a dead agent", dead(9001), says="test_listening[a]"))
DEAD_SERVICE = unreachable(unknown("blocked", "a dead service", dead(9100), says="test_listening[s]"))
NO_SSH = unreachable(unknown("not_observed", "failed ssh", world(ssh_error="ssh: no route"), says="no route"))
