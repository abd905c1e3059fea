"""All that fleetvet needs of pytest and that pytest does not promise."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pytest


@contextmanager
def capture_begun_anew(config: pytest.Config, undo: ExitStack) -> Iterator[None]:
    """Stops pytest's capture for the block, so that it takes up the streams that the block sets, until `undo`."""
    manager = config.pluginmanager.getplugin("capturemanager")
    manager.stop_global_capturing()
    yield
    manager.start_global_capturing()
    manager.suspend_global_capture()
    undo.callback(manager.stop_global_capturing)
