"""The host invariants against a real systemd, sshd and SQLite."""

import re
import socket
import subprocess
import sys

import pytest

from fixtures.sandbox import HOST, UNITS, Sandbox, until

SLEEP = "ExecStart=/bin/sleep 1000"
WANTED = "[Install]\nWantedBy=default.target"
SERVER = """\
import os, socket, sqlite3, sys, time
sys.path.insert(0, os.path.expanduser("~/lib"))
import core.app
database = sqlite3.connect(os.path.expanduser("~/data/main.db"), isolation_level=None, timeout=0)
database.executescript("PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0; CREATE TABLE IF NOT EXISTS notes (n)")
database.executemany("INSERT INTO notes VALUES (?)", zip(range(50)))
listener = socket.create_server((sys.argv[1], int(sys.argv[2])))
while True:  # with no timeout, a reader that held it up would end this process
    database.execute("INSERT INTO notes VALUES (1)")
    time.sleep(0.02)
"""
APP = """\
import logging
def route(reply):
    try:
        return reply["tier"], fetch("/route")
    except OSError:
        logging.exception("down")
    try:
        fetch("/quiet")  # reply["cap"]
    except OSError:
        pass
HANDLERS = [route]
"""


def units(*names):
    return [
        {"id": name.replace("@", "-").replace("/", "-"), "port": 20000 + n, "unit": name}
        for n, name in enumerate(names)
    ]


def test_reboot_verdicts_are_what_a_restart_of_the_manager_shows(tmp_path):
    reasons = {
        **dict.fromkeys(("enabled", "pulled-in", "puller", "template@one"), ""),
        **dict.fromkeys(("started", "multi-user", "unlinked", "template@two"), "not_wanted_at_boot"),
        "runtime": "runtime_only",
        "masked": "unit_masked",
        "deleted": "no_unit_file",
    }
    with Sandbox(tmp_path) as lab:
        for name in (
            "enabled",
            "pulled-in",
            "started",
            "unlinked",
            "runtime",
            "masked",
            "deleted",
            "template@",
        ):
            lab.service(name, SLEEP)
        lab.service("puller", f"{SLEEP}\n[Unit]\nWants=pulled-in.service")
        lab.service("multi-user", SLEEP, "[Install]\nWantedBy=multi-user.target")
        lab.sh(f"""sc() {{ systemctl --user -q "$@"; }}
            sc enable enabled puller multi-user unlinked masked deleted template@one; sc enable --runtime runtime
            sc start {" ".join(reasons)}; cd {UNITS}
            rm default.target.wants/unlinked.service deleted.service; ln -sf /dev/null masked.service""")
        registry = {"services": units(*reasons), "host": {}}
        verdicts = [case.reason for case in lab.run(registry, "-k", "reboot").cases.values()]
        assert verdicts == list(reasons.values())
        lab.sh("rm /var/lib/systemd/linger/lab", user="root")
        assert lab.run(registry, "-k", "reboot[enabled]").red == {
            "test_unit_survives_reboot[enabled]": "linger_off"
        }
        lab.reboot()
        running = [
            case.outcome == "passed" for case in lab.run(registry, "-k", "unit_running").cases.values()
        ]
        assert running == [not reason for reason in verdicts]


def test_a_paused_unit_is_not_running(tmp_path):
    with Sandbox(tmp_path) as lab:
        lab.service("bot", SLEEP)
        lab.sh("systemctl --user start bot")
        registry = {"services": [{"id": "bot", "unit": "bot"}], "host": {}}
        for signal, red in (("STOP", {"test_unit_running[bot]": "unit_not_running"}), ("CONT", {})):
            lab.sh(f"systemctl --user kill -s {signal} bot")
            assert lab.run(registry, "-k", "unit_running").red == red


