"""Compose projects on a real Docker and a real Podman."""

import json
import re
import sys
import time

import pytest
import yaml

from fixtures import ROOT, shop
from fixtures.engines import AGENT, IMAGE
from fixtures.engines.compose import OWN_IMAGE, VOLUMES, Engine, agent, shell, web
from fixtures.harness import Outcome
from fixtures.sandbox import until

SECRET = "swordfish-4711"
SHOP = {
    "planner": agent(
        "planner",
        {"BILLING_URL": "http://invoices:8000", "DB_PASSWORD": SECRET, "DATABASE": "/tmp/turns.db"},
        depends_on=["db"],
    ),
    "billing": agent(
        "billing",
        {"CARD_URL": "http://invoices:8000"},
        ports=["127.0.0.1:8001:8000"],
        networks={"default": {"aliases": ["invoices"]}},
    ),
    "db": web(),
    "worker": shell("exec sleep 1d"),
    "migrate": shell("true", restart="no"),
}
PLANNER = {"id": "planner", "container": "shop/planner", "stall_limit": "5s"}


@pytest.fixture(scope="module", params=["docker", "podman"])
def engine(request, tmp_path_factory):
    with Engine(tmp_path_factory.mktemp(request.param), request.param) as engine:
        engine.up("shop", SHOP)
        engine.await_ports("shop-planner-1", "shop-billing-1", "shop-db-1")
        yield engine


@pytest.fixture
def project(engine):
    """Starts the project `test`, and removes it afterwards."""
    yield lambda services, *options, **top: engine.up("test", services, *options, **top)
    engine.sh("docker ps -q --filter status=paused | xargs -r docker unpause")
    engine.compose("test", "down", "--timeout=0", "--remove-orphans")


def containers(engine):
    return engine.sh("docker inspect -f '{{.Id}} {{.State.StartedAt}} {{.State.Status}}' $(docker ps -aq)")


def services(*names, **keys):
    return [{"id": name, "container": f"test/{name}"} | keys for name in names]


def without_stalls(outcome):
    """The test machine may be busy."""
    return {name: reason for name, reason in outcome.red.items() if not name.startswith("test_event_loop")}


def test_a_healthy_project_is_green_with_no_edit(engine):
    before = containers(engine)
    outcome, text = engine.audit(folder=engine.folder / "shop")
    written = yaml.safe_load(text)
    assert without_stalls(outcome) == {}, outcome.output
    assert {each["id"]: each.get("needs") for each in written["agents"]} == {
        "billing": None,
        "planner": ["billing", "db"],
    }
    assert [each["id"] for each in written["services"]] == ["db", "worker"]
    passed = {name for name, case in outcome.cases.items() if case.outcome == "passed"}
    kinds = ("sentinel_echo", "card_url", "unit_running", "unit_survives_reboot", "port_owner", "live_code")
    assert {f"test_{kind}[{id}]" for kind in kinds for id in ("planner", "billing")} <= passed
    assert {"test_no_unregistered_units[host]", "test_environment[billing-url]"} <= passed
    assert "at 127.0.0.1:8001" in outcome.cases["test_listening[billing]"].body
    address = engine.sh(
        "docker inspect -f '{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}' shop-planner-1"
    )
    assert address in outcome.cases["test_listening[planner]"].body
    assert address not in text
    assert not any(SECRET in path.read_text() for path in (engine.folder / "audit").iterdir())
    assert containers(engine) == before


def test_a_bare_audit_elsewhere_finds_the_containers_and_says_what_it_tried(engine):
    outcome, text = engine.audit("--no-turns", DOCKER_HOST="unix:///run/docker.sock")
    assert "container: shop/planner" in text
    assert "Also tried the units of systemd: cannot look at the host" in outcome.output
    assert outcome.cases["test_port_owner[planner]"].outcome == "passed"


