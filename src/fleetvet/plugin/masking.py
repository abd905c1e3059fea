"""Keeping secrets off the terminal, whoever writes to it: pytest, a log handler or a team's check."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import pytest

from fleetvet.common import plain
from fleetvet.plugin.internals import capture_begun_anew
from fleetvet.report.masking import Mask


def own_secrets() -> Iterator[str]:
    """Those of this process's environment, which a team's check may use though the registry does not."""
    for name, value in os.environ.items():
        is_named = plain.SECRET_NAME.search(name) and "SESSION_" not in name and not value.startswith("/")
        if is_named or "://" in value:
            yield from (part for part in plain.hidden(name, value) if len(part) >= 6)


def as_log(text: str) -> str:
    """For what a team's code says outside of any case, when no registry may be loaded."""
    from fleetvet.host.collector import secrets  # most runs need nothing of the collector

    known = secrets.of(os.environ, [])
    return "\n".join(plain.addresses(secrets.mask(line, known)) for line in text.split("\n"))


@contextmanager
def printing_as_log() -> Iterator[None]:
    with (
        redirect_stdout(_MaskedOutput(sys.stdout, as_log)),
        redirect_stderr(_MaskedOutput(sys.stderr, as_log)),
    ):
        yield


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
