"""Each folder of tests is collected only when it is asked for, so a bare `pytest` never dials a fleet."""

import os

import pytest

from fixtures import Unavailable
from fleetvet import plugin

pytest_plugins = ["fleetvet.plugin"]
SUITES = ("unit", "integration", "interop")


def pytest_configure(config):
    if not plugin.is_live(config) or plugin.named_markers(config) & set(
        SUITES
    ):  # a live run needs no dev extra
        from hypothesis import settings

        settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
        settings.load_profile("seeded")


def pytest_ignore_collect(collection_path, config):
    if collection_path.parent != config.rootpath:
        return None
    wanted = plugin.named_markers(config) & set(SUITES)
    if plugin.is_live(config):
        wanted.add("live")
    return collection_path.name not in {f"tests_{name}" for name in wanted or ["unit"]} or None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if (suite := item.nodeid.partition("/")[0].removeprefix("tests_")) in SUITES:
            item.add_marker(suite)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """A missing real component skips its tests on a contributor's machine, and fails them in CI."""
    try:
        return (yield)
    except Unavailable as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(missing))


pytest_runtest_call = pytest_runtest_setup
