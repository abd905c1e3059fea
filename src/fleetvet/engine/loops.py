"""Event loops that the code on them cannot bring down, and that never keep the process from ending."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class DaemonExecutor(ThreadPoolExecutor):
    """For `asyncio.to_thread`. A loop and the process each wait for the usual executor, even if a call is stuck."""

    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        outcome = Future[T]()
        outcome.set_running_or_notify_cancel()

        def work() -> None:
            try:
                outcome.set_result(function(*arguments, **keywords))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return outcome


def run_to_its_end(loop: asyncio.AbstractEventLoop, main: Coroutine[Any, Any, None]) -> None:
    """Like `asyncio.run`, except that `sys.exit` in some other task ends only that task."""
    loop.set_default_executor(DaemonExecutor())
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        task = runner.get_loop().create_task(main)
        task.add_done_callback(lambda _: loop.stop())
        while not task.done():
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
        with suppress(asyncio.CancelledError):
            task.result()


async def run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Awaits work on the loop of another thread. Cancelling this cancels the work."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
