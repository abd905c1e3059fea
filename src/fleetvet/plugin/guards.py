"""Failures of a team's check that pytest would let pass, or only warn of."""

import asyncio
import functools
import inspect
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pytest

from fleetvet.engine.loops import DaemonExecutor
from fleetvet.engine.verdict import STOPS

_FAILURES = (AssertionError, pytest.fail.Exception, *STOPS)


def guarded(test: Any, requiring_await: Callable[[], AbstractContextManager[None]]) -> Any:
    """The test, which now raises for each of them."""

    @functools.wraps(test)
    async def awaited(*arguments: Any, **keywords: Any) -> None:
        asyncio.get_running_loop().set_default_executor(DaemonExecutor())
        with requiring_await(), _raising_for_threads(), _raising_for_coroutines(), _raising_for_tasks():
            _refuse(await test(*arguments, **keywords))

    @functools.wraps(test)
    def called(*arguments: Any, **keywords: Any) -> None:
        with requiring_await(), _raising_for_threads(), _raising_for_coroutines():
            _refuse(test(*arguments, **keywords))

    return awaited if inspect.iscoroutinefunction(test) else called


def _refuse(returned: object) -> None:
    """It may be a violation, from an invariant that lacks its decorator."""
    if returned is not None:
        raise TypeError(
            "a plain test must assert, and return nothing; to return a verdict, use @fleetvet.invariant"
        )


@contextmanager
def _raising_for_threads() -> Iterator[None]:
    """For a thread that ends with an exception, such as a failed assertion."""
    endings = list[threading.ExceptHookArgs]()
    usual, threading.excepthook = threading.excepthook, endings.append
    try:
        yield
    finally:
        threading.excepthook = usual
    for ending in endings:
        if ending.exc_value and ending.exc_type is not SystemExit:  # which is one way to end a thread
            raise ending.exc_value


@contextmanager
def _raising_for_coroutines() -> Iterator[None]:
    """For a call of the team's own async function without `await`, as in `assert is_up(service)`.

    Python warns when it discards such a call. Made an error, that warning goes to `sys.unraisablehook`.
    """
    forgotten, usual, thread = list[str](), sys.unraisablehook, threading.current_thread()

    def note(unraisable: Any) -> None:
        if inspect.iscoroutine(unraisable.object) and threading.current_thread() is thread:
            forgotten.append(unraisable.object.__name__)
        else:
            usual(unraisable)

    sys.unraisablehook = note
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "coroutine .* was never awaited")
            yield
    finally:
        sys.unraisablehook = usual
    if forgotten:
        raise TypeError(f"the call of {forgotten[0]} needs `await`, in an `async def` test")


@contextmanager
def _raising_for_tasks() -> Iterator[None]:
    """For a task that nobody awaits, if it has failed or has not even begun."""
    loop, earlier, failures = asyncio.get_running_loop(), asyncio.all_tasks(), list[BaseException]()

    def note(_: object, context: dict[str, Any]) -> None:
        if isinstance(error := context.get("exception"), _FAILURES):
            failures.append(error)
        else:
            loop.default_exception_handler(context)

    usual = loop.get_exception_handler()
    loop.set_exception_handler(note)
    try:
        yield
    finally:
        loop.set_exception_handler(usual)
    if failures:
        raise failures[0]
    for task in asyncio.all_tasks() - earlier:
        work = task.get_coro()
        if (
            inspect.iscoroutine(work)
            and inspect.getcoroutinestate(work) == inspect.CORO_CREATED
            and not task.cancelling()
        ):
            raise TypeError(f"the task of {work.__name__} needs `await`")
