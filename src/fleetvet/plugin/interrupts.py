"""Ctrl-C, SIGTERM and SIGHUP. Each ends the run in order, at a moment when that spoils no record."""

import functools
import signal
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest


class Interrupts:
    """A signal waits until the run is inside `allowed`. Only the first counts, so winding down is never cut short."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_allowed = self._is_requested = self._was_raised = False
        for number in _stops() if threading.current_thread() is threading.main_thread() else ():
            before = signal.signal(number, self._request)
            config.add_cleanup(functools.partial(_restore, number, before))

    def _request(self, *_: object) -> None:
        self._is_requested = True
        self._raise_if_due()

    def _raise_if_due(self) -> None:
        if self._is_requested and self._is_allowed and not self._was_raised:
            self._was_raised = True
            raise KeyboardInterrupt

    @contextmanager
    def allowed(self, is_allowed: bool = True) -> Iterator[None]:
        before, self._is_allowed = self._is_allowed, is_allowed
        try:
            self._raise_if_due()
            yield
        finally:
            self._is_allowed = before
        self._raise_if_due()

    def pytest_runtest_logstart(self) -> None:
        """Python drops an exception that is raised inside a finalizer, and a plain test may swallow one."""
        if self._is_requested and not self._config.pluginmanager.has_plugin("dsession"):
            self._was_raised = True
            raise KeyboardInterrupt

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, Any]:
        with self.allowed():
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Generator[None, Any, Any]:
        with self.allowed():
            return (yield)

    pytest_runtest_call = pytest_runtest_setup

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, Any, Any]:
        """The process that leads xdist's workers runs no test. It waits for their reports."""
        with self.allowed(self._config.pluginmanager.has_plugin("dsession")):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self) -> Generator[None, Any, Any]:
        if not self._is_allowed:
            return (yield)
        with self.allowed(False):
            return (yield)


def _stops() -> list[signal.Signals]:
    """Under nohup, a hang-up stays ignored."""
    is_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM] if is_nohup else [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def _restore(number: int, handler: Any) -> None:
    signal.signal(number, handler)
