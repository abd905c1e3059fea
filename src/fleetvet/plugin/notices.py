"""What a drill must say on the terminal before it acts, past pytest's capture and from the probes' thread."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress

import pytest

from fleetvet.targets.drills import NOTICES


class _Terminal(logging.Handler):
    def __init__(self, scrub: Callable[[str], str]) -> None:
        super().__init__()
        self._scrub, self.descriptor = scrub, os.dup(2)

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a terminal that hung up must not end the drill
            os.write(self.descriptor, f"{self._scrub(record.getMessage())}\n".encode())


def show(config: pytest.Config, scrub: Callable[[str], str]) -> None:
    """Call it while pytest is being configured, when standard error is not captured."""
    NOTICES.addHandler(terminal := _Terminal(scrub))
    config.add_cleanup(lambda: os.close(terminal.descriptor))
    config.add_cleanup(lambda: NOTICES.removeHandler(terminal))
