"""The plain transport against httpx's own, on servers that frame their replies in each way."""

import asyncio
import gzip
import random
import socket
import struct
from contextlib import suppress

import httpx
import pytest

from fleetvet.wire.http.connection import MAX_BODY, Connection
from fleetvet.wire.http.exchange import Fault
from fleetvet.wire.http.plain import PlainTransport

OK = b"HTTP/1.1 200 OK\r\n"
BODY = b"Content-Length: 2\r\n\r\n{}"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
IDLE_TOO_LONG = b"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
PACKED = gzip.compress(b"{}")
CLOSE, RESET, WHEN_IDLE = "close", "reset", "wait until the client has the reply"
# name: (the steps with which the server answers each request, the fault)
SERVERS = {
    "a length": ([OK + BODY], None),
    "chunks": ([CHUNKED + b"2\r\n{}\r\n0\r\n\r\n"], None),
    "chunks with an extension and a trailer": ([CHUNKED + b"2;a=b\r\n{}\r\n0\r\nX: y\r\n\r\n"], None),
    "gzip": ([OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(PACKED) + PACKED], None),
    "no content": ([b"HTTP/1.1 204 No Content\r\n\r\n"], None),
    "early hints": ([b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + OK + BODY], None),
    "no phrase, and bare line feeds": ([b"HTTP/1.1 200\nContent-Length: 2\n\n{}"], None),
    "folded, repeated and Latin-1 headers": ([OK + b"A: b\r\n c\r\nA: d\r\nE: \xe9\r\n" + BODY], None),
    "20 kB of headers": ([OK + b"Cookie: " + b"c" * 20_000, b"\r\n" + BODY], None),
    "90 kB of headers": ([OK + b"Cookie: " + b"c" * 90_000, b"\r\n" + BODY], None),
    "300 kB of headers": ([OK + b"Cookie: " + b"c" * 300_000, b"\r\n" + BODY], Fault.CUT),
    "HTTP/1.0": ([b"HTTP/1.0 200 OK\r\n\r\n{}", CLOSE], None),
    "a close that is announced": ([OK + b"Connection: close\r\n" + BODY], None),
    "a close that is not": ([OK + BODY, CLOSE], None),
    "a 408 when idle": ([OK + BODY, WHEN_IDLE, IDLE_TOO_LONG], None),
    "a 408 when idle, and a close": ([OK + BODY, WHEN_IDLE, IDLE_TOO_LONG, CLOSE], None),
    "a second reply when idle": ([OK + BODY, WHEN_IDLE, OK + b"Content-Length: 2\r\n\r\n[]"], None),
    "a line end when idle": ([OK + BODY, WHEN_IDLE, b"\r\n"], None),
    "a reset when idle": ([OK + BODY, WHEN_IDLE, RESET], None),
    "a reset": ([RESET], Fault.CUT),
    "no reply": ([CLOSE], Fault.CUT),
    "half the headers": ([OK + b"Content-", CLOSE], Fault.CUT),
    "half a body": ([OK + b"Content-Length: 9\r\n\r\n{}", CLOSE], Fault.CUT),
    "no last chunk": ([CHUNKED + b"2\r\n{}\r\n", CLOSE], Fault.CUT),
    "a chunk of no size": ([CHUNKED + b"x\r\n{}\r\n"], Fault.CUT),
    "two lengths": ([OK + b"Content-Length: 3\r\n" + BODY], Fault.CUT),
    "an upgrade that nobody asked for": ([b"HTTP/1.1 101 Switching Protocols\r\n\r\n"], Fault.CUT),
    "not HTTP": ([b"SSH-2.0\r\n\r\n"], Fault.CUT),
    "a flood": ([OK + b"\r\n" + bytes(2 * MAX_BODY)], Fault.TOO_LARGE),
}


async def three_calls(transport, steps, seed):
    """What the client made of two reads and a message, and the bytes that each connection brought the server."""
    received, writers, cuts = [], [], random.Random(seed)
    has_reply, has_answered = asyncio.Event(), asyncio.Event()

    async def answer(writer):
        for step in steps:
            if step == WHEN_IDLE:
                await has_reply.wait()
            elif step in (CLOSE, RESET):
                lingering = struct.pack("ii", step == RESET, 0)
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, lingering)
                writer.close()
            else:
                cut = cuts.randrange(len(step))
                writer.write(step[:cut])
                await asyncio.sleep(0.002)
                writer.write(step[cut:])

    async def serve(reader, writer):
        writers.append(writer)
        received.append(requests := [])
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(2 if head.startswith(b"POST") else 0)
                requests.append(head.replace(b":%d" % port, b"") + body)
                await answer(writer)
                has_answered.set()

    seen = []
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        async with Connection(transport, f"http://127.0.0.1:{port}", {"X-Key": "k"}) as link:
            for method, body in (("GET", None), ("GET", None), ("POST", {})):
                has_reply.clear()
                has_answered.clear()
                got = await link.send(method, "/a b?c=é", limit=30, body=body, repeatable=method == "GET")
                seen.append((got.fault, got.status, got.headers, got.text))
                has_reply.set()
                await has_answered.wait()
                await asyncio.sleep(0.01)
        for writer in writers:
            writer.transport.abort()
    return seen, received


@pytest.mark.parametrize("name", SERVERS)
async def test_it_sends_and_reads_what_httpx_does(name):
    steps, fault = SERVERS[name]
    seen, received = await three_calls(PlainTransport(None), steps, name)
    assert [each[0] for each in seen] == [fault] * 3
    assert (seen, received) == await three_calls(httpx.AsyncHTTPTransport(verify=False), steps, name)