def test_one_edit_proves_a_hand_over_and_what_was_hidden_is_identified_later(engine, project):
    def member(name, **variables):
        command = [sys.executable, "-m", "fixtures.shop"]
        return agent(name, {"CARD_URL": f"http://{name}:8000", **variables}, command=command)

    front = member("front", BILLING_URL="http://billing:8000", STOCK_URL="http://stock:8000")
    fleet = {"front": front, "billing": member("billing"), "stock": member("stock")}
    project(fleet)
    engine.await_ports("test-front-1", "test-billing-1", "test-stock-1")
    _, text = engine.audit("--compose", "test", "--no-turns")
    shop.assert_one_proven_hand_over(engine.run(shop.with_hand_over(text)))

    project(fleet | {"hidden": web("127.0.0.1:8000"), "looping": shell("exit 3")})
    members = [f"test-{name}-1" for name in fleet]  # on Podman, Compose makes them all anew
    engine.await_ports("test-hidden-1", *members)
    _, text = engine.audit("--compose", "test", "-k", "identified")
    project(fleet | {"hidden": web(), "looping": member("looping")})
    engine.await_ports("test-hidden-1", "test-looping-1", *members)
    assert engine.run(text, "-k", "identified").red == {
        "test_identified[hidden]": "not_identified",
        "test_identified[looping]": "unregistered_agent",
    }, text


def test_a_new_agent_beside_standalone_containers_is_red(engine):
    def start(name):
        options = [f"--volume={each}" for each in VOLUMES]
        options += (f"--env={key}={value}" for key, value in agent(name)["environment"].items())
        engine.sh('docker run --detach "$@"', f"--name={name}", *options, IMAGE, *AGENT)
        engine.await_ports(name)

    try:
        start("solo")
        engine.sh(f"docker run --detach --name=blog {IMAGE} httpd -f -p 8000")
        outcome, text = engine.audit("-k", "unregistered_agents")
        assert outcome.cases["test_no_unregistered_agents[host]"].outcome == "passed", outcome.output
        start("newcomer")
        outcome = engine.run(text, "-k", "unregistered_agents")
    finally:
        engine.sh("docker rm --force solo blog newcomer || true")
    assert outcome.red == {"test_no_unregistered_agents[host]": "unregistered_agent"}
    assert "newcomer at 8000" in outcome.cases["test_no_unregistered_agents[host]"].message


def test_each_state_of_a_container(engine, project):
    health = {"test": ["CMD-SHELL", "echo no database; false"], "interval": "1s", "retries": 1}
    project(
        {
            "fine": web(healthcheck=health | {"test": ["CMD", "true"]}),
            "stopped": web(),
            "paused": web(),
            "unhealthy": web(healthcheck=health),
            "hungry": shell(
                "sleep 1; exec tail /dev/zero", mem_limit="16m", memswap_limit="16m", restart="no"
            ),
            "looping": shell(
                "echo login with $$DB_PASS failed; sleep 0.3; exit 3", environment={"DB_PASS": SECRET}
            ),
            "mortal": web(restart="no"),
            "patient": web(restart="unless-stopped"),
            "confined": web("127.0.0.1:8000", ports=["127.0.0.1:8011:8000"]),
            "deaf": shell("exec sleep 1d", ports=["127.0.0.1:8012:8000"]),
            "open": web(ports=["8013:8000"]),
            "stranger": web(),
        }
    )
    engine.sh("docker stop -t0 test-stopped-1; docker pause test-paused-1")
    if engine.kind == "podman":  # with no systemd, nothing else runs a health check
        engine.sh("podman healthcheck run test-fine-1; podman healthcheck run test-unhealthy-1 || true")
    until(lambda: int(engine.sh("docker inspect -f {{.RestartCount}} test-looping-1")) >= 3)
    until(lambda: engine.sh("docker inspect -f {{.State.Health.Status}} test-unhealthy-1") == "unhealthy")
    until(lambda: engine.sh("docker inspect -f {{.State.Status}} test-hungry-1") == "exited")
    registry = {
        "services": [
            *services("fine", "open", loopback_only=True),
            *services(
                "stopped", "paused", "unhealthy", "hungry", "looping", "mortal", "patient", "confined", "deaf"
            ),
            *services("gone"),
            {"id": "misnamed", "container": "test/fine", "url": "http://127.0.0.1:8013"},
            {"id": "by-url", "container": "test/confined", "url": "http://127.0.0.1:8011"},
        ],
        "host": {"unit_patterns": ["test/*"]},
    }
    outcome = engine.run(registry)
    own = {name: reason for name, reason in outcome.red.items() if reason != "blocked"}
    own.pop("test_listening[by-url]", None)  # Podman refuses the connection, and Docker's proxy accepts it
    assert own == {
        **{
            f"test_unit_running[{id}]": "unit_not_running"
            for id in ("stopped", "paused", "unhealthy", "hungry")
        },
        "test_unit_running[looping]": "crash_looping",
        "test_unit_running[gone]": "unit_missing",
        "test_unit_survives_reboot[mortal]": "not_wanted_at_boot",
        "test_unit_survives_reboot[hungry]": "not_wanted_at_boot",
        **({"test_unit_survives_reboot[patient]": "not_wanted_at_boot"} if engine.kind == "podman" else {}),
        "test_listening[confined]": "not_listening",
        "test_listening[deaf]": "not_listening",
        "test_port_owner[confined]": "bound_to_loopback",
        **({"test_port_owner[by-url]": "bound_to_loopback"} if engine.kind == "docker" else {}),
        "test_port_owner[misnamed]": "wrong_owner",
        "test_loopback_only[open]": "exposed",
        "test_no_unregistered_units[host]": "unregistered_unit",
    }, outcome.output
    said = {
        name.partition("[")[2][:-1]: case.body for name, case in outcome.cases.items() if "running" in name
    }
    assert "exit code 3" in said["looping"]
    assert "login with [redacted] failed" in said["looping"]
    # On a busy machine, the engine itself can miss the kernel's notice of the kill.
    is_noticed = engine.sh("docker inspect -f {{.State.OOMKilled}} test-hungry-1") == "true"
    assert ("for memory" if is_noticed else "137") in said["hungry"]
    assert "health check: no database" in said["unhealthy"]
    assert "test/stranger" in outcome.cases["test_no_unregistered_units[host]"].message
    assert SECRET not in outcome.xml + outcome.output


