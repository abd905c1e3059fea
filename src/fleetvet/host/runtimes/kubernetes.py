"""Kubernetes as a Runtime. A name stands for a Deployment, a StatefulSet or one pod, in the host's namespace."""

import asyncio
from dataclasses import replace
from fnmatch import fnmatchcase

from fleetvet.common.errors import NotObserved
from fleetvet.host.collector.facts import Gauges, Variable
from fleetvet.host.collector.kubernetes import pods as in_pods
from fleetvet.host.collector.kubernetes.cluster import survey
from fleetvet.host.collector.kubernetes.cluster_facts import Pod, Workload
from fleetvet.host.programs import LOOP, Instance, NextStart, Phase, Route, Socket, State, gravest
from fleetvet.host.remote import Remote
from fleetvet.host.runtimes import Runtime
from fleetvet.host.runtimes.inside import gauges, inside
from fleetvet.host.runtimes.kubernetes_routes import Cluster
from fleetvet.host.runtimes.site import Site
from fleetvet.registry.values import WORKLOAD

_HINTS = {
    "not_listening": "Have its Service select its pods, with a `targetPort` on which they listen at 0.0.0.0.",
    "unit_missing": "Check `workload`, and the host's `context` and `namespace`.",
    "unit_not_running": "Read `kubectl describe{where} {name}`, and the events of its pods.",
    "crash_looping": "Read `kubectl logs{where} --previous {name}`, for why it keeps exiting.",
    "rollout_stuck": "Find out why the new pods do not get ready, or go back: `kubectl rollout undo{where} {name}`.",
    "not_wanted_at_boot": "Run it from a Deployment or a StatefulSet that has a replica.",
    "wrong_environment": "Correct its manifest. If the value comes from a ConfigMap or Secret, restart its pods.",
    "image_differs": "A tag has moved between the starts of its pods. Name the image by digest, or by a new tag.",
    "exposed": "Give its Service the type ClusterIP, and its pods neither `hostPort` nor `hostNetwork`.",
    "wrong_owner": "Correct the Service's selector, or `workload`.",
    "unregistered_unit": "Delete it or register it. For a Service, correct its selector or start its pods.",
}
_KEEP_PODS_RUNNING = ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Node")
_STARTING = ("", "ContainerCreating", "PodInitializing")


