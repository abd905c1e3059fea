"""Faults between agents, on Google's ADK and a real Jaeger, which are installed here and run in namespaces."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from fixtures.harness import FLEETVET, check, process
from fixtures.sandbox import until

pytestmark = pytest.mark.timeout(900)
ADK = (
    "google-adk[a2a,mcp] a2a-sdk[http-server] opentelemetry-exporter-zipkin-json "
    "opentelemetry-instrumentation-asgi opentelemetry-instrumentation-httpx"
)
# When the first process of a PID namespace ends, so do all the others.
NAMESPACES = ("unshare", "--net", "--pid", "--fork", "--kill-child")
START = 'ip link set lo up; "$0" --collector.zipkin.host-port=:9411 2>/dev/null & exec "$@"'
SECRET, PROMPT = "billing-secret-value", "What is the refund window for order {token}?"
REFUND = "test_ask[concierge.refund]"


def registry(*, traces=True, **changes):
    limits = {"models": ["big-1"], "model_calls": {"max": 4}, "tokens": {"max": 2000}, "errors": []}
    follow_up = {"prompt": "And a refund of gifts in {token}?", "via": "billing"}
    asks = [
        {"id": "refund", "prompt": PROMPT, "via": "billing", "text": {"contains": "30 days"}},
        {"id": "parcel", "prompt": "Where is parcel {token}?", "via": "shipping", "then": [follow_up]},
    ]
    if traces:
        asks[0]["trace"] = limits
        asks.append({"id": "record", "prompt": "Find the record of {token}.", "via": "orders"})
    return ({"traces": {"service": "jaeger"} | changes} if traces else {}) | {
        "defaults": {"v03": "any", "stall_limit": "10s", "needs": ["gateway"]},
        "agents": [
            {
                "id": "concierge",
                "port": 9000,
                "needs": ["billing", "shipping", "orders", "gateway"],
                "asks": asks,
            },
            {"id": "billing", "port": 9001, "headers": {"Authorization": f"Bearer {SECRET}"}},
            {"id": "shipping", "port": 9002},
        ],
        "services": [
            {"id": "orders", "port": 9003, "mcp": {"tools": ["find_order"]}},
            {"id": "gateway", "port": 9004},
            {"id": "jaeger", "port": 16686},
        ],
    }


@dataclass
class Shop:
    folder: Path
    pid: str
    gateway: str  # its process id within the namespace

    def inside(self, *command):
        return ("nsenter", "-t", self.pid, "--net", "--pid", *command)

    def listens(self, *ports):
        listed = subprocess.check_output(self.inside("ss", "-Hltn"), text=True)
        return all(f":{port} " in listed for port in ports)

    def run(self, folder, fault="", *arguments, **changes):
        (self.folder / "fault").write_text(fault)
        folder.mkdir(exist_ok=True)
        saved = f"--save={folder}/run.json"
        return check(folder, registry(**changes), saved, *arguments, command=self.inside(*FLEETVET, "run"))


@pytest.fixture(scope="module")
def shop(install, jaeger, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "fault").write_text("")
    fleet = (*install(ADK, "fixtures.interop.adk_fleet"), folder / "fault")
    with process(*NAMESPACES, "sh", "-ec", START, jaeger, *fleet) as outer:
        gateway = outer.stdout.readline().strip()
        assert gateway, "the fleet did not start"
        shop = Shop(
            folder, subprocess.check_output(["pgrep", "-P", str(outer.pid)], text=True).strip(), gateway
        )
        until(lambda: shop.listens(*range(9000, 9005), 9411, 16686))
        yield shop


def saved(folder, case=REFUND):
    return next(
        each for each in json.loads((folder / "run.json").read_text())["results"] if each["case"] == case
    )


def test_the_healthy_fleet_is_green_in_20_runs(shop, tmp_path):
    """Four run at once, so that each meets the others' traffic. Every other one reads OTLP JSON."""
    paths = ["/api/traces/{trace}", "/api/v3/traces/{trace}"] * 10
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda n: shop.run(tmp_path / str(n), path=paths[n]), range(20)))
    for n, outcome in enumerate(outcomes):
        assert outcome.red == {}, outcome.output
        result = saved(tmp_path / str(n))
        assert result["facts"] == {"models": "big-1", "model_calls": "3", "tokens": "1200"}
        assert {tuple(hop[:3]) for hop in result["hops"]} >= {
            ("concierge", "billing", True),
            ("billing", "gateway", True),
        }


def test_a_trace_is_awaited_though_the_store_gives_500_until_it_arrives(shop, tmp_path):
    """With so short a delay, the first read comes before the spans."""
    shop.run(tmp_path, "", "-k", "record", path="/api/v3/traces/{trace}", delay="300ms")
    result = saved(tmp_path, "test_ask[concierge.record]")
    assert result["status"] == "holds", result["seen"]


def test_via_needs_no_traces(shop, tmp_path):
    assert shop.run(tmp_path, traces=False).red == {}
    red = shop.run(tmp_path, "stale_token", traces=False).red
    assert red == {REFUND: "not_delegated", "test_ask[concierge.parcel]": "not_delegated"}


@pytest.mark.parametrize(
    ("fault", "reason", "says"),
    [
        (
            "stale_token",
            "not_delegated",
            "no call reached billing: POST http://127.0.0.1:9001 ended with HTTP 401",
        ),
        ("stale_url", "not_delegated", "no call reached billing: POST http://127.0.0.1:9099"),
        ("smaller_model", "wrong_value", 'models is ["small-1"]'),
        ("ping_pong", "wrong_value", "model_calls is 23"),
        ("double_tokens", "wrong_value", "tokens is 2400"),
    ],
)
def test_a_fault_between_agents(shop, tmp_path, fault, reason, says):
    outcome = shop.run(tmp_path, fault, "-k", "not parcel")
    assert outcome.red == {REFUND: reason}, outcome.output
    assert says in outcome.cases[REFUND].message
    assert "-value" not in outcome.output + outcome.xml + (tmp_path / "run.json").read_text()


def test_a_gateway_that_is_down_is_one_root_cause(shop, tmp_path):
    subprocess.run(shop.inside("kill", "-KILL", shop.gateway), check=True)
    until(lambda: not shop.listens(9004))
    outcome = shop.run(tmp_path)
    red = outcome.red
    assert red.pop("test_listening[gateway]") == "not_listening"
    assert {
        REFUND,
        *(f"test_sentinel_echo[{id}]" for id in ("concierge", "billing", "shipping")),
    } <= red.keys()
    assert all("gateway" in outcome.cases[case].message for case in red), outcome.output
    assert "by 1 root cause" in outcome.output
