"""pytest reads this file in a live run too, so it imports nothing that only the tests need."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixtures import ROOT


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
    from fixtures.fake_host import HostedWorld

    with HostedWorld() as world:
        yield world


@pytest.fixture(scope="session")
def coverage_of_the_controls(tmp_path_factory):
    """A future report, from a process that runs nothing but the controls."""
    data = tmp_path_factory.mktemp("coverage") / "data"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "src"), "COVERAGE_FILE": str(data)}

    def coverage(*arguments):
        command = [sys.executable, "-m", "coverage", *arguments]
        return subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True).stdout

    def measure():
        coverage(
            "run", "--branch", "--source=tests_live,src/fleetvet/judges", "-m", "tests_unit.controls.directly"
        )
        return json.loads(coverage("json", "-q", "-o", "-"))

    with ThreadPoolExecutor() as pool:
        yield pool.submit(measure)


@pytest.fixture(scope="session", autouse=True)
def start_coverage_early(request):
    """The coverage is measured beside the other tests, and asked for last. With workers, one of them starts with it."""
    if any(map(needs_coverage, request.session.items)) and not hasattr(request.config, "workerinput"):
        request.getfixturevalue("coverage_of_the_controls")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: needs_coverage(item) != hasattr(config, "workerinput"))


def needs_coverage(item):
    return "coverage_of_the_controls" in item.fixturenames
