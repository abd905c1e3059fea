"""A connection to a container that may go away during a run, and leave its address to another."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import httpx

from fleetvet.common.errors import NotObserved

if TYPE_CHECKING:
    from fleetvet.host.programs import Process

_EXIT_TAKES = 0.2  # seconds between a process's dropping its connections and its end


def require_running(process: Process) -> None:
    with suppress(OSError):
        if process.cgroup in Path(f"/proc/{process.pid}/cgroup").read_text(errors="replace"):
            return
    raise NotObserved(f"{process.of} has stopped or was removed during this run, so it is dialled no more")


class Watched(httpx.AsyncBaseTransport):
    """It sends nothing once that process of this machine has ended."""

    def __init__(self, transport: httpx.AsyncBaseTransport, process: Process) -> None:
        self._transport, self._process = transport, process

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        require_running(self._process)
        try:
            return await self._transport.handle_async_request(request)
        except (httpx.TransportError, OSError):
            await asyncio.sleep(_EXIT_TAKES)
            require_running(self._process)
            raise

    async def aclose(self) -> None:
        await self._transport.aclose()
