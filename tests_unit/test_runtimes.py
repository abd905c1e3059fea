"""What the runtimes for containers and Kubernetes work out by themselves. Their tests on real engines do the rest."""

import datetime
import ipaddress
import os
import sys

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetvet import NotObserved, registry
from fleetvet.host.collector.containers import engine, inspected, networks
from fleetvet.host.collector.containers.client import Client
from fleetvet.host.programs import Process
from fleetvet.routes.watched import Watched


def load(text):
    return registry.parse(text.encode(), "fleet.yaml", {})


@given(st.datetimes(datetime.datetime(1971, 1, 1), datetime.datetime(2200, 1, 1)), st.integers(-720, 840))
def test_a_time_is_read_in_any_zone(naive, minutes):
    moment = naive.replace(tzinfo=datetime.timezone(datetime.timedelta(minutes=minutes)))
    assert inspected.moment(moment.isoformat().replace("+00:00", "Z")) == pytest.approx(
        moment.timestamp(), abs=1e-5
    )


@given(st.ip_addresses(), st.integers(1, 65535))
def test_a_listening_socket_is_read_from_the_kernels_table(address, port):
    words = (address.packed[n : n + 4] for n in range(0, len(address.packed), 4))
    digits = "".join(f"{int.from_bytes(word, sys.byteorder):08X}" for word in words)
    table = f"sl local_address rem_address st\n0: {digits}:{port:04X} 0:0 0A\n1: {digits}:0001 0:0 01\n"
    found = [(ipaddress.ip_address(each.address), each.port) for each in networks.listening(table)]
    assert found == [(getattr(address, "ipv4_mapped", None) or address, port)]


def test_a_secret_is_masked_in_each_form_that_a_log_may_show():
    variables = ["SIGNING_KEY=first-line\r\nsecond-line", "AUTH=Basic dXNlcjpw", 'DB_PASS="in-quotes"']
    check = {"Test": ["CMD-SHELL", "ping --password opensesame"]}
    lines = ["first-line", "second-line", "dXNlcjpw", "in-quotes", "opensesame"]
    assert set(inspected.masked({"Config": {"Env": variables, "Healthcheck": check}}, lines)) == {
        "[redacted]"
    }


@pytest.mark.parametrize(
    ("printed", "complaint", "unknown"),
    [
        ('[{"Name": "a", "Driver": "bridge"}]', "network gone not found", {"gone"}),
        ("", "403 Forbidden", {"a", "gone"}),
    ],
)
def test_a_network_that_is_not_described_is_in_doubt_and_stops_nothing(
    monkeypatch, printed, complaint, unknown
):
    monkeypatch.setattr(Client, "execute", lambda *_: (1, printed, complaint))
    raw = {"NetworkSettings": {"Networks": {"a": {}, "gone": {}, "bridge": {}}}}
    assert networks.open_networks(Client("docker", 0), [raw]).keys() == unknown


async def test_no_request_follows_the_end_of_a_containers_process():
    sent = []
    transport = Watched(httpx.MockTransport(sent.append), Process(os.getpid(), "another id", "container a"))
    with pytest.raises(NotObserved, match="container a has stopped"):
        await transport.handle_async_request(httpx.Request("GET", "http://a"))
    assert not sent


@pytest.mark.parametrize("typed", ["deployment/a", "Deployment/a", "deploy/a", "deployments.apps/a"])
def test_a_workload_is_spelt_as_kubectl_takes_it(typed):
    assert load(f"agents: [{{id: a, workload: {typed}}}]").agents[0].runs_as == "workload deployment/a"


def test_a_claim_names_a_container_by_id_or_as_its_target_does():
    loaded = load(
        """
        defaults: {unit: agent}
        agents: [{id: a, container: shop/planner}, {id: b, port: 1}, {id: c, workload: sts/c}]
        host:
          unit_patterns: [shop/*, agent-*, "*/*"]
          environment: [{id: x, name: X, value: x, units: [a, shop/planner, c, agent]}]
        """
    )
    assert [each.runs_as for each in loaded.agents][:2] == ["container shop/planner", "agent.service"]
    assert loaded.host.unit_patterns == ("container shop/*", "agent-*.service", "workload */*")
    named = ("container shop/planner", "container shop/planner", "workload statefulset/c", "agent.service")
    assert loaded.host.environment[0].units == named


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("agents: [{id: a, container: a, unit: a}]", "only one of"),
        ("agents: [{id: a, workload: job/a}]", "deployment/NAME"),
        ("agents: [{id: a, container: a, grpc_port: 1}]", "its runtime says where"),
        (
            "agents: [{id: a, container: a}]\nhost: {code: [{id: x, units: [shop/b]}]}",
            "no target's `container`",
        ),
        ("agents: [{id: a, port: 1, unit: a}]\nhost: {code: [{id: x}]}", "missing `module`"),
        ("agents: [{id: a, workload: deploy/a}]\nhost: {code: [{id: x}]}", "missing `module`"),
    ],
)
def test_what_cannot_work_is_refused(text, says):
    with pytest.raises(registry.RegistryError, match=says):
        load(text)


@pytest.mark.parametrize(
    ("address", "is_elsewhere"),
    [
        ("unix:///run/podman.sock", False),
        ("ssh://core@127.0.0.1:5000/run/x", False),
        ("ssh://me@far/run/x", True),
    ],
)
def test_a_podman_on_another_machine_is_known_as_such(monkeypatch, address, is_elsewhere):
    monkeypatch.setenv("CONTAINER_HOST", address)
    version = {"Client": {"OsArch": "linux/amd64"}, "Server": {"Version": "5.8.0"}}
    assert bool(engine.describe(Client("podman", 0), version, [], []).elsewhere) == is_elsewhere
