"""Runs the controls without pytest around each, which is five times as fast, to measure coverage and mutants.

Arguments name invariants, and with none it runs all. It stops at the first control that fails.
"""

import asyncio
import importlib
import json
import sys
from contextlib import contextmanager

import respx

from fixtures import ROOT
from fixtures.fake_host import HostedWorld
from fleetvet import registry
from fleetvet.engine.catalog import catalog, files, is_asked_for
from fleetvet.engine.runner import Runner
from fleetvet.targets import Fleet
from fleetvet.testing import clock
from fleetvet.testing.world import FakeNetwork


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
        assert control.says in result.headline, control
        assert control.shows in result.text(), control
        assert not control.then or control.then(world), control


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


async def leave_and_yield(timeout, *raised, leave=asyncio.Timeout.__aexit__):
    """Python 3.11 does not trace what runs in the same step as a cancellation (CPython issue 106749)."""
    try:
        return await leave(timeout, *raised)
    finally:
        await asyncio.sleep(0)


if __name__ == "__main__":
    asyncio.Timeout.__aexit__ = leave_and_yield
    keep_calls_in_lists()
    for name in sys.argv[1:] or catalog():
        for control in controls_of(name):
            verify(catalog()[name], control)
