"""All that fleetvet needs of pytest and that pytest does not promise. `test_internals.py` fails when one moves."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from _pytest.junitxml import xml_key


@contextmanager
def capture_begun_anew(config: pytest.Config, undo: ExitStack) -> Iterator[None]:
    """Stops pytest's capture for the block, so that it takes up the streams that the block sets, until `undo`."""
    manager = config.pluginmanager.getplugin("capturemanager")
    manager.stop_global_capturing()
    yield
    manager.start_global_capturing()
    manager.suspend_global_capture()
    undo.callback(manager.stop_global_capturing)


class WorkOrder(str):
    """A failure's text. pytest takes the `message` of the JUnit element from `reprcrash`."""

    @property
    def reprcrash(self) -> SimpleNamespace:
        return SimpleNamespace(message=self.partition("\n")[0])


class JunitWriter:
    """pytest's own, which has no public way to give its XML, or to keep from writing and naming its file."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._writer = config, config.stash[xml_key]
        self._writer.logfile = os.devnull

    def add(self, report: pytest.TestReport) -> None:
        """A report that is for the JUnit file alone."""
        self._writer.pytest_runtest_logreport(report)

    def write(self, path: str) -> None:
        self._writer.logfile = path
        try:
            self._writer.pytest_sessionfinish()
        finally:
            self._writer.logfile = os.devnull
            self._config.pluginmanager.unregister(self._writer)
            del self._config.stash[xml_key]
            self._writer.node_reporters_ordered.clear()  # or it keeps every case, and writes them once more
