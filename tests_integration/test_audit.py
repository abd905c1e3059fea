"""`fleetvet audit` on hosts that are not laid out as the replica is, and several hosts in one registry."""

import sys
import sysconfig

from fixtures import ROOT
from fixtures.sandbox import HOST, UNITS, Sandbox, until

AGENT = """\
import logging, os, sys, urllib.request
import uvicorn
from fleetvet.demo import agent as demo

class Executor(demo.Executor):
    async def answer(self, prompt, updater):
        try:
            urllib.request.urlopen(os.environ["STORE_URL"] + "/", timeout=2).close()
        except OSError:
            logging.exception("the store is down")
        await super().answer(prompt, updater)

def main():
    spec = demo.Spec(f"Agent {sys.argv[1]}", f"http://127.0.0.1:{sys.argv[1]}", seconds=0.05)
    uvicorn.run(demo.application(Executor(spec)), port=int(sys.argv[1]), log_level="error")

if __name__ == "__main__":
    main()
"""
# A virtual environment that also has this one's libraries, with a package and its console script installed.
INSTALL = """
python=$1; "$python" -m venv --without-pip "$2/venv"; site=$(echo "$2"/venv/lib/*/site-packages)
for each in "$3"/*; do case $each in *.pth) ;; *) ln -s "$each" "$site";; esac; done
rm -f "$site/fleetvet"; ln -s "$4/src/fleetvet" "$site"
mkdir -p "$2/src/shop"; touch "$2/src/shop/__init__.py"; cat >"$2/src/shop/server.py"; cp -r "$2/src/shop" "$site"
printf '#!%s\\nfrom shop.server import main\\nmain()\\n' "$2/venv/bin/python" >"$2/venv/bin/shop-agent"
chmod +x "$2/venv/bin/shop-agent"
"""


def install(sandbox, folder, user):
    sandbox.sh(INSTALL, sys.executable, folder, sysconfig.get_path("purelib"), ROOT, user=user, input=AGENT)


def test_a_venv_with_console_scripts_beside_a_desktop(tmp_path):
    with Sandbox(tmp_path) as lab:
        install(lab, "/home/lab/shop", "lab")
        lab.write("plain/app.py", AGENT)
        lab.write("unrelated/app.py", "print('another project')")
        store = "Environment=STORE_URL=http://127.0.0.1:7100"
        lab.service("billing", f"ExecStart=%h/shop/venv/bin/shop-agent 7001\n{store}")
        lab.service(
            "helper", f"ExecStart=%h/shop/venv/bin/python -m app 7002\nWorkingDirectory=%h/plain\n{store}"
        )
        lab.service("store", "ExecStart=/usr/bin/python3 -m http.server -b 127.0.0.1 7100")
        lab.service("worker", "ExecStart=%h/shop/venv/bin/python -c 'import time; time.sleep(999)'")
        lab.service("migrate", "Type=oneshot\nExecStart=%h/shop/venv/bin/python -c pass")
        lab.service("nightlight", "ExecStart=/usr/bin/false")
        lab.service("panel", "ExecStart=/usr/bin/python3 -c pass\n[Unit]\nPartOf=graphical-session.target")
        lab.service("scratch", "ExecStart=/usr/bin/python3 -m http.server -b 127.0.0.1 7200")
        lab.service("backup", "Type=oneshot\nExecStart=%h/shop/venv/bin/python -c pass", "")
        lab.write(
            f"{UNITS}/backup.timer", "[Timer]\nOnCalendar=2099-01-01\n[Install]\nWantedBy=timers.target"
        )
        lab.sh("""sleep 0.1; mkdir -m 0 closed; systemctl --user start scratch
            systemctl --user -q enable --now billing helper store worker migrate nightlight panel backup.timer
            python3 -m http.server -b 127.0.0.1 7300 >/dev/null 2>by-hand.log &""")
        lab.await_ports(7001, 7002, 7100, 7200, 7300)
        outcome, text = lab.audit()
        assert outcome.red == {}, text
        for line in (
            "module: shop.server",
            "module: app",
            "string: STORE_URL",
            "unit: worker",
            "as unrelated: nightlight, panel, scratch",
        ):
            assert line in text
        assert lab.sh("cat by-hand.log") == "", "a port that no unit holds was dialled"

        quiet, _ = lab.audit("--no-turns")
        assert (
            quiet.code,
            "Turns spent: 0." in quiet.output,
            "test_sentinel_echo[agent-7001]" in quiet.cases,
        ) == (0, True, False)


