"""Nothing is blamed on an agent that is the fault of the path to it, or of this machine."""

import asyncio
import socket
import socketserver
import threading
import time
from contextlib import contextmanager

import httpx
import pytest

from fixtures import require_program
from fixtures.harness import FLEETVET, accepts, check, process, serve
from fixtures.sandbox import until
from fleetvet import NotObserved, registry
from fleetvet.demo.fleet import reserve
from fleetvet.wire.network import Network


@pytest.fixture(scope="module")
def served():
    specs = {
        "a": {"seconds": 0.4},
        "limited": {
            "fault": "polled",
            "seconds": 1.5,
            "wire": "5-a-second",
            "bindings": ["JSONRPC", "HTTP+JSON"],
        },
    }
    with serve(specs | {f"n{n}": {"seconds": 0.3} for n in range(6)}, spare=1) as served:
        yield served


@contextmanager
def tinyproxy(folder, *settings):
    program = require_program("tinyproxy")
    with reserve(1) as [held]:
        port = held.getsockname()[1]
    (folder / "proxy.conf").write_text(
        "\n".join([f"Port {port}", "Listen 127.0.0.1", "LogLevel Critical", *settings, ""])
    )
    with process(program, "-d", "-c", folder / "proxy.conf"):
        until(lambda: accepts(port))
        yield f"127.0.0.1:{port}"


@pytest.mark.parametrize(
    ("settings", "alive", "dead"),
    [
        ([], "", "not_listening"),
        (["ConnectPort 1"], "", "not_observed"),
        (["Deny 127.0.0.1"], "not_observed", "not_observed"),
        (["BasicAuth me other"], "not_observed", "not_observed"),
    ],
    ids=["open", "no tunnels", "forbidden", "a wrong password"],
)
def test_only_the_targets_own_answer_counts_behind_a_real_proxy(served, tmp_path, settings, alive, dead):
    with tinyproxy(tmp_path, *settings) as address:
        proxy = f"http://me:a/secret@{address}"
        services = [
            served["spare0"].entry(proxy=proxy, requests=[{"id": "r", "status": [403, 500]}]),
            served["n0"].entry(proxy=proxy),
        ]
        outcome = check(
            tmp_path,
            {"agents": [served["a"].entry(proxy=proxy)], "services": services},
            "-k",
            "listening or echo or request",
        )
    assert {name: case.reason for name, case in outcome.cases.items()} == {
        "test_listening[a]": alive,
        "test_sentinel_echo[a]": alive,
        "test_listening[n0]": alive,
        "test_listening[spare0]": dead,
        "test_request[spare0.r]": "blocked" if dead == "not_listening" else dead,
    }
    assert "a/secret" not in outcome.xml + outcome.output


def test_a_limit_of_five_posts_a_second_is_no_alarm(served, tmp_path):
    outcome = check(
        tmp_path,
        {"agents": [served["limited"].entry(stall_limit="1s", extra_checks=["task_readback", "overlap"])]},
    )
    assert (outcome.red, served["limited"].counts()["turns"]) == ({}, 3)


@contextmanager
def in_front(pick, lingers=None):
    """The port of a proxy. `pick` gives a request's server, from the bodies that its connection has carried.

    With `lingers`, it closes each connection that many seconds after one reply, without saying so.
    """

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            bodies = b""
            while request := self.rfile.readline().decode().split():
                lines = iter(self.rfile.readline, b"\r\n")
                headers = dict(line.decode().strip().lower().split(": ", 1) for line in lines)
                bodies += (body := self.rfile.read(int(headers.get("content-length", 0))))
                url = f"http://127.0.0.1:{pick(bodies).port}{request[1]}"
                reply = client.request(request[0], url, headers=headers, content=body)
                head = b"HTTP/1.1 %d X\r\ncontent-length: %d\r\n\r\n" % (
                    reply.status_code,
                    len(reply.content),
                )
                self.wfile.write(head + reply.content)
                if lingers is not None:
                    return time.sleep(lingers)
            return None

    settings = {"request_queue_size": 64, "handle_error": lambda *_: None}
    Server = type("Server", (socketserver.ThreadingTCPServer,), settings)
    with httpx.Client(trust_env=False) as client, Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@pytest.mark.parametrize("delay", [0, 0.05])
def test_a_server_that_closes_each_connection_without_saying_so(served, tmp_path, delay):
    before, behind = served["a"].counts()["turns"], f"http://127.0.0.1:{served['a'].port}"
    with in_front(lambda bodies: served["a"], delay) as port:
        agent = {"id": "a", "port": port, "public_url": behind, "stall_limit": "1s"}
        assert check(tmp_path, {"agents": [agent]}).red == {}
    assert served["a"].counts()["turns"] == before + 1


def test_a_blocked_worker_that_no_sample_reaches_is_no_pass(served, tmp_path):
    with (
        serve({"blocked": {"seconds": 1.2, "fault": "blocking"}}) as apart,
        in_front(lambda bodies: apart["blocked"] if b"SendMessage" in bodies else served["a"]) as port,
    ):
        outcome = check(tmp_path, {"agents": [{"id": "a", "port": port, "stall_limit": "1s"}]}, "-k", "loop")
    assert outcome.red == {"test_event_loop[a]": "not_sampled"}
    assert "other workers" in outcome.xml


@pytest.mark.parametrize("limit", [16, 20, 48])
def test_a_low_limit_on_open_files(served, tmp_path, limit):
    agents = [
        {"id": f"n{n}", "url": f"http://localhost:{served[f'n{n}'].port}", "stall_limit": "2s"}
        for n in range(6)
    ]
    command = ("prlimit", f"--nofile={limit}", *FLEETVET, "run")
    reasons = set(check(tmp_path, {"agents": agents}, command=command).red.values())
    assert reasons <= ({"not_observed", "blocked"} if limit < 48 else set())


def test_a_card_with_32_hanging_interfaces_is_bounded(tmp_path):
    hanging = {"wire": "hang", "advertises": [[f"/{n}", "JSONRPC", "1.0"] for n in range(31)]}
    with serve({"a": hanging}) as served:
        outcome = check(
            tmp_path, {"agents": [served["a"].entry(timeout="500ms", headers={"X-Key": "abcdefgh"})]}
        )
    assert outcome.red["test_card_interfaces[a]"] == "interface_dead"
    assert "Turns spent: 1." in outcome.output or "Turns spent: 2." in outcome.output
    assert outcome.xml.count("no complete reply") < 20


def test_a_name_that_the_resolver_cannot_answer_for_is_not_a_dead_agent(monkeypatch):
    def fail(*_, **__):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    with pytest.raises(NotObserved, match="resolver"):
        asyncio.run(
            Network(registry.parse(b"agents: [{id: a, port: 1}]", "f", {})).dial("agent.example", 1, 1)
        )