def test_a_paused_process_behind_a_wrapper_script(tmp_path):
    with Sandbox(tmp_path) as lab:
        lab.write("bot.py", "import os, signal\nos.kill(os.getpid(), signal.SIGSTOP)\n")
        lab.service("bot", f"ExecStart=/bin/sh -c '{sys.executable} %h/bot.py; true'\nKillSignal=SIGKILL")
        lab.sh("systemctl --user start bot")
        until(lambda: lab.sh("grep -ls '^State:.T' /proc/[0-9]*/status || true"))
        outcome = lab.run({"services": [{"id": "bot", "unit": "bot"}], "host": {}}, "-k", "unit_running")
    assert outcome.red == {"test_unit_running[bot]": "unit_not_running"}
    assert "paused" in outcome.xml


def test_system_units(tmp_path):
    with Sandbox(tmp_path, "system") as machine:
        for name in ("enabled", "started", "stopped"):
            text = f"[Unit]\nDefaultDependencies=no\n[Service]\n{SLEEP}\nStandardOutput=null\n{WANTED}\n"
            (tmp_path / f"system/{name}.service").write_text(text)
        machine.sh("systemctl -q enable enabled stopped; systemctl start enabled started", user="root")
        registry = {"services": units("system/enabled", "system/started", "system/stopped"), "host": {}}
        assert machine.run(registry, "-k", "test_unit", user="root").red == {
            "test_unit_running[system-stopped]": "unit_not_running",
            "test_unit_survives_reboot[system-started]": "not_wanted_at_boot",
        }
        machine.reboot()
        after = machine.run(registry, "-k", "unit_running", user="root")
        assert after.red == {"test_unit_running[system-started]": "unit_not_running"}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("lab")) as lab:
        lab.start_sshd()
        lab.write(".bashrc", "echo a login banner, ahead of the JSON")
        lab.write("server.py", SERVER)
        for home in ("one", "two", "three"):
            lab.write(f"{home}/lib/core/app.py", APP)
            lab.write(
                f"{home}/lib/core/__init__.py",
                "import os\nos.makedirs(os.path.expanduser('~/data'), exist_ok=True)",
            )
        lab.sh("python3 -m venv --without-pip venv")  # whatever the system's site folders hold is left out
        python = "/home/lab/venv/bin/python /home/lab/server.py"
        lab.service(
            "app-one",
            "Environment=HOME=/home/lab/one MODE=live API_TOKEN=unlisted-secret\n"
            f'ExecStart=/bin/sh -c "{python} 0.0.0.0 9001; true"',
        )
        lab.service("app-two", f"Environment=HOME=/home/lab/two MODE=test\nExecStart={python} 0.0.0.0 9002")
        lab.service("app-three", f"Environment=HOME=/home/lab/three\nExecStart={python} 127.0.0.1 9003")
        lab.service("app-stray", "ExecStart=/usr/bin/python3 -m http.server -b 127.0.0.1 9004")
        lab.service("idle", SLEEP)
        lab.service(
            "looping",
            "ExecStart=/bin/sh -c 'sleep 0.1; exit 1'\nRestart=always\n[Unit]\nStartLimitIntervalSec=0",
        )
        lab.service("activated", SLEEP)
        lab.write(f"{UNITS}/activated.socket", "[Socket]\nListenStream=0.0.0.0:9005")
        for name, command, timing in (
            ("good", "true", "OnActiveSec=1ms"),
            ("failing", "false", "OnActiveSec=1ms"),
            ("inert", "true", ""),
            ("unrun", "true", "OnActiveSec=10min"),
        ):
            lab.service(name, f"Type=oneshot\nExecStart=/bin/{command}", "")
            lab.write(
                f"{UNITS}/{name}.timer",
                f"[Timer]\n{timing}\nOnUnitActiveSec=30min\nAccuracySec=1ms\n{WANTED}",
            )
        lab.sh("""systemctl --user -q enable --now app-{one,two,three,stray} idle looping
            systemctl --user -q enable --now {good,failing,inert,unrun}.timer
            systemctl --user start activated.socket activated""")
        lab.await_ports(9001, 9002, 9003, 9004)
        until(lambda: int(lab.sh("systemctl --user show -P NRestarts looping")) >= 3)
        lab.sh("""cp -p one/lib/core/app.py three/lib/core/app.py; mkdir -p old broken docs 'odd $(touch pwned)'
            python3 -c "import sqlite3; sqlite3.connect('one/data/main.db').backup(sqlite3.connect('old/main.db'))"
            head -c 4096 /dev/urandom >broken/main.db; ln -s loop docs/loop; touch 'odd $(touch pwned)/x'
            echo "verified $(date -u +%F) Kit2" >docs/new.md; echo 'verified 2020-01-01' >docs/old.md
            mkdir -m 0 closed""")
        yield lab


