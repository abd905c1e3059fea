"""Which Services lead to a workload, and how one of its ports is reached from here."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from fleetvet.common.addresses import canonical, is_loopback, netloc
from fleetvet.common.errors import NotObserved
from fleetvet.host.collector.kubernetes.cluster_facts import Namespace, Pod, Service, ServicePort
from fleetvet.host.forwards import Forward
from fleetvet.host.programs import Route, Socket


class Entrance(NamedTuple):
    """One port of a Service."""

    service: Service
    port: ServicePort
    target: int  # the port of the pods behind it, or 0 if they have none of the name that it gives

    @property
    def number(self) -> int:
        """What callers dial. A headless Service only gives them the pods' addresses."""
        return self.port.port if self.service.address else self.target


class Cluster:
    """One look at a namespace. `clock_offset` is the collector's time, less that of the event loop."""

    def __init__(self, namespace: Namespace, clock_offset: float = 0.0) -> None:
        self.namespace, self.clock_offset = namespace, clock_offset
        self.workloads = {each.name: each for each in namespace.workloads}
        self._pods = defaultdict[str, list[Pod]](list)
        for pod in sorted(namespace.pods, key=lambda each: (not each.is_ready, each.name)):
            for name in {pod.workload, f"pod/{pod.name}"}:
                self._pods[name].append(pod)
        self._labels = {name: [each.labels] for name, each in self.workloads.items()}
        for pod in namespace.pods:
            self._labels.setdefault(pod.workload, []).append(pod.labels)
        self._entrances: dict[str, list[Entrance]] = {}

    def require(self, *resources: str) -> None:
        for resource in resources:
            if why := self.namespace.unread.get(resource):
                raise NotObserved(why)

    def pods_of(self, name: str) -> list[Pod]:
        """Those that are ready come first."""
        return self._pods.get(name, [])

    def running(self, name: str) -> list[str]:
        self.require("pods")
        if not (found := [pod.name for pod in self.pods_of(name) if pod.phase == "Running"]):
            raise NotObserved(f"{name} has no running pod")
        return found

    def behind(self, service: Service) -> list[str]:
        """The workloads that it selects, or else the one of its own name, which it was surely meant to."""
        selected = [
            name
            for name, each in self._labels.items()
            if service.selector and any(service.selector.items() <= labels.items() for labels in each)
        ]
        return selected or [name for name in self._labels if name.partition("/")[2] == service.name]

    def entrances(self, name: str) -> list[Entrance]:
        """That of a Service with its own name comes first, and those of headless Services last."""
        if not self._entrances:
            for service in self.namespace.services:
                namesakes = [each for each in self._labels if each.partition("/")[2] == service.name]
                for workload in dict.fromkeys([*self.behind(service), *namesakes]):
                    self._entrances.setdefault(workload, []).extend(self._into(service, workload))
        own = name.partition("/")[2]
        found = self._entrances.get(self.pods_of(name)[0].workload if self.pods_of(name) else name, [])
        return sorted(found, key=lambda each: (not each.service.address, each.service.name != own))

    def _into(self, service: Service, name: str) -> Iterator[Entrance]:
        named = self.pods_of(name)[0].named_ports if self.pods_of(name) else self.workloads[name].named_ports
        for port in service.ports:
            yield Entrance(
                service, port, int(port.target) if port.target.isdigit() else named.get(port.target, 0)
            )

    def _portless(self, name: str, port: int) -> list[Entrance]:
        """A headless Service need declare no port, and then leads to whichever one its callers dial."""
        return [
            Entrance(each, ServicePort(port, str(port), 0), port)
            for each in (self.namespace.services if port else ())
            if each.selector and not each.address and not each.ports and name in self.behind(each)
        ]

    def _chosen(self, name: str, host: str, port: int) -> list[Entrance]:
        """`host` may name the Service, and `port` is the Service's or else the pods'."""
        self.require("services")
        is_own_name = host == name.partition("/")[2]  # which, unlike a Service's, may have dots
        service, namespace, *_ = (host, "") if is_own_name else f"{host}.".split(".")
        if namespace not in ("", self.namespace.name):
            raise NotObserved(
                f"its `url` is in the namespace {namespace}, but its host's `namespace` is {self.namespace.name}"
            )
        found = self.entrances(name) or self._portless(name, port)
        if service and (service != name.partition("/")[2] or any(e.service.name == service for e in found)):
            found = [each for each in found if each.service.name == service]
        if port:
            found = [e for e in found if e.port.port == port] or [e for e in found if e.target == port]
        if len({each.target for each in found}) > 1:
            choices = ", ".join(f"http://{netloc(each.service.name, each.number)}" for each in found)
            raise NotObserved(f"several ports lead to {name}: give `port`, or one of {choices} as `url`")
        return found

    def route(self, name: str, host: str, port: int, instance: str) -> Route:
        """Through its Service where that can be reached, and else by a forward to one of its pods."""
        if not (chosen := self._chosen(name, host, port)):
            if name not in self._labels:
                self.require("pods", f"{name.partition('/')[0]}s")
            wanted = f" by the name {host}" if host != name.partition("/")[2] and host else ""
            return Route(
                "",
                0,
                port,
                refusal=f"no Service leads to {name}{wanted}" + (f" at port {port}" if port else ""),
            )
        service, entrance = chosen[0].service, chosen[0]
        route = Route(
            service.address, entrance.number, entrance.target or entrance.port.port, is_on_host=True
        )
        route = replace(route, known_as=netloc(service.name, entrance.number))
        pods = [pod for pod in self.pods_of(name) if pod.is_ready and instance in ("", pod.name)]
        if any(pod.is_on_host_network and pod.listeners is None for pod in pods):
            why = next(pod.why_unseen for pod in pods if pod.listeners is None)
            route = replace(
                route, unproven=f"on the network of its node, any program may hold its port; {why}"
            )
        if not entrance.target:
            return replace(
                route,
                refusal=f"the Service {service.name} leads to the port `{entrance.port.target}`, which its pods lack",
            )
        if not instance and not service.ready_pods and "endpointslices" not in self.namespace.unread:
            return replace(route, refusal=f"the Service {service.name} has no ready endpoint")
        route = replace(route, leads_to=_where_it_leads(entrance, pods))
        if self.namespace.is_direct and service.address and not instance:
            return replace(route, own_address=pods[0].address if pods else "")
        self.require("pods")
        if not pods:
            return replace(route, refusal=f"{name} has no ready pod")
        pod = random.choice(pods)  # as a Service would, so that no bad replica is missed by every run
        if instance or not service.address:
            route = replace(route, address=pod.address, port=entrance.target)
        if self.namespace.is_direct:
            return replace(route, own_address=pod.address)
        return self._forwarded(name, route, pod)

    def _forwarded(self, name: str, route: Route, pod: Pod) -> Route:
        """A forward enters by the pod's loopback, so it proves nothing about other pods. Its sockets or probes may."""
        port = route.own_port
        if _is_confined(pod, port):
            return replace(
                route,
                refusal=f"pod {pod.name} listens only on its own loopback, which no other pod can reach",
            )
        proven = {
            *pod.probed_ports,
            *(each.port for each in pod.listeners or () if not is_loopback(each.address)),
        }
        if port not in proven and pod.listeners is not None:
            return replace(route, refusal=route.leads_to)
        # kubectl exits at the first use of a closed port, so one that may be closed shares no forward.
        ports = (
            sorted(proven & {port, *(e.target for e in self.entrances(name))}) if port in proven else [port]
        )
        command = (
            *self.namespace.kubectl,
            "port-forward",
            f"pod/{pod.name}",
            *(f":{each}" for each in ports),
        )
        unproven = (
            f"a forward cannot show that other pods reach port {port} of pod {pod.name}. Give it a readinessProbe on "
            f"that port, allow `create` on pods/exec, or run inside the cluster; {pod.why_unseen}"
        )
        return replace(
            route,
            forward=Forward(command, len(ports), f"pod {pod.name}", is_sure=not pod.sandbox),
            unproven="" if port in proven else unproven,
        )

    def known_as(self, name: str, host: str, port: int) -> list[tuple[str, int]]:
        chosen, pods, namespace = self._chosen(name, host, port), self.pods_of(name), self.namespace.name
        alike = [each for each in self.entrances(name) if chosen and each.target == chosen[0].target]
        places = []
        for entrance in (*chosen, *alike):
            service = entrance.service
            stems = [service.name, *(f"{pod.name}.{service.name}" for pod in pods if not service.address)]
            endings = ("", f".{namespace}", f".{namespace}.svc", f".{namespace}.svc.cluster.local")
            names = [
                *(stem + ending for stem in stems for ending in endings),
                service.address,
                *service.outer_names,
            ]
            places += [(each, entrance.number) for each in names]
            places += [(pod.address, entrance.target) for pod in pods]
        return [(canonical(each), number) for each, number in places if each]

    def sockets(self, name: str, ports: set[int]) -> list[Socket]:
        """The ports of the Services that should lead to it, and those of its pods behind them.

        `ports` are those that the registry gives for it.
        """
        self.require("pods", "services", "endpointslices")
        pods, found = [pod for pod in self.pods_of(name) if pod.is_ready], list[Socket]()
        portless = (each for port in ports for each in self._portless(name, port))
        for service, port, target in self.entrances(name) or portless:
            is_own = any(pod.name in service.ready_pods for pod in pods)
            leads_to = name if is_own else ", ".join(service.ready_pods) or "no pod"
            if is_own and any(_has_lost(pod, target) for pod in pods):
                is_own, leads_to = False, f"another program on a node of {name}"
            is_confined = any(_is_confined(pod, target) for pod in pods)
            inner = Socket(
                service.address,
                port.port,
                f"the Service {service.name}, which leads to {leads_to}",
                leads_to,
                is_own,
                target,
                True,
                is_confined,
            )
            found += [inner] if service.address else []
            found += [_of_pod(pod, inner) for pod in pods]
            found += [replace(inner, address=each, is_private=False) for each in service.outer_names]
            found += [
                replace(inner, address=each.address, port=each.port, is_private=False)
                for pod in pods
                for each in pod.host_ports
                if each.leads_to == target
            ]
            if port.node_port:
                found.append(replace(inner, address="0.0.0.0", port=port.node_port, is_private=False))
        return found