def test_a_moved_tag_and_an_edited_file_are_changes(engine, project):
    (engine.folder / "v2").mkdir(exist_ok=True)
    (engine.folder / "v2/version").write_text("2")
    engine.sh(f"docker tag {IMAGE} localhost/app:live")
    (settings := engine.folder / "app.env").write_text("PRICE='5$'\n")
    same, edited = (web(env_file=[str(settings)], depends_on=["retagged"]) for _ in range(2))
    declared = {"same": same, "retagged": web(image="localhost/app:live"), "edited": edited}
    project(declared)
    claims = [{"id": name, "units": [name]} for name in declared]
    registry = {"services": services(*declared), "host": {"code": claims}}
    assert engine.run(registry).red == {}
    engine.sh("make-image localhost/app:live v2; docker restart -t0 test-retagged-1")
    engine.write("test", declared | {"edited": edited | {"environment": {"NEW": "1"}}})
    assert engine.run(registry, "-k", "live_code", DOCKER_HOST="unix:///run/docker.sock").red == {
        "test_live_code[retagged]": "code_changed",
        "test_live_code[edited]": "code_changed",
    }
    engine.compose("test", "up", "--detach", "--timeout=0", "--no-recreate", "--scale=retagged=2")
    assert engine.run(registry, "-k", "replicas").red == {"test_replicas[retagged]": "image_differs"}


def test_networks_of_every_kind(engine, project):
    project(
        {
            "hosted": web("8101", network_mode="host"),
            "gate": web("9000", ports=["127.0.0.1:8102:8000"]),
            "rider": web(network_mode="service:gate"),
            "choosy": web("10.77.0.9:8000", networks={"a": {}, "b": {"ipv4_address": "10.77.0.9"}}),
            "six": web(ports=["[::]:8103:8000"]),
            "many": web(ports=["127.0.0.1:8104-8105:8000"], deploy={"replicas": 2})
            if engine.kind == "docker"  # Podman gives the first replica the whole range
            else web(),
            "stranger": web("127.0.0.1:8000", network_mode="host"),
        },
        networks={"a": {}, "b": {"ipam": {"config": [{"subnet": "10.77.0.0/24"}]}}},
    )
    engine.await_ports("test-rider-1", "test-six-1", "test-stranger-1")
    inherited = (
        "-l com.docker.compose.project=test -l com.docker.compose.service=six"  # as from a built image
    )
    engine.sh(f"docker create --name by-hand {inherited} {IMAGE} true; touch test/compose.yaml")
    registry = {
        "services": services("hosted", "gate", "rider", "choosy", "six", "many"),
        "watch_ports": ["8000-8001", "8101-8105"],
        "host": {"code": [{"id": "rider", "units": ["rider"]}]},
    }
    outcome = engine.run(registry, DOCKER_HOST="unix:///run/docker.sock")
    engine.sh("docker rm by-hand")
    assert outcome.red == {
        "test_no_unregistered_listeners[8000-8001]": "unregistered_listener",
        "test_live_code[rider]": "code_unsure",
    }, outcome.output
    assert "gate:9000" in outcome.cases["test_listening[gate]"].body
    assert "127.0.0.1" not in outcome.cases["test_listening[six]"].body


