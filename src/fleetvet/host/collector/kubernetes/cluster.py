"""One read-only look at a namespace. The API is listed once for each kind, however many workloads there are."""

from __future__ import annotations

import json
import os
import re
import socket
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from .. import references, secrets
from ..containers import networks
from ..containers.client import Client, Json
from ..containers.container_facts import Binding
from ..facts import CannotRead
from ..references import Reference
from . import manifests
from .cluster_facts import Namespace, Pod

_KINDS = "pods,services,deployments.apps,statefulsets.apps,endpointslices.discovery.k8s.io"
_OWN_NAMESPACE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"


def whereabouts(context: str | None, namespace: str | None, seconds: float) -> tuple[str, str]:
    """The names of the context and the namespace that are used. In a pod with no kubeconfig, there is no context."""
    return _whereabouts(Client("kubectl", time.monotonic() + seconds), context, namespace)


def _whereabouts(client: Client, context: str | None, namespace: str | None) -> tuple[str, str]:
    chosen = [f"--context={context}"] if context else []
    status, output, complaint = client.execute("config", "view", "--minify", "--output=json", *chosen)
    if not status:
        [found] = json.loads(output)["contexts"]
        return found["name"], namespace or found["context"].get("namespace", "default")
    if context or "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise CannotRead(f"kubectl has no context to use: {' '.join(complaint.split())}")
    with open(_OWN_NAMESPACE, encoding="utf-8") as file:
        return "", namespace or file.read().strip()


def survey(context: str | None, namespace: str | None, wanted: list[str], seconds: float) -> Namespace:
    """Of the `wanted` workloads, it also reads the logs of pods that are unwell, and sockets where it must."""
    client, found, raw_pods = _list(context, namespace, seconds)
    chosen = [pod for pod in found.pods if {pod.workload, f"pod/{pod.name}"} & {*wanted}]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pod: _look_inside(client, found, pod, raw_pods[pod.name]), chosen))
    found.now = time.time()
    return found


def overview(
    context: str | None, namespace: str | None, seconds: float
) -> tuple[Namespace, dict[str, list[Reference]]]:
    """For `fleetvet init` and `audit`: the namespace, and the addresses that each workload names."""
    _, found, raw_pods = _list(context, namespace, seconds)
    referred = {}
    for pod in found.pods:
        own = manifests.own_containers(raw_pods[pod.name])  # a claim is judged on those alone
        referred[pod.workload] = [
            reference if container in own else replace(reference, pins={})
            for container in manifests.lasting_containers(raw_pods[pod.name]["spec"])
            for reference in (
                *references.in_environment(manifests.environment(container)),
                *references.in_command(manifests.command(container)),
            )
        ]
    return found, referred


def _list(
    context: str | None, namespace: str | None, seconds: float
) -> tuple[Client, Namespace, dict[str, Json]]:
    deadline = time.monotonic() + seconds
    context, namespace = _whereabouts(Client("kubectl", deadline), context, namespace)
    options = [*([f"--context={context}"] if context else []), f"--namespace={namespace}"]
    client = Client("kubectl", deadline, options)
    # A kind that is forbidden makes the command fail, but the others are still printed.
    status, output, complaint = client.execute("get", _KINDS, "--output=json")
    forbidden = re.findall(r'cannot list resource "(\w+)"', complaint)
    errors = [line for line in complaint.splitlines() if line and not re.match(r"Warning:|[IWE]\d{4} ", line)]
    if status and (not forbidden or len(errors) > len(forbidden)):
        raise client.failure("get", status, errors[-1] if errors else complaint)
    try:
        items = json.loads(output)["items"]
    except (ValueError, KeyError):
        raise CannotRead("`kubectl get` printed no list") from None
    by_kind, slices, pods = defaultdict(list), defaultdict(list), defaultdict(list)
    for item in items:
        by_kind[item["kind"]].append(item)
    for each in by_kind["EndpointSlice"]:
        slices[each["metadata"].get("labels", {}).get("kubernetes.io/service-name")].append(each)
    revisions = {manifests.name(e): e.get("status", {}).get("updateRevision") for e in by_kind["StatefulSet"]}
    raw_pods = {raw["metadata"]["name"]: raw for raw in by_kind["Pod"] if _counts(raw)}
    for raw in raw_pods.values():
        pod = manifests.pod(raw, revisions)
        pods[pod.workload].append(pod)
    controllers = (*by_kind["Deployment"], *by_kind["StatefulSet"])
    nodes = {raw.get("status", {}).get("hostIP", "") for raw in by_kind["Pod"]} - {""}
    found = Namespace(
        name=namespace,
        kubectl=["kubectl", *options],
        is_direct=not context or any(map(_is_own_address, nodes)),
        pods=[pod for of_one in pods.values() for pod in of_one],
        workloads=[manifests.workload(raw, pods[manifests.name(raw)]) for raw in controllers],
        services=[manifests.service(raw, slices[raw["metadata"]["name"]]) for raw in by_kind["Service"]],
        unread={kind: f"this user may not `list` {kind} in the namespace {namespace}" for kind in forbidden},
        now=time.time(),
    )
    return client, found, raw_pods