def _where_it_leads(entrance: Entrance, pods: list[Pod]) -> str:
    """The Service's target port, beside what is known of the ports of its pods."""
    leads = f"the Service {entrance.service.name} leads to the target port {entrance.target}"
    for pod in pods:
        if pod.listeners is not None:
            return f"{leads}, and pod {pod.name} listens on {_listed(each.port for each in pod.listeners)}"
    declared = [port for pod in pods for port in (*pod.declared_ports, *pod.probed_ports)]
    return f"{leads}, and its pods declare {_listed(declared)}"


def _listed(ports: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(set(ports)))) or "no port"


def _of_pod(pod: Pod, of_service: Socket) -> Socket:
    """The socket in one pod to which a Service leads."""
    socket = replace(of_service, address=pod.address, port=of_service.leads_to)
    if pod.other_networks:
        socket = replace(socket, doubt=f"pod {pod.name} is also on the networks {pod.other_networks}")
    if not (pod.is_on_host_network and socket.is_own) or _is_confined(pod, socket.port):
        return socket
    return replace(socket, owner=f"pod {pod.name}, which has `hostNetwork`", is_private=False)


def _has_lost(pod: Pod, port: int) -> bool:
    """Whether what answers at that port of its address can only be another program, on the node that it shares."""
    if not pod.is_on_host_network or pod.listeners is None:
        return False
    return all(each.port != port for each in pod.listeners)


def _is_confined(pod: Pod, port: int) -> bool:
    bound = [each.address for each in pod.listeners or () if each.port == port]
    return bool(bound) and all(map(is_loopback, bound))
