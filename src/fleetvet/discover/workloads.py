"""Which workloads of a namespace make up the fleet, and by which of its Services' ports each is reached."""

from typing import Any

from fleetvet.common.addresses import is_loopback
from fleetvet.discover.drafts import Seen
from fleetvet.host.collector.references import Reference
from fleetvet.host.runtimes.kubernetes_routes import Cluster, Entrance


def candidates(cluster: Cluster, referred: dict[str, list[Reference]]) -> list[Seen]:
    """One for each port of a workload that a Service leads to, or one with no port. Jobs are left out."""
    names = [name for name, each in cluster.workloads.items() if each.wanted]
    names += [
        pod.workload
        for pod in cluster.namespace.pods
        if not pod.owner and pod.phase in ("Pending", "Running")
    ]
    seen = []
    for name in sorted(names):
        calls = [each for each in referred.get(name, []) if each.host and not is_loopback(each.host)]
        entrances: dict[int, Entrance] = {}
        for entrance in cluster.entrances(name):
            entrances.setdefault(entrance.target, entrance)
        for entrance in entrances.values():
            service, port = entrance.service.name, entrance.port.port
            is_namesake = service == name.partition("/")[2]
            address: dict[str, Any] = {"port": port} if is_namesake else {"url": f"http://{service}:{port}"}
            known_as = cluster.known_as(name, service, port)
            seen.append(Seen({"workload": name} | address, label=service, refers_to=calls, known_as=known_as))
        if not entrances:
            seen.append(Seen({"workload": name}, refers_to=calls))
    return seen
