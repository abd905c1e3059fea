"""Keeping secrets off the terminal, whoever writes to it: pytest, a log handler or a team's check."""

import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import Any

import pytest

from fleetvet.plugin.internals import capture_begun_anew
from fleetvet.report.masking import Mask


def mask_terminal(config: pytest.Config, mask: Mask) -> None:
    if config.pluginmanager.has_plugin("terminalreporter"):
        writer = config.get_terminal_writer()
        write = writer.write
        vars(writer)["write"] = lambda text, **style: write(mask(text), **style)
    if config.option.capture in ("no", "tee-sys"):  # otherwise what is printed comes back through that writer
        config.add_cleanup((undo := ExitStack()).close)
        with capture_begun_anew(config, undo):  # or it would copy to the streams that it found at its start
            undo.enter_context(redirect_stdout(_MaskedOutput(sys.stdout, mask)))
            undo.enter_context(redirect_stderr(_MaskedOutput(sys.stderr, mask)))


class _MaskedOutput:
    def __init__(self, file: Any, mask: Mask) -> None:
        self._file, self._mask = file, mask

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, text: str) -> int:
        self._file.write(self._mask(text))
        return len(text)
