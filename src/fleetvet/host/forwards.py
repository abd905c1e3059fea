"""Processes that forward loopback ports here to a pod, as `kubectl port-forward` does."""

import asyncio
import os
import re
import signal
from asyncio.subprocess import PIPE, STDOUT
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from fleetvet.common.errors import NotObserved
from fleetvet.common.text import span

MAX_OPEN = 12  # each takes about 58 MB
_LINGER = 0.5  # seconds for which an idle one is kept from others, since a check's next call usually follows at once
# `read` ends when our end of its pipe closes, so the forwarder cannot outlive a killed fleetvet.
_SUPERVISOR = '"$@" </dev/null & exec >&- 2>&-; read -r _; kill $!; wait'


class Forward(NamedTuple):
    command: tuple[str, ...]
    ports: int  # how many it forwards
    to: str  # in words
    is_sure: bool = True  # whether a refused connection shows that nothing in the pod listens


class Forwarder:
    def __init__(self, forward: Forward, limit: float) -> None:
        self.users, self.idle_since = 0, 0.0
        self.ports: dict[int, int] = {}  # the local one for each of the pod's
        self._forward, self._limit = forward, limit
        self._said, self._ready = deque[str](maxlen=2), asyncio.Event()
        self.running = asyncio.create_task(self._run())

    async def _run(self) -> None:
        command = ["sh", "-c", _SUPERVISOR, "sh", *self._forward.command]
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, start_new_session=True
        )
        assert process.stdin
        assert process.stdout
        try:
            async for line in process.stdout:
                if found := re.match(rb"Forwarding from 127\.0\.0\.1:(\d+) -> (\d+)", line):
                    self.ports[int(found[2])] = int(found[1])
                    if len(self.ports) == self._forward.ports:
                        self._ready.set()
                elif not line.startswith((b"Forwarding from", b"Handling connection")):
                    self._said.append(line.decode(errors="replace").strip()[:600])
        finally:
            self._ready.set()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.stdin.close()
            await process.wait()

    async def opened(self) -> None:
        try:
            await asyncio.wait_for(self._ready.wait(), self._limit)
        except TimeoutError:
            self.running.cancel()
            raise NotObserved(f"no forward to {self._forward.to} opened within {span(self._limit)}") from None
        if len(self.ports) < self._forward.ports:
            raise NotObserved(f"cannot forward to {self._forward.to}: {self.complaint}")

    @property
    def complaint(self) -> str:
        return " / ".join(self._said) or "no message"

    async def has_ended(self, within: float) -> bool:
        return bool((await asyncio.wait([self.running], timeout=within))[0])

    def release(self) -> None:
        self.users, self.idle_since = self.users - 1, asyncio.get_running_loop().time()


class Forwarders:
    """At most MAX_OPEN at once. An idle one makes room for the next."""

    def __init__(self) -> None:
        self._open: dict[Forward, Forwarder] = {}
        self.connecting = asyncio.Lock()  # one for all, since they share the API server

    async def acquire(self, forward: Forward, limit: float) -> Forwarder:
        """The caller must `release` it."""
        while True:
            self._open = {key: each for key, each in self._open.items() if not each.running.done()}
            if forward in self._open and not self._open[forward].running.cancelling():
                break
            if forward not in self._open and len(self._open) < MAX_OPEN:
                self._open[forward] = Forwarder(forward, limit)
                break
            self._end_an_idle_one()
            await asyncio.sleep(0.02)
        forwarder = self._open[forward]
        forwarder.users += 1
        try:
            await forwarder.opened()
        except BaseException:
            forwarder.release()
            raise
        return forwarder

    def _end_an_idle_one(self) -> None:
        oldest = min(self._open.values(), key=lambda each: (each.users > 0, each.idle_since))
        is_idle = not oldest.users and asyncio.get_running_loop().time() - oldest.idle_since > _LINGER
        if is_idle and not oldest.running.cancelling():
            oldest.running.cancel()

    async def close(self) -> None:
        for forwarder in self._open.values():
            if not forwarder.running.cancelling():
                forwarder.running.cancel()
        await asyncio.gather(*(each.running for each in self._open.values()), return_exceptions=True)
