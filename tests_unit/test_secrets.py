"""Every place in which a registry can hold a secret, in every encoding that is commonly echoed, in every output."""

import base64
import html
import json
import random
from urllib.parse import quote, quote_plus

import httpx
import pytest

from fixtures.runs import run_of
from fleetvet import cli
from fleetvet.report.many_runs import diff
from fleetvet.report.one_run import metrics, pack, terminal
from fleetvet.testing import World
from fleetvet.testing.replies import direct

MARKS = "&<>/+=!'@ "


def request(**keys):
    return lambda declared: declared["services"][0]["requests"][0].update(keys)


def agent(**keys):
    return lambda declared: declared["agents"][0].update(keys)


PLACES = {
    "a bearer token": lambda s: agent(headers={"Authorization": f"Bearer {s}"}),
    "basic": lambda s: agent(
        headers={"Authorization": "Basic " + base64.b64encode(f"u:{s}".encode()).decode()}
    ),
    "any long header": lambda s: agent(headers={"X-Pass": s}),
    "a cookie": lambda s: agent(headers={"Cookie": f"a=b; id={s}"}),
    "a proxy": lambda s: lambda declared: declared["agents"][1].update(proxy=f"http://me:{s}@proxy"),
    "an OAuth client": lambda s: (
        lambda declared: declared["agents"][1].update(
            oauth={"token_url": "http://127.0.0.1:9100/t", "client_id": "c", "client_secret": s}
        )
    ),
    "a card's query": lambda s: agent(card_path=f"card.json?token={quote(s, safe='')}"),
    "a key of one's own": lambda s: agent(**{"x-api-key": s}),
    "a variable in a prompt": lambda s: agent(prompt="With ${MY_SECRET}, say {token}"),
    "a request's header": lambda s: request(headers={"X-Api-Key": s}),
    "a query": lambda s: request(query={"api_key": s}),
    "a path's query": lambda s: request(path=f"/?password={quote_plus(s)}"),
    "a variable in a body": lambda s: request(body="${PLAIN}"),
    "a JSON body": lambda s: request(body={"login": {"password": s}}),
    "under a secret's key": lambda s: request(body={"credentials": [{"value": s}]}),
    "a list under a key": lambda s: request(body={"passwords": [s]}),
    "a list of objects": lambda s: request(body=[{"password": s}]),
    "a list of arguments": lambda s: request(body=["--password", s]),
    "a list of pairs": lambda s: request(body=[{"name": "password", "value": s}]),
    "a list of texts": lambda s: request(body=["user=a", f"password={quote_plus(s)}"]),
    "a form": lambda s: request(body=f"user=a&password={quote_plus(s)}&x=1"),
    "JSON as text": lambda s: request(body=json.dumps({"user": "a", "password": s})),
    "XML": lambda s: request(body=f"<login><password>{html.escape(s)}</password></login>"),
    "a tool's argument": lambda s: (
        lambda declared: declared["services"][0].update(
            mcp={"calls": [{"id": "c", "tool": "recall", "arguments": {"token": s}}]}
        )
    ),
}


def as_go(text):
    return "".join(f"\\u{ord(c):04x}" if c in "&<>" else c for c in json.dumps(text))


ENCODINGS = [
    str,
    repr,
    json.dumps,
    as_go,
    html.escape,
    quote_plus,
    str.upper,
    lambda s: quote(s, safe=""),
    lambda s: quote(quote(s, safe=""), safe=""),
    lambda s: json.dumps(s).replace("/", "\\/"),
    lambda s: json.dumps(as_go(s)),
    lambda s: "".join(f"&#{ord(c)};" if c in MARKS else c for c in s),
]


@pytest.mark.parametrize("place", PLACES)
def test_no_output_holds_a_secret(place, monkeypatch, capsys):
    """The secret's marks cut it into runs that are too short to be recognised before it is decoded."""
    chance = random.Random(place)
    runs = ["".join(chance.choices("qxzjkvw", k=5)) for _ in range(3)]
    marks = MARKS.replace("=", "").replace(" ", "") if place in ("a cookie", "a bearer token") else MARKS
    secret = runs[0] + chance.choice("&<>") + runs[1] + chance.choice(marks) + runs[2]
    monkeypatch.setenv("MY_SECRET" if "prompt" in place else "PLAIN", secret)
    in_base64 = base64.b64encode(f"me:{secret}".encode()).decode()
    echoed = " ".join([*(encode(secret) for encode in ENCODINGS), in_base64])
    with World() as world:
        world.declared["services"][0]["requests"] = [{"id": "r", "method": "POST"}]
        PLACES[place](secret)(world.declared)
        world.agent.reply = lambda prompt, token: direct(echoed)
        world.agent.card_changes["version"] = echoed
        world.service.routes["http"].side_effect = lambda _: httpx.Response(500, text=echoed)
        run = run_of(world, "-k", "name or echo or request or mcp or oauth")
        assert cli.main(["check", str(world.folder / "fleet.yaml")]) == 0
        outputs = [(world.folder / name).read_text() for name in ("junit.xml", "run.json")]
    outputs += [
        pack.render(run, "html"),
        pack.render(run, "markdown"),
        terminal.summary(run, 10_000, False, verbose=True),
    ]
    outputs += [diff.text(run, run), metrics.textfile(run).decode(), capsys.readouterr().out]
    assert "[redacted]" in outputs[0]
    assert [part for part in (*runs, in_base64[8:16].lower()) if part in "".join(outputs).lower()] == []


@pytest.mark.parametrize("width", range(40, 100, 7))
def test_no_folded_line_is_a_command_to_a_ci_runner(width):
    for padding in range(60):
        lines = terminal.fold("  observed: ", "x" * padding + "::error::y " + "##[error]z " * 9, width)
        assert not any(line.lstrip().startswith("::") or "##[" in line for line in lines)