class Kubernetes(Runtime):
    why_no_drills = (
        "a run changes nothing in a cluster, where nothing would restore it if fleetvet died meanwhile"
    )

    def __init__(self, site: Site) -> None:
        self._site = site

    async def _cluster(self) -> Cluster:
        return await self._site.once(("cluster", self._site.id), self._survey)

    async def _survey(self) -> Cluster:
        site = self._site
        namespace = await site.host.ask(
            survey,
            context=site.declared.context,
            namespace=site.declared.namespace,
            wanted=[_bare(name) for name in site.registry.programs_on(site.id) if name.startswith(WORKLOAD)],
            seconds=site.seconds,
        )
        return Cluster(namespace, namespace.now - asyncio.get_running_loop().time())

    async def state(self, name: str) -> State:
        cluster, bare = await self._cluster(), _bare(name)
        cluster.require("pods", f"{bare.partition('/')[0]}s")
        pods, workload = cluster.pods_of(bare), cluster.workloads.get(bare)
        if not workload and not (pods and bare.startswith("pod/")):
            return State(name, Phase.MISSING, f"the namespace {cluster.namespace.name} has no {bare}")
        stable_after = self._site.declared.stable_after
        states = [_state_of(pod, stable_after) for pod in pods]
        state = gravest(states, stable_after) if states else State(name, Phase.STOPPED, f"{bare} has no pod")
        instances = tuple(
            Instance(pod.name, "+".join(each.image[:12] for each in pod.containers))
            for pod in pods
            if pod.is_ready
        )
        return replace(
            _as_a_whole(workload, len(pods), state) if workload else state, name=name, instances=instances
        )

    async def next_start(self, name: str) -> NextStart:
        cluster, bare = await self._cluster(), _bare(name)
        if bare in cluster.workloads and not cluster.workloads[bare].wanted:
            return NextStart((), f"{bare} is scaled to zero")
        if not bare.startswith("pod/"):
            return NextStart(("the cluster's controller", bare))
        owner = next((pod.owner for pod in cluster.pods_of(bare)), "")
        if not owner:
            return NextStart((), f"{bare} is a bare pod, which nothing would start again")
        not_checked = () if owner in _KEEP_PODS_RUNNING else (f"whether a {owner} replaces its pods",)
        return NextStart((f"its {owner}", bare), not_checked=not_checked)

    async def route(self, name: str, port: int, instance: str = "", host: str = "") -> Route:
        return (await self._cluster()).route(_bare(name), host, port, instance)

    async def known_as(
        self, name: str, port: int, callers: list[str], host: str = ""
    ) -> list[tuple[str, int]]:
        return (await self._cluster()).known_as(_bare(name), host, port)

    async def sockets(self, name: str) -> list[Socket]:
        ports = {each.own_port for each in self._site.registry.endpoints if each.runs_as == name}
        return (await self._cluster()).sockets(_bare(name), ports)

    async def matching(self, pattern: str) -> dict[str, State]:
        """Workloads that want a pod, bare pods that have not ended, and Services that lead nowhere."""
        cluster, wanted = await self._cluster(), _bare(pattern)
        kinds = ("pod", "deployment", "statefulset", "service")
        cluster.require(
            "pods", *(f"{kind}s" for kind in kinds if fnmatchcase(kind, wanted.partition("/")[0]))
        )
        found = {name: f"{each.wanted} replicas" for name, each in cluster.workloads.items() if each.wanted}
        for pod in cluster.namespace.pods:
            if not pod.owner and pod.phase in ("Pending", "Running"):
                found[pod.workload] = "a bare pod"
        # A Service is judged with the workload behind it, if that is found here or is registered.
        judged = {*found, *map(_bare, self._site.registry.programs_on(self._site.id))}
        for service in cluster.namespace.services:
            behind = cluster.behind(service)
            is_served = any(pod.is_ready for name in behind for pod in cluster.pods_of(name))
            if service.selector and not is_served and judged.isdisjoint(behind):
                found[f"service/{service.name}"] = "it selects no ready pod"
        return {
            WORKLOAD + name: State(WORKLOAD + name, Phase.RUNNING, summary)
            for name, summary in found.items()
            if fnmatchcase(name, wanted)
        }

    async def variable(self, name: str, claim: str) -> Variable:
        """Of several pods, one whose value is not the claimed one, if there is such."""
        [declared] = (each for each in self._site.declared.environment if each.id == claim)
        site, cluster = self._site, await self._cluster()
        kubectl, running = cluster.namespace.kubectl, cluster.running(_bare(name))
        values = await site.host.ask(in_pods.variable, kubectl, running, declared.name, site.seconds)
        return Variable(next((value for value in values if value != declared.value), values[0]))

    async def count_lines(self, name: str, text: str, since: float, wait: float) -> int:
        site, cluster = self._site, await self._cluster()
        kubectl, running = cluster.namespace.kubectl, cluster.running(_bare(name))
        since += cluster.clock_offset
        return await site.host.ask(in_pods.count, kubectl, running, text, since, wait, site.seconds)

    async def error_lines(self, name: str, since: float) -> list[str]:
        site, cluster = self._site, await self._cluster()
        kubectl, running = cluster.namespace.kubectl, cluster.running(_bare(name))
        return await site.host.ask(
            in_pods.errors, kubectl, running, since + cluster.clock_offset, site.seconds
        )

    def inside(self, name: str, container: str = "") -> Remote:
        async def enter() -> list[str]:
            cluster, pod = await self._cluster(), await self._first_pod(name)
            if pod.sandbox:
                raise NotObserved(f"what the runtime class {pod.sandbox} shows inside {name} may not be true")
            chosen = [f"--container={container}"] if container else []
            return [*cluster.namespace.kubectl, "exec", "--stdin", pod.name, *chosen, "--"]

        return inside(self._site, name, enter)

    async def _first_pod(self, name: str) -> Pod:
        cluster = await self._cluster()
        return cluster.pods_of(f"pod/{cluster.running(_bare(name))[0]}")[0]

    async def gauges(self, name: str, data: list[str]) -> Gauges:
        """Any container of its pod may be the agent, unless the pod names a default one."""
        pod = await self._first_pod(name)
        places = {f"container {each}": self.inside(name, each) for each in pod.own_containers}
        found = await gauges(await self.state(name), places, data)
        if pod.has_storage_limit:
            found.unread.append("its limits on ephemeral storage, which only the kubelet measures")
        return found

    def hint(self, reason: str, name: str) -> str:
        namespace = self._site.declared.namespace
        return _HINTS.get(reason, "").format(name=_bare(name), where=f" -n {namespace}" if namespace else "")


