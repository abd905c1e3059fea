"""The terminal during a run: saying what it is waiting for, past pytest's capture."""

import os
import sys
import time
from contextlib import nullcontext, suppress
from typing import Any

import pytest

from fleetvet.report import outputs

_LOG_EVERY = 10.0  # seconds between lines where they cannot be overwritten


class Progress:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._started, self._next_line = time.monotonic(), 0.0
        self._can_draw = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"  # before capture begins
        self._is_drawn = False

    @property
    def _terminal(self) -> Any:
        is_worker = hasattr(self._config, "workerinput")
        return None if is_worker else self._config.pluginmanager.get_plugin("terminalreporter")

    def update(self, in_flight: list[str], judged: int, total: int) -> None:
        elapsed = time.monotonic() - self._started
        text = f"{elapsed:.0f} s, {judged}/{total} judged, {len(in_flight)} turns in flight"
        text += f": {', '.join(in_flight[:3])}{', ...' if in_flight[3:] else ''}" if in_flight else ""
        if self._terminal and self._can_draw:
            self._draw(f" [{text}]")
        elif elapsed >= self._next_line and self._config.option.verbose >= 0:
            self._next_line = elapsed + _LOG_EVERY
            self.say(text)

    def clear(self) -> None:
        if self._is_drawn:
            self._draw("")

    def say(self, text: str) -> None:
        if terminal := self._terminal:
            with self._uncaptured():
                is_in_line = self._config.get_terminal_writer().width_of_current_line
                terminal.write(("\n" if is_in_line else "") + text + "\n", flush=True)

    def _draw(self, text: str) -> None:
        """After pytest's dots, without wrapping, and with the cursor put back."""
        self._is_drawn = bool(text)
        with self._uncaptured(), suppress(OSError):
            self._terminal.flush()
            print(f"\x1b7\x1b[?7l\x1b[K{text}\x1b[?7h\x1b8", end="", flush=True)

    def _uncaptured(self) -> Any:
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        return capture.global_and_fixture_disabled() if capture else nullcontext()


class TolerantOutput:
    """A closed pipe or a terminal that hung up must not end the run, whose verdicts go to its files."""

    def __init__(self, file: Any) -> None:
        self._file, self._is_broken = file, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, text: str) -> None:
        if not self._is_broken:
            try:
                self._file.write(text)
                self._file.flush()  # or else pytest's capture would meet the error
            except OSError as error:
                self._is_broken = True
                with suppress(OSError):  # Python would fail on what is left, at exit
                    outputs.give_up(self._file.fileno(), error)
                    self._file.flush()