ONE = {"units": ["app-one"]}
MAIN = {"path": "~/one/data/main.db", **ONE}
REGISTRY = {
    "address": HOST,
    "watch_ports": ["9001-9005"],
    "services": [
        {"id": "one", "port": 9001, "unit": "app-one"},
        {"id": "two", "port": 9002, "unit": "idle", "loopback_only": True},
        {"id": "three", "port": 9003, "unit": "app-t*", "loopback_only": True},
        {"id": "activated", "port": 9005, "unit": "activated"},
        {"id": "looping", "port": 9009, "unit": "looping"},
    ],
    "host": {
        "unit_patterns": ["app-*"],
        "code": [
            {
                "id": "right",
                "module": "core.app",
                "path": "~/one/lib/core/app.py",
                "search": ["~/one"],
                **ONE,
            },
            {
                "id": "wrong",
                "module": "core.app",
                "path": "~/one/lib/core/app.py",
                "search": ["~"],
                "units": ["app-two"],
            },
            {
                "id": "gone",
                "module": "core.gone",
                "path": "~/one/lib/core/gone.py",
                "search": ["~/one"],
                **ONE,
            },
            {
                "id": "changed",
                "module": "core.app",
                "path": "~/three/lib/core/app.py",
                "search": ["~/closed"],
                "units": ["app-three"],
            },
        ],
        "uses": [{"id": "tier", "name": "tier", **ONE}, {"id": "cap", "name": "cap", **ONE}],
        "fallbacks": [{"id": "route", "string": "/route", **ONE}, {"id": "quiet", "string": "/quiet", **ONE}],
        "databases": [
            {"id": "alone", "tables": {"notes": 50}, "search": ["~/one"], **MAIN},
            {"id": "behind", "tables": {"notes": 10**9}, "search": ["~/old"], **MAIN},
            {"id": "corrupt", "search": ["~/broken"], **MAIN, "units": ["app-two"]},
        ],
        "environment": [
            {"id": id, "name": "MODE", "value": "live", "units": [f"app-{id}"]} for id in ("one", "two")
        ],
        "timers": [
            {"id": name, "unit": name, "within": "35m"} for name in ("good", "failing", "inert", "unrun")
        ],
        "folders": [
            {"id": "odd", "path": "~/odd $(touch pwned)", "entries": ["x"]},
            {"id": "docs", "path": "~/docs", "match": "*.md", "count": 3},
        ],
        "retired": [
            {"id": "gone", "terms": ["Kit3"], "ports": [7001], "files": ["~/docs/*.md"]},
            {"id": "in-file", "terms": ["Kit2"], "files": ["~/docs"]},
            {"id": "in-process", "ports": [9004]},
            {"id": "loop", "terms": ["Kit3"], "files": ["~/docs"]},
        ],
        "documents": [{"id": name, "path": f"~/docs/{name}.md", "max_age": "2d"} for name in ("new", "old")],
    },
}
RED = {
    "test_no_unregistered_listeners[9001-9005]": "unregistered_listener",
    "test_listening[looping]": "not_listening",
    "test_port_owner[looping]": "blocked",
    "test_unit_running[looping]": "crash_looping",
    "test_unit_survives_reboot[activated]": "not_wanted_at_boot",
    "test_port_owner[two]": "wrong_owner",
    "test_loopback_only[two]": "exposed",
    "test_no_unregistered_units[host]": "unregistered_unit",
    "test_live_code[wrong]": "wrong_tree",
    "test_live_code[changed]": "code_changed",
    "test_live_code[gone]": "module_not_imported",
    "test_no_lookalikes[gone]": "search_incomplete",
    "test_no_lookalikes[wrong]": "lookalike_found",
    "test_no_lookalikes[changed]": "search_incomplete",
    "test_code_uses[cap]": "not_used",
    "test_failure_reported[quiet]": "silent_fallback",
    "test_database_tables[behind]": "too_few_rows",
    "test_database_used[corrupt]": "other_database",
    "test_no_database_copies[behind]": "copy_behind",
    "test_no_database_copies[corrupt]": "copy_not_compared",
    "test_environment[two]": "wrong_environment",
    "test_timer[failing]": "job_failed",
    "test_timer[inert]": "timer_not_due",
    "test_timer[unrun]": "job_never_ran",
    "test_folder[docs]": "wrong_entries",
    "test_retired[in-file]": "still_present",
    "test_retired[in-process]": "still_present",
    "test_retired[loop]": "search_incomplete",
    "test_document_fresh[old]": "stale_document",
}