def test_what_is_broken_is_not_left_out(tmp_path):
    opens = "import sqlite3\nHELD = [sqlite3.connect(name) for name in ('gone.db', 'torn.db')]\n"
    opens += "[each.executescript('CREATE TABLE t (x); INSERT INTO t VALUES (1)') for each in HELD]\n"
    with Sandbox(tmp_path) as lab:
        # With this checkout's own Python, all of fleetvet's source would be read as the agent's live code.
        install(lab, "/home/lab/shop", "lab")
        lab.write("fleet/app.py", opens + AGENT + "QUEUE = 'http://127.0.0.1:7300'\n")
        store = "Environment=STORE_URL=http://127.0.0.1:7100"
        lab.service(
            "bot", f"ExecStart=%h/shop/venv/bin/python -m app 7001\nWorkingDirectory=%h/fleet\n{store}"
        )
        for name, port in (("store", 7100), ("retired", 7200), ("queue", 7300)):
            lab.service(name, f"ExecStart=/usr/bin/python3 -m http.server -b 127.0.0.1 {port}")
        lab.service("dump", "Type=oneshot\nExecStart=/bin/cp %h/fleet/data/x /gone/", "")
        schedule = "OnActiveSec=1ms\nAccuracySec=1ms\nOnCalendar=Mon..Fri 09..17:00"
        lab.write(f"{UNITS}/dump.timer", f"[Timer]\n{schedule}\n[Install]\nWantedBy=timers.target")
        lab.sh("sleep 0.1; systemctl --user -q enable --now bot dump.timer; systemctl --user start store")
        lab.await_ports(7001, 7100)
        lab.sh("rm fleet/gone.db; head -c 4096 /dev/zero | dd of=fleet/torn.db bs=4096 seek=1 status=none")
        outcome, text = lab.audit("--no-turns")
    assert {name: reason for name, reason in outcome.red.items() if "_used" not in name} == {
        "test_unit_survives_reboot[store]": "not_wanted_at_boot",
        "test_unit_running[queue]": "unit_not_running",
        "test_identified[queue]": "blocked",
        "test_unit_survives_reboot[queue]": "not_wanted_at_boot",
        "test_database_tables[gone-db]": "database_missing",
        "test_database_tables[torn-db]": "database_unreadable",
        "test_timer[dump]": "job_failed",
    }, text
    assert "as idle: retired\n" in text
    assert "within: 4227m" in text, "a weekend of 64 hours, a tenth and two minutes"


def test_system_units(tmp_path):
    with Sandbox(tmp_path, "system") as machine:
        install(machine, "/run/shop", "root")
        for name, command in (
            ("shop-agent", "/run/shop/venv/bin/shop-agent 7001"),
            ("shop-queue", "/run/shop/venv/bin/python -m gone"),
        ):
            service = f"ExecStart={command}\nEnvironment=STORE_URL=http://127.0.0.1:1\nStandardOutput=null"
            text = (
                f"[Unit]\nDefaultDependencies=no\n[Service]\n{service}\n[Install]\nWantedBy=default.target\n"
            )
            (tmp_path / f"system/{name}.service").write_text(text)
        machine.sh("sleep 0.1; systemctl -q enable --now shop-agent shop-queue", user="root")
        until(lambda: ":7001 " in machine.sh("ss -Hltn", user="root"))
        outcome, text = machine.audit(user="root")
    assert outcome.red == {
        "test_unit_running[shop-queue]": "unit_not_running",
        "test_identified[shop-queue]": "blocked",
    }, text
    assert "unit: system/shop-agent" in text


def test_each_of_several_hosts_gets_one_ssh_call_and_blocks_only_its_own_cases(tmp_path):
    with Sandbox(tmp_path) as lab:
        lab.start_sshd()
        lab.service("bot", "ExecStart=/bin/sleep 999")
        lab.sh("systemctl --user -q enable --now bot; touch here")
        folder = [{"id": "home", "path": "~", "entries": ["here"]}]
        hosts = {f"h{n}": {"ssh": "the-lab", "folders": folder} for n in range(3)} | {
            "down": {"ssh": f"ssh://{HOST}:1", "folders": folder}
        }
        services = [{"id": f"bot-{id}", "unit": "bot", "host": id} for id in hosts]
        outcome = lab.run({"hosts": hosts, "services": services}, user="laptop")
        assert lab.logins() == 3
    own = ("test_unit_running[bot-down]", "test_unit_survives_reboot[bot-down]", "test_folder[down.home]")
    assert (outcome.red, len(outcome.cases)) == (dict.fromkeys(own, "not_observed"), 12)
