"""Reading the objects that `kubectl get` prints."""

from __future__ import annotations

import time

from .. import secrets
from ..containers.client import Json
from ..containers.container_facts import Binding
from ..containers.inspected import PLAIN_RUNTIMES, moment
from .cluster_facts import Pod, PodContainer, Service, ServicePort, Workload

DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_ROLLOUT_DEADLINE = 600.0  # seconds. A StatefulSet has none, so it gets a Deployment's default


def name(raw: Json) -> str:
    return f"{raw['kind'].lower()}/{raw['metadata']['name']}"


def pod(raw: Json, revisions: dict[str, str]) -> Pod:
    """`revisions` gives the newest of each StatefulSet."""
    metadata, status, now = raw["metadata"], raw.get("status", {}), time.time()
    labels, conditions = metadata.get("labels", {}), _conditions(raw)
    owner: Json = next((each for each in metadata.get("ownerReferences", []) if each.get("controller")), {})
    workload, suffix = name(raw), f"-{labels.get('pod-template-hash')}"
    if owner.get("kind") == "StatefulSet":
        workload = f"statefulset/{owner['name']}"
    elif owner.get("kind") == "ReplicaSet" and owner["name"].endswith(suffix):
        workload = f"deployment/{owner['name'].removesuffix(suffix)}"
    # An init container counts until it has finished, which a sidecar never does.
    lasting = {each["name"] for each in lasting_containers(raw["spec"])}
    unfinished = [
        each
        for each in status.get("initContainerStatuses", [])
        if each["name"] in lasting or not each.get("ready")
    ]
    spec, runtime_class = raw["spec"], raw["spec"].get("runtimeClassName", "")
    containers = [_container(each, spec, now) for each in (*unfinished, *status.get("containerStatuses", []))]
    ready, started = conditions.get("Ready", {}), now - max((each.uptime for each in containers), default=0)
    return Pod(
        name=metadata["name"],
        workload=workload,
        owner=owner.get("kind", ""),
        phase=status.get("phase", "Pending"),
        address=status.get("podIP", ""),
        age=now - moment(metadata["creationTimestamp"]),
        is_ready=ready.get("status") == "True",
        was_ready=moment(ready.get("lastTransitionTime") or "") > started + 0.5,
        why_pending=conditions.get("PodScheduled", {}).get("message", "")[:300],
        is_current=labels.get("controller-revision-hash") == revisions.get(workload),
        restart_policy=raw["spec"].get("restartPolicy", "Always"),
        containers=containers,
        named_ports=_named_ports(raw["spec"]),
        probed_ports=_probed_ports(raw["spec"]),
        host_ports=_host_ports(raw["spec"]),
        labels=labels,
        declared_ports=[port["containerPort"] for port in _ports(spec)],
        own_containers=[each["name"] for each in own_containers(raw)],
        is_on_host_network=bool(spec.get("hostNetwork")),
        other_networks=metadata.get("annotations", {}).get("k8s.v1.cni.cncf.io/networks", ""),
        sandbox="" if runtime_class in PLAIN_RUNTIMES else runtime_class,
        has_storage_limit=_has_storage_limit(spec),
    )


def lasting_containers(spec: Json) -> list[Json]:
    """Its containers, and then its sidecars, which are declared among its init containers."""
    sidecars = [each for each in spec.get("initContainers", []) if each.get("restartPolicy") == "Always"]
    return [*spec["containers"], *sidecars]


def own_containers(raw: Json) -> list[Json]:
    """The container that the pod names as its default, or else all that last."""
    default = raw["metadata"].get("annotations", {}).get(DEFAULT_CONTAINER)
    containers = lasting_containers(raw["spec"])
    return [each for each in containers if each["name"] == default] or containers


def _conditions(raw: Json) -> dict[str, Json]:
    return {each["type"]: each for each in raw.get("status", {}).get("conditions", [])}


def _has_storage_limit(spec: Json) -> bool:
    limits = (each.get("resources", {}).get("limits", {}) for each in lasting_containers(spec))
    folders = (each.get("emptyDir") or {} for each in spec.get("volumes", []))
    return any("ephemeral-storage" in each for each in limits) or any("sizeLimit" in each for each in folders)


def _is_starting(status: Json, spec: Json, uptime: float) -> bool:
    """Of a container that runs. The kubelet ends one that outlasts its startupProbe."""
    declared = next((each for each in lasting_containers(spec) if each["name"] == status["name"]), None)
    if declared is None:  # an init container
        return True
    if "startupProbe" in declared and not status.get("started"):
        return True
    probe = declared.get("readinessProbe")
    return bool(probe and uptime < probe.get("initialDelaySeconds", 0) + probe.get("periodSeconds", 10))