@pytest.mark.parametrize("user", ["lab", "laptop"])
def test_each_invariant_passes_and_fails_the_same_on_the_host_and_over_one_ssh_call(lab, user):
    files, logins = lab.sh("find . ! -name closed -o -prune | sort"), lab.logins()
    outcome = lab.run(REGISTRY, user=user)
    assert outcome.red == RED
    assert lab.logins() - logins == (user == "laptop")
    assert "app-stray.service" in outcome.cases["test_no_unregistered_listeners[9001-9005]"].message
    assert "unlisted-secret" not in outcome.xml
    assert lab.sh("find . ! -name closed -o -prune | sort") == files
    assert lab.sh("systemctl --user is-active app-one") == "active", "the writer was held up"


@pytest.mark.parametrize(
    ("host", "user", "cause"),
    [
        ({"ssh": f"no-such-user@{HOST}"}, "laptop", "Permission denied"),
        ({"python": "python3; touch pwned"}, "laptop", "not found"),
        ({"local": True}, "laptop", "Failed to connect to"),
    ],
    ids=["failed ssh", "a value with shell syntax", "no user bus"],
)
def test_what_cannot_be_seen_is_could_not_tell_with_its_cause(lab, host, user, cause):
    registry = {"address": HOST, "services": REGISTRY["services"][:1], "host": host}
    cases = lab.run(registry, "-m", "host", user=user).cases.values()
    assert [(case.outcome, cause in case.body) for case in cases] == [("error", True)] * 3
    assert lab.sh("ls pwned || true") == ""


def test_a_loopback_only_service_is_reached_through_an_alias_in_the_ssh_config(lab):
    requests = [{"id": "file", "path": "/server.py"}, {"id": "absent", "path": "/absent"}]
    services = [{"id": "stray", "port": 9004, "loopback_only": True, "requests": requests}]
    outcome = lab.run({"services": services, "host": {"ssh": "the-lab"}}, user="laptop")
    assert outcome.red == {"test_request[stray.absent]": "wrong_status"}


def test_a_forbidden_tunnel_is_not_blamed_on_the_service(tmp_path):
    with Sandbox(tmp_path) as lab:
        lab.start_sshd("-o", "AllowTcpForwarding=no")
        lab.sh("echo 'LogLevel ERROR' >>.ssh/config", user="laptop")
        lab.sh("systemd-run --user -q python3 -m http.server -b 127.0.0.1 9004")
        lab.await_ports(9004)
        services = [{"id": "s", "port": 9004, "loopback_only": True, "requests": [{"id": "home"}]}]
        assert lab.run({"address": HOST, "services": services}, user="laptop").red == {
            "test_request[s.home]": "not_observed"
        }


def test_a_run_with_no_host_loads_no_runtime_and_no_collector(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (tmp_path / "fleet.yaml").write_text(f"agents: [{{id: a, port: {closed.getsockname()[1]}}}]")
        command = [sys.executable, "-X", "importtime", "-m", "fleetvet", "run", "--registry=fleet.yaml", "-s"]
        imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
    assert "fleetvet.judges.answers" in imports
    assert re.findall(r"fleetvet\.host\.(?:runtimes|collector)\S*", imports) == []
