"""Containers and Kubernetes, with 2 s turns. Run it as root, like their tests.

python -m benchmarks.runtimes [compose | kubernetes]
"""

import sys
import tempfile
from collections import Counter

from benchmarks import TURN, spread
from fixtures.engines import cluster as k8s
from fixtures.engines import compose
from fixtures.engines.crowd import counting_kubectl, crowd

RUNS = 3


def audit_of_compose():
    names = [f"agent{n}" for n in range(8)]
    with tempfile.TemporaryDirectory() as folder, compose.Engine(folder, "docker") as engine:
        engine.up("shop", {name: compose.agent(name, {"SECONDS": str(TURN)}) for name in names})
        engine.await_ports(*(f"shop-{name}-1" for name in names))
        runs = [engine.audit("--compose", "shop")[0] for _ in range(RUNS + 1)][1:]
        print(f"audit of 8 agents: {spread([r.seconds for r in runs])}, red: {[len(r.red) for r in runs]}")


def kubernetes():
    with tempfile.TemporaryDirectory() as folder, k8s.Cluster(folder) as cluster:
        for pods, agents in ((4, 200), (30, 30)):
            by_url, by_workload = crowd(cluster, f"of{pods}", pods, agents)
            ways = {
                "the wire only": (by_url, {}),
                "as workloads, from the node": (by_workload, {}),
                "as workloads, through forwards": (by_workload, k8s.OUTSIDE),
            }
            runs = {what: [] for what in ways}
            for _ in range(RUNS):  # in rotation, since the machine's speed drifts
                for what, (registry, vantage) in ways.items():
                    runs[what].append(counting_kubectl(cluster, registry, **vantage))
            for what, each in runs.items():
                outcomes, listings, forwarders = zip(*each, strict=True)
                red = Counter(reason for outcome in outcomes for reason in outcome.red.values())
                print(f"{agents} agents in {pods} pods, {what}: {spread([o.seconds for o in outcomes])}")
                print(f"  red: {dict(red)}; listings: {max(listings)}; forwarders at once: {max(forwarders)}")


if __name__ == "__main__":
    for name, benchmark in (("compose", audit_of_compose), ("kubernetes", kubernetes)):
        if name in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
