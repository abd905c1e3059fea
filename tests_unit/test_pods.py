"""Pods and Services in shapes that the tests on a real cluster leave out."""

import datetime
from dataclasses import replace

import pytest

from fleetvet import NotObserved
from fleetvet.host.collector.containers.client import Client
from fleetvet.host.collector.facts import attempt
from fleetvet.host.collector.kubernetes import manifests, pods
from fleetvet.host.collector.kubernetes.cluster_facts import Namespace
from fleetvet.host.runtimes.kubernetes import _state_of
from fleetvet.host.runtimes.kubernetes_routes import Cluster

SIDECAR = {
    "name": "side",
    "restartPolicy": "Always",
    "ports": [{"name": "http", "containerPort": 8000, "hostPort": 8555}],
}


def ago(seconds):
    return (datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=seconds)).isoformat()


def running(name, restarts, seconds):
    return {
        "name": name,
        "ready": True,
        "restartCount": restarts,
        "state": {"running": {"startedAt": ago(seconds)}},
    }


def raw_pod():
    """Its main container was often restarted long ago, and its sidecar is restarting now."""
    return {
        "kind": "Pod",
        "metadata": {"name": "a", "labels": {"app": "a"}, "creationTimestamp": ago(9000)},
        "spec": {"containers": [{"name": "main"}], "initContainers": [SIDECAR]},
        "status": {
            "phase": "Running",
            "podIP": "10.0.0.2",
            "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [running("main", 9, 8000)],
            "initContainerStatuses": [running("side", 4, 5)],
        },
    }


def cluster(**spec):
    raw = {"metadata": {"name": "a"}, "spec": {"selector": {"app": "a"}} | spec}
    slices = [{"ports": spec.get("ports"), "endpoints": [{"targetRef": {"name": "a"}}]}]
    found = [manifests.pod(raw_pod(), {})], [], [manifests.service(raw, slices)]
    return Cluster(Namespace("shop", ["kubectl"], True, *found, {}, 0.0))


def test_a_sidecar_that_keeps_restarting_shows_while_it_is_ready():
    state = _state_of(manifests.pod(raw_pod(), {}), 60)
    assert (state.restarts, state.uptime < 60) == (4, True)


@pytest.mark.parametrize(
    ("declared", "status", "phase"),
    [
        ({"startupProbe": {}}, {"started": False}, "changing"),
        ({"startupProbe": {}}, {"started": True}, "unfit"),
        ({"startupProbe": {}}, {"started": False, "restartCount": 3}, "unfit"),
        ({"readinessProbe": {"initialDelaySeconds": 120}}, {"started": True}, "changing"),
        ({"readinessProbe": {"initialDelaySeconds": 30}}, {"started": True}, "unfit"),
        ({}, {"started": True}, "unfit"),
    ],
)
def test_a_pod_is_starting_for_as_long_as_its_probes_allow(declared, status, phase):
    raw = raw_pod()
    raw["spec"] = {"containers": [{"name": "main"} | declared]}
    raw["status"] = {
        "phase": "Running",
        "containerStatuses": [running("main", 0, 90) | {"ready": False} | status],
    }
    assert _state_of(manifests.pod(raw, {}), 60).phase == phase


def test_a_pod_whose_init_container_still_works_is_starting():
    raw = raw_pod()
    raw["spec"]["initContainers"] = [{"name": "migrate"}]
    raw["status"] = {
        "initContainerStatuses": [running("migrate", 0, 90) | {"ready": False}],
        "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "PodInitializing"}}}],
    }
    assert _state_of(manifests.pod(raw, {}), 60).phase == "changing"


def test_without_exec_a_wrong_target_port_is_named_beside_the_declared_one():
    route = cluster(clusterIP="10.96.0.2", ports=[{"port": 80, "targetPort": 9999}]).route(
        "pod/a", "a", 0, ""
    )
    assert route.leads_to == "the Service a leads to the target port 9999, and its pods declare 8000"


