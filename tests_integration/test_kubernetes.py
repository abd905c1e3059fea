"""Namespaces of a real cluster, from its node and from a network that reaches only its API server."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from fixtures import ROOT, shop
from fixtures.engines import IMAGE
from fixtures.engines.cluster import (
    OUTSIDE,
    PROBE,
    Cluster,
    agent,
    pod,
    served,
    service,
    shell,
    web,
    workload,
)
from fixtures.engines.crowd import counting_kubectl, crowd
from fixtures.sandbox import until
from fleetvet.host.forwards import MAX_OPEN

SECRET = "swordfish-4711"
VANTAGES = {"inside": {}, "outside": OUTSIDE}
from_both = pytest.mark.parametrize("vantage", VANTAGES.values(), ids=VANTAGES)
PLANNER = {"id": "planner", "workload": "deployment/planner", "stall_limit": "5s"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        planner = agent(
            "planner", {"DB_URL": "http://store.shop.svc", "DB_PASSWORD": SECRET}, readinessProbe=PROBE
        )
        cluster.apply(
            "shop",
            *served("planner", planner),
            workload("db", web(), "StatefulSet", serviceName="store"),
            service("store", "db"),
            workload("worker", shell("exec sleep 1d")),
        )
        cluster.await_rollouts("shop", "deployment/planner", "statefulset/db", "deployment/worker")
        yield cluster


def without_stalls(outcome):
    """The test machine may be busy."""
    return {name: reason for name, reason in outcome.red.items() if not name.startswith("test_event_loop")}


def own_faults(outcome):
    return {name: reason for name, reason in without_stalls(outcome).items() if reason != "blocked"}


def deployments(*names, **keys):
    return [{"id": name, "workload": f"deployment/{name}"} | keys for name in names]


def forwarders(cluster):
    return cluster.sh("pgrep -c -f '^kubectl.*port-forward' || true")


@pytest.mark.parametrize("vantage", [pytest.param({}, id="inside"), pytest.param(OUTSIDE, id="outside")])
def test_a_healthy_namespace_is_green_with_no_edit(cluster, vantage):
    versions = "kubectl -n shop get deployments,statefulsets,services,pods -o jsonpath={..metadata.uid}"
    before = cluster.sh(versions)
    outcome, text = cluster.audit("--kubernetes", "shop", **vantage)
    assert outcome.output.startswith("Using the context sandbox, and the namespace shop.")
    assert without_stalls(outcome) == {}, outcome.output
    written = yaml.safe_load(text)
    assert [(each["workload"], each["needs"]) for each in written["agents"]] == [
        ("deployment/planner", ["store"])
    ]
    assert [each["workload"] for each in written["services"]] == ["deployment/worker", "statefulset/db"]
    kinds = (
        "sentinel_echo",
        "card_url",
        "unit_running",
        "unit_survives_reboot",
        "port_owner",
    )
    names = [
        *(f"test_{kind}[planner]" for kind in kinds),
        "test_port_owner[store]",
        "test_environment[db-url]",
    ]
    assert {outcome.cases[name].outcome for name in (*names, "test_no_unregistered_units[host]")} == {
        "passed"
    }
    assert not any(SECRET in path.read_text() for path in (cluster.folder / "audit").iterdir())
    assert (cluster.sh(versions), forwarders(cluster)) == (before, "0")


def test_two_edits_prove_a_hand_over_and_what_was_down_is_identified_later(cluster):
    command = [sys.executable, "-m", "fixtures.shop"]
    callees = {"BILLING_URL": "http://billing", "STOCK_URL": "http://stock"}
    for name, variables in {"front": callees, "billing": {}, "stock": {}}.items():
        cluster.apply("first", *served(name, agent(name, variables, command=command, readinessProbe=PROBE)))
    cluster.await_rollouts("first", "deployment/front", "deployment/billing", "deployment/stock")
    _, text = cluster.audit("--kubernetes", "first", "--no-turns")
    shop.assert_one_proven_hand_over(cluster.run(shop.with_hand_over(text)))

    cluster.sh("kubectl -n first scale deployment/billing --replicas=2")  # each with a task store of its own
    cluster.await_rollouts("first", "deployment/billing")
    for _ in range(4):
        outcome = cluster.run(shop.with_hand_over(text), "-k", "test_ask", **OUTSIDE)
        assert outcome.red == {}, outcome.output

    cluster.sh("""kubectl -n first patch service/stock -p '{"spec": {"selector": {"app": "typo"}}}'""")
    until(lambda: not cluster.field("first", "endpoints/stock", ".subsets"))
    _, text = cluster.audit("--kubernetes", "first", "-k", "identified")
    cluster.apply("first", service("stock"))
    outcome = until(
        lambda: (
            (found := cluster.run(text, "-k", "identified")).red.get("test_identified[stock]") != "blocked"
            and found
        )
    )
    cluster.sh("kubectl -n first delete deployments --all --wait=false")
    assert outcome.red == {"test_identified[stock]": "unregistered_agent"}, text


@pytest.fixture(scope="module")
def broken(cluster):
    flag = {"exec": {"command": ["test", "!", "-e", "/tmp/down"]}, "periodSeconds": 1, "failureThreshold": 1}
    secret = [{"name": "DB_PASS", "value": SECRET}]
    cluster.sh(f"ctr -n k8s.io images tag {IMAGE} localhost/moving:1")
    cluster.apply(
        "broken",
        *served("fine", web(), replicas=2),
        *served("looping", shell("echo login with $DB_PASS failed; exit 3", env=secret)),
        workload("hungry", shell("exec tail /dev/zero", resources={"limits": {"memory": "32Mi"}})),
        *served("unready", web(readinessProbe=flag)),
        *served("stuck", web(), progressDeadlineSeconds=600),
        *served("rolling", web()),
        *served("mixed", web(image="localhost/moving:1")),
        *served("confined", web("127.0.0.1:8000")),
        *(workload("unselected", web()), service("unselected", "typo")),
        *(workload("misdirected", web()), service("misdirected", target=8001)),
        *(workload("misnamed", web()), service("misnamed", target="http")),
        *(workload("usurped", web()), service("usurped", "fine")),
        *(workload("open", web()), service("open", type="NodePort")),
        *(pod("bare", web()), service("bare")),
        workload("stranger", web()),
        service("orphan"),
    )
    settled = (
        "fine unready stuck rolling mixed confined unselected misdirected misnamed usurped open stranger"
    )
    cluster.await_rollouts("broken", *(f"deployment/{name}" for name in settled.split()))
    cluster.sh(
        """mkdir v2; touch v2/new; make-image localhost/moving:1 v2
        k="kubectl -n broken"
        $k patch deployment/stuck -p '{"spec": {"progressDeadlineSeconds": 1}}'
        $k set image deployment/stuck deployment/rolling main=localhost/missing:1
        $k scale deployment/mixed --replicas=2
        sleep 2; $k exec deployment/unready -- touch /tmp/down
        $k rollout status --timeout=120s deployment/mixed
        $k wait --timeout=120s --for=condition=Progressing=false deployment/stuck
        $k wait --timeout=120s --for=condition=Ready=false pod -l app=unready"""
    )
    restarts = ".items[0].status.containerStatuses[0].restartCount"
    for name in ("looping", "hungry"):
        until(lambda name=name: int(cluster.field("broken", f"pods -l app={name}", restarts)) >= 3, 240)
    yield cluster
    cluster.sh("kubectl -n broken delete deployments,pods --all --wait=false")


@from_both
def test_each_fault_of_a_workload(broken, vantage):
    names = "looping hungry unready stuck rolling mixed confined unselected misdirected misnamed usurped gone"
    services = [*deployments("fine", "open", loopback_only=True), *deployments(*names.split())]
    host = {"namespace": "broken", "unit_patterns": ["*/*"]}
    outcome = broken.run(
        {"services": [*services, {"id": "bare", "workload": "pod/bare"}], "host": host}, **vantage
    )
    found = own_faults(outcome)
    for follower in ("test_listening[looping]", "test_listening[unready]", "test_port_owner[confined]"):
        found.pop(follower, None)
    assert found == {
        "test_unit_running[looping]": "crash_looping",
        "test_unit_running[hungry]": "crash_looping",
        "test_unit_running[unready]": "unit_not_running",
        "test_unit_running[stuck]": "rollout_stuck",
        "test_unit_running[rolling]": "not_settled",
        "test_unit_running[gone]": "unit_missing",
        "test_replicas[mixed]": "image_differs",
        **{
            f"test_listening[{id}]": "not_listening"
            for id in ("confined", "unselected", "misdirected", "misnamed")
        },
        "test_port_owner[usurped]": "wrong_owner",
        "test_loopback_only[open]": "exposed",
        "test_unit_survives_reboot[bare]": "not_wanted_at_boot",
        "test_no_unregistered_units[host]": "unregistered_unit",
    }, outcome.output
    assert "login with [redacted] failed" in outcome.cases["test_unit_running[looping]"].body
    assert "killed for memory" in outcome.cases["test_unit_running[hungry]"].message
    assert "no ready endpoint" in outcome.cases["test_listening[unselected]"].message
    assert re.search(
        "target port 8001.* listens on 8000", outcome.cases["test_listening[misdirected]"].message
    )
    drift = outcome.cases["test_no_unregistered_units[host]"].message
    assert ("deployment/stranger" in drift, "service/orphan" in drift) == (True, True)
    assert outcome.cases["test_replicas[fine]"].outcome == "passed"
    assert SECRET not in outcome.xml + outcome.output


@pytest.fixture(scope="module")
def awkward(cluster):
    """Two replicas that share no task store, and an agent that no pod can reach."""
    hidden = agent("hidden", {"BIND": "127.0.0.1"})
    cluster.apply(
        "awkward", *served("twin", agent("twin", readinessProbe=PROBE), replicas=2), *served("hidden", hidden)
    )
    cluster.await_rollouts("awkward", "deployment/twin", "deployment/hidden")
    until(
        lambda: ":1F40 " in cluster.sh("kubectl -n awkward exec deployment/hidden -- cat /proc/net/tcp"), 120
    )
    return cluster


@from_both
def test_what_one_forward_would_hide(awkward, vantage):
    agents = deployments("twin", "hidden", extra_checks=["task_readback"])
    outcome = awkward.run({"agents": agents, "host": {"namespace": "awkward"}}, **vantage)
    assert outcome.red["test_task_readback[twin]"] == "task_not_found"
    assert outcome.red["test_listening[hidden]"] == "not_listening"
    assert outcome.cases["test_replicas[twin]"].outcome == "passed"


def user(cluster, namespace, *rules):
    """The vantage of a user outside the cluster who has only these `verbs:resources`."""
    name = f"user{abs(hash(rules))}"
    script = f"k='kubectl -n {namespace}'; $k create serviceaccount {name}\n"
    for n, (verbs, resources) in enumerate(rule.split(":") for rule in rules):
        script += f"$k create role {name}-{n} --verb={verbs} --resource={resources}\n"
        script += f"$k create rolebinding {name}-{n} --role={name}-{n} --serviceaccount={namespace}:{name}\n"
    script += f"cp /run/outside.config /run/{name}\n"
    script += (
        f"kubectl --kubeconfig=/run/{name} config set-credentials admin --token=$($k create token {name})"
    )
    cluster.sh(script)
    return OUTSIDE | {"KUBECONFIG": f"/run/{name}"}


LISTS, FORWARDS = (
    "list:pods,services,deployments,statefulsets,endpointslices",
    ("get:pods", "create:pods/portforward"),
)


def test_a_forward_alone_passes_no_pod_as_reachable(awkward):
    registry = {"agents": deployments("hidden"), "host": {"namespace": "awkward"}}
    outcome = awkward.run(registry, **user(awkward, "awkward", LISTS, *FORWARDS))
    assert without_stalls(outcome) == {"test_port_owner[hidden]": "not_observed"}
    assert "pods/exec" in outcome.cases["test_port_owner[hidden]"].message


def test_a_missing_permission_costs_only_the_cases_that_need_it(cluster):
    logged = {"effects": [{"id": "logged", "journal": "{token}"}]}
    registry = {"agents": [PLANNER | logged], "host": {"namespace": "shop"}}
    outcome = cluster.run(registry, **user(cluster, "shop", LISTS.replace("deployments,", ""), *FORWARDS))
    assert outcome.cases["test_sentinel_echo[planner]"].outcome == "passed"
    assert set(without_stalls(outcome).values()) <= {"not_observed", "blocked"}
    assert "`list` deployments" in outcome.cases["test_unit_running[planner]"].message
    assert 'cannot get resource "pods/log"' in outcome.cases["test_effect[planner.logged]"].message
    outcome = cluster.run(registry, **user(cluster, "shop", LISTS, "get:pods"))
    assert outcome.cases["test_unit_running[planner]"].outcome == "passed"
    assert 'cannot create resource "pods/portforward"' in outcome.cases["test_card_name[planner]"].message


def test_claims_effects_and_drills(cluster):
    effects = [{"id": "logged", "journal": "{token}"}, {"id": "unsaid", "journal": "never said"}]
    claims = [{"id": id, "name": "NAME", "value": id} for id in ("planner", "other")]
    registry = {
        "agents": [PLANNER | {"effects": effects, "headroom": True}],
        "host": {"namespace": "shop", "environment": claims},
        "drills": {"restarts": [{"id": "again", "agent": "planner"}]},
    }
    outcome = cluster.run(registry, "--drills", **OUTSIDE)
    found = without_stalls(outcome)
    assert (
        found.pop("test_headroom[planner]", "near_limit") == "near_limit"
    )  # the test machine's disk may be full
    assert found == {
        "test_effect[planner.unsaid]": "effect_missing",
        "test_environment[other]": "wrong_environment",
        "test_restart[again]": "not_observed",
    }
    assert "descriptors" in outcome.cases["test_headroom[planner]"].body
    assert "changes nothing in a cluster" in outcome.cases["test_restart[again]"].message


@from_both
def test_what_a_ready_pod_or_an_idle_workload_would_hide(cluster, vantage):
    namespace, patient = f"hiding{len(vantage)}", PROBE | {"failureThreshold": 1000}
    two = workload("two", web(env=[{"name": "MODE", "value": "debug"}]))
    proxy = shell("exec sleep 1d", name="proxy", env=[{"name": "MODE", "value": "prod"}])
    two["spec"]["template"]["spec"]["containers"].insert(0, proxy)
    two["spec"]["template"]["metadata"]["annotations"] = {"kubectl.kubernetes.io/default-container": "main"}
    cluster.apply(
        namespace,
        *served("closed", shell("httpd -p 8000 -h /tmp; exec sleep 1d", readinessProbe=patient)),
        *served("greeter", shell("exec nc -ll -p 8000 -e yes", readinessProbe=PROBE)),
        *(workload("blue", web(), replicas=0), service("api", "blue")),
        *(two, service("two")),
    )
    cluster.await_rollouts(namespace, "deployment/closed", "deployment/greeter", "deployment/two")
    cluster.sh(f"kubectl -n {namespace} exec deployment/closed -- killall httpd")
    claim = {"id": "prod", "name": "MODE", "value": "prod", "units": ["two"]}
    host = {"namespace": namespace, "unit_patterns": ["*/*"], "environment": [claim]}
    outcome = cluster.run({"services": deployments("closed", "greeter", "two"), "host": host}, **vantage)
    cluster.sh(f"kubectl -n {namespace} delete deployments --all --wait=false")
    assert own_faults(outcome) == {
        "test_listening[closed]": "not_listening",
        "test_environment[prod]": "wrong_environment",
        "test_no_unregistered_units[host]": "unregistered_unit",
    }, outcome.output
    assert "service/api" in outcome.cases["test_no_unregistered_units[host]"].message


def with_spec(deployment, **settings):
    deployment["spec"]["template"]["spec"] |= settings
    return deployment


@pytest.fixture(scope="module")
def unusual(cluster):
    """Pods whose spec changes what a check means."""
    leak = "import time; held = [open('/dev/null') for _ in range(94)]; print(flush=True); time.sleep(999)"
    leaking = workload(
        "leaking", agent("leaking", command=["sh", "-c", f'ulimit -n 100; exec python3 -S -c "{leak}"'])
    )
    leaking["spec"]["template"]["spec"]["containers"].insert(0, shell("exec sleep 1d", name="proxy"))
    startup = {
        "exec": {"command": ["test", "-e", "/kept/first"]},
        "periodSeconds": 1,
        "failureThreshold": 900,
    }
    script = "mkdir /shared/taken && touch /kept/first; exec httpd -f -p 8000 -h /tmp"
    slow = workload("slow", shell(f"mkdir /kept; {script}", startupProbe=startup))
    (shared := cluster.folder / "shared").mkdir()
    slow["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [
        {"name": "s", "mountPath": "/shared"}
    ]
    other = {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "other"},
        "handler": "runc",
    }
    cluster.apply(
        "unusual",
        other,
        *(with_spec(workload("hosted", web("8201")), hostNetwork=True), service("hosted", target=8201)),
        *(
            with_spec(workload("ousted", shell("exec sleep 1d")), hostNetwork=True),
            service("ousted", target=8201),
        ),
        *(
            with_spec(workload("sandboxed", web()), runtimeClassName="other"),
            service("sandboxed", target=8001),
        ),
        *(with_spec(slow, volumes=[{"name": "s", "hostPath": {"path": str(shared)}}]), service("slow")),
        with_spec(leaking, shareProcessNamespace=True),
        workload("overridden", shell("MODE=debug exec sleep 1d", env=[{"name": "MODE", "value": "live"}])),
    )
    names = ("hosted", "ousted", "sandboxed", "slow", "leaking", "overridden")
    cluster.await_rollouts("unusual", *(f"deployment/{name}" for name in names))
    cluster.sh("kubectl -n unusual scale deployment/slow --replicas=2")
    until(lambda: cluster.field("unusual", "pods -l app=slow", "..phase") == "Running Running")
    until(lambda: cluster.sh("kubectl -n unusual logs deployment/leaking -c main | wc -l") == "1")
    yield cluster
    cluster.sh("kubectl -n unusual delete deployments --all --wait=false")


@from_both
def test_set_ups_that_change_what_a_check_means(unusual, vantage):
    services = [
        *deployments("hosted", loopback_only=True),
        *deployments("leaking", headroom=True),
        *deployments("ousted", "sandboxed", "slow", "overridden"),
    ]
    claim = {"id": "mode", "name": "MODE", "value": "live", "units": ["overridden"]}
    host = {"namespace": "unusual", "stable_after": "1ms", "environment": [claim]}
    outcome = unusual.run({"services": services, "host": host}, **vantage)
    from_outside = {"test_listening[ousted]": "not_listening", "test_listening[sandboxed]": "not_observed"}
    from_inside = {"test_port_owner[ousted]": "wrong_owner", "test_listening[sandboxed]": "not_listening"}
    found = own_faults(outcome)
    found.pop("test_port_owner[sandboxed]", None)  # it follows its `test_listening`
    assert found == {
        "test_loopback_only[hosted]": "exposed",
        "test_headroom[leaking]": "near_limit",
        "test_unit_running[slow]": "not_settled",
        "test_environment[mode]": "not_observed",
        **(from_outside if vantage else from_inside),
    }, outcome.output
    assert "descriptors: 97 of 100" in outcome.cases["test_headroom[leaking]"].message


def test_a_pod_that_runs_again_says_how_it_last_ended(cluster):
    script = "[ -e /kept/ran ] || { touch /kept/ran; exit 7; }; exec httpd -f -p 8000 -h /tmp"
    once = workload("once", shell(script, readinessProbe=PROBE))
    spec = once["spec"]["template"]["spec"]
    spec["volumes"] = [{"name": "kept", "emptyDir": {}}]
    spec["containers"][0]["volumeMounts"] = [{"name": "kept", "mountPath": "/kept"}]
    cluster.apply("again", once, service("once"))
    cluster.await_rollouts("again", "deployment/once")
    registry = {"services": deployments("once"), "host": {"namespace": "again", "stable_after": "1ms"}}
    outcome = cluster.run(registry, "-k", "unit_running")
    assert outcome.red == {}, outcome.output
    assert "after exit code 7" in outcome.xml


def test_a_cluster_that_cannot_be_asked(cluster):
    config = cluster.sh("cat $KUBECONFIG")
    silent = "import socket, time; s = socket.create_server(('127.0.0.1', 6444)); print(flush=True); time.sleep(60)"
    with subprocess.Popen(cluster.command(sys.executable, "-c", silent), stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        for text, says in (
            ("", "no context"),
            (config.replace(":6443", ":6445"), "refused"),
            (config.replace('token: "', 'token: "expired'), "logged in"),
            (config.replace(":6443", ":6444"), "within the host's `timeout`"),
        ):
            (path := cluster.folder / "config").write_text(text)
            outcome = cluster.run({"agents": [PLANNER], "host": {"timeout": "8s"}}, KUBECONFIG=path)
            assert outcome.red.keys() == outcome.cases.keys()
            assert says in outcome.cases["test_unit_running[planner]"].message
        cluster.sh("pkill -f 'create_serve[r]'")
    outcome, _ = cluster.audit("--kubernetes", "shopp")
    assert (outcome.code, "the namespace shopp has no" in outcome.output) == (4, True)


def test_no_forwarder_outlives_a_killed_run(cluster):
    registry = cluster.folder / "killed.yaml"
    asks = [{"id": f"n{n}", "prompt": "Say {token}"} for n in range(100)]
    registry.write_text(json.dumps({"agents": [PLANNER | {"asks": asks}], "host": {"namespace": "shop"}}))
    argv = [*OUTSIDE["before"], sys.executable, "-m", "fleetvet", "run", f"--registry={registry}"]
    with subprocess.Popen(
        cluster.command(*argv, KUBECONFIG=OUTSIDE["KUBECONFIG"]), stdout=subprocess.DEVNULL
    ):
        until(lambda: forwarders(cluster) == "1")
        cluster.sh("pkill -KILL -f 'fleetvet ru[n]'")
    until(lambda: forwarders(cluster) == "0", 20)


def test_a_crowd_behind_forwards_costs_one_listing(cluster):
    """That none of them is seen to stall takes an idle machine, so `benchmarks.runtimes` shows that."""
    _, registry = crowd(cluster, "crowd", pods=4, agents=60)
    outcome, listings, _ = counting_kubectl(cluster, registry, **OUTSIDE)
    cluster.sh("kubectl -n crowd delete deployments --all --wait=false")
    assert (without_stalls(outcome), listings) == ({}, 1)


def test_more_pods_than_forwarders_are_all_checked_with_one_listing(cluster):
    _, registry = crowd(cluster, "spread", pods=MAX_OPEN + 2, agents=MAX_OPEN + 2)
    outcome, listings, at_once = counting_kubectl(cluster, registry, **OUTSIDE)
    cluster.sh("kubectl -n spread delete deployments --all --wait=false")
    assert (without_stalls(outcome), listings) == ({}, 1)
    assert 1 < at_once <= MAX_OPEN


def test_the_example_cronjob_succeeds_on_a_healthy_fleet_and_fails_on_a_broken_one(cluster):
    cluster.make_own_image()
    (state := cluster.folder / "state").mkdir()
    state.chmod(0o777)
    storage = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": str(state)},
    }
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "state"}, "spec": storage}
    planner = agent("planner", {"TOKEN": "replace-me"}, readinessProbe=PROBE)
    cluster.apply("example", volume, *served("planner", planner))
    cluster.sh('kubectl apply -n example -f "$1"', ROOT / "examples/kubernetes.yaml")
    cluster.sh("""kubectl -n example patch cronjob/fleetvet -p '{"spec": {"suspend": true}}'""")
    cluster.await_rollouts("example", "deployment/planner")
    cluster.sh("kubectl label namespace example pod-security.kubernetes.io/enforce=restricted")

    def job(name):
        cluster.sh(f"kubectl create job -n example --from=cronjob/fleetvet {name}")
        ending = until(lambda: cluster.field("example", f"job/{name}", ".status.conditions[*].type"), 240)
        return "Fail" not in ending, cluster.sh(f"kubectl -n example logs job/{name}")

    has_passed, log = job("healthy")
    assert has_passed, log
    cluster.sh("""kubectl -n example patch service/planner -p '{"spec": {"selector": {"app": "typo"}}}'""")
    has_passed, log = job("broken")
    assert (has_passed, "no ready endpoint" in " ".join(log.split())) == (False, True), log
    assert len(list((state / "runs").glob("*.json"))) == 2
