"""`init --host` finds who calls whom under a real systemd, however the address is written."""

import re
import sys

from fixtures.sandbox import UNITS, Sandbox
from fleetvet.registry import parse

# Serves a card at the root, or one under each name that ADK's listing would give.
CARDS = """\
import http.server, json, os, sys

def card(name, url):
    skill = {"id": "s", "name": "s", "description": "s", "tags": ["s"], "examples": [f'Is {name} "up"?\\n- id: ${{X}}']}
    interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    return {"name": name, "description": name, "version": "1", "supportedInterfaces": [interface], "capabilities": {},
            "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"], "skills": [skill]}

def serve():
    port, names = int(sys.argv[1]), sys.argv[2].split(",")
    bases = {f"/a2a/{name}" if names[1:] else "": name for name in names}
    url = f"http://127.0.0.1:{port}"
    pages = {f"{at}/.well-known/agent-card.json": card(name, url + at) for at, name in bases.items()}
    pages["/list-apps"] = names

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps(pages.get(self.path)).encode()
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
"""
FRONT = '''\
"""It used to call http://127.0.0.1:7108."""
import os, socket, cards
BILLING = os.getenv("BILLING_URL", "http://127.0.0.1:7108")
STOCK = os.environ["STOCK_CARD"]
CACHE = (os.environ["CACHE_HOST"], os.environ["CACHE_PORT"])
OTHERS = [os.environ[name] for name in ("DATABASE_URL", "TOOLS", "OLD_URL", "QUEUE_URL")]
SEARCH = 7105
def search():
    return socket.create_connection(("localhost", SEARCH))
cards.serve()
'''
LISTEN = """\
import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    server.accept()[0].close()
"""
SHARED = "BILLING_URL=http://localhost:7002\nOPENAI_BASE_URL='http://127.0.0.1:7100/v1'\n"
OWN = {
    "STOCK_CARD": "http://127.0.0.1:7003/a2a/stock/.well-known/agent-card.json",
    "CACHE_HOST": "localhost",
    "CACHE_PORT": "7101",
    "DATABASE_URL": "postgresql+asyncpg://shop:hunter2hunter2@localhost:7102/shop",
    "TOOLS": "http://127.0.0.1:7103/mcp,http://[::1]:7104/mcp",
    "OLD_URL": "http://localhost:7999",
    "QUEUE_URL": "amqp://localhost:7109",
}
SERVICES = ("gateway", "cache", "db", "tool-a", "tool-b", "search", "ledger", "model", "unused", "queue")


def test_every_way_to_name_a_dependency_and_a_stale_url_is_red_without_a_turn(tmp_path):
    with Sandbox(tmp_path) as lab:
        lab.write("fleet/cards.py", CARDS)
        lab.write("fleet/front.py", FRONT)
        lab.write("fleet/plain.py", "import cards\ncards.serve()\n")
        lab.write("listen.py", LISTEN)
        lab.write("fleet/env", SHARED)
        start = "EnvironmentFile=%h/fleet/env\nExecStart=/usr/bin/python3 %h/fleet/"
        own = "".join(f"\nEnvironment={name}={value}" for name, value in OWN.items())
        lab.service("front", f"{start}front.py 7001 Front --ledger-url=http://localhost:7106{own}")
        lab.service("pay", f"{start}plain.py 7002 Billing")
        lab.service("back", f"{start}plain.py 7003 stock,stock2")
        for port, name in enumerate(SERVICES, 7100):
            upstream = "\nEnvironment=UPSTREAM=localhost:7107" if name == "gateway" else ""
            lab.service(name, f"ExecStart=/usr/bin/python3 -S %h/listen.py {port}{upstream}")
        lab.sh("sleep 0.1; systemctl --user -q enable --now front pay back")
        lab.sh('systemctl --user start "$@"', *SERVICES[:-1])
        lab.await_ports(7001, 7002, 7003, *range(7100, 7109))
        text = lab.sh('"$1" -m fleetvet init --host -o -', sys.executable)

        registry = parse(text.encode(), "fleet.yaml", {})
        assert {each.id: " ".join(each.needs) for each in registry.endpoints if each.needs} == {
            "front": "billing cache db gateway ledger queue search stock tool-a tool-b",
            "billing": "gateway",
            "stock": "gateway",
            "stock2": "gateway",
            "gateway": "model",
        }, text
        assert {each.name: len(each.units) for each in registry.host.environment} == {
            **dict.fromkeys(["BILLING_URL", "STOCK_CARD", "CACHE_HOST", "CACHE_PORT", "TOOLS"], 1),
            "QUEUE_URL": 1,
            "UPSTREAM": 1,
            "OPENAI_BASE_URL": 3,
        }
        assert "hunter2" not in text
        assert "# CHECK OLD_URL names localhost:7999, where nothing of this fleet was found" in text
        assert "id: port-" not in text

        offered = parse(re.sub(r"# (  - \{id: (via|fact))", r"\1", text).encode(), "fleet.yaml", {})
        billing, stock = offered.endpoint("front").asks
        assert (billing.via, stock.via) == (("billing.fact",), ("stock.fact",))
        assert billing.prompt == 'Is Billing "up"? - id: ${X}'

        (tmp_path / "out/fleet.yaml").write_text(text)
        lab.sh(
            f"sed -i s/7101/7108/ {UNITS}/front.service; systemctl --user daemon-reload; systemctl --user restart front"
        )
        lab.sh("sleep 0.5; sed -i s/7002/7009/ fleet/env")
        outcome = lab.check("--registry=/run/out/fleet.yaml", "--no-turns", "-k", "test_environment")
    assert len(outcome.cases) == 8
    assert outcome.red == {
        "test_environment[cache-port]": "wrong_environment",
        "test_environment[billing-url]": "environment_would_change",
    }
