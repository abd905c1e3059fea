"""What the collector reports of a namespace. Both ends of the call use these definitions."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..containers.container_facts import Binding


@dataclass
class PodContainer:
    name: str
    image: str  # the id of the one that it runs
    state: str  # running, waiting or terminated
    why: str  # the reason that it waits, or ended
    is_ready: bool
    restarts: int
    uptime: float
    exit_code: int  # of its last run that ended
    is_out_of_memory: bool
    is_starting: bool  # it runs, and the kubelet does not expect it to be ready yet


@dataclass
class Pod:
    name: str
    workload: str  # such as `deployment/planner`, or `pod/NAME` if no Deployment or StatefulSet owns it
    owner: str  # the kind of what would replace it; empty for a bare pod
    phase: str
    address: str
    age: float
    is_ready: bool
    was_ready: bool  # at some time since its containers started
    why_pending: str
    is_current: bool  # whether it has the newest template of its StatefulSet
    restart_policy: str
    containers: list[PodContainer]
    named_ports: dict[str, int]
    probed_ports: list[int]  # to which the kubelet connects, from outside the pod, to call it ready
    host_ports: list[Binding]  # of its node, that lead to it
    labels: dict[str, str]
    declared_ports: list[int]
    own_containers: list[str]  # the default one, or else all that last
    is_on_host_network: bool
    other_networks: str  # those that Multus adds
    sandbox: str  # its runtime class, unless that is known to use the node's own kernel
    has_storage_limit: bool  # one that the kubelet enforces by eviction, and that no disk shows
    listeners: list[Binding] | None = None  # its own, if they had to be read and could be
    why_unseen: str = ""
    last_lines: list[str] = field(default_factory=list)  # masked
    why_no_log: str = ""


@dataclass
class Workload:
    name: str
    wanted: int  # replicas
    is_rolling: bool
    is_stuck: bool
    labels: dict[str, str]  # of its pods
    named_ports: dict[str, int]


@dataclass
class ServicePort:
    port: int
    target: str  # a number, or the name of a pod's port
    node_port: int


@dataclass
class Service:
    name: str
    address: str  # empty if it is headless
    selector: dict[str, str]
    ports: list[ServicePort]
    outer_names: list[str]  # those of its load balancer, and its external addresses
    ready_pods: list[str]  # its ready endpoints


@dataclass
class Namespace:
    name: str
    kubectl: list[str]  # the command, with the context and the namespace
    is_direct: bool  # whether the collector runs in the cluster, as a pod or on a node
    pods: list[Pod]
    workloads: list[Workload]
    services: list[Service]
    unread: dict[str, str]  # the resources that could not be listed, and why
    now: float