def test_set_ups_that_change_what_a_check_means(engine, project):
    leak = "import time; held = [open('/dev/null') for _ in range(94)]; print(flush=True); time.sleep(999)"
    is_docker = engine.kind == "docker"
    project(
        {
            "first": web(),
            "leaking": shell(
                f'ulimit -n 100; exec python3 -S -c "{leak}"', volumes=VOLUMES, pid="service:first"
            ),
            "overridden": shell("MODE=debug exec sleep 1d", environment={"MODE": "live"}),
            "on-the-lan": web(networks=["default", "lan"]),
            "sandboxed": web(runtime="other") if is_docker else web(),
        },
        networks={"lan": {"external": True, "name": engine.make_lan()}},
    )
    engine.sh(f"docker run --detach --rm --name supervised {IMAGE} sleep 1d")
    until(lambda: engine.sh("docker logs test-leaking-1 | wc -l") == "1")
    registry = {
        "services": [
            *services("leaking", headroom=True),
            *services("on-the-lan", "sandboxed", "first", port=8000, loopback_only=True),
            *services("overridden"),
            {"id": "supervised", "container": "supervised"},
        ],
        "host": {"environment": [{"id": "mode", "name": "MODE", "value": "live", "units": ["overridden"]}]},
    }
    outcome = engine.run(registry, "-k", "headroom or loopback or environment or unit_running")
    engine.sh("docker kill supervised")
    assert outcome.red == {
        "test_headroom[leaking]": "near_limit",
        "test_environment[mode]": "wrong_environment",
        "test_loopback_only[on-the-lan]": "not_observed",
        "test_unit_running[supervised]": "just_restarted",
        **({"test_loopback_only[sandboxed]": "not_observed"} if is_docker else {}),
    }, outcome.output
    assert "descriptors: 97 of 100" in outcome.cases["test_headroom[leaking]"].message
    assert "macvlan" in outcome.cases["test_loopback_only[on-the-lan]"].message


@pytest.fixture
def rootless(tmp_path):
    with Engine(tmp_path, "podman") as engine:
        yield engine, engine.start_rootless()


def test_a_rootless_podman_under_systemd(rootless):
    """Each start of a unit makes a new container, as with Quadlet, which this Podman is too old for."""
    engine, host = rootless
    run = "podman run --network=host --pid=host --name %N"
    script = "echo >>/runs/%N; [ $$(wc -l </runs/%N) -gt {} ] || exit 3; exec sleep 1d"
    for name, crashes, pause in (("steady", 0, 0), ("looping", 3, 0), ("waiting", 1, 999)):
        unit = f"""[Service]
            Environment=PODMAN_SYSTEMD_UNIT=%n
            ExecStart={run} --replace --rm -v %h:/runs {IMAGE} sh -c '{script.format(crashes)}'
            Restart=always
            RestartSec={pause}
            [Install]
            WantedBy=default.target"""
        engine.sh(f"cat >/var/lib/lab/.config/systemd/user/{name}.service", input=unit)
    engine.sh(
        "/run/as-user systemctl --user enable --now steady; /run/as-user systemctl --user start looping waiting"
    )
    until(lambda: engine.sh("cat /var/lib/lab/steady /var/lib/lab/looping | wc -l") == "5")
    until(lambda: "auto-restart" in engine.sh("/run/as-user systemctl --user show -p SubState waiting"))
    registry = {
        "services": [{"id": name, "container": name} for name in ("steady", "looping", "waiting")],
        "host": host,
    }
    outcome = engine.run(registry, "-k", "test_unit")
    assert outcome.red == {
        "test_unit_running[looping]": "crash_looping",
        "test_unit_running[waiting]": "crash_looping",
        "test_unit_survives_reboot[looping]": "not_wanted_at_boot",
        "test_unit_survives_reboot[waiting]": "not_wanted_at_boot",
        "test_unit_survives_reboot[steady]": "linger_off",
    }, outcome.output
    engine.sh("touch /var/lib/systemd/linger/lab")
    outcome = engine.run(registry, "-k", "test_unit and steady")
    assert outcome.red == {}, outcome.output


