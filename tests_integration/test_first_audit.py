"""The registry that `audit` writes: green on a healthy fleet, and red for what happens later."""

import sys

import yaml

from fixtures import ROOT, shop
from fixtures.harness import Outcome
from fixtures.sandbox import Sandbox

# A card at the port that is given, for whatever a second argument does not guard. It connects for each request.
CARD = """\
import http.server, json, os, sqlite3, sys
port, guard = int(sys.argv[1]), sys.argv[2:]
if os.path.exists("broken"):
    sys.exit(3)
interface = {"url": f"http://127.0.0.1:{port}", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
card = {"name": f"n{port}", "description": "d", "version": "1", "capabilities": {},
        "supportedInterfaces": [interface],
        "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"]}
if guard:
    card["securitySchemes"] = {"k": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}}}

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if "NOTES" in os.environ:
            sqlite3.connect(os.environ["NOTES"]).close()
        skill = {"id": "new" if os.path.exists("renamed") else "s", "name": "s", "description": "s", "tags": ["s"]}
        self.reply(401 if guard == ["all"] else 200, json.dumps(card | {"skills": [skill]}).encode())

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(401, b"{}")

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
"""
SQL = "import sqlite3, sys; sqlite3.connect('notes.db').executescript(sys.argv[1])"
TABLES = "CREATE TABLE notes (x); CREATE TABLE queue (x);"


def test_two_edits_prove_a_hand_over(tmp_path):
    with Sandbox(tmp_path) as lab:
        shop.start_units(lab)
        outcome, text = lab.audit("--no-turns")
        assert outcome.red == {}, outcome.output
        *_, command = outcome.output.strip().splitlines()
        assert "nothing proves that front hands over to billing" in outcome.output
        assert command == "Next: fleetvet run --registry=/run/out/audit/fleet.yaml"
        assert yaml.safe_load(text)["watch_ports"] == ["7001-7009"]
        (tmp_path / "out/fleet.yaml").write_text(shop.with_hand_over(text))
        shop.assert_one_proven_hand_over(lab.check("--registry=/run/out/fleet.yaml"))


def test_plain_processes_behind_a_rest_front(tmp_path):
    callees = {"front": "BILLING_URL=http://localhost:7002 STOCK_URL=http://localhost:7099"}
    callees["web"] = "BILLING_URL=http://127.0.0.1:7002 DB=postgres://me:hunter2@localhost:7050/shop"
    names = {7001: "front", 7002: "billing", 7003: "topic", 7004: "schema", 7020: "web", 7030: "forms"}
    with Sandbox(tmp_path) as lab:
        for port, name in names.items():
            variables = f"NAME={name} PORT={port} CARD_URL=http://127.0.0.1:{port} {callees.get(name, '')}"
            lab.sh(f"{variables} PYTHONPATH={ROOT} {sys.executable} -m fixtures.shop >/dev/null 2>&1 &")
        lab.await_ports(*names)
        outcome, text = lab.audit("--ports=7001-7003,7004", "--ports", "7020", "-k", "not loop")
        assert (outcome.code, "hunter2" in text + outcome.output) == (0, False), outcome.output
        written = yaml.safe_load(text)
        assert "host" not in written
        targets = {each["id"]: each for each in (*written["agents"], *written["services"])}
        assert {id: each["needs"] for id, each in targets.items() if "needs" in each} == {
            "front": ["billing"],
            "shop-web": ["billing"],
        }
        assert {id: each["echo"] for id, each in targets.items() if "echo" in each} == {
            "topic": {"text": {"matches": r"\w"}},
            "schema": {"text": {"contains": ['"mood"', '"score"']}},
        }
        assert text.count("# CHECK it answered but did not repeat the token") == 2
        assert "STOCK_URL names localhost:7099, where nothing" in text
        assert "proved: front -> billing, shop-web -> billing." in outcome.output

        (tmp_path / "out/fleet.yaml").write_text(shop.with_hand_over(text))
        proven = lab.check("--registry=/run/out/fleet.yaml", "-k", "via")
        assert (proven.code, len(proven.cases), "Declared calls" in proven.output) == (0, 2, False), (
            proven.output
        )

        outcome, text = lab.audit("--ports=7003,7030,7040", "--no-turns")
    assert [each.get("echo") for each in yaml.safe_load(text)["agents"]] == [
        None,
        {"parts": [{"data": {"id": "{token}"}}]},
    ]
    for said in ("Turns spent: 0.", "no hand-over is checked", "nothing listens on 7040."):
        assert said in outcome.output