def test_without_exec_a_pod_on_its_nodes_network_is_exposed_and_not_known_to_hold_its_port():
    found = cluster(clusterIP="10.96.0.2", ports=[{"port": 80, "targetPort": 9000}])
    found.namespace.pods[0].is_on_host_network = True
    assert [each.port for each in found.sockets("pod/a", set()) if not each.is_private] == [9000]
    assert "any program may hold its port" in found.route("pod/a", "a", 0, "").unproven


def test_a_service_may_name_a_sidecars_port_and_a_host_port_is_not_private():
    found = cluster(clusterIP="10.96.0.2", ports=[{"port": 80, "targetPort": "http"}])
    assert found.route("pod/a", "a", 0, "").own_port == 8000
    assert [each.port for each in found.sockets("pod/a", set()) if not each.is_private] == [8555]


def test_a_headless_service_needs_no_port():
    route = cluster(clusterIP="None").route("pod/a", "a", 9000, "")
    assert (route.address, route.port, route.refusal) == ("10.0.0.2", 9000, "")


def test_from_outside_the_turns_do_not_always_go_to_one_replica():
    found = cluster(clusterIP="10.96.0.2", ports=[{"port": 80}]).namespace
    found.is_direct, found.pods = (
        False,
        [replace(found.pods[0], name=n, workload="deployment/a") for n in "ab"],
    )
    routes = [Cluster(found).route("deployment/a", "a", 0, "") for _ in range(60)]
    assert {route.forward.to for route in routes} == {"pod a", "pod b"}


def test_a_service_of_another_namespace_is_not_taken_for_its_namesake():
    found = cluster(clusterIP="10.96.0.2", ports=[{"port": 80}])
    assert found.route("pod/a", "a.shop.svc", 0, "").address == "10.96.0.2"
    with pytest.raises(NotObserved, match="namespace staging"):
        found.route("pod/a", "a.staging.svc", 0, "")


@pytest.mark.parametrize(
    ("default", "main", "found"),
    [
        ("main", {"env": [{"name": "MODE", "value": "debug"}]}, "['debug']"),
        ("main", {}, "[None]"),
        ("main", {"env": [{"name": "MODE", "value": "prod"}, {"name": "MODE", "valueFrom": {}}]}, "[None]"),
        ("main", {"command": ["env", "MODE=debug", "serve"]}, "sets MODE"),
        ("", {"env": [{"name": "MODE", "value": "prod"}]}, "['prod']"),
        ("", {"env": [{"name": "MODE", "value": "debug"}]}, "differs between the containers proxy, main"),
        (
            "",
            {"envFrom": [{"configMapRef": {"name": "debug"}}]},
            "differs between the containers proxy, main",
        ),
    ],
)
def test_a_variable_of_one_container_does_not_stand_for_another(monkeypatch, default, main, found):
    raw = raw_pod()
    raw["metadata"]["annotations"] = {manifests.DEFAULT_CONTAINER: default} if default else {}
    raw["spec"]["containers"] = [
        {"name": "proxy", "env": [{"name": "MODE", "value": "prod"}]},
        {"name": "main"} | main,
    ]
    printed = (0, "debug\n", "") if "envFrom" in main else (1, "", "terminated with exit code 1")
    monkeypatch.setattr(pods, "_manifests", lambda *_: [raw])
    monkeypatch.setattr(Client, "execute", lambda *_: printed)
    assert found in str(attempt(pods.variable, ["kubectl"], ["a"], "MODE", 5))


def test_a_variable_that_no_manifest_names_is_asked_of_each_container(monkeypatch):
    def execute(_, *words):
        return (0, "live\n", "") if "--container=side" in words else (1, "", "terminated with exit code 1")

    monkeypatch.setattr(pods, "_manifests", lambda *_: [raw_pod()])
    monkeypatch.setattr(Client, "execute", execute)
    assert pods.variable(["kubectl"], ["a"], "MODE", 5) == ["live"]
