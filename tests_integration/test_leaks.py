"""A canary in each source of foreign text, in each position, and a search of every output for it."""

import http.server
import threading

import httpx
import pytest

from fixtures.canaries import canary, leaked
from fixtures.fake_host import HostedWorld
from fleetvet import cli, testing
from fleetvet.testing.replies import task
from tests_unit.controls import calls

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it


class Canaries(dict):
    def plant(self, form):
        """The form twice: with a random key at `$`, and with a secret that looks like a word."""
        self[f"{form} (key)"] = key = canary(f"{len(self)}")
        self[f"{form} (word)"] = word = "".join("bdfglmnprs"[int(n)] + "ora" for n in f"{len(self):03}")
        return form.replace("$", key), form.replace("$", word)

    def found_in(self, outputs):
        text = "\n".join(outputs)
        keys = {name: value for name, value in self.items() if len(value) == 20}
        return leaked(keys, text) + [name for name, value in self.items() if value in text]


ADDRESSES = (
    "https://hooks.example/services/T01/$",
    "https://bots.example/bot12:$/sendMessage",
    "http://127.0.0.1:9100/$",
    "https://api.example/v1?sig=$",
    "https://api.example/v1?$",
    "https://api.example/#$",
    "https://$@api.example/",
    "https://api.example/v1;id=$",
)
PAIRS = ("db:6380,password=$==", "Endpoint=https://x;AccessKey=$=", "amqp://me:$@db/", '{"pw": "$"}')
IN_A_LOG = (
    *ADDRESSES,
    *PAIRS,
    *("with url: /services/$", "hooks.example/$", r"https:\/\/hooks.example\/$", "--pw $", "['--pw', '$']"),
    *("Authorization: Bearer $", "X-Signed: $", "{'x-signed': '$'}", "Cookie: id=$", "Password: $"),
)


@pytest.fixture
def world():
    with HostedWorld() as world:
        yield world


@pytest.fixture
def outputs(world, capsys, monkeypatch):
    """Runs twice, and gives all that the runs print and write, and all that the other commands make of them."""
    notices = []

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            notices.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(200)
            self.end_headers()

    def of(*arguments):
        folder = world.folder / "runs"
        folder.mkdir(exist_ok=True)
        old, new, metrics = folder / "1.json", folder / "2.json", world.folder / "run.prom"
        testing.run(world, f"--save={old}", "-k", "test_card_name")
        session = testing.run(world, f"--save={new}", f"--prometheus={metrics}", "-v", *arguments)
        page = world.folder / "history.html"
        for command in (
            ("report", new, "--markdown", "-", "--html", "-"),
            ("history", folder),
            ("history", folder, "--html", page),
            ("diff", old, new),
            ("notify", folder),
        ):
            assert cli.main(list(map(str, command))) == 0, command
        assert notices
        files = (path.read_text() for path in (new, metrics, page, world.folder / "junit.xml"))
        return session.output, *files, *notices, *capsys.readouterr()

    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("FLEETVET_NOTIFY", f"json://127.0.0.1:{server.server_port}")
        yield of
        server.shutdown()


def spans(world, secrets):
    urls = [url for form in ADDRESSES for url in secrets.plant(form)]
    failed = [calls.sent(n, 1, url, 404) for n, url in enumerate(urls, 2)]
    for plant in (calls.old_callee, calls.traced(calls.ROOT, *failed)):
        plant(world)
    world.declared["agents"][0]["asks"] = [
        {"id": "via", "prompt": "{token}", "via": "b"},
        {"id": "errors", "prompt": "{token}", "trace": {"errors": []}},
    ]
    return "POST https://bots.example/[redacted]/sendMessage ended with HTTP 404"


def errors_and_cards(world, secrets):
    urls = [url for form in ADDRESSES for url in secrets.plant(form)]
    world.agent.reply = lambda prompt, token: task("FAILED", artifact=[" ".join(urls)])
    pairs = [each for form in PAIRS[:3] for each in secrets.plant(form)]
    world.agent.card_changes["name"] = " ".join(pairs)
    world.neighbour.url = secrets.plant("http://127.0.0.1:9002/$?code=$")[1]
    world.declared["services"][0]["requests"] = [{"id": "r"}]
    moved = httpx.Response(302, headers={"location": urls[1]})
    world.service.routes["http"].side_effect = lambda _: moved
    return "302 to https://hooks.example/services/[redacted]/[redacted]"


