"""What real systemd and a failing unit say of the unit's secrets reaches none of the files of `audit`."""

import sys

from fixtures.canaries import canary, leaked
from fixtures.sandbox import Sandbox, until

NAMES = ("key", "password", "variable", "file", "url", "quoted", "misplaced", "hook", "pair", "path", "query")
SECRETS = {name: canary(name) for name in NAMES}
TELLS = """import os, sys
print("usage error:", *sys.argv)
print("cannot log in with", sys.argv[4], "or", os.environ["DB_PASS"], "or", os.environ["MYSQL_PWD"])
print("refused:", os.environ["STORE"].split(":")[2].split("@")[0])
print("Error: 404 for url", os.environ["SLACK_WEBHOOK_URL"])
sys.exit(1)
"""
AGENT = """import uvicorn
from fleetvet.demo import agent as demo

uvicorn.run(demo.application(demo.Executor(demo.Spec("A", "http://127.0.0.1:7001"))), port=7001)
"""
FAILING = """ExecStart={python} %h/shop/tells.py --api-key {key} --password {password}
Environment=DB_PASS={variable} STORE=postgres://me:{url}@db/shop
Environment=SLACK_WEBHOOK_URL=https://hooks.example/services/T01/{hook}
EnvironmentFile=%h/shop/env"""
CALLER = """ExecStart={python} -m http.server --bind 127.0.0.1 7002
Environment=PLAIN=http://127.0.0.1:7001/a2a CACHE=127.0.0.1:7001,password={pair}==
Environment=HOOK=http://127.0.0.1:7001/{path} TOPIC=http://127.0.0.1:7001/marmalade
Environment=BUS=Endpoint=http://127.0.0.1:7001;AccessKey={query}="""
MISTYPED = """ExecStartPre=-/bin/true "--password {quoted}
ExecStart={python} %h/shop/tells.py
ExecStartPost=DB_PASS={misplaced} /bin/true
ExecStartPost="/opt/shop --api-key {quoted}"
"""


def test_audit_copies_no_secret_of_a_unit(tmp_path):
    with Sandbox(tmp_path) as lab:
        lab.write("shop/tells.py", TELLS)
        lab.write("shop/agent.py", AGENT)
        lab.write("shop/env", f"MYSQL_PWD={SECRETS['file']}\n")
        lab.service("agent", f"ExecStart={sys.executable} %h/shop/agent.py")
        for name, body in (("failing", FAILING), ("mistyped", MISTYPED), ("caller", CALLER)):
            lab.service(name, body.format(python=sys.executable, **SECRETS))
        lab.sh("systemctl --user -q enable --now agent caller failing mistyped || true")
        lab.await_ports(7001, 7002)
        until(lambda: "failed" in lab.sh("systemctl --user is-active failing || true"))
        assert len(leaked(SECRETS, lab.sh("journalctl --user --all"))) >= 5
        outcome, _ = lab.audit("--no-turns")
    assert "--api-key [redacted] --password [redacted]" in outcome.cases["test_unit_running[failing]"].body
    assert "[redacted]" in outcome.cases["test_unit_survives_reboot[mistyped]"].body
    files = [path.read_text() for path in (tmp_path / "out/audit").iterdir()]
    assert leaked(SECRETS, outcome.output, *files) == []
    assert "marmalade" not in "".join(files)
    assert "https://hooks.example/services/[redacted]/[redacted]" in outcome.xml
    assert "name: PLAIN" in "".join(files)