def test_what_happens_after_the_audit_is_red(tmp_path):
    with Sandbox(tmp_path) as lab:
        lab.write("card.py", CARD)
        lab.sh("mkdir sick; touch sick/broken")
        lab.sh(
            'python3 -c "$1" "$2"',
            SQL,
            TABLES + "INSERT INTO notes VALUES (1), (2); INSERT INTO queue VALUES (1)",
        )
        start = "ExecStart=/usr/bin/python3 %h/card.py"
        lab.service("mail@ops@example.org.service", f"{start} 7001 calls\nEnvironment=NOTES=%h/notes.db")
        lab.service("-web", f"{start} 7500 calls")
        lab.service("sick", f"{start} 7600\nWorkingDirectory=%h/sick\nRestart=always\nRestartSec=1h")
        lab.service("gate", f"{start} 7700 all")
        lab.service("newcomer", f"{start} 9100")
        lab.service("scratch", "ExecStart=/usr/bin/python3 -m http.server -b 127.0.0.1 7002")
        lab.sh("sleep 0.1; systemctl --user -q enable --now -- mail@ops@example.org.service -web sick gate")
        lab.await_ports(7001, 7500, 7700)
        outcome, text = lab.audit("--no-turns")
        refused = {f"test_card_interfaces[n{port}]": "unauthorized" for port in (7001, 7500)}
        always = refused | {"test_identified[gate]": "not_identified"}
        down = {"test_unit_running[sick]": "crash_looping", "test_identified[sick]": "blocked"}
        assert outcome.red == always | down, text
        assert '# headers: {X-Key: "${N7001_KEY}"}' in text

        def run(*arguments):
            return lab.check("--registry=/run/out/audit/fleet.yaml", *arguments)

        lab.sh('python3 -c "$1" "DELETE FROM queue"; systemctl --user start scratch', SQL)
        lab.await_ports(7002)
        ordinary = run("-k", "database or unregistered or n7500")
        assert not [name for name in ordinary.red if "n7500" not in name], ordinary.output
        assert "by 1 root cause" in ordinary.output

        lab.sh('rm notes.db sick/broken; touch renamed; python3 -c "$1" "$2"', SQL, TABLES)
        lab.sh("systemctl --user restart sick newcomer")
        lab.await_ports(7600, 9100)
        outcome = run("--no-turns")
    assert outcome.red == always | {
        "test_identified[sick]": "not_identified",
        "test_no_unregistered_agents[host]": "unregistered_agent",
        "test_database_tables[notes-db]": "too_few_rows",
        "test_card_pins[n7001]": "nothing_selected",
        "test_card_pins[n7500]": "nothing_selected",
    }, outcome.output


def test_a_machine_with_no_systemd_no_ss_and_no_engine(tmp_path):
    def audit(*arguments):
        argv = ["env", "PATH=/nowhere", sys.executable, "-m", "fleetvet", "audit", "-o", "/run/out/audit"]
        return Outcome.of(
            lab.command(*argv, "-pno:cacheprovider", *arguments), tmp_path / "out/audit/junit.xml"
        )

    with Sandbox(tmp_path) as lab:
        lab.write("card.py", CARD)
        lab.sh("python3 card.py 7001 >/dev/null 2>&1 &")
        lab.await_ports(7001)
        bare, by_ports = audit(), audit("--ports", "7000-7009", "--no-turns", "-k", "not interfaces")
    assert bare.code == 4
    for word in ("--ports", "--compose", "--kubernetes", "the units of systemd: ", "the containers: "):
        assert word in bare.output
    assert "Tried:\n  the " in bare.output
    assert (by_ports.code, "systemd" in by_ports.output) == (0, False), by_ports.output
    assert {"test_card_name[n7001]", "test_no_unregistered_listeners[7000-7009]"} <= by_ports.cases.keys()
