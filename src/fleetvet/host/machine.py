"""Running code on the fleet's host, here or through the user's own `ssh`."""

import asyncio
import functools
import json
import os
import secrets
import shlex
import shutil
import socket
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from fleetvet.common.addresses import is_loopback, netloc
from fleetvet.common.errors import NotObserved
from fleetvet.common.text import span
from fleetvet.registry.host import Host

_SSH = ("ssh", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "RemoteCommand=none")

_CALLS_AT_ONCE = 4  # sshd drops logins when ten are pending

# Makes the collector importable from memory, then calls one function of it. The markers set its
# answer apart from whatever the login shell prints.
_BOOTSTRAP = """
# calls {}
import importlib, importlib.util, json, sys
sources, module, function, arguments, marker = json.loads({!r})
class Memory:
    def find_spec(self, name, path=None, target=None):
        if name in sources:
            is_package = any(other.startswith(name + ".") for other in sources)
            return importlib.util.spec_from_loader(name, self, is_package=is_package)
    def create_module(self, spec): pass
    def exec_module(self, module):
        exec(compile(sources[module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Memory())
from fleetvet.host.collector.facts import attempt
answer = attempt(getattr(importlib.import_module(module), function), **arguments)
print(marker + json.dumps(answer, default=vars) + marker, flush=True)
"""


class NoAnswer(NotObserved):
    """A call was broken off. The host may have done all of its work, part or none, and may still be doing it."""


@functools.cache
def _sources() -> dict[str, str]:
    """The text of each module of the collector, by its name on the host."""
    root = Path(__file__).parents[2]
    files = [root / "fleetvet/common/plain.py", *root.glob("fleetvet/host/collector/**/*.py")]
    return dict.fromkeys(("fleetvet", "fleetvet.common", "fleetvet.host"), "") | {
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file.read_text()
        for file in files
    }


def script(function: Callable[..., Any], arguments: dict[str, Any], marker: str) -> bytes:
    """A program for `python -` that calls a function of the collector. Arguments never go on a command line."""
    module = function.__module__
    # The one module that changes the host is sent only when it is the one that is called.
    sources = {name: text for name, text in _sources().items() if name == module or "disturb" not in name}
    data = json.dumps([sources, module, function.__name__, arguments, marker])
    return _BOOTSTRAP.format(f"{module}.{function.__name__}", data).encode()


