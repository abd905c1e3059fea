"""The plain transport, against servers that frame their replies in each way."""

import asyncio

import pytest

from fleetvet.wire.http.connection import MAX_BODY, Connection
from fleetvet.wire.http.exchange import Fault
from fleetvet.wire.http.plain import PlainTransport

OK = b"HTTP/1.1 200 OK\r\n"
EMPTY = OK + b"Content-Length: 0\r\n\r\n"
# name: (the reply, whether the server then hangs up, the fault, the connections that two samples take)
SERVERS = {
    "a length": (OK + b"Content-Length: 2\r\n\r\n{}", False, None, 1),
    "chunks": (OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", False, None, 1),
    "early hints": (b"HTTP/1.1 103 Early Hints\r\n\r\n" + EMPTY, False, None, 1),
    "HTTP/1.0": (b"HTTP/1.0 200 OK\r\n\r\n{}", True, None, 2),
    "a close that is announced": (OK + b"Connection: close\r\nContent-Length: 0\r\n\r\n", False, None, 2),
    "a close that is not": (EMPTY, True, None, 2),
    "half a reply": (OK + b"Content-Length: 9\r\n\r\n{}", True, Fault.CUT, 2),
    "no reply": (
        b"",
        True,
        Fault.CUT,
        3,
    ),  # the second is tried again, as after a kept-alive connection closed
    "not HTTP": (b"SSH-2.0\r\n\r\n", False, Fault.CUT, 3),
    "a flood": (OK + b"\r\n" + bytes(2 * MAX_BODY), False, Fault.TOO_LARGE, 2),
}


@pytest.mark.parametrize("name", SERVERS)
async def test_two_samples(name):
    reply, hangs_up, fault, connections = SERVERS[name]
    writers = []

    async def serve(reader, writer):
        writers.append(writer)
        while await reader.read(4096):
            writer.write(reply)
            if hangs_up:
                writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with Connection(PlainTransport(None), url, {}) as link:
            for _ in range(2):
                exchange = await link.send("GET", "/", limit=30, repeatable=True)
                assert (exchange.ok, exchange.fault) == (not fault, fault)
                await asyncio.sleep(0.05)
        for writer in writers:
            writer.transport.abort()
    assert len(writers) == connections