def test_each_replica_is_dialled_and_split_task_stores_are_caught(engine, project):
    project({"twin": agent("twin", deploy={"replicas": 2})})
    engine.await_ports("test-twin-1", "test-twin-2")
    registry = {"agents": services("twin", extra_checks=["task_readback"])}
    outcome = engine.run(registry)
    assert without_stalls(outcome) == {"test_task_readback[twin]": "task_not_found"}
    assert "test-twin-2" in outcome.cases["test_task_readback[twin]"].message
    assert "each serves the same card" in outcome.cases["test_replicas[twin]"].body
    engine.sh("docker rm -f test-twin-2")
    project({"twin": agent("other", deploy={"replicas": 2})}, "--no-recreate")
    engine.await_ports("test-twin-2")
    assert engine.run(registry, "-k", "replicas").red == {"test_replicas[twin]": "card_differs"}


def test_localhost_on_a_card_is_wrong_once_a_container_needs_the_agent(engine, project):
    project(
        {"local": agent("local", {"CARD_URL": "http://localhost:8021"}, ports=["8021:8000"]), "caller": web()}
    )
    engine.await_ports("test-local-1")
    registry = {"agents": services("local"), "services": services("caller")}
    assert engine.run(registry, "-k", "card_url").red == {}
    registry["services"] = services("caller", needs=["local"])
    assert engine.run(registry, "-k", "card_url").red == {"test_card_url[local]": "loopback_host"}


def test_claims_and_effects_inside_a_container(engine, project):
    (source := engine.folder / "app").mkdir()
    (source / "main.py").write_text("import logic, time\nheld = b'x' * 90_000_000\ntime.sleep(1000)\n")
    (source / "logic.py").write_text("")
    time.sleep(0.2)  # or the code would seem to have changed as the process started
    project(  # it holds much of its memory, so that its own limit is nearer than that of a busy machine
        {
            "app": shell(
                "exec python3 -S /app/main.py", volumes=[*VOLUMES, f"{source}:/app:ro"], mem_limit="200m"
            )
        }
    )
    effects = [
        {"id": "logged", "journal": "{token}"},
        {"id": "unsaid", "journal": "never said"},
        {"id": "stored", "database": "turns", "table": "turns", "with_token": True},
    ]
    module = {"module": "logic", "path": "/app/logic.py", "units": ["app"]}
    host = {
        "code": [
            {"id": "own"} | module,
            {"id": "other"} | module | {"path": "/app/main.py"},
            {"id": "no-python"} | module | {"units": ["db"]},
        ],
        "databases": [
            {"id": "turns", "path": "/tmp/turns.db", "tables": {"turns": 0}},
            {"id": "lost", "path": "/tmp/lost.db"},
        ],
        "environment": [
            {"id": "right", "name": "NAME", "value": "planner"},
            {"id": "wrong", "name": "DB_PASSWORD", "value": "another"},
        ],
    }
    others = [{"id": "db", "container": "shop/db"}, *services("app", headroom=True)]
    outcome = engine.run({"agents": [PLANNER | {"effects": effects}], "services": others, "host": host})
    assert re.search(r"memory[^;]* of (200|209|210)", outcome.cases.pop("test_headroom[app]").body)
    assert without_stalls(outcome) == {
        "test_effect[planner.unsaid]": "effect_missing",
        "test_live_code[other]": "wrong_tree",
        "test_live_code[no-python]": "not_observed",
        "test_database_tables[lost]": "database_missing",
        "test_database_used[lost]": "blocked",
        "test_environment[wrong]": "wrong_environment",
    }, outcome.output
    assert "needs Python" in outcome.cases["test_live_code[no-python]"].message
    assert SECRET not in outcome.xml + outcome.output


def test_a_drill_is_refused(engine):
    before = containers(engine)
    outage = {"id": "db", "agent": "planner", "stop": "db", "journal": "down"}
    drills = {"restarts": [{"id": "again", "agent": "planner"}], "outages": [outage]}
    registry = {"agents": [PLANNER], "services": [{"id": "db", "container": "shop/db"}], "drills": drills}
    outcome = engine.run(registry, "--drills", "-k", "test_restart or test_outage")
    assert list(outcome.red.values()) == ["not_observed"] * 2
    assert all("would start it again" in case.message for case in outcome.cases.values())
    assert containers(engine) == before


