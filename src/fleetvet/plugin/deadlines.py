"""Ending a team's check at its deadline.

pytest-timeout raises once. A test that then waits for a stuck thread, in its clean-up or a fixture's, would hang.
"""

import signal
import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pytest
from pytest_timeout import is_debugging  # type: ignore[import-untyped]

from fleetvet.plugin.items import CASE

_TO_RESTORE = 120.0  # seconds that a drill has for putting back what it stopped


class Overdue(BaseException):
    """Not an Exception, so that a test which catches those still ends."""


class Deadlines:
    def __init__(self, seconds: Mapping[str, float]) -> None:
        self._seconds = seconds  # by the name of the case

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item) -> bool | None:
        """Takes pytest-timeout's place. For a built-in it would time the wait, and the runner times the check."""
        return CASE in item.stash or None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, Any]:
        with self._timed(item, is_teardown=False):
            return (yield)

    pytest_runtest_call = pytest_runtest_setup

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, Any]:
        with self._timed(item, is_teardown=True):
            return (yield)

    @contextmanager
    def _timed(self, item: pytest.Item, *, is_teardown: bool) -> Iterator[None]:
        limit = self._seconds.get(item.name) if isinstance(item, pytest.Function) else None
        if not limit or threading.current_thread() is not threading.main_thread():
            yield
            return
        to_clean_up = max(limit, _TO_RESTORE if item.get_closest_marker("drill") else 1.0)
        is_overdue = False

        def expire(*_: object) -> None:
            nonlocal is_overdue
            if not is_debugging():
                is_overdue = True
                raise Overdue

        before = signal.signal(signal.SIGALRM, expire)
        signal.setitimer(signal.ITIMER_REAL, to_clean_up if is_teardown else limit, to_clean_up)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)
        if is_overdue:  # the test caught it, and went on
            raise Overdue
