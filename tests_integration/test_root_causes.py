"""One fault is one root cause, on agents of the official SDK."""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fixtures.harness import check, serve
from fleetvet.demo.fleet import reserve
from fleetvet.report import result
from fleetvet.report.one_run import pack

FAULTS = {
    "billing": "",
    "concierge": "delegates",
    "stock": "says_failed",
    "mail": "says_nothing",
    "faq": "falls_back",
}
FAILED = [f"test_sentinel_echo[{id}]" for id in FAULTS if id != "faq"]


@pytest.fixture(scope="module")
def fleet():
    """Its registry, and the socket of its gateway, which is bound but does not listen."""
    with reserve(1) as (gateway,):
        port = gateway.getsockname()[1]
        command = (sys.executable, "-m", "fixtures.dependents", f"http://127.0.0.1:{port}")
        specs = {id: {"fault": fault} for id, fault in FAULTS.items()} | {
            "vault": {"fault": "falls_back", "auth": "strict"}
        }
        with serve(specs, command=command) as served:
            registry = {
                "defaults": {"needs": "gateway", "stall_limit": "30s"},
                "agents": [
                    served[id].entry(**{"needs": "billing"} if id == "concierge" else {}) for id in FAULTS
                ],
                "services": [{"id": "gateway", "port": port, "requests": [{"id": "health"}]}],
            }
            yield registry, gateway, served


@contextmanager
def answering(bound, status):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_POST = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(bound.getsockname(), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = bound
    bound.listen()
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    try:
        yield
    finally:
        server.shutdown()


@pytest.mark.parametrize("arguments", [[], ["-k", "echo"], ["-n", "2"]], ids=" ".join)
def test_a_gateway_that_is_down(fleet, arguments, tmp_path):
    outcome = check(tmp_path, fleet[0], "--save=run.json", *arguments)
    assert outcome.code == 1
    assert "by 1 root cause." in outcome.output
    assert "at risk:  faq:" in outcome.output
    assert "provider" not in outcome.output + outcome.xml
    assert len({outcome.red[name] for name in FAILED}) > 1, "each fails in its own way"
    for name in FAILED:
        way = "billing, and so " if "concierge" in name else ""
        cause = f"it needs {way}gateway, which is down (test_listening[gateway]: not_listening: "
        assert outcome.cases[name].outcome == "failure"
        assert outcome.cases[name].message.split(": ", 2)[2].startswith(cause)
        assert outcome.cases[name].body.startswith(outcome.cases[name].message)
        assert f"fails:    {name}" in outcome.output
    saved = json.loads((tmp_path / "run.json").read_text())
    causes = {each["case"]: each.get("cause") for each in saved["results"]}
    assert [causes[name] for name in FAILED] == [["test_listening[gateway]", "not_listening"]] * 4
    assert ("test_listening[gateway]" in outcome.cases) == ("-k" not in arguments)
    text = pack.render(result.load(tmp_path / "run.json"), "markdown")
    assert text.count("\n### ") == 1
    assert "| faq | agent | at risk | gateway (declared only) |" in text
    assert "| `needs` | billing, stock, mail, faq | no ask proves the call to gateway | via |" in text


def test_the_optional_checks_of_an_agent_fail_under_the_same_cause(fleet, tmp_path):
    billing = fleet[2]["billing"].entry(extra_checks=["streaming", "background", "context_isolation"])
    outcome = check(tmp_path, fleet[0] | {"agents": [billing]})
    assert "by 1 root cause." in outcome.output
    assert "it needs gateway" in outcome.cases["test_streaming[billing]"].message
    assert "it needs gateway" in outcome.cases["test_context_isolation[billing]"].message


def test_a_missing_credential_needs_no_key(fleet, tmp_path):
    outcome = check(tmp_path, {"agents": [fleet[2]["vault"].entry(extra_checks="all")]})
    assert len(set(outcome.red.values()) - {"blocked"}) > 1
    assert "by 1 root cause." in outcome.output
    assert "Give the agent working credentials" in outcome.cases["test_sentinel_echo[vault]"].body


def test_a_gateway_that_fails_and_then_recovers(fleet, tmp_path):
    """It comes last, since the gateway's socket listens from here on."""
    registry, gateway, _ = fleet
    with answering(gateway, 500):
        outcome = check(tmp_path, registry, "-k", "echo")
    assert list(outcome.red) == FAILED
    assert "by 1 root cause." in outcome.output
    assert all(
        "which is failing (test_request[gateway.health]" in outcome.cases[name].message for name in FAILED
    )
    with answering(gateway, 200):
        assert check(tmp_path, registry, "-k", "echo or gateway").red == {}
