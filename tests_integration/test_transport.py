"""TLS, proxies, IPv6 and gRPC."""

import datetime
import os
import socket
import socketserver
import threading
from contextlib import suppress

import pytest
import trustme

from fixtures import Unavailable
from fixtures.harness import check, serve
from fleetvet.demo.fleet import reserve

QUICK = ("-k", "not event_loop")


def pem(folder, name, blob):
    blob.write_to_path(folder / name)
    return str(folder / name)


def test_tls(tmp_path):
    ca, past = trustme.CA(), datetime.datetime(2020, 1, 1)
    ca_file = pem(tmp_path, "ca.pem", ca.cert_pem)
    issued = {
        "valid": ca.issue_cert("127.0.0.1"),
        "expired": ca.issue_cert("127.0.0.1", not_before=past.replace(year=2019), not_after=past),
        "mismatch": ca.issue_cert("other.example"),
        "untrusted": trustme.CA().issue_cert("127.0.0.1"),
        "client": ca.issue_cert("client.example"),
    }
    files = {
        name: pem(tmp_path, f"{name}.pem", cert.private_key_and_cert_chain_pem)
        for name, cert in issued.items()
    }
    tls = {name: [files[name]] for name in ("valid", "expired", "mismatch", "untrusted")}
    tls |= {"mutual": [files["valid"], ca_file], "not-mutual": [files["valid"]], "plain": []}
    with serve({id: {"tls": pair, "url": "https://127.0.0.1:{port}"} for id, pair in tls.items()}) as served:
        agents = [
            agent.entry(
                url=f"https://127.0.0.1:{agent.port}",
                **{"client_cert": "client.pem"} if "mutual" in id else {},
            )
            for id, agent in served.items()
        ]
        outcome = check(tmp_path, {"defaults": {"ca_file": "ca.pem"}, "agents": agents}, *QUICK, cwd="/")
    assert {name: reason for name, reason in outcome.red.items() if reason != "blocked"} == {
        "test_card_name[expired]": "certificate_expired",
        "test_card_name[mismatch]": "certificate_mismatch",
        "test_card_name[untrusted]": "certificate_untrusted",
        "test_card_name[plain]": "tls_failed",
        "test_auth_enforced[not-mutual]": "anonymous_accepted",
    }
    assert outcome.cases["test_auth_enforced[mutual]"].outcome == "passed"


@pytest.fixture
def proxy():
    """Forwards to the loopback port that a request names, whatever its host."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            head = self.request.recv(65536)
            server.seen.append(head)
            port = int(head.split()[1].split(b":")[2].partition(b"/")[0])
            try:
                upstream = socket.create_connection(("127.0.0.1", port))
            except OSError:
                return self.request.sendall(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n")
            with upstream:
                threading.Thread(target=pump, args=(upstream, self.request, b""), daemon=True).start()
                return pump(self.request, upstream, head)

    def pump(source, sink, data):
        with suppress(OSError):
            while data := data or source.recv(65536):
                sink.sendall(
                    data.replace(b" http://inner.invalid:", b" /", 1).replace(
                        b" /%d" % sink.getpeername()[1], b" ", 1
                    )
                )
                data = b""

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.daemon_threads = [], True
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_an_explicit_proxy_is_used(tmp_path, proxy):
    with serve({"inner": {"url": "http://inner.invalid:{port}"}}, spare=1) as served:
        agents = [
            agent.entry(url=f"http://inner.invalid:{agent.port}", proxy=proxy.url)
            for agent in served.values()
        ]
        outcome = check(tmp_path, {"agents": agents}, "-k", "listening or inner and not loop")
    assert outcome.red == {"test_listening[spare0]": "not_listening"}
    assert outcome.cases["test_sentinel_echo[inner]"].outcome == "passed"


def test_neither_the_environment_nor_a_card_can_divert_credentials(tmp_path, proxy):
    with serve({"a": {"url": proxy.url, "auth": "strict"}}) as served:
        agents = [served["a"].entry(headers={"Authorization": "Bearer right-secret-value"})]
        environment = os.environ | dict.fromkeys(("HTTP_PROXY", "http_proxy", "ALL_PROXY"), proxy.url)
        outcome = check(tmp_path, {"agents": agents}, *QUICK, env=environment)
    assert outcome.red == {"test_card_url[a]": "wrong_port"}
    assert proxy.seen == []


def test_ipv6(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        raise Unavailable("there is no IPv6 loopback") from None
    with serve({"six": {"ipv6": True, "url": "http://[::1]:{port}"}}) as served:
        assert check(tmp_path, {"address": "::1", "agents": [served["six"].entry()]}, *QUICK).red == {}


def test_grpc(tmp_path):
    faults = {"fine": "chunks", "polled": "polled", "silent": "silent", "old": "grpc_v03", "undeclared": ""}
    with reserve(len(faults) + 1) as sockets:
        *ports, closed = [each.getsockname()[1] for each in sockets]
    specs = {
        id: {"fault": fault, "grpc_port": port}
        for (id, fault), port in zip(faults.items(), ports, strict=True)
    }
    with serve(specs | {"dead": {"advertises": [["", "GRPC", "1.0"]]}}) as served:
        over_grpc = {"binding": "grpc", "extra_checks": ["streaming"]}
        agents = [
            served[id].entry(grpc_port=spec["grpc_port"], **over_grpc) for id, spec in list(specs.items())[:4]
        ]
        agents += [served["undeclared"].entry(), served["dead"].entry(grpc_port=closed)]
        outcome = check(tmp_path, {"agents": agents}, *QUICK)
    assert outcome.red == {
        "test_sentinel_echo[silent]": "token_only_in_user_message",
        "test_streaming[silent]": "stream_answer_wrong",
        "test_v03_rejection[old]": "v03_served",
        "test_card_url[dead]": "wrong_port",
        "test_card_interfaces[dead]": "interface_dead",
    }
    assert "gRPC" in outcome.cases["test_sentinel_echo[fine]"].body
    assert outcome.cases["test_card_interfaces[undeclared]"].reason == "interface_not_dialled"


def test_a_port_that_never_answers_a_connect_is_not_listening(tmp_path):
    """Once the backlog is full, the kernel drops further attempts, as a firewall would."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        registry = {"services": [{"id": "s", "port": full.getsockname()[1], "timeout": "300ms"}]}
        case = check(tmp_path, registry).cases["test_listening[s]"]
    assert case.reason == "not_listening"
    assert "no answer within" in case.message