class Machine:
    def __init__(self, host: Host, address: str) -> None:
        self._host, self._address = host, address
        self._calls = asyncio.Semaphore(_CALLS_AT_ONCE)
        self._destination: asyncio.Task[str | None] | None = None
        self._tunnels: dict[tuple[str, int], asyncio.Task[Tunnel]] = {}

    async def destination(self) -> str | None:
        """Where ssh goes, or None if the host is this machine."""
        if self._host.ssh or self._host.local or is_loopback(self._address):
            return self._host.ssh
        self._destination = self._destination or asyncio.create_task(asyncio.to_thread(_other, self._address))
        return await self._destination

    async def call(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        async with self._calls:
            return await self._call(function, arguments)

    async def _call(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        destination, python = await self.destination(), self._host.python
        if destination:
            from_home = (python or "python3").replace("~/", "./", 1)  # where ssh starts
            remote = shlex.join([from_home, "-I", "-B", "-"])
            command = [*_SSH, "-o", "ClearAllForwardings=yes", "--", destination, remote]
        else:
            command = [os.path.expanduser(python or sys.executable), "-I", "-B", "-"]
        marker = secrets.token_hex(8)
        process = await _start(command)
        what = f"ssh {destination}" if destination else "the collector"
        try:
            async with asyncio.timeout(self._host.timeout):
                output, errors = await process.communicate(script(function, arguments, marker))
        except TimeoutError:
            raise NoAnswer(f"{what} did not finish within {span(self._host.timeout)}") from None
        finally:
            await _end(process)
        parts = output.decode(errors="replace").split(marker)
        if len(parts) == 3:
            with suppress(ValueError):
                return json.loads(parts[1])
        raise NoAnswer(f"{what} ended with status {process.returncode}: {_last_lines(errors)}")

    async def tunnel(self, host: str, port: int) -> "Tunnel":
        if (host, port) not in self._tunnels:
            opening = Tunnel().open(str(await self.destination()), netloc(host, port), self._host.timeout)
            self._tunnels[host, port] = asyncio.create_task(opening)
        return await self._tunnels[host, port]

    async def close(self) -> None:
        for opening in self._tunnels.values():
            opening.cancel()
        for tunnel in await asyncio.gather(*self._tunnels.values(), return_exceptions=True):
            if isinstance(tunnel, Tunnel):
                await tunnel.close()


class Tunnel:
    """A private Unix socket here, forwarded to a loopback port there."""

    path: str
    _process: Process
    _has_carried = False  # a reply

    async def open(self, destination: str, address: str, limit: float) -> "Tunnel":
        self.path = tempfile.mkdtemp(prefix="fleetvet-") + "/tunnel"
        # `cat` ends when our end of its pipe closes, so the tunnel cannot outlive a killed fleetvet.
        forward = ["-L", f"{self.path}:{address}", "--", destination, "echo fleetvet-ready; cat"]
        forward[:0] = ["-o", "LogLevel=INFO", "-o", "ClearAllForwardings=no"]  # a refusal is logged at INFO
        self._reading = asyncio.Lock()
        try:
            self._process = await _start([*_SSH, *forward])
            assert self._process.stdout
            await asyncio.wait_for(self._process.stdout.readuntil(b"fleetvet-ready"), limit)
        except (TimeoutError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            complaint = await self.complaint()
            await self.close()
            raise NotObserved(f"ssh {destination} opened no tunnel: {complaint}") from None
        except BaseException:
            await self.close()
            raise
        return self

    async def complaint(self) -> str:
        assert self._process.stderr
        with suppress(TimeoutError):
            async with self._reading:
                return _last_lines(await asyncio.wait_for(self._process.stderr.read(4096), 0.3))
        return ""

    def guard(self, transport: httpx.AsyncBaseTransport) -> httpx.AsyncBaseTransport:
        """A failure of the tunnel must not be taken for a failure of the service."""
        tunnel = self

        class Guarded(httpx.AsyncBaseTransport):
            aclose = transport.aclose

            async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
                try:
                    response = await transport.handle_async_request(request)
                except httpx.TransportError as error:
                    complaint = await tunnel.complaint()
                    if "open failed" in complaint or tunnel._process.returncode is not None:
                        raise NotObserved(f"the ssh tunnel failed: {complaint}") from None
                    # A shared ssh connection logs its refusals elsewhere. A TLS error shows that bytes came back.
                    if not tunnel._has_carried and "[SSL" not in str(error):
                        raise NotObserved(
                            "nothing came through the ssh tunnel: the host may forbid forwarding"
                        ) from None
                    raise
                tunnel._has_carried = True
                return response

        return Guarded()

    async def close(self) -> None:
        if hasattr(self, "_process"):
            await _end(self._process)
        shutil.rmtree(Path(self.path).parent, ignore_errors=True)


def _other(address: str) -> str | None:
    """`address`, unless it is one of this machine's own. Connecting a UDP socket sends nothing."""
    with suppress(OSError, UnicodeError):
        for family, kind, _, _, target in socket.getaddrinfo(address, 9, type=socket.SOCK_DGRAM):
            with socket.socket(family, kind) as probe:
                probe.connect(target)
                if is_loopback(str(target[0])) or probe.getsockname()[0] == target[0]:
                    return None
    return address


async def _start(command: list[str]) -> Process:
    try:  # in a session of its own, so that Ctrl-C reaches fleetvet alone, which then winds down in order
        return await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
    except OSError as error:
        raise NotObserved(f"cannot run {command[0]}: {error.strerror}") from None


async def _end(process: Process) -> None:
    if process.stdin:
        process.stdin.close()
    with suppress(ProcessLookupError):
        process.kill()
    with suppress(TimeoutError):  # a shared ssh connection may hold the pipes open
        await asyncio.wait_for(process.wait(), 1)


def _last_lines(errors: bytes) -> str:
    return " / ".join(errors.decode(errors="replace").strip().splitlines()[-2:]) or "no message"
