"""pytest reads this file in a live run too, so it imports nothing that only the tests need."""

import ast
import functools
import gc
import socket
import types

import pytest


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """asyncio's own wake-up pipe is the only socket that a unit test may open."""
    opened = socket.socket.__init__

    def guarded(self, family=-1, *arguments, **keywords):
        assert family == socket.AF_UNIX, "a unit test opened a socket"
        opened(self, family, *arguments, **keywords)

    monkeypatch.setattr(socket.socket, "__init__", guarded)


@pytest.fixture(autouse=True, scope="session")
def fewer_collections():
    """The runs of pytest inside these tests leave a large heap, and Python would search it again and again."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    yield
    gc.collect()  # once, so that pytest reports what was left unclosed
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def sources_parsed_once():
    """For each traceback in those runs, pytest would parse every file in it again, its own among them."""
    remembering = types.SimpleNamespace(**vars(ast) | {"parse": functools.cache(ast.parse)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("_pytest._code.source.ast", remembering)
        yield


@pytest.fixture
def world():
    from fixtures.fake_host import HostedWorld

    with HostedWorld() as world:
        yield world


@pytest.fixture(scope="session")
def measured_controls():
    from tests_unit.controls.directly import Measured

    return Measured()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The gate on coverage comes last. Under `--dist loadgroup` it shares the controls' worker, so none runs twice."""
    for item in items:
        if "measured_controls" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("controls"))
    items.sort(key=lambda item: item.name.startswith("test_the_controls_alone"))