def test_where_containers_cannot_be_reached_it_says_to_run_inside_and_the_example_does(engine):
    apart = ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "-"]
    outcome = engine.run({"agents": [PLANNER]}, "-k", "listening or unit_running", before=apart)
    assert outcome.red == {"test_listening[planner]": "not_observed"}
    assert "run fleetvet inside" in outcome.cases["test_listening[planner]"].message

    folder, example = engine.folder / "shop", ROOT / "examples/compose.yaml"
    [command] = (line.lstrip("# ") for line in example.read_text().splitlines() if "compose run" in line)
    (folder / "image.yaml").write_text(json.dumps({"services": {"fleetvet": OWN_IMAGE}}))
    engine.sh("make-image localhost/fleetvet:latest")
    files = f"compose.yaml:{example}:image.yaml"
    script = engine.command("bash", "-c", command, folder=folder, COMPOSE_FILE=files, PWD=folder)
    outcome = Outcome.of(script, folder / "audit/junit.xml")
    assert without_stalls(outcome) == {}, outcome.output
    assert {outcome.cases[f"test_sentinel_echo[{id}]"].outcome for id in ("planner", "billing")} == {"passed"}


def test_over_ssh(engine):
    laptop = engine.start_sshd()
    outcome, text = engine.audit("--ssh", "engine", "--compose", "shop", before=laptop)
    assert without_stalls(outcome) == {}, outcome.output
    assert "ssh: engine" in text
    assert {outcome.cases[f"test_sentinel_echo[{id}]"].outcome for id in ("planner", "billing")} == {"passed"}


def stand_in(engine, script):
    """Commands named `docker` and `podman` that run `script`, in which $real is the real one."""
    (folder := engine.folder / "stand-in").mkdir(exist_ok=True)
    for name in ("docker", "podman"):
        (folder / name).write_text(f"#!/bin/sh\nreal={engine.sh(f'command -v {name}')}\n{script}\n")
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{engine.sh('echo $PATH')}"}


def test_an_engine_that_cannot_be_asked(engine):
    registry = {"agents": [PLANNER], "host": {"timeout": "5s"}}
    no_podman = '[ "${0##*/}" = docker ] || exit 125; exec $real "$@"'
    as_nobody = no_podman.replace("exec", "exec setpriv --reuid 65534 --regid 65534 --clear-groups")
    for script, socket, says in (
        (no_podman, "none.sock", "none.sock"),
        (as_nobody, "docker.sock", "permission denied"),
        ("exec sleep 600", "docker.sock", "within"),
    ):
        started = time.monotonic()
        outcome = engine.run(registry, DOCKER_HOST=f"unix:///run/{socket}", **stand_in(engine, script))
        assert set(outcome.red.values()) <= {"not_observed", "blocked"}
        assert outcome.red.keys() == outcome.cases.keys()
        assert says in outcome.cases["test_unit_running[planner]"].message
        assert time.monotonic() - started < 60
    outcome, _ = engine.audit("--compose", "shopp", DOCKER_HOST="unix:///run/docker.sock")
    assert (outcome.code, "has no Compose project `shopp`; it has shop" in outcome.output) == (4, True)


def test_nothing_is_sent_to_what_takes_the_address_of_a_removed_container(engine, project):
    project({"brief": web(ports=["127.0.0.1:8031:8000"])})
    engine.await_ports("test-brief-1")
    successor = f"$real run -d --name successor -p 127.0.0.1:8031:8000 {IMAGE} httpd -f -v -p 8000"
    script = f'[ "$1" != image ] || {{ $real rm -f test-brief-1; {successor}; }} >/dev/null; exec $real "$@"'
    registry = {
        "services": services("brief", requests=[{"id": "root", "path": "/", "status": 404}]),
        "host": {"code": [{"id": "image", "units": ["brief"]}], "timeout": "60s"},
    }
    outcome = engine.run(registry, **stand_in(engine, script))
    assert engine.sh("docker logs successor 2>&1; docker rm -f successor") == "successor"
    assert "was removed during this run" in outcome.cases["test_listening[brief]"].message


def test_a_container_that_vanishes_and_the_number_of_calls(engine, project):
    project({"brief": web(), "many": web(deploy={"replicas": 6})})
    script = (
        'echo "$1" >>calls; [ "$2" != inspect ] || $real rm -f test-brief-1 >/dev/null 2>&1; exec $real "$@"'
    )
    registry = {"services": services("many", "brief", port=8000)}
    outcome = engine.run(registry, **stand_in(engine, script))
    assert outcome.red["test_unit_running[brief]"] == "unit_missing"
    assert [name for name in outcome.red if "many" in name] == []
    assert len((engine.folder / "calls").read_text().split()) <= 5