def _container(status: Json, spec: Json, now: float) -> PodContainer:
    [(state, details)] = (status.get("state") or {"waiting": {}}).items()
    ended = details if state == "terminated" else status.get("lastState", {}).get("terminated", {})
    started = moment(details.get("startedAt") or ended.get("startedAt") or "")
    uptime = max(0.0, now - started) if started else 0.0
    return PodContainer(
        name=status["name"],
        image=status.get("imageID", "").rpartition("sha256:")[2],
        state=state,
        why=details.get("reason", ""),
        is_ready=status.get("ready", False),
        restarts=status.get("restartCount", 0),
        uptime=uptime,
        exit_code=ended.get("exitCode", 0),
        is_out_of_memory=ended.get("reason") == "OOMKilled",
        is_starting=state == "running" and _is_starting(status, spec, uptime),
    )


def _named_ports(spec: Json) -> dict[str, int]:
    return {port["name"]: port["containerPort"] for port in _ports(spec) if "name" in port}


def _host_ports(spec: Json) -> list[Binding]:
    """On the host's network, the API server gives each declared port a `hostPort`."""
    return [
        Binding(port.get("hostIP") or "0.0.0.0", port["hostPort"], port["containerPort"])
        for port in _ports(spec)
        if port.get("hostPort") and port.get("protocol", "TCP") == "TCP"
    ]


def _ports(spec: Json) -> list[Json]:
    return [port for container in lasting_containers(spec) for port in container.get("ports", [])]


def _probed_ports(spec: Json) -> list[int]:
    """A probe with a `host` goes elsewhere, and on the host's network the kubelet may share the pod's loopback."""
    named, found = _named_ports(spec), []
    for container in [] if spec.get("hostNetwork") else lasting_containers(spec):
        for kind in ("httpGet", "tcpSocket", "grpc"):
            if (probe := container.get("readinessProbe", {}).get(kind)) and not probe.get("host"):
                found.append(named.get(probe["port"], probe["port"]))
    return [port for port in found if isinstance(port, int)]


def workload(raw: Json, pods: list[Pod]) -> Workload:
    spec, status = raw["spec"], raw.get("status", {})
    wanted, is_unseen = (
        spec.get("replicas", 1),
        status.get("observedGeneration", 0) < raw["metadata"]["generation"],
    )
    if raw["kind"] == "Deployment":
        progress = _conditions(raw).get("Progressing", {}).get("reason", "")
        is_stuck = progress == "ProgressDeadlineExceeded" and not is_unseen
        is_rolling = not spec.get("paused") and progress != "NewReplicaSetAvailable"
    else:
        strategy = spec.get("updateStrategy", {})
        held_back = strategy.get("rollingUpdate", {}).get("partition", 0)
        newest = [each for each in pods if each.is_current]
        is_replacing = status.get("updateRevision") != status.get("currentRevision")
        is_rolling = (
            strategy.get("type") != "OnDelete"
            and is_replacing
            and (len(newest) < wanted - held_back or not all(each.is_ready for each in newest))
        )
        is_stuck = is_rolling and any(not each.is_ready and each.age > _ROLLOUT_DEADLINE for each in pods)
    template = spec["template"]
    labels = template["metadata"].get("labels", {})
    return Workload(
        name(raw), wanted, is_rolling or is_unseen, is_stuck, labels, _named_ports(template["spec"])
    )


def service(raw: Json, slices: list[Json]) -> Service:
    spec = raw["spec"]
    ports = [
        ServicePort(each["port"], str(each.get("targetPort", each["port"])), each.get("nodePort", 0))
        for each in spec.get("ports", [])
        if each.get("protocol", "TCP") == "TCP"
    ]
    balancers = raw.get("status", {}).get("loadBalancer", {}).get("ingress", [])
    outer = [
        *spec.get("externalIPs", []),
        *(each.get("hostname") or each.get("ip", "") for each in balancers),
    ]
    ready = [
        endpoint.get("targetRef", {}).get("name", "")
        for each in slices
        for endpoint in each.get("endpoints") or []
        if endpoint.get("conditions", {}).get("ready", True) and (each.get("ports") or not spec.get("ports"))
    ]
    address = "" if spec.get("clusterIP") in (None, "None") else spec["clusterIP"]
    return Service(raw["metadata"]["name"], address, spec.get("selector") or {}, ports, outer, ready)


def environment(container: Json) -> dict[str, str]:
    """The values that stand in the manifest itself."""
    return {
        each["name"]: each.get("value", "") for each in container.get("env", []) if "valueFrom" not in each
    }


def command(container: Json) -> list[str]:
    return " ".join([*container.get("command", []), *container.get("args", [])]).split()


def masked(raw: Json, lines: list[str]) -> list[str]:
    containers = [*raw["spec"].get("initContainers", []), *raw["spec"]["containers"]]
    known = [secret for each in containers for secret in secrets.of(environment(each), [command(each)])]
    return [secrets.mask(line, known) for line in lines]
