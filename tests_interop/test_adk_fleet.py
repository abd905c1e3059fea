"""Faults between agents, on Google's ADK and a real Jaeger, which are installed here and run in namespaces."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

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
    pid: str
    gateway: str  # its process id within the namespace

    def inside(self, *command):
        return ("nsenter", "-t", self.pid, "--net", "--pid", *command)

    def listens(self, *ports):
        listed = subprocess.check_output(self.inside("ss", "-Hltn"), text=True)
        return all(f":{port} " in listed for port in ports)

    def run(self, folder, declared, *arguments):
        folder.mkdir(exist_ok=True)
        saved = f"--save={folder}/run.json"
        return check(folder, declared, saved, *arguments, command=self.inside(*FLEETVET, "run"))


@pytest.fixture(scope="module")
def shop(install, jaeger):
    fleet = install(ADK, "fixtures.interop.adk_fleet")
    with process(*NAMESPACES, "sh", "-ec", START, jaeger, *fleet) as outer:
        gateway = outer.stdout.readline().strip()
        assert gateway, "the fleet did not start"
        shop = Shop(subprocess.check_output(["pgrep", "-P", str(outer.pid)], text=True).strip(), gateway)
        until(lambda: shop.listens(*range(9000, 9005), 9411, 16686))
        yield shop


def saved(folder, case=REFUND):
    return next(
        each for each in json.loads((folder / "run.json").read_text())["results"] if each["case"] == case
    )


def test_the_healthy_fleet_is_green(shop, tmp_path):
    """The runs meet each other's traffic. One reads OTLP JSON, for which the store gives 500 until a trace arrives."""
    runs = [
        registry(),
        registry(path="/api/v3/traces/{trace}"),
        registry(path="/api/v3/traces/{trace}", delay="300ms"),
        registry(traces=False),
    ]
    selected = ["", "", "record", ""]  # with so short a delay, no limit can be trusted
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda n: shop.run(tmp_path / str(n), runs[n], "-k", selected[n]), range(4)))
    for outcome in outcomes:
        assert outcome.red == {}, outcome.output
    for result in (saved(tmp_path / "0"), saved(tmp_path / "1")):
        assert result["facts"] == {"models": "big-1", "model_calls": "3", "tokens": "1200"}
        assert {tuple(hop[:3]) for hop in result["hops"]} >= {
            ("concierge", "billing", True),
            ("billing", "gateway", True),
        }


FAULTS = {
    "stale_token": (
        "not_delegated",
        "no call reached billing: POST http://127.0.0.1:9001 ended with HTTP 401",
    ),
    "stale_url": ("not_delegated", "no call reached billing: POST http://127.0.0.1:9099"),
    "smaller_model": ("wrong_value", 'models is ["small-1"]'),
    "ping_pong": ("wrong_value", "model_calls is 23"),
    "double_tokens": ("wrong_value", "tokens is 2400"),
}


def test_faults_between_agents(shop, tmp_path):
    declared = registry()
    asks = declared["agents"][0]["asks"]
    asks[:] = [asks[0] | {"id": fault, "prompt": f"{PROMPT} ({fault})", "tries": 1} for fault in FAULTS]
    outcome = shop.run(tmp_path, declared, "-k", "test_ask")
    for fault, (reason, says) in FAULTS.items():
        case = outcome.cases[f"test_ask[concierge.{fault}]"]
        assert (case.reason, says in case.message) == (reason, True), outcome.output
    assert "-value" not in outcome.output + outcome.xml + (tmp_path / "run.json").read_text()


def test_a_gateway_that_is_down_is_one_root_cause(shop, tmp_path):
    subprocess.run(shop.inside("kill", "-KILL", shop.gateway), check=True)
    until(lambda: not shop.listens(9004))
    outcome = shop.run(tmp_path, registry())
    red = outcome.red
    assert red.pop("test_listening[gateway]") == "not_listening"
    assert {
        REFUND,
        *(f"test_sentinel_echo[{id}]" for id in ("concierge", "billing", "shipping")),
    } <= red.keys()
    assert all("gateway" in outcome.cases[case].message for case in red), outcome.output
    assert "by 1 root cause" in outcome.output
