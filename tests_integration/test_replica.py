"""registry/lab.yaml, unedited and with its offers, against the replica of LAB: on its host, and over ssh."""

import json
import subprocess
import sys

import pytest

from fixtures.replica.running import PYTEST, WITH_OFFERS, replica
from fixtures.sandbox import HOST, until

AGENTS = ["alpha" if port == 8305 else f"agent-{port}" for port in range(8300, 8308)]
OPEN_ITEMS = {
    "test_failure_reported[costgov]": "silent_fallback",
    "test_code_uses[switch-required]": "not_used",
    "test_unit_survives_reboot[alpha]": "not_wanted_at_boot",
    "test_listening[service-8433]": "not_listening",
    "test_listening[conductor]": "not_listening",
    "test_no_lookalikes[agent-app]": "lookalike_found",
    "test_no_database_copies[solos]": "copy_behind",
    "test_document_fresh[architecture]": "stale_document",
    **{f"test_v03_rejection[{agent}]": "v03_served" for agent in AGENTS},
}
FOUND = {  # with no hint
    "test_unit_survives_reboot[alpha]": "not_wanted_at_boot",
    "test_unit_running[lab-8433]": "unit_not_running",
    "test_unit_running[lab-conductor]": "unit_not_running",
    "test_identified[lab-8433]": "blocked",
    "test_identified[lab-conductor]": "blocked",
    "test_no_lookalikes[core-agent-app]": "lookalike_found",
    "test_no_database_copies[solos-db]": "copy_behind",
    "test_failure_reported[lab-costgov]": "silent_fallback",
}
# On the host, its own address must be recognised as local: `lab` has no key to ssh with.
PLACES = {"on the host": {"LAB_ADDRESS": HOST}, "over ssh": {"LAB_ADDRESS": HOST, "user": "laptop"}}


@pytest.fixture(scope="class")
def lab(request):
    with replica(request.cls.state, ssh=True) as sandbox:
        yield sandbox


class TestAsAudited:
    state = "audited"

    @pytest.mark.parametrize("place", PLACES)
    def test_exactly_the_open_items_are_red(self, lab, place):
        outcome = lab.check(program=PYTEST, **PLACES[place])
        assert outcome.red == OPEN_ITEMS
        assert {case.outcome for case in outcome.cases.values()} == {"passed", "failure"}
        assert "runtime/home/.solos/core/agent_app.py:" in outcome.cases["test_code_uses[routing]"].body

    def test_a_new_service_is_seen(self, lab):
        lab.sh('systemd-run --user -q -u new "$@" ~/SolOS/runtime/web.py 8450', sys.executable)
        try:
            lab.await_ports(8450)
            red = lab.check("-k", "unregistered_listeners", program=PYTEST, **PLACES["on the host"]).red
        finally:
            lab.sh("systemctl --user stop new")
        assert red == {"test_no_unregistered_listeners[8438-8499]": "unregistered_listener"}

    def test_audit_finds_what_nobody_declared(self, lab):
        outcome, text = lab.audit()
        assert {name: reason for name, reason in outcome.red.items() if reason != "v03_served"} == FOUND
        assert "Turns to be spent: 8." in outcome.output
        assert "No module named gone" in outcome.cases["test_unit_running[lab-8433]"].body
        for line in (
            "module: core.agent_app",
            "port: 4100",
            "unit: solos-persona-sync.timer",
            "watch_agents: true",
            "memory_recall",
        ):
            assert line in text

    def test_the_offers_find_the_silent_outage_and_the_stale_skills(self, lab):
        outcome = lab.check(WITH_OFFERS, "--drills", "-k", "outage or retired", **PLACES["on the host"])
        assert outcome.red == {
            "test_outage[costgov]": "silent_outage",
            "test_retired[skills]": "still_present",
        }

    def test_init_describes_it_and_names_what_is_unpinned(self, lab):
        def init(*arguments):
            command = lab.command(sys.executable, "-m", "fleetvet", "init", *arguments, **PLACES["over ssh"])
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout

        init("--address", HOST, "--ports", "8300-8440", "--host", "-o", "/run/out/found.yaml")
        text = (lab.folder / "out/found.yaml").read_text()
        assert all(
            line in text
            for line in ("unit: lab-a2a-alpha", "module: core.agent_app", "solos.db", "loopback_only: true")
        )
        assert lab.check("--registry=/run/out/found.yaml", "--no-turns", user="laptop").red == FOUND
        assert "  - id: alpha\n    card_name: alpha\n    unit: lab-a2a-alpha" in init(
            "--unpinned", "registry/lab.yaml"
        )