def _bare(name: str) -> str:
    return name.removeprefix(WORKLOAD)


def _as_a_whole(workload: Workload, pods: int, worst: State) -> State:
    """The state of a workload, from that of its worst pod. During a rollout, only a crash is a fault."""
    detail = f": {worst.summary}" if worst.phase is not Phase.RUNNING else ""
    if not workload.wanted:
        return replace(worst, phase=Phase.STOPPED, summary=f"{workload.name} is scaled to zero")
    if workload.is_stuck:
        return replace(worst, phase=Phase.STUCK, summary=f"the rollout of {workload.name} is stuck{detail}")
    if workload.is_rolling and worst.phase is not Phase.RESTARTING:
        return replace(
            worst, phase=Phase.CHANGING, summary=f"a rollout of {workload.name} is under way{detail}"
        )
    if pods < workload.wanted and worst.phase is Phase.RUNNING:
        return replace(
            worst, phase=Phase.UNFIT, summary=f"{workload.name} has {pods} of its {workload.wanted} pods"
        )
    return worst


def _is_given_time(pod: Pod) -> bool:
    """Whether each container that keeps it from being ready is still within the time that it may take."""
    unready = [each for each in pod.containers if not each.is_ready and each.why != "PodInitializing"]
    return bool(unready) and all(each.is_starting and each.restarts < LOOP for each in unready)


def _state_of(pod: Pod, stable_after: float) -> State:
    """A pod's phase stays `Running` in a crash loop, so its containers say more."""
    worst = min(
        pod.containers,
        key=lambda each: (each.is_ready, not (each.restarts and each.uptime < stable_after), -each.restarts),
        default=None,
    )
    has_crashed = worst and (worst.why == "CrashLoopBackOff" or worst.state == "terminated")
    why = (worst.why if worst else pod.why_pending) or ""
    if pod.phase in ("Failed", "Succeeded"):
        phase, said = Phase.STOPPED, "has ended"
    elif has_crashed and pod.restart_policy != "Never":
        phase, said = Phase.RESTARTING, "is waiting to be restarted"
    elif pod.is_ready:
        phase, said = Phase.RUNNING, "is ready"
    elif not pod.was_ready and ((pod.age < stable_after and why in _STARTING) or _is_given_time(pod)):
        phase, said = Phase.CHANGING, "is starting"
    else:
        phase, said = Phase.UNFIT, f"is not ready ({why})" if why else "is running, but not ready"
    endings = [f"exit code {worst.exit_code}"] if worst and worst.exit_code else []
    return State(
        name=pod.name,
        phase=phase,
        summary=f"pod {pod.name} {said}",
        ending=", ".join([*endings, "killed for memory"] if worst and worst.is_out_of_memory else endings),
        restarts=worst.restarts if worst else 0,
        uptime=worst.uptime if worst else 0.0,
        last_lines=tuple(f"log: {line}" for line in pod.last_lines),
        not_checked=(f"its log: {pod.why_no_log}",) if pod.why_no_log else (),
    )
