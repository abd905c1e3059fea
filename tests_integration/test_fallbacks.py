"""`test_failure_reported` against Python itself: each program is run in an outage, and then read by fleetvet."""

import asyncio
import inspect
import io
import logging
import re
import socket
import ssl
import sys
import textwrap
import threading
import warnings
from contextlib import redirect_stderr, redirect_stdout
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from unittest import mock

import pytest
from prometheus_client import CollectorRegistry

from fixtures import ROOT
from fleetvet.engine.catalog import catalog
from fleetvet.testing import registry
from tests_unit.controls import directly
from tests_unit.controls.plants import claim, file

_, _, PRELUDE, *SECTIONS = re.split(r"^== (.*)\n", (ROOT / "fixtures/fallbacks.txt").read_text(), flags=re.M)
PROGRAMS = dict(zip(SECTIONS[::2], SECTIONS[1::2], strict=True))
# The programs do not close the replies that they give up on.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
ALONE = registry(agents=[{"id": "a", "port": 9001}], services=[])
AROUND_A_HANDLER = "def build():\n    try: return ask()\n    except OSError as error:\n"


class Service(BaseHTTPRequestHandler):
    def do_GET(self):
        status = int(self.path.split("/")[1])
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b'{"model": "routed"}' if status == 200 else b"broken")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def addresses():
    """Of a service that works, one that answers 500, and one that refuses connections."""
    with HTTPServer(("127.0.0.1", 0), Service) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        up = f"http://127.0.0.1:{server.server_port}"
        yield f"{up}/200", f"{up}/500", f"http://127.0.0.1:{closed.getsockname()[1]}"
        server.shutdown()


def observe(source, address):
    """All that an operator could see of one run: its unbuffered output, its metrics, and what it raised."""
    journal, metrics, raised = io.BytesIO(), CollectorRegistry(), None
    stdout, stderr = io.TextIOWrapper(journal), io.StringIO()
    outside = SimpleNamespace(BASE=address, METRICS=metrics, TLS=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    outside.alerts, outside.backoff = SimpleNamespace(page=stderr.write), mock.Mock()
    logging.getLogger("app").setLevel(logging.NOTSET)
    with (
        mock.patch.dict(sys.modules, outside=outside),
        mock.patch.object(logging.root, "handlers", []),
        mock.patch.object(logging.root, "level", logging.WARNING),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        exec(source, names := {"__name__": __name__})
        try:
            if inspect.iscoroutine(result := names["build"]()):
                asyncio.run(result)
        except (Exception, SystemExit) as error:
            raised = type(error)
    counts = [
        each.value
        for family in metrics.collect()
        for each in family.samples
        if each.value and not each.name.endswith("_created")
    ]
    lines = {*journal.getvalue().splitlines(), *stderr.getvalue().splitlines()}
    return {*lines, *counts, *(str(each.message) for each in warned), raised} - {None}


@pytest.fixture(scope="module", autouse=True)
def imported_once():
    """Restoring `sys.modules` after each run would otherwise unload them."""
    exec(PRELUDE.partition("from outside")[0], {})


@pytest.mark.parametrize("heading", PROGRAMS)
def test_the_verdict_agrees_with_python(heading, addresses):
    truth, expected = heading.partition(":")[0].split()
    body = PROGRAMS[heading]
    source = PRELUDE + (body if "def build" in body else AROUND_A_HANDLER + textwrap.indent(body, " " * 8))
    healthy, *outages = (observe(source, address) for address in addresses)
    assert not any(isinstance(each, type) for each in healthy), "it fails with no outage"
    is_told = all(seen - healthy for seen in outages)
    assert is_told == (truth == "told"), outages
    plants = ALONE, claim("fallbacks", string="/v1/route"), file("lib/core/app.py", source)
    with directly.planted(plants) as world:
        result = directly.judge(catalog()["failure_reported"], world)
    assert (result.reason or "holds") == expected, result.text()
    assert expected != ("silent_fallback" if is_told else "holds")
