"""`fleetvet notify` with the real Apprise: to an HTTP receiver, to an SMTP server, and from the example units."""

import datetime
import email
import email.policy
import http.server
import json
import socket
import sys
import threading
import time

import pytest
from aiosmtpd.controller import Controller

from fixtures import ROOT
from fixtures.runs import agent, case, dead, run
from fixtures.sandbox import UNITS, Sandbox, until
from fleetvet.cli import main
from fleetvet.report import result

SECRET = "s3cr3t-T0KEN"
SAID = "<script>x</script> @everyone <!channel> é"


class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = 413 if len(body["title"] + body["message"]) > self.server.most else self.server.status
        if status == 200:
            self.server.received.append(body)
        time.sleep(self.server.delay)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.status, server.received, server.most, server.delay = 200, [], 10_000, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Mailbox(list):
    async def handle_DATA(self, _server, _session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def mailbox():
    box = Mailbox()
    with socket.create_server(("127.0.0.1", 0)) as free:
        box.port = free.getsockname()[1]
    server = Controller(
        box, hostname="127.0.0.1", port=box.port, server_hostname="localhost", ready_timeout=60
    )
    server.start()
    yield box
    server.stop()


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it
def test_each_destination_gets_each_notice_once_and_no_url_is_shown(
    hook, mailbox, tmp_path, monkeypatch, capfd
):
    def notify(*results):
        now = datetime.datetime.now(datetime.UTC)
        result.save(run(*results, started=now, finished=now), tmp_path / f"{now:%H%M%S%f}.json")
        return main(["notify", str(tmp_path)]), len(hook.received), len(mailbox)

    urls = f"json://me:{SECRET}@127.0.0.1:{hook.server_port}/{SECRET}, "
    urls += f"mailto://127.0.0.1:{mailbox.port}?from=fleetvet@example.com&to=ops@example.com"
    monkeypatch.setenv("FLEETVET_NOTIFY", urls)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    red = agent("a", case("sentinel_echo", "a", "violated", "task_failed", seen=SAID))
    assert notify(agent("a")) == (0, 0, 0)
    hook.status = 503
    assert notify(red) == (1, 0, 1)
    hook.status = 200
    assert notify(red) == (0, 1, 1)
    assert notify(red) == (0, 1, 1)
    monkeypatch.setenv("FLEETVET_NOTIFY", f"{urls} nonsense://{SECRET}")
    assert notify(agent("a")) == (1, 2, 2)

    assert [each["type"] for each in hook.received] == ["failure", "success"]
    assert "(at)everyone < !channel> é" in hook.received[0]["message"]
    assert mailbox[0]["Subject"] == "fleetvet (fleet.yaml): 1 new root cause"
    assert all("<script" not in part.get_content() for part in mailbox[0].walk() if not part.is_multipart())
    assert "Recovered: test_sentinel_echo[a]" in mailbox[1].get_body(("plain",)).get_content()
    output = "".join(capfd.readouterr())
    assert ("destination 1 of 2 (JSON)" in output, "503" in output, "destination 3 of 3" in output) == (
        True,
    ) * 3
    assert SECRET not in output + "".join(file.read_text() for file in tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")
def test_a_service_that_takes_less_than_apprise_knows_and_one_that_answers_late(hook, tmp_path, monkeypatch):
    now = datetime.datetime.now(datetime.UTC)
    faults = [case("ask", f"x{n}", "violated", f"r{n}", seen="y" * 900) for n in range(4)]
    result.save(run(faults, started=now, finished=now), tmp_path / "run.json")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("FLEETVET_NOTIFY", f"json://127.0.0.1:{hook.server_port}/")
    hook.most = 500
    assert (main(["notify", str(tmp_path)]), len(hook.received)) == (0, 1)

    monkeypatch.setenv("FLEETVET_NOTIFY", f"json://127.0.0.1:{hook.server_port}/?rto=0.2")
    hook.most, hook.delay = 10_000, 0.5
    assert [main(["notify", str(tmp_path)]) for _ in range(7)] == [1] * 7
    until(lambda: len(hook.received) == 1 + 3)


RECEIVER = """\
import http.server
class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        with open("/run/out/notices", "ab") as file:
            file.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\\n")
        self.send_response(200)
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", 7000), Hook).serve_forever()
"""


def test_green_red_red_green_on_the_example_timer_gives_two_notices(tmp_path):
    def notices():
        lab.sh("touch /run/out/notices")
        return [json.loads(line)["message"] for line in (tmp_path / "out/notices").read_text().splitlines()]

    def tick():
        """Has the timer fire once, and gives how the service ended."""
        ended = "systemctl --user show fleetvet -P InactiveEnterTimestampMonotonic"
        before = lab.sh(ended)
        lab.sh("systemctl --user restart fleetvet.timer")
        until(lambda: lab.sh(f"sleep 0.2; {ended}") not in (before, "0"), 180)
        return lab.sh("systemctl --user show fleetvet -P Result")

    with Sandbox(tmp_path) as lab:
        for example in (ROOT / "examples").glob("fleetvet*.[st]*"):
            lab.write(f"{UNITS}/{example.name}", example.read_text())
        at_once = (
            "[Timer]\nOnCalendar=\nOnActiveSec=1ms\nRandomizedDelaySec=0\nAccuracySec=1ms\nPersistent=no"
        )
        lab.write(f"{UNITS}/fleetvet.timer.d/now.conf", at_once)
        lab.write(".config/fleetvet/fleet.yaml", "services: [{id: store, port: 7100}]")
        lab.write(".config/fleetvet/env", f"FLEETVET_NOTIFY=json://127.0.0.1:7000/{SECRET}")
        lab.write(".local/bin/fleetvet", f'#!/bin/sh\nexec {sys.executable} -m fleetvet "$@"')
        lab.write("receiver.py", RECEIVER)
        lab.service("receiver", "ExecStart=/usr/bin/python3 %h/receiver.py")
        lab.service("store", "ExecStart=/usr/bin/python3 -m http.server -b 127.0.0.1 7100")
        lab.sh("chmod +x .local/bin/fleetvet; systemctl --user start receiver store")
        lab.await_ports(7000, 7100)
        assert (tick(), notices()) == ("success", [])
        lab.sh("systemctl --user stop store")
        assert (tick(), tick()) == ("exit-code", "exit-code")
        lab.sh("systemctl --user start store")
        lab.await_ports(7100)
        assert tick() == "success"
        broke, recovered = notices()
        assert broke.startswith("Broke: test_listening[store]: not_listening")
        assert recovered.startswith("Recovered: test_listening[store]")

        lab.write(".config/fleetvet/fleet.yaml", "services: [{id: store, prot: 7100}]")
        assert tick() == "exit-code"
        lab.sh("systemctl --user start fleetvet-notify.timer fleetvet-notify.service")
        [not_started] = notices()[2:]
        assert ("could not start" in not_started, "prot" in not_started) == (True, True), not_started
        assert "No news" in lab.sh("journalctl --user -u fleetvet-notify")
        assert "s3cr3t" not in lab.sh("journalctl --user -u fleetvet -u fleetvet-notify")


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")
def test_a_green_run_of_another_fleet_is_no_recovery(hook, tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETVET_NOTIFY", f"json://127.0.0.1:{hook.server_port}/")
    counts = []
    for name, results in (
        ("prod", dead("a")),
        ("staging", agent("a")),
        ("prod", dead("a")),
        ("prod", agent("a")),
    ):
        now = datetime.datetime.now(datetime.UTC)
        saved = run(results, started=now, finished=now, fleet=result.Fleet(name))
        result.save(saved, tmp_path / f"{now:%H%M%S%f}.json")
        assert main(["notify", str(tmp_path)]) == 0
        counts.append(len(hook.received))
    assert counts == [1, 1, 1, 2]
