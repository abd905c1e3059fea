"""Containers and Kubernetes, with 2 s turns. Run it as root, like their tests.

python -m benchmarks.runtimes [compose | kubernetes]
"""

import sys
import tempfile

from benchmarks import TURN, spread
from fixtures.engines import cluster as k8s
from fixtures.engines import compose

RUNS = 5
PODS, AGENTS = 4, 200
STUBS = "import uvicorn, benchmarks.stub as s; uvicorn.run(s.app, host='0.0.0.0', port=8000, lifespan='off')"


def audit_of_compose():
    names = [f"agent{n}" for n in range(8)]
    with tempfile.TemporaryDirectory() as folder, compose.Engine(folder, "docker") as engine:
        engine.up("shop", {name: compose.agent(name, {"SECONDS": str(TURN)}) for name in names})
        engine.await_ports(*(f"shop-{name}-1" for name in names))
        runs = [engine.audit("--compose", "shop")[0] for _ in range(RUNS + 1)][1:]
        print(f"audit of 8 agents: {spread([r.seconds for r in runs])}, red: {[len(r.red) for r in runs]}")


def kubernetes():
    """Stub agents, each under a path of its pod's one port."""
    with tempfile.TemporaryDirectory() as folder, k8s.Cluster(folder) as cluster:
        names = [f"stubs{n}" for n in range(PODS)]
        stubs = k8s.agent("stubs", command=[sys.executable, "-c", STUBS], readinessProbe=k8s.PROBE)
        cluster.apply("many", *(each for name in names for each in k8s.served(name, stubs)))
        cluster.await_rollouts("many", *(f"deployment/{name}" for name in names))
        addresses = {name: cluster.field("many", f"service/{name}", ".spec.clusterIP") for name in names}
        places = {f"a{n}": names[n % PODS] for n in range(AGENTS)}
        by_url = [{"id": id, "url": f"http://{addresses[name]}/{id}"} for id, name in places.items()]
        by_workload = [
            {"id": id, "url": f"http://{name}/{id}", "workload": f"deployment/{name}"}
            for id, name in places.items()
        ]
        routed = {"agents": by_workload, "host": {"namespace": "many"}}
        counter, calls = cluster.folder / "kubectl", cluster.folder / "calls"
        counter.write_text(f'#!/bin/sh\necho "$*" >>{calls}\nexec {cluster.sh("command -v kubectl")} "$@"\n')
        counter.chmod(0o755)
        path = f"{cluster.folder}:{cluster.sh('echo $PATH')}"
        for what, registry, vantage in (
            ("the wire only", {"agents": by_url}, {}),
            ("as workloads, from the node", routed, {}),
            ("as workloads, through forwards", routed, k8s.OUTSIDE),
        ):
            calls.write_text("")
            runs = [cluster.run(registry, PATH=path, **vantage) for _ in range(3)]
            print(f"{what}: {spread([r.seconds for r in runs])}, red: {[len(r.red) for r in runs]}")
            print(f"  kubectl ran {len(calls.read_text().splitlines()) / len(runs):.0f} times in a run")


if __name__ == "__main__":
    for name, benchmark in (("compose", audit_of_compose), ("kubernetes", kubernetes)):
        if name in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
