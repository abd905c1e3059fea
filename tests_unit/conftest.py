import socket

import pytest
from hypothesis import settings

from fixtures.fakes.world import World

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """asyncio's own wake-up pipe is the only socket that a unit test may open."""
    opened = socket.socket.__init__

    def guarded(self, family=-1, *arguments, **keywords):
        assert family == socket.AF_UNIX, "a unit test opened a socket"
        opened(self, family, *arguments, **keywords)

    monkeypatch.setattr(socket.socket, "__init__", guarded)


@pytest.fixture
def world():
    with World() as world:
        yield world