def variables(world, secrets):
    values = [each for form in (*ADDRESSES, *PAIRS, "$", "http://b:81 $") for each in secrets.plant(form)]
    world.host.processes["a.service"].environment.update({f"V{n}": each for n, each in enumerate(values)})
    claims = [{"id": f"v{n}", "name": f"V{n}", "value": "b:81", "units": "a"} for n in range(len(values))]
    world.declared["host"]["environment"] = claims
    return "https://api.example/v1?[redacted]=[redacted]"


def journals(world, secrets):
    """Only the last six lines of a unit are read, so each line has many canaries."""
    host, said = world.host, [each for form in IN_A_LOG for each in secrets.plant(form)]
    alone = secrets.plant("$")
    host.write("units/a.service", f"[Service]\nEnvironment=ANY={alone[1]}\n")
    host.units["a.service"].update(ActiveState="failed", SubState="failed", Result="exit-code")
    host.journal[:] = [(0, f"Error: no luck with {' '.join([*alone, *said[n::6]])} today") for n in range(6)]
    return "Error: no luck with [redacted] [redacted] https://hooks.example/services/"


def another_callers_task(world, secrets):
    paused = calls.hands_over("Refund?", state="INPUT_REQUIRED", answer=" ".join(secrets.plant("$")))
    for plant in (calls.keeps_tasks, calls.asks(via="b"), paused, calls.traced(*calls.HAND_OVER)):
        plant(world)
    return "of its new tasks (1)"


@pytest.mark.parametrize("source", [spans, errors_and_cards, variables, journals, another_callers_task])
def test_no_output_has_what_a_source_holds(source, world, outputs):
    assert world.host
    shown = source(world, secrets := Canaries())
    found = outputs()
    assert shown in found[1]
    assert secrets.found_in(found) == []


def test_no_output_has_a_variable_of_the_registry(world, outputs, monkeypatch):
    secrets = Canaries()
    for name in ("FIRST", "THEN", "TEXT", "PATH_PART"):
        monkeypatch.setenv(name, secrets.plant(f"{name}$")[1].removeprefix(name))
    monkeypatch.setenv("CODE", "73915")
    steps = [{"prompt": "My code is ${CODE} ${THEN}", "text": "${TEXT}"}]
    world.declared["agents"][0]["asks"] = [{"id": "q", "prompt": "{token} ${FIRST}", "then": steps}]
    world.declared["services"][0]["requests"] = [{"id": "r", "path": "/hook/${PATH_PART}", "status": 204}]
    found = outputs()
    assert "My code is [redacted]" in found[1]
    assert secrets.found_in(found) == []
    assert "is 73915" not in "".join(found)


RAISING = "raise OSError('no luck with ' + os.environ['LOGIN_TOKEN'] + ' at ' + os.environ['HOOK'])"
CONFTESTS = {
    "on import": RAISING,
    "after printing": f"print(os.environ['HOOK'])\n{RAISING}",
    "in a fixture": f"@pytest.fixture(autouse=True)\ndef up(): {RAISING}",
    **{
        hook: f"def pytest_{hook}(): {RAISING}"
        for hook in (
            *("addoption", "configure", "sessionstart", "collection_modifyitems", "generate_tests"),
            *("runtest_setup", "runtest_logreport", "terminal_summary", "sessionfinish", "unconfigure"),
        )
    },
}


@pytest.mark.parametrize("where", CONFTESTS)
def test_an_error_in_a_conftest_shows_no_secret(where, world, monkeypatch):
    secrets, folder = Canaries(), world.folder / "checks"
    monkeypatch.setenv("LOGIN_TOKEN", secrets.plant("$")[1])
    monkeypatch.setenv("HOOK", secrets.plant(ADDRESSES[0])[0])
    folder.mkdir()
    (folder / "conftest.py").write_text(f"import os, pytest\n{CONFTESTS[where]}\n")
    (folder / f"test_{where.replace(' ', '_')}.py").write_text("def test_mine(): pass\n")
    session = testing.run(world, folder, "-k", "mine")
    assert session.code
    assert "no luck with [redacted] at https://hooks.example" in " ".join(session.output.split())
    assert secrets.found_in([session.output, *(case.body for case in session.cases.values())]) == []