def _counts(raw: Json) -> bool:
    """A terminating pod may still read as ready, and one that was evicted stays listed beside its successor."""
    is_replaced = raw["metadata"].get("ownerReferences") and raw.get("status", {}).get("phase") in (
        "Failed",
        "Succeeded",
    )
    return not raw["metadata"].get("deletionTimestamp") and not is_replaced


def _is_own_address(address: str) -> bool:
    """Connecting a UDP socket sends nothing."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))
        return bool(probe.getsockname()[0] == address)
    return False


def _look_inside(client: Client, found: Namespace, pod: Pod, raw: Json) -> None:
    unwell = [each for each in pod.containers if each.restarts or not each.is_ready]
    for container in sorted(unwell, key=lambda each: (each.is_ready, each.uptime))[:1]:
        command = ["logs", pod.name, f"--container={container.name}", f"--tail={secrets.LAST_LINES}"]
        try:
            # The log of the run before is what explains a restart, but it is not always there.
            status, text, _ = client.execute(*command, "--previous") if container.restarts else (1, "", "")
            text = client.run(*command) if status or text.startswith("unable to retrieve") else text
            pod.last_lines = manifests.masked(raw, text.splitlines())
        except CannotRead as error:
            pod.why_no_log = str(error) if "forbidden" in str(error).lower() else ""
    if pod.is_ready and _needs_sockets(found, pod):
        try:
            pod.listeners = _listeners(client, pod, raw)
        except CannotRead as error:
            pod.why_unseen = str(error)


def _needs_sockets(found: Namespace, pod: Pod) -> bool:
    """Each look costs an `exec`, so it is made only where the manifest leaves a question open."""
    if pod.is_on_host_network:
        return True
    services = [
        each for each in found.services if pod.name in each.ready_pods or "endpointslices" in found.unread
    ]
    targets = {str(pod.named_ports.get(port.target, port.target)) for each in services for port in each.ports}
    unprobed = targets - {*map(str, pod.probed_ports)}
    if not found.is_direct:
        return bool(unprobed or (services and not targets))
    # Here they only explain a refused connection, and one pod of a workload will do.
    first = next(each for each in found.pods if each.workload == pod.workload and each.is_ready)
    return pod is first and bool(unprobed - {*map(str, pod.declared_ports)})


def _listeners(client: Client, pod: Pod, raw: Json) -> list[Binding]:
    """On its node's network, a pod sees the sockets of the whole node, and only those that it has open are its own."""
    if pod.sandbox:
        raise CannotRead(f"its runtime class, {pod.sandbox}, may have a kernel of its own")
    table = networks.table_by_exec(client, pod.name, "--")
    if not pod.is_on_host_network:
        return list(networks.listening(table))
    if raw["spec"].get("hostPID"):
        raise CannotRead("it shares both the network and the processes of its node")
    inodes = set()
    for container in manifests.lasting_containers(raw["spec"]):
        inodes |= networks.open_sockets(client, pod.name, f"--container={container['name']}", "--")
    return list(networks.listening(networks.rows_of(table, inodes)))