class TestRepaired:
    state = "repaired"

    @pytest.mark.parametrize("place", ["over ssh", "on the host"])
    def test_every_case_is_green_with_the_drills(self, lab, place):
        outcome = lab.check(WITH_OFFERS, "--drills", "-k", "not effect or alpha", **PLACES[place])
        assert (outcome.code, {case.outcome for case in outcome.cases.values()}) == (0, {"passed"}), (
            outcome.output
        )
        assert {"test_effect[alpha.routed]", "test_mcp_tools[solos-memory]"} <= outcome.cases.keys()
        assert list(outcome.cases)[-2:] == ["test_outage[costgov]", "test_sequence[memory]"]
        assert (
            lab.sh(
                "systemctl --user is-active lab-costgov; systemctl --user list-units 'fleetvet-*' --no-legend"
            )
            == "active"
        )
        assert ":8430 " in lab.sh("ss -Hltn")

    def test_audit_over_ssh_raises_no_false_alarm(self, lab):
        outcome, text = lab.audit("--ssh=the-lab", user="laptop")
        assert (outcome.red, outcome.code, f"address: {HOST}" in text) == ({}, 0, True)

    def test_a_mistyped_governor_is_red_with_no_drill(self, lab):
        """The registry's own requests raise the agent's count too, and must not hide that its turn did not."""
        drop_in = ".config/systemd/user/lab-a2a-alpha.service.d/mistyped.conf"
        restart = "systemctl --user daemon-reload; systemctl --user restart lab-a2a-alpha"
        lab.write(drop_in, "[Service]\nEnvironment=COSTGOV_URL=http://127.0.0.1:8431\n")
        try:
            lab.sh(restart)
            lab.await_ports(8305)
            cases = "test_request or effect and (alpha or 8304)"
            red = lab.check(WITH_OFFERS, "-k", cases, **PLACES["over ssh"]).red
        finally:
            lab.sh(f"rm {drop_in}; {restart}")
            lab.await_ports(8305)
        assert red == {
            "test_effect[alpha.governed]": "effect_appeared",
            "test_effect[alpha.routed]": "effect_missing",
        }

    def test_the_restart_drill(self, lab):
        restarts = [{"id": "keeps", "agent": "a"}, {"id": "forgets", "agent": "a", "keeps_tasks": False}]
        registry = {
            "agents": [{"id": "a", "port": 8305, "unit": "lab-a2a-*"}],
            "host": {},
            "drills": {"restarts": restarts},
        }
        (lab.folder / "out/restart.yaml").write_text(json.dumps(registry))
        outcome = lab.check("--registry=/run/out/restart.yaml", "--drills", "-k", "restart")
        assert (outcome.red, len(outcome.cases)) == ({"test_restart[keeps]": "task_lost"}, 2)

    @pytest.mark.parametrize("place", PLACES)
    def test_the_dependency_comes_back_after_sigkill(self, lab, place):
        def is_active():
            return lab.sh("systemctl --user is-active lab-costgov || true") == "active"

        # A sign that never comes keeps the drill waiting, with the unit down.
        text = (
            (lab.folder / "out/offers.yaml")
            .read_text()
            .replace("      journal: costgov", "      restore_after: 5s\n      journal: never")
        )
        (lab.folder / "out/drill.yaml").write_text(text)
        arguments = [
            "run",
            "--registry=/run/out/drill.yaml",
            "--drills",
            "-k",
            "outage",
            "-p",
            "no:cacheprovider",
        ]
        with subprocess.Popen(
            lab.command(sys.executable, "-m", "fleetvet", *arguments, **PLACES[place]),
            stdout=subprocess.DEVNULL,
        ):
            until(lambda: not is_active())
            lab.sh("pkill -KILL -f 'fleetve[t] run'; pkill -KILL -x ssh || true", user="root")
        assert not is_active()
        assert until(is_active)
        lab.await_ports(8430)

    def test_a_dependency_that_does_not_come_back_is_red(self, lab):
        drop_in = ".config/systemd/user/lab-costgov.service.d/crash.conf"
        lab.write(drop_in, "[Service]\nExecStart=\nExecStart=/bin/false\nRestart=no\n")
        lab.sh("systemctl --user daemon-reload")
        outcome = lab.check(WITH_OFFERS, "--drills", "-k", "outage", **PLACES["on the host"])
        lab.sh(f"rm {drop_in}; systemctl --user daemon-reload; systemctl --user start lab-costgov")
        assert outcome.red == {"test_outage[costgov]": "not_observed"}
        assert "MAY STILL BE DOWN" in outcome.xml
