"""Runs the controls without pytest around each, which is several times as fast.

Arguments name invariants, and with none it runs all. It stops at the first control that fails.
"""

import importlib
import json
import sys
from contextlib import contextmanager

import pytest
import respx

from fixtures import ROOT
from fixtures.fake_host import HostedWorld
from fleetvet import registry
from fleetvet.engine.catalog import catalog, files, is_asked_for, named
from fleetvet.engine.runner import Runner
from fleetvet.targets import Fleet
from fleetvet.testing import clock
from fleetvet.testing.world import FakeNetwork
from tests_unit.controls.branches import Branches


def controls_of(name):
    found = next((ROOT / "tests_unit/controls").glob(f"*/test_{name}.py"), None)
    module = found and importlib.import_module(f"tests_unit.controls.{found.parent.name}.{found.stem}")
    return module.test_controls.controls if module else []


@contextmanager
def planted(plants):
    with HostedWorld() as world:
        for plant in plants:
            plant(world)
        yield world


def judge(invariant, world, network=FakeNetwork):
    """The result of the invariant's first case."""
    loaded = registry.parse(json.dumps(world.declared).encode(), str(world.folder / "fleet.yaml"), {})
    [case, *_], results = invariant.cases(loaded), []
    assert is_asked_for(files()[invariant.name].parent, loaded), "a run would not even import it"
    if invariant.announce:
        assert invariant.announce(loaded, case.target)
    clock.run(Runner(Fleet, loaded, network(world, loaded), 1).run_afresh([case], results.append))
    [result] = results
    return result


def verify(invariant, control):
    with planted(control.plants) as world:
        result = judge(invariant, world)
        assert (result.status, result.reason) == (control.status, control.reason), (
            f"{control}: {result.text()}"
        )
        assert control.says in result.headline, str(control)
        assert control.shows in result.text(), str(control)
        for name, wanted in getattr(control, "fields", {}).items():
            given = getattr(result, name)
            assert wanted(given) if callable(wanted) else given == wanted, f"{control}: {name} is {given!r}"
        assert not control.then or control.then(world), str(control)


class Measured:
    """Verifies controls, and measures which branches of the invariants and their judges they take."""

    def __init__(self):
        self.branches, self._done = Branches(), set()

    def verify(self, name, control):
        self._done.add((name, str(control)))
        with pytest.MonkeyPatch.context() as patch, self.branches.counting():
            keep_calls_in_lists(patch.setattr)
            verify(named(name), control)

    def verify_the_rest(self):
        for name in files():
            for control in [row for row in controls_of(name) if (name, str(row)) not in self._done]:
                self.verify(name, control)


def keep_calls_in_lists(patch=setattr):
    """respx keeps each route's calls in a mock, and making those is a third of a control's time."""

    class Calls(list):
        called = property(bool)
        call_count = property(len)
        last, record = respx.models.CallList.last, respx.models.CallList.record

        def __init__(self, *calls, name=""):
            super().__init__(*calls)

    patch(respx.models, "CallList", Calls)
    patch(respx.router, "CallList", Calls)


if __name__ == "__main__":
    keep_calls_in_lists()
    for name in sys.argv[1:] or catalog():
        for control in controls_of(name):
            verify(catalog()[name], control)
